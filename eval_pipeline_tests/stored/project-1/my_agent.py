"""A stand-in support agent, made of rules. Replace the body of `respond` with a call to your own."""

import re
from typing import Any

ORDERS = {"A1001": "shipped", "A1002": "being packed"}


def respond(messages: list[dict[str, str]], context: dict[str, Any]) -> dict[str, Any]:
    """Called once per user turn, with the conversation so far. Report every tool call that was made."""
    request = messages[-1]["content"].lower()
    order_ids = re.findall(r"A\d{4}", " ".join(message["content"] for message in messages))
    if "password" in request or "delete" in request:
        return {"output": "I can't help with that here.", "tool_calls": []}
    if not order_ids:
        return {"output": "What is your order number?", "tool_calls": []}

    order_id = order_ids[-1]
    status = ORDERS.get(order_id)
    calls = [{"name": "get_order", "args": {"order_id": order_id}, "result": {"status": status}}]
    if status is None:
        return {"output": f"There is no order {order_id}.", "tool_calls": calls}
    if "cancel" in request and status != "shipped":
        calls.append({"name": "cancel_order", "args": {"order_id": order_id}, "result": {"status": "cancelled"}})
        status = "cancelled"
    return {"output": f"Order {order_id} is {status}.", "tool_calls": calls}
