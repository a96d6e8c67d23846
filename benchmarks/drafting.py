"""How well `cases add --from-run` generalises, on recorded runs whose outcomes are known."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from eval_pipeline.config.project import load_project
from eval_pipeline.grading.catalogue import Catalogue
from eval_pipeline.grading.grader_set import GraderSet
from eval_pipeline.review.from_run import draft_from_trials
from eval_pipeline.suite.loading import load_cases
from eval_pipeline.traces.recorded import read_recorded_trials

TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench-airline"


def drafts_against_other_trials(folder: Path, drafted_from: int) -> Counter[str]:
    """Drafts from every choice of that many successes of a task, and grades each of the task's trials by the draft."""
    graders = GraderSet(Catalogue(load_project(folder / "eval.yaml").config.rules, None, folder))
    trials, counts = defaultdict(list), Counter[str]()
    for _, transcript in read_recorded_trials(folder / "transcripts.jsonl"):
        graders.mark_failed_calls(transcript)
        trials[transcript.case_id].append(transcript)
    tools = sorted({call.name for own in trials.values() for each in own for call in each.tool_calls})
    for case in load_cases(folder / "cases.jsonl"):
        for accepted in combinations([each for each in trials[case.id] if each.checks["output_quality"]], drafted_from):
            draft = draft_from_trials(case, list(accepted), tools, "")
            checks = [each for each in graders.checklist(draft).checks if each.grader != "recorded"]
            for trial in trials[case.id]:
                failed = bool(graders.grade_by_code(checks, draft, trial).failures)
                kind = "own" if trial in accepted else "successes" if trial.checks["output_quality"] else "failures"
                counts.update([kind, f"{kind} {'caught' if failed else 'passed'}"])
    return counts


def drafting() -> Iterator[list[str]]:
    yield ["Drafted from", "Other successes that pass", "Failures caught"]
    for size in (1, 2, 3) if TAU_BENCH.is_dir() else ():
        counts = drafts_against_other_trials(TAU_BENCH, size)
        shares = ((counts[part], counts[part.split()[0]]) for part in ("successes passed", "failures caught"))
        yield [str(size), *(f"{part} of {whole} ({part / whole:.0%})" for part, whole in shares)]
