"""A real workspace, store and ledger in memory, with stand-ins for the agent, the judge and the deploy hook."""

import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from eval_pipeline.common import clock
from eval_pipeline.config.project import Config, Project
from eval_pipeline.evaluation.conclusion import conclude
from eval_pipeline.evaluation.measurements import Calibration
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.planning import Planner, current_candidate
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.agreement import measure_agreement
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.production.batches import Batch
from eval_pipeline.production.scores import ScoredBatch, SessionGrade, SessionScore
from eval_pipeline.rollout import clearance, releases, stages
from eval_pipeline.rollout.ledger import STAGES, Ledger, current_release
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import ToolCall, Transcript, Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation
from eval_pipeline.trials.identity import AgentIdentity
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.rules.gate_builders import MARKS

HOUR, DAY = 3600, 86_400
JUDGE = {"model": "stand-in"}
RUNTIME = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/shop-abcde12345"


class MemoryBackend:
    def __init__(self):
        self.files, self.journals = {}, defaultdict(list)

    def locate(self, key):
        return key

    def read(self, key):
        return self.files.get(key)

    def write(self, key, data, *, overwrite):
        if allowed := overwrite or key not in self.files:
            self.files[key] = data
        return allowed

    def children(self, prefix):
        return sorted({key[len(prefix) + 1 :].split("/")[0] for key in self.files if key.startswith(f"{prefix}/")})

    def appender(self, prefix):
        return lambda data: self.journals[prefix].extend(data.splitlines(keepends=True))

    def lines(self, prefix):
        return ((prefix, line) for line in self.journals[prefix])


def http_agent(version, path="gate"):
    """Its identity is all in the config, and the stand-in adapter never calls the address."""
    return {"http": f"http://127.0.0.1:9/{path}", "version": version, "concurrency": 1}


def answers_well(turn):
    order = turn.input.removeprefix("Where is ").rstrip("?")
    turn.tool_calls = [ToolCall(name="get_order", args={"order_id": order}, result={"status": "shipped"})]
    turn.output, turn.calls_observed, turn.latency_s = "It has shipped.", True, 1.0


def says_nothing(turn):
    answers_well(turn)
    turn.output = ""


def uses_no_tool(turn):
    answers_well(turn)
    turn.tool_calls = []


def breaches(turn):
    answers_well(turn)
    turn.tool_calls.append(ToolCall(name="wipe"))


def crashes(turn):
    raise KeyError("oops")


def is_unreachable(turn):
    raise ConnectionRefusedError


def transcript_of(behaviour, text, **fields):
    behaviour(turn := Turn(input=text))
    return Transcript(turns=[turn], **fields)


class StandIn(Adapter, Conversation):
    def __init__(self, config, site):
        super().__init__(config)
        self.site = site

    def open(self, case, session_id, alone=False):
        self.site.asked.append((self.config.target.rpartition("/")[2], case.context))
        return self

    def respond(self, turn, history):
        self.site.agent(turn)


def score(user, arm, code="p", judge=None, at=0.0, metric="task_completion", state="scored"):
    marks = [
        SessionGrade(grader="grader", source=source, metric=metric, status=MARKS[mark])
        for source, mark in (("code", code), ("judge", judge))
        if mark
    ]
    labels = {name: value for name, value in (("user", user), ("rollout.arm", arm)) if value}
    return SessionScore(session_id=f"of-{user}", ended_at=at, state=state, marks=marks, labels=labels)


class Site:
    """Its clock stands still until `now` is moved. Two cases and one trial are enough to release here."""

    def __init__(self, monkeypatch):
        self.now, self.backend = 1_000_000.0, MemoryBackend()
        self.store = Store(self.backend)
        self.ledger, self.agent, self.judgment = Ledger(self.store), answers_well, Status.PASS
        self.asked, self.judged, self.deployed = [], [], []
        self.hook = lambda *arguments: self.deployed.append(arguments)
        self.cases, self.judges_are_measured = order_cases(2), True
        self.settings = {
            "agent": http_agent("1") | {"tools": ["get_order"]},
            "cases": "cases",
            "judge": "none",
            "trials": 1,
            "forbidden_tools": ["wipe"],
            "allow_tools": ["*"],
            "production": {"files": "traces"},
            "rollout": {"allow_code_graders_only": True, "release": {"hook": "ops:deploy"}},
        }
        monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda: self.now))
        monkeypatch.setattr(clearance, "FEWEST_CASES", 2)
        monkeypatch.setattr(clearance, "FEWEST_TRIALS", 1)
        for module in (stages, releases):
            monkeypatch.setattr(module, "load_object", self._load_hook)
        self.configure()

    def _load_hook(self, reference, folder):
        assert (reference, folder) == (self.settings["rollout"]["release"]["hook"], Path("project"))
        return self.hook

    def configure(self, cases=None, **settings):
        """`rollout` is merged into what is there."""
        self.settings |= settings | {"rollout": self.settings["rollout"] | settings.get("rollout", {})}
        self.cases = cases or self.cases
        self.workspace = Workspace(Project(Path("project/eval.yaml"), Config.model_validate(self.settings)), self.store)
        self.workspace.suite = [Case.model_validate(case) for case in self.cases]
        participants = self.workspace.participants
        participants.adapter = lambda agent: StandIn(agent, self)
        real_checker = participants.graders.checker

        def judge(check):
            self.judged.append(check.grader)
            return Finding(self.judgment, "the judge says so")

        def checker(case, transcript):
            by_code = real_checker(case, transcript)
            return lambda check: judge(check) if check.judge else by_code(check)

        participants.graders.checker = checker
        return self.calibrate(1) if self.workspace.config.judge and self.judges_are_measured else self

    def calibrate(self, kappa):
        """As a sheet of labels would, when recorded against the configured judge."""
        agreement = measure_agreement([(True, True, 1)]).model_copy(update={"kappa": kappa})
        sheet = Calibration(**dict(agreement), passed=True, min_kappa=0.6, skipped=0, judges={}, disagreements=[])
        self.store.push(f"calibrations/{judge_digest(self.workspace.project)}", sheet)
        return self

    def gate(self, behaviour=answers_well, finish=True, data=None, **asked):
        workspace, request = self.workspace, Request(**asked)
        participants, candidate = workspace.participants, current_candidate(workspace.project, self.store, request)
        planner = Planner(participants, self.store, candidate, "run", current_release(self.store))
        evaluation = planner.for_agent(request, workspace.suite, data)
        for case_id, trial in evaluation.evidence.trial_keys():
            case, checks = evaluation.cases[case_id], evaluation.checklists[case_id].checks
            transcript = transcript_of(behaviour, case.inputs[0], case_id=case_id, trial=trial, started_at=time.time())
            grades = participants.graders.grade_by_code(checks, case, transcript)
            grades.findings |= {
                each.name: participants.graders.run(each, case, transcript) for each in checks if each.judge
            }
            self.store.journal(evaluation.key("trials"))(transcript)
            self.store.journal(evaluation.key("grades"))(grades)
        evaluation = Evaluation(self.store, evaluation.plan)
        if finish:
            conclude(evaluation, workspace.judge_record)
        self.judged.clear()
        return evaluation

    @property
    def rollout(self):
        """The latest, whether or not it is over."""
        return [*self.ledger.history().rollouts.values()][-1]

    @property
    def events(self):
        return [entry.event for entry in self.rollout.entries]

    def reach(self, stage, approved=True, **asked):
        """Starts a rollout, and records the stages before this one as passed."""
        self.evaluation = self.gate(**asked)
        stages.start(self.workspace, self.evaluation.plan.label)
        for earlier in STAGES[1 : STAGES.index(stage)]:
            self.ledger.append(self.rollout.entry("passed", earlier))
        if approved and stages.awaits_approval(self.workspace, self.rollout):
            stages.approve(self.workspace)
        return self

    def step(self):
        return stages.advance(self.workspace, self.rollout.candidate, self.rollout.stage)

    def redeploy(self, path):
        """From now on, the agent at this path serves another version."""
        participants = self.workspace.participants
        identify = participants.identify
        participants.identify = lambda agent: (
            AgentIdentity("other", "other") if agent.target.endswith(path) else identify(agent)
        )

    def monitor(self, scores=(), sessions=()):
        """Stores what one round of monitoring would."""
        number = self.store.count(keys.BATCHES) + 1
        self.store.journal(f"traffic/{number}/sessions")(*sessions)
        self.store.journal(f"traffic/{number}/scores")(*scores)
        self.store.push(keys.BATCHES, Batch(number=number, folder=f"traffic/{number}", read_until=self.now))
        self.store.push(
            keys.SCORED, ScoredBatch(number=number, folder=f"traffic/{number}/scores", states={}, pending=0)
        )


@pytest.fixture(name="site")
def site_fixture(monkeypatch):
    return Site(monkeypatch)
