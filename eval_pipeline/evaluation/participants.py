"""The agent, judge and graders that a config describes, ready to use."""

import threading
from collections.abc import Sequence

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.common.once import built_once
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.grading.catalogue import Catalogue
from eval_pipeline.grading.examples import Example, read_examples
from eval_pipeline.grading.grader_set import GraderSet
from eval_pipeline.grading.judging import Judge
from eval_pipeline.grading.judgment import STAND_INS
from eval_pipeline.grading.rubrics import all_wording
from eval_pipeline.models.connections import Models
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.adapters import connect_agent
from eval_pipeline.trials.adapters.base import Adapter
from eval_pipeline.trials.agent_code import code_digest
from eval_pipeline.trials.identity import AgentIdentity, identify
from eval_pipeline.trials.runner import TrialRunner
from eval_pipeline.trials.simulator import SimulatedUser
from eval_pipeline.trials.trial import User


def _examples(project: Project) -> tuple[Example, ...]:
    judge = project.config.judge
    return read_examples(project.resolve(judge.examples)) if judge and judge.examples else ()


def judge_digest(project: Project) -> str:
    judge = project.config.judge
    return digest(judge and [judge.identity(), all_wording(), _examples(project)])


class Participants:
    def __init__(self, project: Project, store: Store, processes: int = 1) -> None:
        self.project = project
        self._store = store
        self._adapters: dict[str, Adapter] = {}
        self.models = Models(processes)
        self._lock = threading.Lock()
        self._judge_model: ManagedModel | None = None

    def judge_model(self) -> ManagedModel:
        with self._lock:
            if self._judge_model is None:
                if self.project.config.judge is None:
                    raise InputError(f"{self.project.path}: this needs a model, but the config has `judge: none`.")
                self._judge_model = self.models.connect(self.project.config.judge, stand_ins=STAND_INS)
            return self._judge_model

    @property
    def judge_concurrency(self) -> int:
        judge = self.project.config.judge
        return 1 if judge is None else judge.concurrency or (8 if judge.self_hosted else 256)

    @built_once
    def catalogue(self) -> Catalogue:
        config = self.project.config
        judge = Judge(config.judge, self.judge_model, _examples(self.project)) if config.judge else None
        return Catalogue(config.rules, judge, self.project.folder)

    @built_once
    def graders(self) -> GraderSet:
        return GraderSet(self.catalogue)

    def thresholds_digest(self) -> str:
        """Call it once the graders have seen every case, since a case can name a grader of its own."""
        config = self.project.config
        environment = (
            [config.environment, code_digest(config.environment, self.project.folder)] if config.environment else []
        )
        return digest(
            config.rules, self.graders.code_digest(), config.simulator and config.simulator.identity(), *environment
        )

    def simulator(self, cases: Sequence[Case]) -> SimulatedUser | None:
        needy = next((case for case in cases if case.goal), None)
        config = self.project.config.simulator or self.project.config.judge
        if needy and not config:
            raise InputError(f"Case {needy.id!r} has a goal, so it needs a model to play the user. Set `simulator`.")
        return SimulatedUser(self.models.connect(config)) if needy and config else None

    def check_can_run(self, agent: AgentConfig, cases: Sequence[Case]) -> None:
        """A case is never run without a part that it asks for."""
        self.simulator(cases)
        for case in cases:
            if not self.project.config.environment and ("state" in case.stated or case.setup is not None):
                key = "expect.state" if "state" in case.stated else "setup"
                raise InputError(f"Case {case.id!r} has `{key}`, so {self.project.path} needs an `environment`.")
            if case.stubs and agent.is_remote:
                raise InputError(
                    f"Case {case.id!r} has `stubs`, which cannot reach the tools of an {agent.adapter} agent. "
                    "Make the tool fail through `setup` and the environment."
                )

    def identify(self, agent: AgentConfig) -> AgentIdentity:
        return identify(agent, self.project, self._store)

    def adapter(self, agent: AgentConfig) -> Adapter:
        """Kept until `dismiss_agents`, so that a local agent is imported once."""
        if (key := agent.model_dump_json()) not in self._adapters:
            self._adapters[key] = connect_agent(agent, self.project, self._store, self.models)
        return self._adapters[key]

    def dismiss_agents(self) -> None:
        while self._adapters:
            self._adapters.popitem()[1].close()

    def runner(self, agent: AgentConfig, cases: Sequence[Case], shares: int = 1) -> TrialRunner:
        """`shares` is the number of shards among which the agent's concurrency cap is split."""
        self.check_can_run(agent, cases)
        adapter = self.adapter(agent)
        cap = agent.concurrency or max(agent.processes, adapter.profile(cases[0].context).concurrency)
        return TrialRunner(adapter, max(1, cap // shares), User(self.graders.is_unmet, self.simulator(cases)))

    def run_unstored(
        self, agent: AgentConfig, cases: Sequence[Case], trials: int
    ) -> tuple[list[Transcript], list[Transcript]]:
        """The finished trials, and the attempts that another trial's crash cut short."""
        try:
            return self.runner(agent, cases).collect((case, trial) for trial in range(trials) for case in cases)
        finally:
            self.dismiss_agents()
