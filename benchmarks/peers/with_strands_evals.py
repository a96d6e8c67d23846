"""With a worker count it is tuned by hand. With none it is used as its README shows."""

import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from botocore.config import Config
from strands.models import BedrockModel
from strands_evals import Case, Experiment, evaluators

from eval_pipeline.grading.evaluation_data import to_evaluation_data
from eval_pipeline.suite.case import Case as OurCase
from eval_pipeline.transcript import Transcript, Turn
from eval_pipeline.trials.strands_calls import CallRecorder, record_calls_of

sys.path.insert(0, ".")
from agent import build

_, model_id, cases, trials = json.loads(os.environ["BENCH"])
workers = int(sys.argv[1]) if sys.argv[1:] else None
model = BedrockModel(model_id=model_id, boto_client_config=Config(max_pool_connections=1024)) if workers else model_id
SHAPE = OurCase(id="c", input="", expect={"tools": ["get_order"]})


async def task(case):
    # Sessions are built from hooks, which is cheaper for it than its own span mapper.
    turn = Turn(input=case.input)
    record_calls_of(agent := build({}, model))
    await CallRecorder().play_turn(agent, turn)
    data = to_evaluation_data(SHAPE, Transcript(case_id=case.name, turns=[turn]), for_judge=False)
    return {"output": turn.output, "trajectory": data.actual_trajectory}


async def main():
    if workers:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1024))
    judges = [
        evaluators.HelpfulnessEvaluator(model=model),
        evaluators.TrajectoryEvaluator("The calls follow from the request.", model=model),
        evaluators.OutputEvaluator("The reply is correct.", model=model),
        evaluators.GoalSuccessRateEvaluator(model=model),
    ]
    work = [Case(name=f"{n}-{trial}", input=f"Where is A{1000 + n}?") for n in range(cases) for trial in range(trials)]
    await Experiment(cases=work, evaluators=judges).run_evaluations_async(
        task, **{"max_workers": workers} if workers else {}
    )


asyncio.run(main())
