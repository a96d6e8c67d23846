"""Serves a project's reports on loopback, since a browser will not follow a page's link to a file."""

import socket
import threading

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import PipelineError
from eval_pipeline.config.project import Project
from eval_pipeline.evaluation.conclusion import REPORT
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.storage.store import Store

_FIRST_PORT, _PORTS = 20_000, 10_000


def report_port(project: Project) -> int:
    """The same for a store each time, so that a link which was made with no UI up works later."""
    return _FIRST_PORT + int(unit_hash(project.store_location) * _PORTS)


def report_url(project: Project, evaluation: str) -> str:
    return f"http://127.0.0.1:{report_port(project)}/{evaluation}"


def serve_reports(project: Project, store: Store) -> None:
    """In the background, until the process ends. Raises OSError if the port is taken."""
    import uvicorn
    from starlette.applications import Starlette
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, PlainTextResponse, Response
    from starlette.routing import Route

    def report(request: Request) -> Response:
        try:
            page = store.read_bytes(Evaluation.open(store, "/".join(request.path_params.values())).key(REPORT))
        except PipelineError:
            page = None
        return HTMLResponse(page) if page else PlainTextResponse("This store has no such report.", 404)

    # Or a site could point its own name at this machine, and so become the same origin.
    app = TrustedHostMiddleware(Starlette(routes=[Route("/{candidate}/{id}", report)]), ["127.0.0.1", "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
    listener = socket.create_server(("127.0.0.1", report_port(project)))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
