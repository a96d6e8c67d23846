"""Answers of AWS services that are easily misread."""

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from eval_pipeline.common.aws import aws_client
from eval_pipeline.storage.backends import backend_at
from eval_pipeline_tests.servers.loopback import serve


@pytest.mark.parametrize(("then", "written"), [((200, ""), True), ((412, "PreconditionFailed"), False)])
def test_a_conflict_in_s3_is_not_taken_to_mean_that_the_key_exists(monkeypatch, then, written):
    answers = iter([(409, "ConditionalRequestConflict"), then])

    async def put(request):
        await request.body()
        status, code = next(answers)
        return Response(code and f"<Error><Code>{code}</Code></Error>", status)

    with serve(Starlette(routes=[Route("/{key:path}", put, methods=["PUT"])])) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", url)
        assert backend_at("s3://bucket/store").write("a", b"1", overwrite=False) is written


def test_the_region_that_a_runtime_sets_is_enough(monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    assert aws_client("bedrock-runtime").meta.region_name == "us-west-2"
