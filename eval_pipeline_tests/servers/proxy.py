"""Stands before moto, to fail some requests or rewrite some replies."""

import httpx
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


def proxy(upstream, intercept):
    """`intercept(request, body)` returns a response of its own, or None to pass the request on."""
    client = httpx.AsyncClient(base_url=upstream, trust_env=False)

    async def forward(request):
        body = await request.body()
        if own := intercept(request, body):
            return own
        reply = await client.request(
            request.method, request.url.path, params=request.url.query, content=body, headers=request.headers.raw
        )
        return Response(reply.content, reply.status_code, dict(reply.headers))

    return Starlette(routes=[Route("/{path:path}", forward, methods=["GET", "PUT", "POST", "HEAD", "DELETE"])])
