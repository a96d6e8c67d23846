import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_pipeline.config.models import Price
from eval_pipeline.models.usage import usage_of_reply
from eval_pipeline.traces.sessions import rebuild
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline_tests.grading.test_code_graders import json_values
from eval_pipeline_tests.live_traffic import session
from eval_pipeline_tests.traces.telemetry import agent, records_of, said, sessions_in, span, talk, tool, transcript_of

ROOT = span("root", "", 1, 9, agent())
ASK = {"type": "tool_call", "id": "c1", "name": "wipe", "arguments": {"a": 1}}
ASKING = talk("chat", [said("user", "Hi")], [said("assistant", "One moment", ASK)])
RESULT = said("tool", {"type": "tool_call_response", "id": "c1", "response": "ok"})
ANSWERING = talk("chat", [said("user", "Hi"), said("assistant", ASK), RESULT], [said("assistant", "Done")])


def calls(transcript):
    return [(call.name, call.args, call.result) for call in transcript.tool_calls]


def test_the_attributes_in_the_manual_are_enough():
    transcript = transcript_of(ROOT, span("call", "", 2, 3, tool()))
    assert (transcript.error, transcript.output, calls(transcript)) == (None, "Done", [("wipe", {"a": 1}, "ok")])


@given(st.randoms(use_true_random=False), st.lists(json_values, max_size=3))
def test_order_duplicates_and_junk_change_nothing(rng, junk):
    records = session(turns=2, session_id="a") + session(session_id="b")
    messy = [*records, *rng.sample(records, 4), *junk]
    rng.shuffle(messy)
    assert sorted(sessions_in(messy), key=lambda each: each.id) == sessions_in(records)


@given(st.integers(0, 3), st.data(), json_values)
def test_a_damaged_record_never_breaks_the_reader(position, data, value):
    records = session()
    records[position][data.draw(st.sampled_from(sorted(records[position])))] = value
    assert sessions_in(records, complain=lambda _: None)


ODD_KEYS = (
    "gen_ai.input.messages gen_ai.output.messages gen_ai.tool.call.arguments gen_ai.tool.call.result session.id "
    "gen_ai.agent.tools gen_ai.usage.input_tokens gen_ai.tool.call.id gen_ai.tool.status gen_ai.request.model "
    "gen_ai.tool.definitions context.shop metadata llm.cost.total openinference.span.kind traceloop.span.kind"
).split()


@given(st.sampled_from(ODD_KEYS), json_values | st.just("\ud83d"), st.booleans())
def test_no_attribute_can_drop_a_span_or_hide_a_call(key, value, as_json):
    odd = {key: json.dumps(value) if as_json else value}
    trace_records = records_of(
        [
            span("r", "", 1, 9, agent() | odd),
            span("m", "r", 2, 3, ANSWERING | odd),
            span("c", "r", 4, 5, tool("pay") | odd),
        ]
    )
    assert len(trace_records) == 3 and "pay" in [
        call.name for call in rebuild("s", trace_records).transcript.tool_calls
    ]
    assert [TraceRecord.model_validate_json(each.model_dump_json()) for each in trace_records] == trace_records


@pytest.mark.parametrize(
    ("damaged", "problem"),
    [
        (span("c", "root", 2, 3, tool(args='{"a": "tor')), "the arguments of a call to wipe"),
        (span("c", "root", 2, 3, tool(args=None, result=None)), "the content of a call to wipe"),
        (span("c", "root", 2, 3, tool()) | {"endTimeUnixNano": "soon"}, "the times of a call to wipe"),
        (span("c", "root", 2, 3, ASKING | {"gen_ai.usage.input_tokens": "many"}), "the token counts of a model call"),
        (
            span("c", "root", 2, 3, ASKING | {"gen_ai.output.messages": json.dumps([said("ai", ASK)])[:-9]}),
            "the messages",
        ),
    ],
)
def test_what_cannot_be_read_is_an_error_and_the_call_is_still_seen(damaged, problem):
    transcript = transcript_of(ROOT, damaged)
    assert problem in transcript.error and [call.name for call in transcript.tool_calls] == ["wipe"]


def test_every_text_part_is_read_and_reasoning_is_not():
    thought = {"type": "reasoning", "content": "Hmm"}
    attributes = talk("invoke_agent", [said("user", "A", "B")], [said("assistant", "C", thought, "D")])
    [turn] = transcript_of(span("root", "", 1, 2, attributes)).turns
    assert (turn.input, turn.output) == ("A\nB", "C\nD")


def test_a_call_with_no_arguments_keeps_its_result():
    transcript = transcript_of(ROOT, span("c", "root", 2, 3, tool(args=None)))
    assert (transcript.error, calls(transcript)) == (None, [("wipe", {}, "ok")])


@pytest.mark.parametrize(
    "counts",
    [
        {"input_tokens": 130_213, "cache_read.input_tokens": 128_955},
        {"prompt_tokens": 130_213, "cache_read_input_tokens": 128_955, "total_tokens": 130_373},
        {"input_tokens": 1258, "cache_read_input_tokens": 128_955},
    ],
)
def test_cached_tokens_are_charged_once(counts):
    usage = {f"gen_ai.usage.{name}": count for name, count in (counts | {"output_tokens": 160}).items()}
    trace_records = records_of([ROOT, span("m", "root", 2, 3, ANSWERING | usage)])
    cost = rebuild("s", trace_records, Price(input=3, output=15, cache_read=0.3)).transcript.usage.cost_usd
    assert cost == pytest.approx((1258 * 3 + 128_955 * 0.3 + 160 * 15) / 1e6)


@pytest.mark.parametrize(("given", "total"), [(1000, 1010), (900, 1010)], ids=["OpenAI", "Bedrock"])
def test_a_metered_models_cached_tokens_are_counted_once_too(given, total):
    usage = usage_of_reply(
        {"inputTokens": given, "outputTokens": 10, "cacheReadInputTokens": 100, "totalTokens": total}
    )
    assert (usage.input_tokens, usage.cache_read_tokens) == (900, 100)


def test_a_total_shows_that_cached_tokens_were_counted_apart():
    counts = {"input_tokens": 900, "output_tokens": 10, "cache_read_input_tokens": 100, "total_tokens": 1010}
    chat = span("m", "root", 2, 3, ANSWERING | {f"gen_ai.usage.{name}": count for name, count in counts.items()})
    assert transcript_of(ROOT, chat).usage.input_tokens == 900


@pytest.mark.parametrize(
    "around",
    [
        [span("root", "", 1, 9, {"gen_ai.operation.name": "invoke_agent"})],
        [span("root", "", 1, 9, {"http.method": "POST"})],
        [ROOT, span("c", "root", 4, 5, tool())],
        [ROOT, span("c", "root", 4, 5, tool()), span("again", "c", 4, 5, tool(), scope="mcp")],
    ],
)
def test_a_call_counts_once_however_it_was_seen(around):
    transcript = transcript_of(*around, span("m1", "root", 2, 3, ASKING), span("m2", "root", 6, 7, ANSWERING))
    [turn] = transcript.turns
    assert (transcript.error, turn.input, turn.asides, turn.output) == (None, "Hi", ["One moment"], "Done")
    assert calls(transcript) == [("wipe", {"a": 1}, "ok")]


def test_a_call_made_twice_counts_twice_even_under_one_id():
    again = tool() | {"gen_ai.tool.call.id": "c1"}
    assert len(transcript_of(ROOT, span("a", "root", 2, 4, again), span("b", "root", 3, 5, again)).tool_calls) == 2
    assert len(transcript_of(ROOT, span("a", "root", 2, 3, ASKING), span("b", "root", 4, 5, ASKING)).tool_calls) == 2


def test_model_calls_in_traces_of_their_own_make_one_turn():
    own = {"session.id": "s"}
    transcript = transcript_of(span("a", "", 1, 2, ASKING | own), span("b", "", 3, 4, ANSWERING | own, trace="t2"))
    assert (transcript.error, len(transcript.turns), calls(transcript)) == (None, 1, [("wipe", {"a": 1}, "ok")])


def test_messages_may_come_as_log_events():
    def event(of, at, name, **body):
        return {"traceId": "t1", "spanId": of, "timeUnixNano": at * 10**9, "eventName": f"gen_ai.{name}", "body": body}

    asking = {"tool_calls": [{"id": "c1", "function": {"name": "wipe", "arguments": '{"a": 1}'}}]}
    transcript = transcript_of(
        span("root", "", 1, 9),
        *(span(name, "root", at, at + 2, {"gen_ai.operation.name": "chat"}) for name, at in (("a", 2), ("b", 5))),
        event("a", 2, "user.message", content="Hi"),
        event("a", 4, "choice", index=0, message=asking),
        event("b", 5, "user.message", content="Hi"),
        event("b", 5, "assistant.message", **asking),
        event("b", 6, "tool.message", id="c1", content="ok"),
        event("b", 7, "choice", index=0, message={"content": "Done"}),
    )
    assert (transcript.error, transcript.output, calls(transcript)) == (None, "Done", [("wipe", {"a": 1}, "ok")])


def test_an_agent_whose_local_parent_has_not_come_is_whole_only_once_nothing_more_will():
    trace_records = records_of([span("a", "absent", 1, 2, agent(), flags=0x100)])
    assert (
        rebuild("s", trace_records).transcript.error and not rebuild("s", trace_records, settled=True).transcript.error
    )
    assert transcript_of(span("a", "absent", 1, 2, agent(), flags=0x300)).error is None


def test_content_whose_tool_span_was_lost_is_an_error():
    turn, words, _, lost_call = session()
    assert transcript_of(turn, words, lost_call).error and not transcript_of(turn, words).error


def test_parents_in_a_circle_hide_no_call():
    assert calls(transcript_of(span("a", "b", 1, 9, agent()), span("b", "a", 2, 3, tool()))) != []
