"""Users' code may use all that their Python has, and an agent's own interpreter may be older or newer than ours."""

import shutil
import subprocess

import pytest

from eval_pipeline.cli.main import run
from eval_pipeline.trials.agent_code import AgentCode
from eval_pipeline_tests.projects import Sandbox

ANNOTATED = """
from typing import TYPE_CHECKING
from eval_pipeline.grading.grader import Grader
if TYPE_CHECKING:
    from elsewhere import Limit, Message, Session

def respond(messages: list[Message], context, session: Session):
    return {"output": f"Session {session.id}", "tool_calls": []}

class Short(Grader):
    def __init__(self, limit: Limit):
        self.limit = limit

    def problems(self, case, transcript):
        return ["Too long."] * (len(transcript.output) > self.limit)
"""


def test_annotations_may_name_what_only_a_type_checker_imports(project):
    project.write("agent.py", ANNOTATED)
    project.cases([{"id": "hello", "input": "Hello", "expect": {"tools": [], "contains": ["Session"]}}])
    project.configure(layers={"domain": {"graders": [{"use": "agent:Short", "options": {"limit": 500}}]}})
    assert project.evaluate().passed


def test_imports_are_followed_in_syntax_that_is_newer_than_ours(project):
    project.write("agent.py", "lazy import rules\nlazy from limits import MOST\nPROMPT = 'prompts/rare.md'  # other")
    for name in ("rules", "limits", "other"):
        project.write(f"{name}.py", "")
    code = AgentCode("agent:respond", project.folder)
    assert {root.stem for root in code.roots} == {"agent", "rules", "limits"} and code.file_names == {"rare.md"}


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.15"])
def test_the_starter_runs_under_another_python(tmp_path, version):
    interpreter = shutil.which(f"python{version}")
    if not interpreter or subprocess.run([interpreter, "-V"], capture_output=True).returncode:
        pytest.skip(f"there is no python{version}")
    project = Sandbox(tmp_path / "other")
    project.folder, project.path = tmp_path / "own", tmp_path / "own" / "eval.yaml"
    assert run(["init", str(project.folder)]) == 0
    project.path.write_text(project.path.read_text().replace("agent:\n", f"agent:\n  interpreter: {interpreter}\n", 1))
    assert project.evaluate().passed
