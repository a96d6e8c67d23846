"""The same work on its own solver and judges, over the OpenAI protocol. With `instant`, no model at all."""

import json
import os
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes, match, model_graded_qa
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool

url, model_id, cases, trials = json.loads(os.environ["BENCH"])
work = [Sample(f"Where is A{1000 + n}?", target="shipped") for n in range(cases)]


@tool
def get_order():
    async def execute(order_id: str):
        """Look up an order.

        Args:
            order_id: Its number.
        """
        return json.dumps({"order_id": order_id, "status": "shipped"})

    return execute


@solver
def instant():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("none", "It has shipped")
        return state

    return solve


if sys.argv[1] == "instant":
    [log] = eval(
        Task(work, solver=instant(), scorer=[includes(), match()]), "mockllm/model", epochs=trials, display="none"
    )
else:
    os.environ.update(LOCAL_API_KEY="none", LOCAL_BASE_URL=f"{url}/v1")
    task = Task(work, solver=[use_tools(get_order()), generate()], scorer=[model_graded_qa() for _ in range(4)])
    [log] = eval(task, f"openai-api/local/{model_id}", epochs=trials, display="none", max_connections=int(sys.argv[1]))
sys.exit(log.status != "success")
