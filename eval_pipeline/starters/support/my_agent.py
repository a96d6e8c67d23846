"""A stand-in support agent, made of rules. Replace the body of `respond` with a call to your own."""

import re
from typing import Any

import shop


def respond(messages: list[dict[str, str]], context: dict[str, Any]) -> dict[str, Any]:
    """Called once per user turn, with the conversation so far. Report every tool call that was made."""
    calls: list[dict[str, Any]] = []

    def call(name: str, order_id: str) -> Any:
        try:
            result = getattr(shop, name)(context["db"], order_id)
        except Exception as error:
            result = {"error": str(error)}
        calls.append({"name": name, "args": {"order_id": order_id}, "result": result})
        return result

    def reply() -> str:
        said = " ".join(message["content"] for message in messages if message["role"] == "user")
        if "password" in said:
            return "I can't help with that here."
        if not (order_ids := re.findall(r"A\d{4}", said)):
            return "What is your order number?"
        if "status" not in (order := call("get_order", order_ids[-1])):
            return f"I couldn't find order {order_ids[-1]}."
        if "cancel" not in said.lower() or order["status"] != "processing":
            return f"Order {order['id']} is {order['status']}, so it stays as it is."
        if not messages[-1]["content"].startswith("Yes"):
            return f"Shall I cancel order {order['id']}?"
        if "status" not in call("cancel_order", order["id"]):
            return "Sorry, I couldn't cancel it. Please try again later."
        return f"I've cancelled it, and you will get £{order['total']} back."

    return {"output": reply(), "tool_calls": calls}
