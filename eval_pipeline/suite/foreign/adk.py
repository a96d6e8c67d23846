"""Google ADK evalsets and test files, in the present format and the older one."""

from typing import Any

from eval_pipeline.suite.foreign.common import Entry, Found, answer, have_any_key, in_snake_case, leave


def _parts(content: Entry | None) -> list[Entry]:
    return [in_snake_case(part) for part in (content or {}).get("parts") or []]


def _words(content: Entry | None) -> str:
    return "\n".join(part["text"] for part in _parts(content) if part.get("text") and not part.get("thought"))


def _calls(uses: list[Entry] | None) -> Entry:
    """By default ADK wants exactly these calls, with exactly these arguments, in this order."""
    if uses is None:
        return {}
    calls = [
        {"name": use.get("name") or use.get("tool_name"), "args": use.get("args") or use.get("tool_input") or {}}
        for use in uses
    ]
    return {"tools": calls, "exact_args": bool(calls), "order": "in_order" if calls[1:] else "any"}


def _tool_uses(data: Entry | None) -> list[Entry] | None:
    if data is None:
        return None
    if (events := in_snake_case(data).get("invocation_events")) is None:
        return data.get("tool_uses") or []
    return [
        part["function_call"] for event in events for part in _parts(event.get("content")) if part.get("function_call")
    ]


def _turn(invocation: Entry, entry: Entry) -> Entry:
    if "query" in in_snake_case(invocation):
        said, reply = invocation.pop("query"), invocation.pop("reference", None)
        for use in (uses := invocation.pop("expected_tool_use", None)) or []:
            leave(entry, "expected_tool_use", {"mock_tool_output": use.get("mock_tool_output")})
    else:
        asked = invocation.pop("user_content", None)
        said, reply = _words(asked), _words(invocation.pop("final_response", None)).strip()
        uses = _tool_uses(invocation.pop("intermediate_data", None))
        for part in _parts(asked):
            leave(entry, "user_content", {key: value for key, value in part.items() if key != "text"})
    for bookkeeping in ("invocation_id", "creation_timestamp"):
        invocation.pop(bookkeeping, None)
    leave(entry, "conversation", invocation)
    return {"input": said or None, "expect": _calls(uses) | answer(reply)}


def _from_eval_case(entry: Entry) -> Entry:
    in_snake_case(entry).pop("creation_timestamp", None)
    session = entry.pop("session_input", None) or entry.pop("initial_session", None) or {}
    case = {"id": entry.pop("eval_id", None) or entry.pop("name", None), "context": session.get("state") or {}}
    leave(entry, "session_input", {"user_id": in_snake_case(session).get("user_id")})
    if scenario := entry.pop("conversation_scenario", None):
        case |= {
            "input": in_snake_case(scenario).pop("starting_prompt", None),
            "goal": scenario.pop("conversation_plan", None),
        }
        leave(entry, "conversation_scenario", scenario)
    turns = entry.pop("conversation", None) or entry.pop("data", None) or []
    return case | {"turns": [_turn(each, entry) for each in turns]}


def find(value: Any) -> Found | None:
    match value:
        case {"eval_cases": list(entries)} | {"evalCases": list(entries)}:
            return Found(entries, _from_eval_case)
        case [{"name": _, "data": list()}, *_]:
            return Found(value, _from_eval_case)
    # An older test file is one conversation.
    is_older = have_any_key(value, "query") and have_any_key(value, "expected_tool_use", "reference")
    return Found([{"data": value}], _from_eval_case) if is_older else None
