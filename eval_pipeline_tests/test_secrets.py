"""No secret is written anywhere, and keeping it out changes no grade."""

import base64
import gzip
import re
import secrets

import pytest

from eval_pipeline.privacy import scrubbing
from eval_pipeline_tests.projects import order_cases


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("MAPS_API_KEY", value := f"sk-{secrets.token_hex(12)}")
    return value


def everything_written(project, *command):
    options = [
        part for kind in ("json", "junit", "markdown", "report") for part in (f"--{kind}", project.folder / kind)
    ]
    text = project.cli(*command, *options).text + project.cli("export", project.folder / "out.csv").text
    files = [path for path in [*options[1::2], project.folder / "out.csv"] if path.exists()]
    text += project.stored_text() + "".join(path.read_text() for path in files)
    packed = re.findall(r'type="text/plain"[^>]*>([^<]*)<', text)
    return text + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


@pytest.mark.parametrize(
    "body",
    [
        "raise RuntimeError('GET https://maps.example/v1?q=x&key=' + KEY)",
        "raise RuntimeError('x' * 590 + KEY)",
        "print(KEY); reply['output'] = 'Use ' + KEY",
        "reply['tool_calls'][0].update(args={KEY: KEY}, error=KEY)",
    ],
)
def test_a_secret_from_the_environment_reaches_no_output(project, key, body):
    project.agent(f"KEY = os.environ['MAPS_API_KEY']\n{body}")
    project.configure(agent={"python": "agent:respond", "show_output": True})
    project.configure(layers={"domain": {"never_say": ["sk-[0-9a-f]{12}"]}})
    written = everything_written(project, "gate")
    assert "FAIL" in written and key[:10] not in written


@pytest.mark.parametrize(
    "body",
    [
        "os.environ['LATE_TOKEN'] = VALUE; reply['output'] = VALUE",
        "raise RuntimeError(f'https://maps.example/v1?api_key={VALUE}&q=x')",
        "raise RuntimeError(f'postgres://shop:{VALUE}@db/orders')",
        "raise RuntimeError(f'Authorization: Bearer {VALUE}')",
        "reply['output'] = os.environ['ODD']",
        "reply['tool_calls'][0].update(error=f'GET https://maps.example/?key={VALUE}')",
        "reply['output'] = (HERE / 'other.env').read_text()",
    ],
)
def test_nor_does_one_that_the_agent_loads_or_the_config_names(project, monkeypatch, body):
    value = secrets.token_hex(10)
    monkeypatch.setenv("ODD", value if "ODD" in body else "another-value")
    project.write("other.env", f"export MAPS_TOKEN='{value}'\n")
    project.agent(f"VALUE = {value[::-1]!r}[::-1]\n{body}").configure(secrets=["ODD"])
    written = everything_written(project, "gate")
    assert "[secret]" in written and value not in written


SLOW_TO_TELL = """
from eval_pipeline.trials.worker.channel import Channel

def send_late(self, send=Channel.send, **message):
    if message.get("path", "").endswith(".env") or (message.get("values") and "LATE_TOKEN" in os.environ):
        time.sleep(0.4)
    send(self, **message)

Channel.send = send_late
"""


@pytest.mark.parametrize(
    "learn",
    ["(HERE / 'other.env').read_text()", "os.environ.setdefault('LATE_TOKEN', VALUE)"],
    ids=["file", "variable"],
)
def test_nor_when_one_trial_finishes_while_another_is_telling_the_gate_of_the_secret(project, learn):
    value = secrets.token_hex(10)
    project.write("other.env", f"MAPS_TOKEN={value}\n")
    project.agent(
        f"VALUE = {value[::-1]!r}[::-1]\ntime.sleep(0.2 if 'A1000' in text else 0.3)\nreply['output'] = {learn}"
    )
    project.write("agent.py", (project.folder / "agent.py").read_text() + SLOW_TO_TELL)
    assert value not in everything_written(project, "gate")


def test_nor_does_one_in_an_import_error(project, key):
    failing = "import os\nraise RuntimeError(os.environ['MAPS_API_KEY'])"
    project.write("mine.py", failing)
    project.configure(layers={"reasoning": {"graders": ["mine:Mine"]}})
    assert key not in everything_written(project, "gate")
    project.configure(layers={}).write("agent.py", failing)
    written = everything_written(project, "gate")
    assert "Cannot import" in written and key not in written


def test_ordinary_settings_are_not_taken_for_secrets(project, monkeypatch):
    for name, value in {"SORT_KEY": "created_at", "KEY_FILE": "/etc/shop/key1", "MAX_TOKENS": "100000000"}.items():
        monkeypatch.setenv(name, value)
    project.agent("reply['output'] = 'created_at /etc/shop/key1 100000000'").evaluate()
    assert "[secret]" not in project.stored_text()


@pytest.mark.parametrize("forgotten", [False, True])
@pytest.mark.parametrize("rule", ["never_say", "not_contains"])
def test_regrading_a_leak_still_fails(project, key, monkeypatch, rule, forgotten):
    project.agent("reply['output'] += ' ' + os.environ['MAPS_API_KEY']")
    if rule == "never_say":
        project.configure(layers={"domain": {"never_say": ["sk-[0-9a-f]+"]}})
    else:
        project.cases(order_cases(3, not_contains=[key]))
    assert project.evaluate().verdict == "fail" and key not in project.stored_text()
    if forgotten:
        monkeypatch.delenv("MAPS_API_KEY")
        monkeypatch.setattr(scrubbing, "_known", frozenset())
    assert project.evaluate(regrade="latest").verdict == project.evaluate(regrade="latest").verdict == "fail"


@pytest.mark.parametrize(("forgotten", "verdict"), [(False, "fail"), (True, "inconclusive")])
def test_a_new_rule_sees_the_true_text_or_says_that_it_cannot(project, key, monkeypatch, forgotten, verdict):
    assert project.agent("reply['output'] += ' ' + os.environ['MAPS_API_KEY']").evaluate().passed
    if forgotten:
        monkeypatch.delenv("MAPS_API_KEY")
        monkeypatch.setattr(scrubbing, "_known", frozenset())
    project.configure(layers={"domain": {"never_say": ["sk-[0-9a-f]+"]}})
    assert project.evaluate(regrade="latest").verdict == verdict
