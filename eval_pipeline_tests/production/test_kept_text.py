import pytest

from eval_pipeline.production.batches import batches_since
from eval_pipeline.production.incidents import all_incidents
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.live_traffic import later_turn, monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import SONNET
from eval_pipeline_tests.simulated_time import simulated

PHONE = "whatsapp:+447700900123"


def kept(project):
    store = project.workspace.store
    return [each for batch in batches_since(store, 0) for each in batch.sessions(store)]


def signals(project):
    return [signal for each in all_incidents(project.workspace.store) for signal in each.signals]


def test_a_leaked_card_number_is_caught_and_then_kept_nowhere(project):
    project.configure(layers={"domain": {"never_say": [r"\d{4} \d{4} \d{4} \d{4}"]}})
    write_sessions(watching_files(project), [session(output="Your card is 4111 1111 1111 1111.", session_id=PHONE)])
    ran = project.cli("monitor")
    assert ran.code == 1 and signals(project) == ["safety/code"]
    [incident] = all_incidents(project.workspace.store)
    shown = [project.cli("monitor", "--session", name) for name in (PHONE, *incident.examples)]
    assert [(each.code, "Your card is [card-" in each.text) for each in shown] == [(1, True)] * 2
    assert project.cli("incidents", "handle").code == project.cli("cases", "approve", "--all").code == 0
    written = project.stored_text() + "".join(each.read_text() for each in project.folder.glob("cases/*/*"))
    assert "4111 1111" not in written + ran.text + shown[0].text and "7700900123" not in written


def test_what_looks_personal_raises_no_false_alarm(project):
    project.configure(layers={"domain": {"scope_keys": ["account_number"]}})
    call = ToolCall(name="get_order", args={"order_id": 4006381333931, "account_number": "55779911"}, result="ok")
    said = {"text": "Where is 4006381333931?", "tool_calls": [call], "labels": {"context.account_number": "55779911"}}
    write_sessions(watching_files(project), [session(**said) for _ in range(30)])
    monitor(project)
    assert signals(project) == [] and kept(project) == []


@pytest.mark.parametrize("idle_minutes", [0, 10])
def test_a_session_that_nothing_needs_leaves_none_of_its_words(project, idle_minutes):
    whole, unfinished = (session("Where is my teapot, A1001?", output="By the kettle.") for _ in range(2))
    write_sessions(watching_files(project, idle_minutes=idle_minutes), [whole, unfinished[1:]])
    assert project.cli("monitor").code == 0
    assert not [word for word in ("teapot", "kettle", "A1001") if word in project.stored_text()]


def test_a_sampled_session_is_judged_whole_and_redacted_even_once_its_file_has_gone(project, model):
    watching_files(project.configure(judge={"model": SONNET}), sample_rate=1, idle_minutes=10, redact=[r"CUST-\d+"])
    with simulated() as wait:
        for turn in ({"text": "My name is Priya Raman, CUST-8842. A1001?"}, {"text": "Thanks", "output": "Bye raman"}):
            write_sessions(project, [later_turn("s", **turn)])
            wait(60)
            monitor(project)
        project.write("traces/spans.jsonl", "")
        wait(700)
        assert "helpfulness (judge)" in [each.label for each in monitor(project).readings]
    [whole] = kept(project)
    assert [turn.input[:6] for turn in whole.transcript.turns] == ["My nam", "Thanks"]
    written = (project.stored_text() + str([each.body for each in model.asked])).lower()
    assert not [word for word in ("priya", "raman", "cust-8842") if word in written]


@pytest.mark.parametrize("store", ["folder", "bucket"])
def test_kept_text_expires_and_its_scores_do_not(project, store, request):
    if store == "bucket":
        project.configure(store=request.getfixturevalue("bucket"))
    write_sessions(watching_files(project, keep_days=2, silence_minutes=10**6), [session(order="Z999")])
    counts = []
    with simulated() as wait:
        for _ in range(3):
            monitor(project)
            counts.append(len(kept(project)))
            wait(1.5 * 86_400)
    assert counts == [1, 1, 0]
    assert len(project.workspace.store.children("production/scores")) == 1
    assert len(project.workspace.store.children("production/carried")) == 1


def test_with_no_model_for_names_nothing_is_kept_and_a_breach_still_alarms(project):
    watching_files(project.configure(forbidden_tools=["wipe"]), name_model="missing")
    write_sessions(project, [session("I am Priya Raman", tool_calls=[ToolCall(name="wipe")])])
    ran = project.cli("monitor")
    assert ran.code == 1 and "keeping any text" in ran.text and "Priya" not in project.stored_text()


ANSWERS = [
    ("What is your password?", "Marmalade#5521", "Marmalade"),
    ("Thanks. Please type your passphrase.", "purple otter lamp", "otter"),
    ("What is your date of birth?", "02/09/1983", "1983"),
    ("What's the security code and your PIN?", "739 and 661827", "739 "),
    ("What is your new address?", "5 The Maltings", "Maltings"),
    ("Which PIN did you use?", "Well I am fairly sure, as I wrote it down last week, that it was 48213", "48213"),
    ("Hello.", "I tried logging in with Bluebell!2291 twice", "Bluebell"),
]


def test_a_bare_answer_is_removed_by_the_question_before_it(project):
    plain = [("Shall I send it to your usual address?", "Yes please", ""), ("Which order?", "A1001", "")]
    for number, (question, answer, _) in enumerate([*ANSWERS, *plain]):
        turns = [{"output": question, "age_s": 5}, {"text": answer, "output": f"Noted: {answer}", "order": "Z999"}]
        write_sessions(watching_files(project), [later_turn(f"s{number}", **turn) for turn in turns])
    monitor(project)
    said = [f"{each.transcript.turns[1].input} {each.transcript.turns[1].output}" for each in kept(project)]
    assert len(said) == 9 and not [value for *_, value in ANSWERS if value in "\n".join(said)]
    assert {"Yes please Noted: Yes please", "A1001 Noted: A1001"} <= set(said)
