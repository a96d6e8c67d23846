"""A store that an earlier release wrote must open, whole. Never edit the files under stored/."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pytest

from eval_pipeline import api
from eval_pipeline.dealer_search.inventory import Inventory
from eval_pipeline.defs.run_plans import RunPlan
from eval_pipeline.evaluation.measurements import Calibration
from eval_pipeline.evaluation.plan import DataSnapshot, FrozenSuite, Note, Plan
from eval_pipeline.evaluation.stored import evaluations
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.grading.grade import TrialGrades
from eval_pipeline.production.batches import Batch, KeptSession, batches_since
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.mining import Mined
from eval_pipeline.production.monitoring import Measured
from eval_pipeline.production.redaction import RedactionKey
from eval_pipeline.production.scores import ScoredBatch, SessionScore
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.production.splits import Split
from eval_pipeline.reporting.html import render_report
from eval_pipeline.review.calibration import Sheet
from eval_pipeline.rollout.ledger import Entry
from eval_pipeline.rollout.shadow_verdict import Pair
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record
from eval_pipeline.suite.drafts import Draft, Replay, Review
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.transcript import Transcript
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.simulated_time import simulated

FORMAT_1 = Path(__file__).with_name("stored") / "format-1"
KINDS = {
    "evaluations/*/plan.json": Plan,
    "evaluations/*/suite.json": FrozenSuite,
    "evaluations/*/trials/*": Transcript,
    "evaluations/*/grades/*": TrialGrades,
    "evaluations/*/notes/*": Note,
    "evaluations/*/verdicts/*": Verdict,
    "runs/*": RunPlan,
    "calibrations/*": Calibration,
    "calibration-sheets/*": Sheet,
    "inventory/versions/*": Inventory,
    "data-snapshots/*": DataSnapshot,
    "drafts/cases/*": Draft,
    "drafts/replays/*": Replay,
    "drafts/reviews/*": Review,
    "rollout/ledger/*": Entry,
    "rollout/splits/*": Split,
    "rollout/shadow/*": Pair,
    "production/redaction-key.json": RedactionKey,
    "production/batches/*": Batch,
    "production/traces/*/closed/*": SessionState,
    "production/traces/*/pending/*": TraceRecord,
    "production/traces/*/sessions/*": KeptSession,
    "production/scored/*": ScoredBatch,
    "production/scores/*": SessionScore,
    "production/measured/*": Measured,
    "production/incidents/*": Incident,
    "production/mined/*": Mined,
    "production/*": Record,
}


def holds_all_of(now, then):
    if isinstance(then, dict):
        return all(key in now and holds_all_of(now[key], value) for key, value in then.items())
    return (
        len(now) == len(then) and all(map(holds_all_of, now, then, strict=True))
        if isinstance(then, list)
        else now == then
    )


def test_every_record_of_every_kind_reads_back_whole():
    seen = set()
    for path in FORMAT_1.rglob("*.json*"):
        seen.add(
            kind := next(kind for pattern, kind in KINDS.items() if fnmatch(str(path.relative_to(FORMAT_1)), pattern))
        )
        for line in path.read_text().splitlines():
            assert json.loads(line)["format"] == 1
            assert holds_all_of(kind.model_validate_json(line).model_dump(mode="json"), json.loads(line)), path
    assert seen == set(KINDS.values())


@pytest.fixture
def reopened(project):
    shutil.copytree(FORMAT_1, project.folder / ".eval-pipeline")
    return project


def test_stored_grades_give_the_stored_verdicts_and_their_reports(reopened):
    stored = list(evaluations(reopened.workspace.store))
    assert (
        [each.verdict().verdict for each in stored]
        == [decide(each.evidence).verdict for each in stored]
        == ["fail", "pass"]
    )
    assert "FAIL: do not ship" in render_report(stored[0], stored[0].verdict())


def test_commands_work_on_it(reopened):
    assert "Live: one-" in reopened.cli("rollout", "status").text
    assert "Newly failing" in reopened.cli("compare", "one", "two").text
    assert "Waiting for review: 1" in reopened.cli("cases", "review").text


def test_monitoring_goes_on_from_where_it_was_and_none_of_its_text_expires(reopened):
    store = watching_files(reopened, keep_days=0.001).workspace.store
    kept = [each for batch in batches_since(store, 0) for each in batch.sessions(store)]
    # A file as long as the one that it had read, which must not be read again.
    [progress] = store.latest(keys.BATCHES, Batch).files.values()
    old = "".join(json.dumps(record) + "\n" for record in session())
    reopened.write("traces/spans.jsonl", old.rjust(progress.stamp[0], "\n"))
    write_sessions(reopened, [session()])
    with simulated(3 * 86_400):
        monitor(reopened)
    assert store.latest(keys.BATCHES, Batch).closed == 2, "the new session, and the one that was pending"
    assert len(kept) == 25 and kept == [each for batch in batches_since(store, 0) for each in batch.sessions(store)]


def test_the_project_that_the_first_release_wrote_still_passes(tmp_path):
    shutil.copytree(FORMAT_1.with_name("project-1"), tmp_path, dirs_exist_ok=True)
    assert api.gate(tmp_path / "eval.yaml").passed
