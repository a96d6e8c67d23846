"""Tuned by hand: one client, large pools, a small `max_tokens`, prompt caching, no scoring tools; our rubrics."""

import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from botocore.config import Config
from strands.models import BedrockModel, CacheConfig
from strands_evals import Case, Experiment, evaluators

from eval_pipeline.grading import rubrics
from eval_pipeline.grading.conversation import conversation
from eval_pipeline.grading.evaluation_data import to_evaluation_data
from eval_pipeline.suite.case import Case as OurCase
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.strands_calls import CallRecorder, record_calls_of

sys.path.insert(0, ".")
from agent import build

_, model_id, cases, trials = json.loads(os.environ["BENCH"])
model = BedrockModel(
    model_id=model_id,
    max_tokens=2048,
    streaming=False,
    cache_config=CacheConfig(messages_ttl=False),
    boto_client_config=Config(max_pool_connections=1024),
)
SHAPE = OurCase(id="c", input="", expect={"tools": ["get_order"]})
SHOWN = {}


async def task(case):
    # Sessions are built from hooks, which is cheaper for it than its own span mapper.
    turn = Turn(input=case.input)
    record_calls_of(agent := build({}, model))
    await CallRecorder().play_turn(agent, turn)
    SHOWN[case.name] = conversation(transcript := Transcript(case_id=case.name, turns=[turn]))
    return {
        "output": turn.output,
        "trajectory": to_evaluation_data(SHAPE, transcript, for_judge=False).actual_trajectory,
    }


class OfTheConversation(evaluators.OutputEvaluator):
    """Alone it would see only the reply, and TrajectoryEvaluator would be sent a far longer dump of the spans."""

    async def evaluate_async(self, data):
        return await super().evaluate_async(data.model_copy(update={"input": SHOWN[data.name]}))


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1024))
    judges = [
        evaluators.HelpfulnessEvaluator(model=model, system_prompt=rubrics.HELPFULNESS),
        evaluators.GoalSuccessRateEvaluator(model=model, system_prompt=rubrics.GOAL_SUCCESS),
        *(
            OfTheConversation(rubrics.RUBRICS[name], model=model, system_prompt=rubrics.SCORER, name=name)
            for name in ("trajectory", "output")
        ),
    ]
    work = [Case(name=f"{n}-{trial}", input=f"Where is A{1000 + n}?") for n in range(cases) for trial in range(trials)]
    await Experiment(cases=work, evaluators=judges).run_evaluations_async(task, max_workers=int(sys.argv[1]))


asyncio.run(main())
