"""`eval-pipeline incidents ...`"""

from typing import Annotated

import typer

from eval_pipeline.cli.options import ConfigPath, command_group, launcher_at, workspace_at
from eval_pipeline.common.errors import InputError
from eval_pipeline.storage import keys

app = command_group("List production's incidents, and make cases of them with no Dagster daemon.")


@app.command("list")
def list_incidents(config: ConfigPath = None) -> None:
    """Show every incident, and whether it has been handled."""
    from eval_pipeline.production.incidents import all_incidents, incidents_lacking
    from eval_pipeline.reporting.console import say, show_grid
    from eval_pipeline.reporting.production import incidents_grid

    store = workspace_at(config).store
    waiting = {each.id for each in incidents_lacking(store, "replayed")}
    if incidents := all_incidents(store):
        show_grid(incidents_grid(incidents, waiting))
    say(f"Open incidents: {len(waiting):,}.")


@app.command()
def handle(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="By default, all that are open.")] = None,
    config: ConfigPath = None,
) -> None:
    """Do what the sensor would: mine each incident's cases, replay them, and roll back if that is configured."""
    from eval_pipeline.defs.resources import INCIDENTS
    from eval_pipeline.production.incidents import all_incidents, incidents_lacking, load_incident
    from eval_pipeline.production.mining import Mined
    from eval_pipeline.production.monitoring import poll_alarms
    from eval_pipeline.reading.validation import suggestion
    from eval_pipeline.reporting.console import say, say_each
    from eval_pipeline.rollout.releases import calls_for_rollback
    from eval_pipeline.suite.drafts import Drafts

    launcher = launcher_at(config)
    store = launcher.workspace.store
    poll_alarms(launcher.workspace.project.production(), store)
    known = [each.id for each in all_incidents(store)]
    if unknown := [each for each in ids or () if each not in known]:
        raise InputError(f"There is no incident {unknown[0]!r}. {suggestion(unknown[0], known) if known else ''}")
    for incident_id in (chosen := ids or [each.id for each in incidents_lacking(store, "replayed")]):
        launcher.instance.add_dynamic_partitions(str(INCIDENTS.name), [incident_id])
        if calls_for_rollback(launcher.workspace, load_incident(store, incident_id)):
            launcher.run("auto_rollback", config={"restore_for_incident": {"incident": incident_id}})
        launcher.run("handle_regression", incident_id)
        mined = store.get(keys.incident_done("mined", incident_id), Mined)
        say(f"{incident_id}: {mined.failing_sessions:,} failing sessions gave {len(mined.case_ids)} cases.", "bold")
        say_each(f"  {each}: {Drafts(store).replay_summary(each)}" for each in mined.case_ids)
    waiting = len(Drafts(store).pending())
    say(f"Drafts waiting for `eval-pipeline cases review`: {waiting:,}." if chosen else "No incident is open.")
