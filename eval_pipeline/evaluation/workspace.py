"""A project with its store open."""

from functools import cached_property

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.project import Project
from eval_pipeline.evaluation.judge_record import JudgeRecord
from eval_pipeline.evaluation.own_keys import own_keys_of
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.loading import load_cases


class Workspace:
    def __init__(self, project: Project, store: Store) -> None:
        self.project = project
        self.config = project.config
        self.store = store
        self.own_keys = own_keys_of(project)
        self.evaluations_by_run: dict[str, Evaluation] = {}
        """Those that are open, so that a run's steps do not each read every grade again."""
        execution = self.config.execution
        self.participants = Participants(project, store, 1 if execution.executor == "in_process" else execution.shards)

    @cached_property
    def suite(self) -> list[Case]:
        return load_cases(self.project.resolve(self.config.cases), self.own_keys)

    @property
    def judge_record(self) -> JudgeRecord:
        return JudgeRecord(self.project, self.store)

    def data(self) -> DataSnapshot | None:
        """The newest version of the index, if the project has one."""
        if self.config.inventory is None:
            return None
        if snapshot := self.store.latest(keys.SNAPSHOTS, DataSnapshot):
            return snapshot
        raise InputError("There is no index yet. Run `eval-pipeline gate`, or materialize vehicle_index.")
