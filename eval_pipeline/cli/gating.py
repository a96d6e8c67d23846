"""The commands that end in a verdict."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from eval_pipeline.cli.options import Categories, ConfigPath, Ids, JsonFile, Tags, launcher_at, write_file
from eval_pipeline.errors import PipelineError

Candidate = Annotated[str | None, typer.Option(help="A label for this version of the agent.")]
JunitFile = Annotated[Path | None, typer.Option("--junit", help="Also write JUnit XML here.")]
MarkdownFile = Annotated[Path | None, typer.Option("--markdown", help="Also write a pull request summary here.")]
ReportFile = Annotated[Path | None, typer.Option("--report", help="Also copy the HTML report here.")]
Resume = Annotated[bool, typer.Option("--resume", help="Finish the last evaluation, keeping its stored work.")]


class Outputs(NamedTuple):
    json: Path | None
    junit: Path | None
    markdown: Path | None
    report: Path | None


def _decide(config: Path | None, outputs: Outputs, **asked: Any) -> None:
    # Emptied first: if this run breaks, an earlier pass must not be left there to be read as its result.
    for path in outputs:
        if path and not path.is_dir() and path.exists():
            write_file(path, "")
    try:
        launcher = launcher_at(config)
        from eval_pipeline.evaluation.plan import Request

        evaluation = launcher.evaluate(Request(**{name: value for name, value in asked.items() if value}))
    except KeyboardInterrupt:
        raise PipelineError("Interrupted. Finished trials are stored: repeat this command with --resume.") from None
    from eval_pipeline.evaluation.conclusion import REPORT
    from eval_pipeline.reporting import junit, markdown, terminal
    from eval_pipeline.rollout.releases import compare_with_release

    verdict = evaluation.required_verdict()
    write_file(outputs.json, verdict.model_dump_json(indent=1))
    terminal.show_verdict(verdict)
    if outputs.junit:
        write_file(outputs.junit, junit.junit_xml(evaluation, verdict))
    if outputs.markdown:
        write_file(outputs.markdown, markdown.summary(verdict, compare_with_release(evaluation)))
    if outputs.report:
        write_file(outputs.report, (evaluation.store.read_bytes(evaluation.key(REPORT)) or b"").decode())
    raise typer.Exit(verdict.exit_code)


def gate(
    config: ConfigPath = None,
    candidate: Candidate = None,
    variant: Annotated[str | None, typer.Option(help="Passed to the agent as variant=.")] = None,
    resume: Resume = False,
    early_stop: Annotated[bool, typer.Option("--early-stop", help="Stop paying once the verdict is known.")] = False,
    ids: Ids = None,
    categories: Categories = None,
    tags: Tags = None,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Evaluate the configured agent."""
    selection = {"ids": ids, "categories": categories, "tags": tags}
    outputs = Outputs(json, junit, markdown, report)
    _decide(config, outputs, label=candidate, variant=variant, resume=resume, early_stop=early_stop, **selection)


def grade(
    transcripts: Annotated[Path, typer.Argument(help="Recorded trials or OTLP JSON: a file or a folder.")],
    config: ConfigPath = None,
    candidate: Candidate = None,
    resume: Resume = False,
    ids: Ids = None,
    categories: Categories = None,
    tags: Tags = None,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Gate trials that were recorded elsewhere."""
    selection = {"ids": ids, "categories": categories, "tags": tags}
    outputs = Outputs(json, junit, markdown, report)
    _decide(config, outputs, transcripts=str(transcripts.absolute()), label=candidate, resume=resume, **selection)


def regrade(
    evaluation: Annotated[str, typer.Argument(help="A label, candidate or evaluation id.")] = "latest",
    config: ConfigPath = None,
    resume: Resume = False,
    json: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    report: ReportFile = None,
) -> None:
    """Grade stored transcripts with today's judge and rubrics."""
    _decide(config, Outputs(json, junit, markdown, report), regrade=evaluation, resume=resume)
