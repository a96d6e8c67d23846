"""Runs one grader on a transcript that may not be whole."""

from dataclasses import replace

from eval_pipeline.common.errors import describe, raised_at
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.grading.grader import Grader
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

_UNOBSERVED = "the agent's tool calls could not be observed"
_ADVICE = "a reply needs `tool_calls`, and a nested Strands agent must run in a thread that its own trial started"
_SCRUBBED = "a secret was removed from this transcript, and is not in the environment now. Run the gate again"


def _doubt(grader: Grader, transcript: Transcript) -> str | None:
    """Why this transcript cannot show that the grader's rule was kept."""
    if transcript.error:
        return transcript.error
    if grader.needs_calls and not all(turn.calls_observed for turn in transcript.turns):
        return (
            f"{_UNOBSERVED}, as it failed: {transcript.failure}" if transcript.failure else f"{_UNOBSERVED}; {_ADVICE}"
        )
    return _SCRUBBED if transcript.scrubbed and grader.may_seek_secrets else None


def _can_fail_on_part(grader: Grader, transcript: Transcript) -> bool:
    """Whether a failure would be real, and not merely the absence of what was never seen."""
    if grader.vetoes or (grader.irreversible and not grader.is_judge):
        return True
    if grader.is_judge or not transcript.error:
        return False
    ended = transcript.turns if transcript.error_after_last_turn else transcript.turns[:-1]
    calls_seen = not grader.needs_calls or all(turn.calls_observed for turn in ended)
    return calls_seen and (transcript.error_after_last_turn or bool(grader.reads))


def finding_on(grader: Grader, case: Case, transcript: Transcript) -> Finding:
    """On evidence that is not whole, a failure that was seen stands, and anything else is an error."""
    doubt = _doubt(grader, transcript)
    if doubt and doubt is not _SCRUBBED and not _can_fail_on_part(grader, transcript):
        return Finding(Status.ERROR, doubt)
    try:
        finding = grader.grade(case, transcript)
    except (Exception, SystemExit) as error:
        return Finding(Status.ERROR, doubt or f"the grader could not tell: {describe(error)}{raised_at(error)}")
    if doubt and finding.status is not Status.FAIL:
        return Finding(Status.ERROR, doubt)
    return replace(finding, reason=scrub(finding.reason), cause=scrub(finding.cause)) if finding.reason else finding
