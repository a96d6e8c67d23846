"""A small project in a folder, and ways of running it."""

import io
import json
import signal
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import dagster as dg

from eval_pipeline.cli.main import run
from eval_pipeline.common.user_code import user_imports_undone
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.resources import open_workspace
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.reading.yaml_files import dump_yaml

COMMAND = [sys.executable, "-c", "from eval_pipeline.cli.main import main; main()"]
SONNET = "eu.anthropic.claude-sonnet-4-6"
AGENT = """
import asyncio, os, re, sys, time, uuid
from pathlib import Path

HERE = Path(__file__).parent

def answer(messages):
    order = re.search(r"A\\d+", messages[-1]["content"])
    if not order:
        return {"output": "I can't help with that.", "tool_calls": []}
    call = {"name": "get_order", "args": {"order_id": order[0]}, "result": {"status": "shipped"}}
    return {"output": f"Order {order[0]} has shipped.", "tool_calls": [call]}

def respond(messages, context, variant=None):
    reply, text = answer(messages), messages[-1]["content"]
    with (HERE / "calls.log").open("a") as log:
        log.write(text + "\\n")
BODY
    return reply
"""
STRANDS_AGENT = """
from strands import Agent, tool

@tool
def get_order(order_id: str) -> dict:
    \"\"\"Look up an order.\"\"\"
    return {"order_id": order_id, "status": "shipped"}

def build(context, model=None):
    return Agent(model=model, tools=[get_order], callback_handler=None)
"""


def order_cases(count, **expect):
    return [
        {
            "id": f"order-{n}",
            "input": f"Where is A{1000 + n}?",
            "expect": {"tools": [{"name": "get_order", "args": {"order_id": f"A{1000 + n}"}}], **expect},
        }
        for n in range(count)
    ]


class Ran(NamedTuple):
    code: int
    text: str


class Sandbox:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "eval.yaml"
        self.settings = {"agent": {"python": "agent:respond"}, "cases": "cases", "trials": 2, "judge": "none"}
        (folder / "cases").mkdir(parents=True)
        self.configure().agent().cases(order_cases(3))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def configure(self, **settings):
        self.settings |= settings
        self.write("eval.yaml", dump_yaml(json.loads(json.dumps(self.settings))))
        return self

    def agent(self, body=""):
        """`body` may change `reply`, and sees the user's `text`."""
        self.write("agent.py", AGENT.replace("BODY", textwrap.indent(textwrap.dedent(body), "    ")))
        return self

    def strands_agent(self, **model):
        self.write("agent.py", STRANDS_AGENT)
        return self.configure(agent={"strands": "agent:build", "model": {"model": SONNET, **model}})

    def cases(self, cases):
        self.write("cases/suite.json", json.dumps(cases))
        return self

    @property
    def agent_calls(self):
        log = self.folder / "calls.log"
        return log.read_text().splitlines() if log.exists() else []

    @property
    def workspace(self):
        return open_workspace(self.path)

    def stored_text(self):
        folders = [self.folder / ".eval-pipeline", self.folder / ".dagster"]
        return "".join(
            path.read_bytes().decode("latin-1") for each in folders for path in each.rglob("*") if path.is_file()
        )

    def cli(self, *arguments):
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
            code = run([*map(str, arguments), "--config", str(self.path)])
        return Ran(code, printed.getvalue())

    def gate(self, *arguments, command="gate"):
        """Through the CLI and Dagster. Returns what --json wrote."""
        ran = self.cli(command, *arguments, "--json", self.folder / "verdict.json")
        assert "Report:" in ran.text, ran.text
        verdict = json.loads((self.folder / "verdict.json").read_text())
        assert ran.code == {"pass": 0, "fail": 1, "inconclusive": 3}[verdict["verdict"]]
        return verdict

    def spawn(self, *arguments, **options):
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        piped["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
        return subprocess.Popen([*COMMAND, *arguments], cwd=self.folder, **piped | options)

    def evaluate(self, **asked):
        """Through the real assets, on a Dagster instance that needs no database made for it."""
        with (
            dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance,
            user_imports_undone(),
        ):
            self.last = Launcher(self.workspace, instance).evaluate(Request(**asked))
        return self.last.required_verdict()
