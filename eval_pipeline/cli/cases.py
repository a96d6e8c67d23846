"""`eval-pipeline cases ...`"""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_pipeline.cli.options import (
    Categories,
    ConfigPath,
    ExcludedTags,
    Hours,
    Ids,
    Tags,
    command_group,
    workspace_at,
)
from eval_pipeline.common.errors import InputError

if TYPE_CHECKING:
    from eval_pipeline.reading.validation import OwnKeys
    from eval_pipeline.suite.drafts import Draft, Drafts

app = command_group("Check, list, import, draft and review cases.")
Location = Annotated[Path | None, typer.Argument(help="A file or folder, in place of the config's cases.")]
EveryDraft = Annotated[bool, typer.Option("--all", help="Every case that is waiting.")]
DraftIds = Annotated[list[str] | None, typer.Argument(metavar="ID...", help="From `cases review`.")]


def _suite_path(location: Path | None, config: Path | None) -> Path:
    from eval_pipeline.config.project import load_project

    if location:
        return location
    project = load_project(config)
    return project.resolve(project.config.cases)


def _own_keys(config: Path | None) -> OwnKeys:
    """A file of cases can be read with no project, and then has only the built-in keys."""
    from eval_pipeline.config.project import find_config, load_project
    from eval_pipeline.evaluation.own_keys import own_keys_of

    return cache(lambda: own_keys_of(load_project(config))() if find_config(config).exists() else ())


@app.command()
def validate(location: Location = None, config: ConfigPath = None) -> None:
    """Check the case files. No model or agent is needed."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.suite.loading import load_cases

    cases = load_cases(_suite_path(location, config), _own_keys(config))
    if location is None and (naming := [case for case in cases if case.named_graders]):
        workspace_at(config).participants.graders.include_named_by(naming)
    categories = Counter(case.category for case in cases)
    say(f"{categories.total():,} valid: {', '.join(f'{count:,} {name}' for name, count in categories.items())}.")
    if columns := {
        column for case in cases if isinstance(notes := case.provenance.get("notes"), dict) for column in notes
    }:
        say(f"Kept as notes, and not checked: {', '.join(sorted(columns))}.", "yellow")


@app.command("list")
def list_cases(
    location: Location = None,
    config: ConfigPath = None,
    ids: Ids = None,
    categories: Categories = None,
    tags: Tags = None,
    exclude_tags: ExcludedTags = None,
    full: Annotated[bool, typer.Option("--full", help="Print each case whole, as YAML.")] = False,
) -> None:
    """List the cases, or those that a filter selects."""
    from eval_pipeline.common.errors import shorten
    from eval_pipeline.reading.yaml_files import dump_yaml
    from eval_pipeline.reporting.text import printable
    from eval_pipeline.suite.loading import Selection, load_cases

    selection = Selection(ids or (), categories or (), tags or (), exclude_tags or ())
    cases = selection.apply(load_cases(_suite_path(location, config), _own_keys(config)))
    width = min(40, max(len(case.id) for case in cases))
    lines = (
        f"{case.id:{width}}  {case.category:10}  {shorten(' '.join(' / '.join(case.inputs).split()), 80)}"
        for case in cases
    )
    print(printable(dump_yaml([case.as_written() for case in cases]) if full else "\n".join(lines)))


@app.command("import")
def import_file(
    file: Annotated[
        Path, typer.Argument(help="A sheet, or a file of strands-agents-evals, AgentCore, ADK, DeepEval or promptfoo.")
    ],
    to: Annotated[Path | None, typer.Option(help="The YAML file to write. By default, in the suite's folder.")] = None,
    config: ConfigPath = None,
) -> None:
    """Convert another format to YAML, and say what was left behind."""
    from eval_pipeline.reporting.console import say, say_each
    from eval_pipeline.suite.drafts import write_cases
    from eval_pipeline.suite.importing import import_cases
    from eval_pipeline.suite.loading import load_cases

    imported = import_cases(file, _own_keys(config))
    if to is None:
        folder = _suite_path(None, config)
        if folder.is_file():
            raise InputError(f"{folder}: the suite is one file, so say where to write with --to.")
        existing = (
            {case.id for case in load_cases(folder, _own_keys(config), may_be_empty=True)} if folder.exists() else set()
        )
        if clashes := existing.intersection(case.id for case in imported.cases):
            raise InputError(f"{file}: the suite already has a case {min(clashes)!r}. Rename it, or use --to.")
        to = folder / f"{file.stem}.yaml"
    write_cases(to, imported.cases)
    say(f"Wrote {len(imported.cases):,} cases to {to}.")
    say_each((f"Not carried over: {line}" for line in imported.left_behind), "yellow")


def _add_session(config: Path | None, session_id: str, hours: float) -> None:
    from eval_pipeline.production.mining import draft_from_session
    from eval_pipeline.production.replay import replay_drafts
    from eval_pipeline.reading.yaml_files import dump_yaml
    from eval_pipeline.reporting.console import say
    from eval_pipeline.suite.drafts import Drafts

    workspace = workspace_at(config)
    case, drafts = draft_from_session(workspace, session_id, hours), Drafts(workspace.store)
    say(dump_yaml([case.as_written()]))
    if case.id not in {draft.id for draft in drafts.pending()}:
        return say(f"{case.id} has been approved or rejected before, so it was not added again.")
    if case.category == "regression":
        replay_drafts(workspace, [case.id])
        say(f"It expects the checks that failed to pass ({drafts.replay_summary(case.id)}).")
    else:
        say(
            "Nothing failed it, so it expects what the agent did. If that was wrong, edit it in `eval-pipeline review`."
        )
    say(f"Add it to the suite with `eval-pipeline cases approve {case.id}`.")


@app.command()
def add(
    from_run: Annotated[
        str | None, typer.Option(metavar="CASE", help="Draft this case's expectations from what its trials did.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Draft a case from this production session.")
    ] = None,
    hours: Hours = 24,
    trials: Annotated[
        list[int] | None, typer.Option("--trial", min=1, help="A trial that you accept, from 1. By default, all.")
    ] = None,
    evaluation: Annotated[str, typer.Option(help="A label, candidate or evaluation id.")] = "latest",
    config: ConfigPath = None,
) -> None:
    """Draft a case, to wait for review."""
    if session and not from_run:
        return _add_session(config, session, hours)
    if session or not from_run:
        raise InputError("Give one of --from-run CASE and --session ID.")
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.reading.yaml_files import dump_yaml
    from eval_pipeline.reporting.console import say
    from eval_pipeline.review.from_run import draft_from_run
    from eval_pipeline.suite.drafts import Drafts

    store = workspace_at(config).store
    draft = draft_from_run(find_evaluation(store, evaluation), from_run, trials or ())
    Drafts(store).add(draft, "generated")
    say(dump_yaml([draft.as_written()]))
    say(
        f"Drafted from trials {draft.provenance['trials']}, which it takes to be right. Paste what you want into "
        f"{from_run}, or run `eval-pipeline cases approve {draft.id}` and delete {from_run}."
    )


def _generate_faults(config: Path | None) -> None:
    from eval_pipeline.reporting.console import say, say_each
    from eval_pipeline.review.fault_cases import draft_fault_cases

    drafted, notes = draft_fault_cases(workspace_at(config))
    say(f"Drafted {len(drafted):,} new cases, tagged `faults`. Read them with `eval-pipeline cases review`.")
    say_each(notes, "yellow")


@app.command()
def generate(
    count: Annotated[int, typer.Option(min=1, max=500)] = 10,
    topic: Annotated[str, typer.Option(help="What the cases should be about.")] = "",
    faults: Annotated[
        bool, typer.Option("--faults", help="From the suite, with failing tools and planted instructions. No model.")
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Draft cases from the agent's tools, using the judge's model."""
    if faults:
        return _generate_faults(config)
    from eval_pipeline.reporting.console import say
    from eval_pipeline.review.generation import generate_drafts

    drafted = len(generate_drafts(workspace_at(config), count, topic))
    say(f"Drafted {drafted} of {count} cases, model-labelled. Read them with `eval-pipeline cases review`.")
    if drafted < count:
        say(f"{count - drafted} were lost to failed calls, repeats or unknown tools.", "yellow")
    raise typer.Exit(0 if drafted else 3)


@app.command()
def review(config: ConfigPath = None) -> None:
    """Show the mined and generated cases that are waiting."""
    from eval_pipeline.reading.yaml_files import dump_yaml
    from eval_pipeline.reporting.console import say
    from eval_pipeline.suite.drafts import Drafts

    drafts = Drafts(workspace_at(config).store)
    for draft in (pending := drafts.pending()):
        say(f"# {draft.id}: {drafts.replay_summary(draft.id)}", "bold")
        say(dump_yaml([draft.case]))
    say(f"Waiting for review: {len(pending)}.")


def _chosen(drafts: Drafts, ids: list[str] | None, every: bool) -> list[Draft]:
    if bool(ids) == every:
        raise InputError("Give the ids from `eval-pipeline cases review`, or --all.")
    return drafts.named(ids) if ids else drafts.pending()


@app.command()
def approve(ids: DraftIds = None, every: EveryDraft = False, config: ConfigPath = None) -> None:
    """Add waiting cases to the suite, where they gate releases."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.review import approval
    from eval_pipeline.suite.drafts import Drafts

    workspace = workspace_at(config)
    for draft in _chosen(Drafts(workspace.store), ids, every):
        say(f"Wrote {approval.approve(workspace, draft)}.")


@app.command()
def reject(ids: DraftIds = None, every: EveryDraft = False, config: ConfigPath = None) -> None:
    """Drop waiting cases for good."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.suite.drafts import Drafts

    drafts = Drafts(workspace_at(config).store)
    for draft in _chosen(drafts, ids, every):
        drafts.reject(draft)
        say(f"Rejected {draft.id}.")
