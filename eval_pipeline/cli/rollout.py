"""`eval-pipeline rollout ...`"""

from typing import TYPE_CHECKING, Annotated

import typer

from eval_pipeline.cli.options import ConfigPath, command_group, launcher_at, workspace_at

if TYPE_CHECKING:
    from eval_pipeline.defs.launching import Launcher

app = command_group("Take a candidate through the five stages, or undo a release.")
Reason = Annotated[str, typer.Option(help="Why, for the ledger.")]


def run_stages(launcher: Launcher) -> int:
    return 0 if launcher.run_stages() else 1


@app.command()
def start(
    candidate: Annotated[str, typer.Option(help="Its label, or its full name.")],
    override: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Accept a pass after a failure, on few trials or an unmeasured judge."),
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Begin a rollout of a candidate that has passed the gate."""
    from eval_pipeline.rollout import stages

    launcher = launcher_at(config)
    stages.start(launcher.workspace, candidate, override)
    raise typer.Exit(run_stages(launcher))


@app.command()
def advance(config: ConfigPath = None) -> None:
    """Run the present stage now, as the sensor would."""
    from eval_pipeline.rollout.ledger import Ledger

    launcher = launcher_at(config)
    Ledger(launcher.workspace.store).history().require_active()
    raise typer.Exit(run_stages(launcher))


@app.command()
def status(
    last: Annotated[int, typer.Option(min=1, help="Ledger entries to show.")] = 20, config: ConfigPath = None
) -> None:
    """Show the ledger, the live release and the rollout under way."""
    from eval_pipeline.reporting.console import say, show_grid
    from eval_pipeline.reporting.status import ledger_grid, live_line, under_way_line
    from eval_pipeline.rollout.ledger import Ledger

    workspace = workspace_at(config)
    history = Ledger(workspace.store).history()
    show_grid(ledger_grid(history.entries[-last:]))
    say(f"Live: {live_line(history)}.")
    if under_way := under_way_line(workspace, history):
        say(f"Under way: {under_way}.")


@app.command()
def approve(
    override: Annotated[str | None, typer.Option(metavar="REASON", help="In an emergency, skip this stage.")] = None,
    config: ConfigPath = None,
) -> None:
    """Let the present stage move live traffic."""
    from eval_pipeline.rollout import stages

    launcher = launcher_at(config)
    stages.approve(launcher.workspace, override)
    raise typer.Exit(run_stages(launcher))


@app.command()
def abort(reason: Reason = "", config: ConfigPath = None) -> None:
    """End the rollout, and send every user to the live version."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.rollout import stages

    say(f"Aborted the rollout of {stages.abort(workspace_at(config), reason).candidate}.")


@app.command()
def rollback(reason: Reason = "asked for", config: ConfigPath = None) -> None:
    """Restore the previous release."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.rollout.releases import roll_back

    say(f"{roll_back(workspace_at(config), reason).detail}.")
