"""`eval-pipeline monitor`"""

from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import ConfigPath, Hours, launcher_at, workspace_at
from eval_pipeline.storage import keys


def _show_session(config: Path | None, session_id: str, hours: float) -> int:
    from eval_pipeline.production.lookup import find_session
    from eval_pipeline.production.scoring import Scorer
    from eval_pipeline.reporting.console import say_each, show_grid
    from eval_pipeline.reporting.production import conversation_lines, marks_grid

    workspace = workspace_at(config)
    session, scorer = find_session(workspace, session_id, hours), Scorer(workspace)
    score = scorer.score(session, scorer.has_judge)
    say_each([*conversation_lines(session.transcript), *filter(None, [score.unreadable])])
    show_grid(marks_grid(score))
    return {True: 0, False: 1, None: 3}[score.passed()]


def _set_up(config: Path | None) -> int:
    from eval_pipeline.production.agentcore_judges import AgentCoreJudges
    from eval_pipeline.production.online import OnlineEvaluation
    from eval_pipeline.reporting.console import say

    settings = workspace_at(config).project.production()
    judges = AgentCoreJudges(settings)
    judges.put_custom_evaluators()
    if settings.judged_by == "agentcore_online":
        OnlineEvaluation(settings, judges).put()
    say(f"AgentCore will judge by {', '.join(each.name for each in judges.evaluators)}.")
    return 0


def _read_once(config: Path | None) -> int:
    from eval_pipeline.production.batches import Batch
    from eval_pipeline.production.incidents import incidents_lacking
    from eval_pipeline.production.metrics import METRICS
    from eval_pipeline.production.monitoring import Measured
    from eval_pipeline.production.scores import ScoredBatch
    from eval_pipeline.reporting.console import say, show_grid
    from eval_pipeline.reporting.production import metrics_grid

    launcher = launcher_at(config)
    store, settings = launcher.workspace.store, launcher.workspace.project.production()
    launcher.run("monitor_production")
    measured = store.numbered(keys.MEASURED, store.count(keys.MEASURED), Measured)
    batch = store.numbered(keys.SCORED, measured.number, ScoredBatch)
    read = store.numbered(keys.BATCHES, measured.number, Batch)
    counts = [*batch.states.items(), ("pending", batch.pending)]
    say(
        f"Sessions: {', '.join(f'{count:,} {state}' for state, count in counts)}. New turns: {read.turns:,}.".replace(
            "_", " "
        )
    )
    if batch.states.get("errored"):
        first = next(score for score in batch.scores(store) if score.state == "errored")
        why = first.unreadable or next(mark.reason for mark in first.marks if mark.status == "error")
        say(f"The first to err was {first.session_id}: {why}.", "yellow")
    if measured.readings:
        show_grid(metrics_grid(measured, settings))
    if any(measured.is_past_alert(name, settings) and not measured.watch.is_alarmed(name) for name in METRICS):
        say("A figure past its alert is of this read alone. It becomes an alarm once the evidence has built up.", "dim")
    if alarmed := [name for name, test in measured.watch.signals.items() if test.alarmed]:
        say(f"In alarm: {', '.join(alarmed)}.", "bold red")
    if waiting := incidents_lacking(store, "replayed"):
        say(f"Open incidents: {len(waiting):,}. Make cases of them with `eval-pipeline incidents handle`.")
    # Where nothing could be read, nothing shows that all is well.
    blind = not read.turns and (not read.ever_read or bool(read.problems) or set(batch.states) == {"errored"})
    if blind:
        say("No turn could be read, so this says nothing of the agent. Check the source under `production`.", "yellow")
    return 1 if alarmed else 3 if blind else 0


def monitor(
    session: Annotated[str | None, typer.Option(help="Show and score this one session.")] = None,
    hours: Hours = 24,
    set_up: Annotated[bool, typer.Option("--set-up", help="Create or update the AgentCore evaluators.")] = False,
    config: ConfigPath = None,
) -> None:
    """Read and score new production sessions."""
    raise typer.Exit(
        _show_session(config, session, hours) if session else _set_up(config) if set_up else _read_once(config)
    )
