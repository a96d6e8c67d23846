import json

import pandas
import pytest

from eval_pipeline.traces.spans import to_records


def recorded(case, trial, order, **more):
    call = {"id": "1", "function": {"name": "get_order", "arguments": json.dumps({"order_id": order})}}
    messages = [
        {"role": "user", "content": f"Where is {order}?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        {"role": "assistant", "content": "It shipped."},
    ]
    return json.dumps({"case_id": case, "trial": trial, "messages": messages, **more}) + "\n"


def test_tau_bench_gives_the_published_figures(project, shared_data):
    data = shared_data / "tau-bench-airline"
    project.configure(
        agent=None, cases=str(data / "cases.jsonl"), trials=4, layers={"output_quality": {"graders": ["recorded"]}}
    )
    layers = project.gate(data / "transcripts.jsonl", command="grade")["layers"]
    assert list(layers["output_quality"]["pass_hat_k"].values()) == pytest.approx(
        [0.420, 0.273, 0.220, 0.200], abs=5e-4
    )
    assert (layers["tool_usage"]["pass_rate"], layers["output_quality"]["pass_at_k"]["4"]) == (76 / 200, 0.72)
    project.cli("export", project.folder / "t.parquet")
    succeeded = pandas.read_parquet(project.folder / "t.parquet").query("output_quality == 'pass'")
    assert len(succeeded) == 84 and (succeeded.reasoning != "pass").sum() <= 4


def test_recorded_trials_are_gated_and_a_missing_one_is_an_error(project):
    lines = [recorded(f"order-{n}", trial, f"A100{n}") for n in range(3) for trial in (1, 2)]
    assert project.gate(project.write("t.jsonl", "".join(lines)), command="grade")["verdict"] == "pass"
    assert "recorded trials" in project.cli("rollout", "start", "--candidate", "recorded").text
    assert project.gate(project.write("t.jsonl", "".join(lines[1:])), command="grade")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (recorded("order-0", 0, "A1"), "is also at"),
        (recorded("ordr-1", 0, "A1"), "Did you mean 'order-1'"),
        ("{oops\n", "not valid JSON"),
    ],
)
def test_a_bad_line_is_named(project, second, message):
    ran = project.cli("grade", project.write("t.jsonl", recorded("order-0", 0, "A1") + second))
    assert ran.code == 2 and "t.jsonl:2" in ran.text and message in ran.text


def test_telemetry_is_matched_to_cases_by_the_users_words(project):
    project.agent("if 'A1002' in text: reply['tool_calls'] = []").evaluate()
    records = [record for transcript in project.last.transcripts() for record in to_records(transcript)]
    verdict = project.gate(project.write("t.jsonl", "\n".join(map(json.dumps, records))), command="grade")
    assert (verdict["failing_cases"], verdict["missing_trials"]) == (["order-2"], 0)
