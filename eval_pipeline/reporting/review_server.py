"""The review page's server, which answers this machine's own browser tab and nobody else."""

import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import uvicorn
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from eval_pipeline.common.errors import InputError, PipelineError
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reading.text import parse_json
from eval_pipeline.reading.validation import validate
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline.reporting.figures import judged_lines
from eval_pipeline.reporting.html import render_page
from eval_pipeline.reporting.judges import judge_lines, outlook
from eval_pipeline.reporting.text import printable
from eval_pipeline.review import approval
from eval_pipeline.review.sitting import Sitting
from eval_pipeline.suite.drafts import Drafts

_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}


class _Answer(BaseModel, extra="forbid"):
    subject: str
    failed: list[str]
    note: str = Field("", max_length=2000)


class _DraftChoice(BaseModel, extra="forbid"):
    id: str
    text: str = ""


class _Actions:
    def __init__(self, workspace: Workspace, sitting: Sitting | None) -> None:
        self._workspace, self._held_sitting, self._drafts = workspace, sitting, Drafts(workspace.store)

    @property
    def _sitting(self) -> Sitting:
        if self._held_sitting is None:
            raise InputError("There is no evaluation to label. Run `eval-pipeline gate` with a judge first.")
        return self._held_sitting

    def next(self, _: Any) -> dict[str, Any]:
        return {"question": self._held_sitting and self._held_sitting.next_question()}

    def label(self, body: Any) -> dict[str, Any]:
        answer = validate(_Answer, body, "")
        return {"said": self._sitting.answer(answer.subject, answer.failed, answer.note), **self.next(None)}

    def undo(self, _: Any) -> dict[str, Any]:
        self._sitting.undo()
        return self.next(None)

    def progress(self, _: Any) -> dict[str, Any]:
        if not self._held_sitting or not self._sitting.labelling.trials:
            return {"outlook": "No judge has given an opinion to label.", "lines": [], "verdict": ""}
        decision, queue = self._sitting.standing()
        total = len(self._sitting.labelling.trials)
        return {
            "outlook": f"{total - len(queue.trials):,} of {total:,} labelled. {outlook(decision, queue.needed)}",
            "lines": [*judged_lines(decision), *judge_lines(self._sitting.labelling)],
            "verdict": "" if decision.needs_review else decision.verdict,
        }

    def drafts(self, _: Any) -> list[dict[str, str]]:
        return [
            {"id": each.id, "text": dump_yaml(each.case), "replay": self._drafts.replay_summary(each.id)}
            for each in self._drafts.pending()
        ]

    def approve(self, body: Any) -> dict[str, str]:
        choice = validate(_DraftChoice, body, "")
        [draft] = self._drafts.named([choice.id])
        edited = approval.edited(self._workspace, draft, choice.text)
        return {"done": f"Wrote {approval.approve(self._workspace, edited)}."}

    def reject(self, body: Any) -> dict[str, str]:
        [draft] = self._drafts.named([validate(_DraftChoice, body, "").id])
        self._drafts.reject(draft)
        return {"done": f"Rejected {draft.id}."}


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="strings"), status, _HEADERS, "application/json")


def _is_from_the_page(request: Request) -> bool:
    """Browsers name the origin of every write, and another site cannot send JSON without asking first."""
    is_json = request.headers.get("content-type", "").partition(";")[0] == "application/json"
    return is_json and request.headers.get("origin") == f"http://{request.headers['host']}"


def _endpoint(action: Callable[[Any], Any]) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        if not _is_from_the_page(request):
            return _json({"error": "Only the review page itself may ask this."}, 403)
        try:
            body = parse_json((await request.body()).decode(errors="replace"), "the request")
            return _json(await run_in_threadpool(action, body))
        except PipelineError as error:
            return _json({"error": printable(str(error))}, 400)

    return respond


def review_app(workspace: Workspace, sitting: Sitting | None) -> Starlette:
    actions = _Actions(workspace, sitting)
    page = render_page(
        "review", evaluation=sitting.labelling.evaluation.name if sitting else "", by=sitting.by if sitting else ""
    )
    api = (actions.next, actions.label, actions.undo, actions.progress, actions.drafts, actions.approve, actions.reject)
    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(page, headers=_HEADERS)),
            *(Route(f"/api/{action.__name__}", _endpoint(action), methods=["POST"]) for action in api),
        ],
        # Or a site could point its own name at this machine, and so become the same origin.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def serve(app: Starlette, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}. Choose another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none")).run([listener])
