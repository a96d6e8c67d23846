"""Translates between this project's cases and transcripts and strands-agents-evals' types."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from strands_evals.types import EvaluationData, trace

from eval_pipeline.calls.failures import mark_failed_calls, reported_error
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.expectations import Expect
from eval_pipeline.transcript import ToolCall, Transcript, Turn, as_json, as_text, decode_if_json

_START = datetime(2000, 1, 1, tzinfo=UTC)


def quoted(value: Any) -> str:
    """One line of JSON with no angle bracket, so that it can neither close a tag nor start a section."""
    text = as_json(value)
    for character in "<>\u2028\u2029\x85":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text


class _QuotedArguments(dict[str, Any]):
    """The library prints arguments with str()."""

    def __repr__(self) -> str:
        return quoted(dict(self))


def _asked(turn: Turn) -> str:
    return (
        turn.input
        if turn.answer is None
        else f"{turn.input}\n(And in answer to the assistant's question:) {turn.answer}"
    )


def _quoted_name(name: Any) -> str:
    return quoted(str(name))[1:-1]


def _quoted_tool(tool: dict[str, Any]) -> trace.ToolConfig:
    """The library prints only a parameter's type and description, as they are, so its whole schema goes in those."""
    schema = tool.get("parameters", {})
    properties, required = schema.get("properties"), schema.get("required")
    parameters = {
        _quoted_name(name): {
            "type": _quoted_name(each.get("type", "any") if isinstance(each, dict) else "any"),
            "description": quoted(each),
        }
        for name, each in (properties.items() if isinstance(properties, dict) else ())
    }
    return trace.ToolConfig(
        name=_quoted_name(tool["name"]),
        description=quoted(tool["description"]) if "description" in tool else None,
        parameters={
            "properties": parameters,
            "required": list(map(_quoted_name, required)) if isinstance(required, list) else [],
        },
    )


def _agent_fields(transcript: Transcript, for_judge: bool, briefing: dict[str, Any]) -> dict[str, Any]:
    if for_judge:
        prompt = quoted(briefing["instructions"]) if "instructions" in briefing else None
        return {"system_prompt": prompt, "available_tools": list(map(_quoted_tool, briefing.get("tools", [])))}
    tools = [
        trace.ToolConfig(name=tool.name, description=tool.description, parameters=tool.parameters)
        for tool in transcript.tools
    ]
    return {"system_prompt": transcript.instructions or None, "available_tools": tools}


def _trace(session_id: str, number: int, turn: Turn, show: Callable[[Any], str], agent: dict[str, Any]) -> trace.Trace:
    def info(step: int) -> trace.SpanInfo:
        at = _START + timedelta(hours=number, seconds=step)
        return trace.SpanInfo(session_id=session_id, span_id=f"{number}-{step}", start_time=at, end_time=at)

    spans: list[Any] = [
        trace.AgentInvocationSpan(
            span_info=info(0), user_prompt=show(_asked(turn)), agent_response=show(turn.said), **agent
        )
    ]
    for step, call in enumerate(turn.tool_calls, 1):
        tool_call = trace.ToolCall(name=call.name, arguments=call.args)
        if show is quoted:
            tool_call.name, tool_call.arguments = _quoted_name(call.name), _QuotedArguments(call.args)
        # The library's judges never see `error`, so it goes in the content as well.
        content = f"ERROR: {show(call.error)}" if call.error else show(call.result)
        result = trace.ToolResult(content=content, error=call.error and show(call.error))
        spans.append(trace.ToolExecutionSpan(span_info=info(step), tool_call=tool_call, tool_result=result))
    return trace.Trace(spans=spans, trace_id=str(number), session_id=session_id)


def to_evaluation_data(
    case: Case, transcript: Transcript, *, for_judge: bool, briefing: dict[str, Any] | None = None
) -> EvaluationData[Any, Any]:
    """One trace to a turn, so that each turn shows its own calls only.

    A judge's spans have instructions and tools only from `briefing`, which is free of secrets.
    """
    agent = _agent_fields(transcript, for_judge, briefing or {})
    show = quoted if for_judge else as_text
    session_id = transcript.session_id or case.id
    traces = [_trace(session_id, number, turn, show, agent) for number, turn in enumerate(transcript.turns)]
    tools = case.expect.tools
    return EvaluationData(
        name=case.id,
        input=show(transcript.turns[-1].input),
        actual_output=show(transcript.output),
        actual_trajectory=trace.Session(traces=traces, session_id=session_id),
        expected_output=case.expect.answer,
        expected_assertion="\n".join(case.expect.assertions) or case.expect.answer,
        expected_trajectory=None if tools is None else [call.name for call in tools],
        metadata={"case": case, "transcript": transcript, "context": case.context, "category": case.category},
    )


def _call_from(step: Any) -> ToolCall:
    if isinstance(step, str):
        return ToolCall(name=step)
    result = step.get("result", step.get("tool_result"))
    args = step.get("args", step.get("input")) or {}
    return ToolCall(name=step["name"], args=args, result=decode_if_json(result), error=reported_error(step, result))


def _turn_from(recorded: trace.Trace) -> Turn:
    agent = next(span for span in recorded.spans if isinstance(span, trace.AgentInvocationSpan))
    calls = [
        ToolCall(
            name=span.tool_call.name,
            args=span.tool_call.arguments,
            result=decode_if_json(span.tool_result.content),
            error=span.tool_result.error,
        )
        for span in recorded.spans
        if isinstance(span, trace.ToolExecutionSpan)
    ]
    return Turn(input=agent.user_prompt, output=agent.agent_response, tool_calls=calls)


def from_evaluation_data(data: EvaluationData[Any, Any]) -> tuple[Case, Transcript]:
    """Expectations come from metadata["expect"], and from `expected_trajectory`."""
    metadata = data.metadata or {}
    if isinstance(metadata.get("case"), Case):
        return metadata["case"], metadata["transcript"]
    tools = {"tools": data.expected_trajectory} if isinstance(data.expected_trajectory, list) else {}
    expect = Expect.model_validate(tools | metadata.get("expect", {}))
    case = Case.model_construct(
        id=data.name or "case", input=str(data.input), expect=expect, context=metadata.get("context", {})
    )
    steps = data.actual_trajectory
    if isinstance(steps, trace.Session):
        turns = [_turn_from(recorded) for recorded in steps.traces]
    else:
        calls = [_call_from(step) for step in steps or []]
        output = str(data.actual_output or "")
        turns = [Turn(input=str(data.input), output=output, tool_calls=calls, calls_observed=steps is not None)]
    mark_failed_calls(transcript := Transcript(case_id=case.id, turns=turns), {})
    return case, transcript
