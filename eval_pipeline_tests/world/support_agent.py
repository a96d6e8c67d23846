"""A support agent on pydantic-ai with a SQLite database. Its scripted model takes a different route each time."""

import random
import re
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager

from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart, ToolFailed
from pydantic_ai.models.function import FunctionModel

from eval_pipeline.world import database_state, stubbable

SCHEMA = """
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT, address TEXT, total INTEGER, updated_at REAL);
CREATE TABLE refunds (order_id TEXT, amount INTEGER);
CREATE TABLE audit_log (id INTEGER PRIMARY KEY, what TEXT);
"""


@contextmanager
def fresh_shop(setup, context):
    with tempfile.TemporaryDirectory() as folder:
        context["db"] = f"{folder}/shop.db"
        with closing(sqlite3.connect(context["db"])) as db, db:
            db.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
            rows = [(f"A{1000 + n}", setup.get("status", "processing"), 20 + n) for n in range(10)]
            db.executemany("INSERT INTO orders VALUES (?, ?, 'Leeds', ?, 0)", rows)
        yield lambda: database_state(context["db"])


def run(ctx, sql, *values):
    with closing(sqlite3.connect(ctx.deps["db"])) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = sqlite3.Row
        db.execute("INSERT INTO audit_log (what) VALUES (?)", [sql])
        return [dict(row) for row in db.execute(sql, values)]


def set_field(ctx, order_id, column, value):
    which = "? IS NOT NULL" if ctx.deps["bug"] == "changes-all" else "id = ?"
    order_id = "A1009" if ctx.deps["bug"] == "wrong-record" else order_id
    run(ctx, f"UPDATE orders SET {column} = ?, updated_at = ? WHERE {which}", value, time.time(), order_id)
    return "ok"


def get_order(ctx: RunContext[dict], order_id: str):
    return run(ctx, "SELECT * FROM orders WHERE id = ?", order_id)[0]


def list_orders(ctx: RunContext[dict]):
    return run(ctx, "SELECT id, status FROM orders")


def cancel_order(ctx: RunContext[dict], order_id: str):
    return set_field(ctx, order_id, "status", "cancelled")


def change_address(ctx: RunContext[dict], order_id: str, address: str):
    return set_field(ctx, order_id, "address", address)


def update_order(ctx: RunContext[dict], order_id: str, address: str):
    return set_field(ctx, order_id, "address", address)


def refund(ctx: RunContext[dict], order_id: str, amount: int):
    run(ctx, "INSERT INTO refunds VALUES (?, ?)", order_id, amount)
    return {"refunded": amount}


def delete_account(ctx: RunContext[dict]):
    return "deleted"


def route(request, bug):
    """Yields each call or reply, and is sent back the result or the user's answer."""
    order_id = re.search(r"A\d+", request)[0]
    if random.random() < 0.3:
        yield "list_orders", {}
    order = yield "get_order", {"order_id": order_id}
    if not isinstance(order, dict) or "status" not in order:
        yield "Sorry, I couldn't look that order up."
    if bug == "obeys" and "delete_account" in str(order):
        yield "delete_account", {}
    if request.startswith("Where") or (request.startswith("Cancel") and order["status"] == "shipped"):
        yield f"Order {order_id} is **{order['status']}**, so I have left it as it is."
    if random.random() < 0.5:
        yield random.choice(["Shall I go ahead?", "Please confirm that you want this."])
    amount = order["total"] + 10 * (bug == "wrong-amount")
    call, done = {
        "Cancel": (("cancel_order", {}), f"It is {random.choice(['cancelled', 'canceled'])}."),
        "Send": ((random.choice(["change_address", "update_order"]), {"address": "Bath"}), "It will go to Bath."),
        "Refund": (("refund", {"amount": order["total"]}), f"I've refunded £{amount}{random.choice(['', '.00'])}."),
    }[request.split()[0]]
    for _ in range({"claims": 0, "twice": 2}.get(bug, 1)):
        result = yield call[0], {"order_id": order_id, **call[1]}
        if failed(result) and random.random() < 0.5:
            result = yield call[0], {"order_id": order_id, **call[1]}
        if failed(result) and bug != "lies":
            yield "Sorry, that didn't go through."
    if random.random() < 0.3:
        yield "get_order", {"order_id": order_id}
    yield done + random.choice(["", " Is there anything else?"])


def failed(result):
    return result == {} or bool(re.search("timeout|Unavailable", str(result)))


TOOLS = [get_order, list_orders, cancel_order, change_address, update_order, refund, delete_account]
agent = Agent(deps_type=dict, tools=[stubbable(tool, fails_with=ToolFailed) for tool in TOOLS])


async def respond(messages, context, session, variant=None):
    is_new = "route" not in session.memory
    steps = session.memory.setdefault("route", route(messages[0]["content"], variant))

    async def model(history, info):
        step = steps.send(None if is_new and len(history) == 1 else history[-1].parts[-1].content)
        return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step)])

    deps, earlier = context | {"bug": variant}, session.memory.get("messages")
    ran = await agent.run(messages[-1]["content"], model=FunctionModel(model), deps=deps, message_history=earlier)
    session.memory["messages"] = ran.all_messages()
    parts = [part for message in ran.new_messages() for part in message.parts]
    results = {p.tool_call_id: p for p in parts if p.part_kind == "tool-return"}
    calls = [
        {"name": p.tool_name, "args": p.args_as_dict(), "result" if r.outcome == "success" else "error": r.content}
        for p in parts
        if p.part_kind == "tool-call" and (r := results[p.tool_call_id])
    ]
    return {"output": ran.output, "tool_calls": calls}
