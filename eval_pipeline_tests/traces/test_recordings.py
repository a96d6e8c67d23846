import json

import pytest

from eval_pipeline.common.errors import InputError
from eval_pipeline.traces.recorded import read_recorded_trials
from eval_pipeline.traces.recordings import read_recording
from eval_pipeline_tests.live_traffic import session
from eval_pipeline_tests.traces.telemetry import span


def ending_with(last, **more):
    messages = [
        {"role": role, "content": text} for role, text in [("user", "Hi"), ("assistant", "Done"), ("user", last)]
    ]
    return json.dumps({"case_id": "hi", "trial": 0, "messages": messages, **more})


@pytest.mark.parametrize(
    ("last", "turns"),
    [
        ("Thanks, bye", 1),
        ("Great, thank you so much! That's all I needed.", 1),
        ("I'll call back about the refund. ###STOP###", 1),
        ("Thanks. Now cancel A1", 2),
        ("Yes, thanks", 2),
        ("Thanks, is that all?", 2),
        ("OK", 2),
    ],
)
def test_parting_words_begin_no_turn_but_an_unanswered_request_does(project, last, turns):
    [(_, transcript)] = read_recorded_trials(project.write("t.jsonl", ending_with(last)))
    assert (len(transcript.turns), transcript.output) == (turns, "Done" if turns == 1 else "")


@pytest.mark.parametrize(("last", "verdict"), [("Thanks, bye", "pass"), ("Now cancel it", "fail")])
def test_only_a_request_left_unanswered_fails_the_gate(project, last, verdict):
    project.cases([{"id": "hi", "input": "Hi", "expect": {"tools": []}}]).configure(trials=1)
    assert project.evaluate(transcripts=str(project.write("t.jsonl", ending_with(last)))).verdict == verdict


@pytest.mark.parametrize("states", [[0, 1], [0, 0, 1]])
def test_a_state_after_the_parting_words_may_be_given_or_not(project, states):
    [(_, transcript)] = read_recorded_trials(
        project.write("t.jsonl", ending_with("Bye", state=[{"n": n} for n in states]))
    )
    assert transcript.state_after() == {"n": 1}


@pytest.mark.parametrize(
    ("held", "message"),
    [
        ("", "it is empty"),
        (json.dumps({"rows": []}), "with the keys: rows"),
        (json.dumps(span("a", "", 1, 2, scope="httpx")), "1 spans, from httpx, but none of an agent"),
        (json.dumps(session()[1::2]), "2 log records but no spans"),
        (json.dumps(session()[::2]), "content of a call to get_order is missing"),
    ],
    ids=["empty", "other JSON", "foreign spans", "no spans", "no content"],
)
def test_a_file_with_nothing_to_grade_is_described(project, held, message):
    with pytest.raises(InputError, match=message):
        list(read_recording(project.write("t.json", held), []))
