"""Takes a project through a rollout."""

from contextlib import contextmanager

from eval_pipeline.common.user_code import user_imports_undone
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.routing import Router
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.simulated_time import simulated

SETTINGS = {
    "allow_code_graders_only": True,
    "shadow": {"tools": "sandboxed", "min_sessions": 20, "max_drop": 0.15},
    "ab_test": {"share": 0.5, "max_drop": 0.3},
    "release": {"hook": "ops.hook:deploy"},
}
HOOK = """
from pathlib import Path

def deploy(candidate, version):
    Path(__file__).with_name("live.txt").write_text(candidate)
"""


class Driver:
    def __init__(self, project, wait):
        self.project, self.wait, self.users = project, wait, 0

    def configure(self, **settings):
        self.project.configure(rollout=self.project.settings["rollout"] | settings)

    @property
    def history(self):
        return Ledger(self.project.workspace.store).history()

    @property
    def live(self):
        return (self.project.folder / "ops/live.txt").read_text()

    def step(self):
        rollout = self.history.active
        with user_imports_undone():
            return stages.advance(self.project.workspace, rollout.candidate, rollout.stage)

    def traffic(self, count, text="Where is A1001?", candidate_order="A1001", arm=None):
        self.wait(200)
        router, sessions = Router(self.project.workspace.project.store_location), []
        for user in map(str, range(self.users, self.users + count)):
            side = arm or router.arm(user)
            order = candidate_order if side == "candidate" else "A1001"
            sessions.append(
                session(
                    text,
                    order,
                    output=f"It shipped, says the {side} version.",
                    labels={"user.id": user, "rollout.arm": side},
                )
            )
        self.users += count
        write_sessions(self.project, sessions)
        monitor(self.project)

    def reach(self, stage, label="agent"):
        """Passes the gate, then each stage before `stage` in the ordinary way."""
        assert self.project.evaluate(label=label).passed
        stages.start(self.project.workspace, label, "a scripted judge" if self.project.workspace.config.judge else None)
        while (rollout := self.history.active) and rollout.stage != stage:
            if stages.awaits_approval(self.project.workspace, rollout):
                stages.approve(self.project.workspace)
            if self.step().status == "waiting":
                self.traffic(30 if rollout.stage == "shadow_comparison" else 80)
                self.wait(4 * 3600)


@contextmanager
def driving(project):
    """A project with the least evidence that can release, and a clock that the test moves."""
    project.write("ops/hook.py", HOOK)
    project.cases(order_cases(20))
    watching_files(project, silence_minutes=10**6).configure(rollout=SETTINGS, trials=3)
    with simulated() as wait:
        yield Driver(project, wait)
