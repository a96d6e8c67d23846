"""The free-form input and output of a chain, an agent or a tool, without the envelopes that libraries put them in."""

from typing import Any

from eval_pipeline.calls.failures import decoded
from eval_pipeline.traces.messages import Message, is_message, langchain_fields, message_of, read_messages, tool_result
from eval_pipeline.traces.span import as_list, as_mapping, first_of
from eval_pipeline.traces.trace_records import Content

_TEXT_KEYS = {
    "user": ("input", "question", "query", "task", "prompt", "user_input", "user_message", "message", "new_message"),
    "assistant": ("output", "answer", "final_answer", "final_output", "response", "reply", "result", "content"),
}


def messages_in(payload: Any, role: str) -> list[Message]:
    """None from a state that has no clear message, since a model's span may tell better."""
    value = decoded(payload)
    if isinstance(value, str):
        is_torn = value.lstrip().startswith(('{"', '[{"'))
        return [] if is_torn or value.startswith("Command(") else [message_of(role, value)]
    if is_message(value) or (isinstance(value, list) and any(map(is_message, value))):
        return read_messages(value, role)
    if isinstance(value, list):
        return messages_in(value[0], role) if len(value) == 1 else []
    state = as_mapping(value)
    if "args" in state and "kwargs" in state:
        texts = [each for each in as_list(state["args"]) if isinstance(each, str | dict | list)]
        return messages_in(state["kwargs"], role) or messages_in(texts[:1], role)
    if messages := state.get("messages"):
        is_batch = isinstance(messages, list) and isinstance(messages[0], list) and any(map(is_message, messages[0]))
        found = read_messages(messages[0] if is_batch else messages, role)
        # A graph may keep its answer beside its messages.
        if role == "user" or found[-1].role != "user":
            return found
    inner = first_of(state, "inputs", "outputs", *_TEXT_KEYS[role])
    if isinstance(inner, str) and inner.lstrip().startswith(("{", "[")) and not is_message(decoded(inner)):
        return messages_in(inner, role) or [message_of(role, inner)]
    return [] if inner is None else messages_in(inner, role)


def _arguments(given: Any, parameters: list[str]) -> Any:
    args = decoded(given)
    if not isinstance(args, dict):
        return args
    if "input_str" in args and args.keys() & {"kwargs", "tags", "metadata"}:
        return args["inputs"] if isinstance(args.get("inputs"), dict) else decoded(args["input_str"])
    if isinstance(args.get("args"), list) and isinstance(args.get("kwargs"), dict):
        names = [*parameters, *(f"arg{n}" for n in range(len(parameters), len(args["args"])))]
        return dict(zip(names, args["args"], strict=False)) | args["kwargs"]
    return args


def tool_content(given: Any, returned: Any, parameters: list[str] | None = None) -> Content | None:
    """`parameters` names the arguments that were passed by position."""
    if given is None and returned is None:
        return None
    args, result = _arguments(given, parameters or []), tool_result(returned)
    if isinstance(result, dict) and result.keys() == {"output", "kwargs"}:
        result = tool_result(result["output"])
    if (message := langchain_fields(result)) and "tool_call_id" in message:
        return Content(args=args, result=tool_result(message.get("content")), failed=message.get("status") == "error")
    return Content(args=args, result=result)
