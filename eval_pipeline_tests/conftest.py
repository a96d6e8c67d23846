import logging
import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

REAL_ENVIRONMENT = dict(os.environ)
# Before anything imports boto3, so that no test can reach AWS or a metadata address.
for name in [name for name in os.environ if name.startswith(("AWS_", "DAGSTER_", "EVAL_PIPELINE_"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="eu-west-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    DAGSTER_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

from eval_pipeline.common.aws import aws_client  # noqa: E402
from eval_pipeline_tests.projects import Sandbox  # noqa: E402
from eval_pipeline_tests.rollout_driver import driving  # noqa: E402
from eval_pipeline_tests.servers.agentcore import AgentCoreServer  # noqa: E402
from eval_pipeline_tests.servers.loopback import serve  # noqa: E402
from eval_pipeline_tests.servers.models import ModelServer  # noqa: E402


@pytest.fixture
def project(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def driver(project):
    with driving(project) as driver:
        yield driver


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data sets are not beside this checkout")
    return folder


@pytest.fixture
def model(monkeypatch):
    server = ModelServer()
    with serve(server.app) as server.url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.url)
        yield server


@pytest.fixture
def agentcore(monkeypatch):
    server = AgentCoreServer()
    with serve(server.app) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_AGENTCORE", url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_AGENTCORE_CONTROL", url)
        yield server


@pytest.fixture(scope="session")
def moto_url():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def aws(moto_url, monkeypatch):
    import httpx

    httpx.post(f"{moto_url}/moto-api/reset", trust_env=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_url)
    return moto_url


@pytest.fixture
def bucket(aws):
    name = f"evals-{uuid.uuid4().hex[:8]}"
    aws_client("s3").create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    return f"s3://{name}/store"
