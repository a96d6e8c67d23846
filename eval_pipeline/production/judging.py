"""Adds the judges' marks to what code found in each read."""

import uuid
from collections import Counter
from collections.abc import Iterator

from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.batches import Batch
from eval_pipeline.production.online import OnlineEvaluation
from eval_pipeline.production.redaction import redactor_for
from eval_pipeline.production.scores import ScoredBatch, SessionScore, State
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store


def _scores(scorer: Scorer, store: Store, batch: Batch) -> Iterator[SessionScore]:
    if batch.text is None:
        # 0.1.0 read it, and left it ungraded.
        yield from (scorer.score(session, False) for session in batch.sessions(store))
    judged = {
        each.session_id: each for each in scorer.score_all(each for each in batch.sessions(store) if each.for_judge)
    }
    for score in batch.graded(store):
        if score.state and (by_judge := judged.get(score.session_id)):
            score.marks += [mark for mark in by_judge.marks if mark.source == "judge"]
            score.state = by_judge.state
        yield score


def score_new_batches(workspace: Workspace) -> list[ScoredBatch]:
    store, config, scorer = workspace.store, workspace.project.production(), Scorer(workspace)
    done, last = [], store.latest(keys.SCORED, ScoredBatch)
    for number in range(last.number + 1 if last else 1, store.count(keys.BATCHES) + 1):
        batch, folder = store.numbered(keys.BATCHES, number, Batch), keys.batch_scores(uuid.uuid4().hex)
        states: Counter[State] = Counter()
        cursor = last.online if last else None
        with store.buffered(folder) as keep:
            for score in _scores(scorer, store, batch):
                keep(score)
                states.update([score.state] if score.state else [])
            if config.judged_by == "agentcore_online":
                results, cursor = OnlineEvaluation(config, scorer.agentcore).read(cursor, batch.read_until)
                safe_id = redactor_for(workspace.project, store).identifier
                keep(*(each.model_copy(update={"session_id": safe_id(each.session_id)}) for each in results))
        last = ScoredBatch(number=number, folder=folder, states=states, pending=batch.pending, online=cursor)
        if not store.create_numbered(keys.SCORED, number, last):
            break
        done.append(last)
    return done
