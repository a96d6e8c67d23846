"""`pytest eval.yaml` runs the gate once, and gives a test result for each case and one for the verdict.

pytest loads this in every run wherever the package is installed, so it imports the rest only when it is asked to.
"""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from eval_pipeline.gate.verdict import Verdict
    from eval_pipeline.reporting.problems import CaseOutcome

_VERDICT = "[verdict]"


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Only a config that is named, since a gate can cost money."""
    is_a_config = file_path.suffix in (".yaml", ".yml") and "eval" in file_path.stem
    return Gate.from_parent(parent, path=file_path) if is_a_config and parent.session.isinitpath(file_path) else None


class Gate(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from eval_pipeline.common.errors import PipelineError
        from eval_pipeline.config.project import load_project
        from eval_pipeline.evaluation.own_keys import own_keys_of
        from eval_pipeline.suite.loading import load_cases

        try:
            project = load_project(self.path)
            cases = load_cases(project.resolve(project.config.cases), own_keys_of(project))
        except PipelineError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            item = CaseTest.from_parent(self, name=case.id)
            item.extra_keyword_matches.update([case.category, *case.tags])
            yield item
        yield VerdictTest.from_parent(self, name=_VERDICT)

    def _run(self) -> Verdict:
        from eval_pipeline import api

        chosen = [item.name for item in self.session.items if isinstance(item, CaseTest) and item.path == self.path]
        return api.gate(self.path, ids=chosen)

    def _run_for_all_workers(self, run: str) -> Verdict:
        """Under pytest-xdist, the first worker to get here runs the gate, and the others read its verdict."""
        from filelock import FileLock

        from eval_pipeline.common.digests import digest
        from eval_pipeline.common.errors import PipelineError
        from eval_pipeline.gate.verdict import Verdict

        shared = Path(tempfile.gettempdir(), f"eval-pipeline-{digest(run, str(self.path))[:24]}.json")
        with FileLock(shared.with_suffix(".lock")):
            if not shared.exists():
                shared.touch(0o600)
                shared.write_text(self._run().model_dump_json(), encoding="utf-8")
            if written := shared.read_text(encoding="utf-8"):
                return Verdict.model_validate_json(written)
        raise PipelineError("The gate broke in another worker, whose tests say why.")

    @cached_property
    def _result(self) -> Verdict | BaseException:
        worker = getattr(self.config, "workerinput", None)
        try:
            return self._run_for_all_workers(worker["testrunuid"]) if worker else self._run()
        except Exception as error:
            # Kept, or each test would start the gate again.
            return error

    @property
    def verdict(self) -> Verdict:
        if isinstance(self._result, BaseException):
            pytest.fail(f"{type(self._result).__name__}: {self._result}", pytrace=False)
        return self._result

    @cached_property
    def outcomes(self) -> dict[str, CaseOutcome]:
        from eval_pipeline.reporting.problems import case_outcomes

        return case_outcomes(self.verdict)


class _GateTest(pytest.Item):
    parent: Gate

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def fail(self, *lines: Any) -> None:
        from eval_pipeline.reporting.text import printable

        pytest.fail(printable("\n".join([*lines, f"Report: {self.parent.verdict.report}"])), pytrace=False)


class CaseTest(_GateTest):
    def runtest(self) -> None:
        from eval_pipeline.reporting.text import printable

        if outcome := self.parent.outcomes.get(self.name):
            if outcome.kind == "tolerated":
                pytest.xfail(printable(outcome.message.partition("\n")[0]))
            self.fail(outcome.message)


class VerdictTest(_GateTest):
    def runtest(self) -> None:
        from eval_pipeline.reporting import figures, headlines, problems

        if not (verdict := self.parent.verdict).passed:
            reasons = [*figures.layer_reasons(verdict), *problems.first_vetoes(verdict, 10), *verdict.notes]
            self.fail(headlines.headline(verdict), *reasons)
