"""Where production's traces are read, and read again."""

from collections.abc import Iterator, Mapping

from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.config.project import Project
from eval_pipeline.production.session_states import TraceState
from eval_pipeline.traces.cloudwatch import LogSource
from eval_pipeline.traces.following import FileProgress, FileSource
from eval_pipeline.traces.trace_records import TraceRecord

# A log event is dated a little apart from the span in it.
_MARGIN_S = 300


def log_source(config: ProductionConfig) -> LogSource:
    if config.agentcore:
        return LogSource.of_runtime(config.agentcore, config.endpoint)
    return LogSource(tuple(config.log_groups), config.service_name, config.region)


class TraceSource:
    """No raw text is stored, so a session's earlier turns are fetched from here when a new one needs them."""

    def __init__(self, project: Project, progress: dict[str, FileProgress]) -> None:
        self._config = config = project.production()
        self._noted = [config.outcome.attribute]
        self.files = FileSource(project.resolve(config.files), progress, self._noted) if config.files else None
        self.logs = log_source(config)
        self.problems = self.files.problems if self.files else []

    def new_records(self, start: float, end: float) -> Iterator[TraceRecord]:
        """From CloudWatch, those between two times, of which some were read before."""
        if self.files is None:
            return self.logs.records(start, end, complain=self.problems.append, noted=self._noted)
        return (record for record in self.files.new_records() if self._config.service_name in (None, record.service))

    def again(self, traces: Mapping[str, TraceState]) -> Iterator[TraceRecord]:
        if not traces:
            return iter(())
        if self.files is None:
            start, end = min(each.start for each in traces.values()), max(each.end for each in traces.values())
            return self.logs.of_traces(traces, start - _MARGIN_S, end + _MARGIN_S, self._noted)
        found = self.files.again(place for each in traces.values() for place in each.places)
        return (each for each in found if each.trace_id in traces and self._config.service_name in (None, each.service))
