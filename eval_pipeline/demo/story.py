"""The demo's three acts. Each runs the real jobs, and stops if it does not get the outcome that it describes."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

import dagster as dg

from eval_pipeline.common.errors import PipelineError
from eval_pipeline.dealer_search.traffic import Traffic
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.production import regression_sensor
from eval_pipeline.defs.resources import INCIDENTS, open_workspace
from eval_pipeline.demo.setting import FAULT
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.production.incidents import load_incident
from eval_pipeline.reporting.console import say
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.routing import Router


def _expect(holds: object, what: str) -> None:
    if not holds:
        raise PipelineError(f"The demo expected {what}, and that did not happen.")


class _Story:
    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.workspace = launcher, launcher.workspace
        self.traffic, self.ledger = Traffic(self.workspace), Ledger(self.workspace.store)

    def gate(self, label: str, variant: str | None = None) -> Verdict:
        verdict = self.launcher.evaluate(Request(label=label, variant=variant)).required_verdict()
        say(f"pass_k_gate for {verdict.candidate}: {verdict.verdict}. {''.join(verdict.vetoes[:1])}")
        return verdict

    def live(self, sessions: int, variant: str | None = None, arm_of: Callable[[str], str] = lambda _: "live") -> None:
        self.traffic.send(sessions, variant, arm_of)
        self.launcher.run("monitor_production")
        say(f"{sessions} simulated dealers searched, and monitoring scored their sessions.", "dim")

    def into_shadow(self, label: str, sessions: int) -> bool:
        stages.start(self.workspace, label)
        self.launcher.run_stages()
        self.live(sessions)
        return self.launcher.run_stages()

    def release_good_version(self) -> None:
        say("\n1. A good version goes through all five stages", "bold")
        self.gate("good")
        self.into_shadow("good", 70)
        stages.approve(self.workspace)
        self.launcher.run_stages()
        self.live(130, arm_of=Router(self.workspace.project.store_location).arm)
        self.launcher.run_stages()
        stages.approve(self.workspace)
        self.launcher.run_stages()
        _expect(self.ledger.history().releases, "a release")

    def stop_faulty_version_in_shadow(self) -> None:
        say("\n2. A faulty version passes the suite, and is stopped in shadow", "bold")
        _expect(self.gate("faulty", FAULT).passed, "the faulty version to pass the suite as it stood")
        _expect(not self.into_shadow("faulty", 80), "the shadow stage to pause the rollout")
        stages.abort(self.workspace, "it invents vehicles")

    def learn_from_production(self) -> None:
        say("\n3. That version is put live by hand, and its failures become cases", "bold")
        self.live(80, FAULT)
        instance = self.launcher.instance
        tick = cast(
            dg.SensorResult, regression_sensor(dg.build_sensor_context(instance), eval_workspace=self.workspace)
        )
        _expect(tick.run_requests, "the sensor to fire")
        for incident_id in (str(request.partition_key) for request in tick.run_requests or []):
            say(f"regression_sensor fired on {', '.join(load_incident(self.workspace.store, incident_id).signals)}.")
            instance.add_dynamic_partitions(str(INCIDENTS.name), [incident_id])
            self.launcher.run("handle_regression", incident_id)
        mined = list(self.workspace.project.folder.glob("cases/regressions/*.yaml"))
        say(f"{len(mined)} cases were mined, reproduced and approved into cases/regressions/.")
        _expect(not self.gate("faulty", FAULT).passed, "the mined cases to block the faulty version")
        _expect(self.gate("good").passed, "the good version to pass the mined cases")


def tell_story(config: Path) -> None:
    say("The agent's model, CloudWatch and the deployment are all stand-ins here.", "yellow")
    launcher = Launcher(open_workspace(config))
    story = _Story(launcher)
    story.release_good_version()
    story.stop_faulty_version_in_shadow()
    story.learn_from_production()
    say(f"\nTo see it all, run `eval-pipeline ui --config {config}`.", "bold")
