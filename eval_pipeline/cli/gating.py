"""The commands that end in a verdict."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from eval_pipeline.cli.options import Categories, ConfigPath, ExcludedTags, Ids, JsonFile, Tags, launcher_at, write_file
from eval_pipeline.common.errors import InputError, PipelineError

if TYPE_CHECKING:
    from eval_pipeline.evaluation.plan import Request
    from eval_pipeline.evaluation.stored import Evaluation

Candidate = Annotated[str | None, typer.Option(help="A label for this version of the agent.")]
JunitFile = Annotated[Path | None, typer.Option("--junit", help="Also write JUnit XML here.")]
MarkdownFile = Annotated[Path | None, typer.Option("--markdown", help="Also write a pull request summary here.")]
ReportFile = Annotated[Path | None, typer.Option("--report", help="Also copy the HTML report here.")]
Baseline = Annotated[Path | None, typer.Option(help="Pass if no worse than this file, which --json wrote.")]
NoBaseline = Annotated[bool, typer.Option("--no-baseline", help="Leave out the config's baseline.")]
Resume = Annotated[bool, typer.Option("--resume", help="Finish the last evaluation, keeping its stored work.")]


class Outputs(NamedTuple):
    json: Path | None
    junit: Path | None
    markdown: Path | None
    report: Path | None


def _is_a_baseline(path: Path | None, config: Path | None, request: Request) -> bool:
    """This run's or the config's. The config is not checked here, so that a mistake in it cannot cost the baseline."""
    from eval_pipeline.config.project import find_config
    from eval_pipeline.reading.yaml_files import read_yaml

    if path is None:
        return False
    named, config = [request.baseline], find_config(config)
    with suppress(InputError, AttributeError, TypeError):
        named.append(str(config.parent / Path(read_yaml(config).value.get("baseline")).expanduser()))
    return any(each and Path(each).resolve() == path.resolve() for each in named)


def _empty(paths: Iterable[Path | None]) -> None:
    """If this run breaks, an earlier pass must not be left there to be read as its result."""
    for path in paths:
        if path and not path.is_dir() and path.exists():
            write_file(path, "")


def _evaluate(config: Path | None, request: Request) -> Evaluation:
    try:
        return launcher_at(config).evaluate(request)
    except KeyboardInterrupt:
        raise PipelineError("Interrupted. Finished trials are stored: repeat this command with --resume.") from None


def _decide(config: Path | None, outputs: Outputs, baseline: Path | None, **asked: Any) -> None:
    _empty([outputs.junit, outputs.markdown, outputs.report])
    from eval_pipeline.evaluation.plan import Request

    given = {name: value for name, value in asked.items() if value}
    request = Request(**given, baseline=baseline and str(baseline.absolute()))
    renews_baseline = _is_a_baseline(outputs.json, config, request)
    _empty([] if renews_baseline else [outputs.json])
    evaluation = _evaluate(config, request)
    from eval_pipeline.evaluation.conclusion import REPORT
    from eval_pipeline.reporting import console, junit, markdown, terminal

    verdict = evaluation.required_verdict()
    terminal.show_verdict(verdict)
    if renews_baseline and (verdict.partial or verdict.missing_trials or verdict.sampled):
        console.say(f"{outputs.json} is the baseline, and only a whole run replaces it.")
    elif renews_baseline and verdict.baseline and not verdict.passed:
        console.say(f"{outputs.json} is the baseline, and only a pass replaces it. --no-baseline would.")
    else:
        write_file(outputs.json, verdict.model_dump_json(indent=1))
    if outputs.junit:
        write_file(outputs.junit, junit.junit_xml(evaluation, verdict))
    if outputs.markdown:
        write_file(outputs.markdown, markdown.summary(verdict))
    if outputs.report:
        write_file(outputs.report, (evaluation.store.read_bytes(evaluation.key(REPORT)) or b"").decode())
    raise typer.Exit(verdict.exit_code)


def gate(
    config: ConfigPath = None,
    candidate: Candidate = None,
    variant: Annotated[str | None, typer.Option(help="Passed to the agent as variant=.")] = None,
    resume: Resume = False,
    early_stop: Annotated[bool, typer.Option("--early-stop", help="Stop paying once the verdict is known.")] = False,
    failed: Annotated[bool, typer.Option("--failed", help="Only the cases that failed when last run.")] = False,
    trials: Annotated[int | None, typer.Option(min=1, help="Trials of each case, in place of the config's.")] = None,
    ids: Ids = None,
    categories: Categories = None,
    tags: Tags = None,
    exclude_tags: ExcludedTags = None,
    baseline: Baseline = None,
    no_baseline: NoBaseline = False,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Evaluate the configured agent."""
    selection = {"ids": ids, "categories": categories, "tags": tags, "exclude_tags": exclude_tags}
    outputs = Outputs(json, junit, markdown, report)
    options = {
        "resume": resume,
        "early_stop": early_stop,
        "failed": failed,
        "trials": trials,
        "no_baseline": no_baseline,
    }
    _decide(config, outputs, baseline, label=candidate, variant=variant, **options, **selection)


def grade(
    transcripts: Annotated[Path, typer.Argument(help="Recorded trials or OTLP JSON: a file or a folder.")],
    config: ConfigPath = None,
    candidate: Candidate = None,
    resume: Resume = False,
    ids: Ids = None,
    categories: Categories = None,
    tags: Tags = None,
    exclude_tags: ExcludedTags = None,
    baseline: Baseline = None,
    no_baseline: NoBaseline = False,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Gate trials that were recorded elsewhere."""
    selection = {"ids": ids, "categories": categories, "tags": tags, "exclude_tags": exclude_tags}
    outputs = Outputs(json, junit, markdown, report)
    options = {"label": candidate, "resume": resume, "no_baseline": no_baseline}
    _decide(config, outputs, baseline, transcripts=str(transcripts.absolute()), **options, **selection)


def regrade(
    evaluation: Annotated[str, typer.Argument(help="A label, candidate or evaluation id.")] = "latest",
    config: ConfigPath = None,
    resume: Resume = False,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Reuse no judgment: the model has changed under its name.")
    ] = False,
    baseline: Baseline = None,
    no_baseline: NoBaseline = False,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Grade stored transcripts with today's cases, graders and judge."""
    outputs = Outputs(json, junit, markdown, report)
    _decide(config, outputs, baseline, regrade=evaluation, resume=resume, rejudge=rejudge, no_baseline=no_baseline)
