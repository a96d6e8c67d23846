"""What the demo runs against: a copy of the worked example, and a stand-in for AWS."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eval_pipeline.common.aws import aws_client
from eval_pipeline.common.errors import InputError
from eval_pipeline.reading.yaml_files import dump_yaml, read_yaml
from eval_pipeline.starters import write_starter

FAULT = "invents-on-trade-talk"
FOLDER = ".demo"
_TOPIC = "alerts"
_MARKER = ".made-by-demo"
_HOOK = '''"""A stand-in for a deployment."""

from pathlib import Path


def deploy(candidate, version):
    Path(__file__).with_name("live.txt").write_text(candidate)
'''


@contextmanager
def loopback_aws() -> Iterator[None]:
    """For the rest of this process, nothing leads to a real account."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    # Every AWS setting is replaced, so that no profile or per-service endpoint can lead to a real account.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="eu-west-1",
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "testing"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
    )
    try:
        aws_client("sns").create_topic(Name=_TOPIC)
        yield
    finally:
        server.stop()


def is_the_demos(folder: Path) -> bool:
    return (folder / _MARKER).exists()


def demo_run_last(folder: Path) -> Path | None:
    """The demo's config, if it is in this folder and the folder's own project has run nothing since."""
    demo, own = folder / FOLDER, folder / ".dagster/history/runs.db"
    if is_the_demos(demo) and not (own.exists() and own.stat().st_mtime > (demo / _MARKER).stat().st_mtime):
        return demo / "eval.yaml"
    return None


def write_demo_project(folder: Path) -> Path:
    if is_the_demos(folder):
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds files that the demo did not write. Name another --folder.")
    write_starter(folder, "dealer-search")
    (folder / _MARKER).touch()
    (folder / "deployment.py").write_text(_HOOK)
    config = read_yaml(folder / "eval.yaml").value
    config["agent"] = {key: config["agent"][key] for key in ("strands", "name")}
    config |= {"trials": 3, "judge": "none", "store": ".eval-pipeline", "inventory": {}}
    config["production"] = {
        "log_groups": ["/demo/dealer-search"],
        "service_name": "dealer_search.production",
        "idle_minutes": 0,
        "silence_minutes": 600,
        "sns_topic_arn": aws_client("sns").create_topic(Name=_TOPIC)["TopicArn"],
        "replay_agent": config["agent"] | {"options": {"variant": FAULT}},
        "auto_approve": True,
    }
    # Looser than the defaults, which need hours, and tens of thousands of users.
    config["rollout"] = {
        "allow_code_graders_only": True,
        "shadow": {"tools": "read_only", "hours": 0, "min_sessions": 60, "max_drop": 0.05},
        "ab_test": {"share": 0.5, "max_drop": 0.15, "settling_s": 0},
        "release": {"hook": "deployment:deploy"},
    }
    (folder / "eval.yaml").write_text(dump_yaml(json.loads(json.dumps(config))), encoding="utf-8")
    return folder / "eval.yaml"
