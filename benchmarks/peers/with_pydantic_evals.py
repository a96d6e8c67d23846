"""The same work on its own agent and judges, over the OpenAI protocol. With `instant`, no model at all."""

import json
import os
import sys

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, IsInstance, LLMJudge

url, model_id, cases, trials = json.loads(os.environ["BENCH"])
work = [Case(name=f"{n}-{trial}", inputs=f"Where is A{1000 + n}?") for n in range(cases) for trial in range(trials)]

if sys.argv[1] == "instant":

    async def instant(text):
        return f"{text} It has shipped."

    graders = [Contains(value="shipped"), IsInstance(type_name="str")]
    Dataset(name="bench", cases=work, evaluators=graders).evaluate_sync(instant, progress=False, max_concurrency=8)
else:
    from openai import AsyncOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=20)
    model = OpenAIChatModel(model_id, provider=OpenAIProvider(openai_client=client))

    async def get_order(order_id: str) -> dict:
        """Look up an order."""
        return {"order_id": order_id, "status": "shipped"}

    agent = Agent(model, tools=[get_order])

    async def task(text):
        return (await agent.run(text)).output

    judges = [LLMJudge(f"The reply is {word}.", model) for word in ("helpful", "reasoned", "correct", "complete")]
    Dataset(name="bench", cases=work, evaluators=judges).evaluate_sync(
        task, progress=False, max_concurrency=int(sys.argv[1])
    )
