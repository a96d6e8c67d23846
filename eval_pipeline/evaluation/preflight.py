"""Before any money is spent: can the models be reached, and what will this cost?"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from eval_pipeline.common.errors import InfrastructureError, InputError
from eval_pipeline.config.models import Price
from eval_pipeline.evaluation.estimate import Work, estimate_line, last_usage, work_left
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.plan import Note
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.models.access import check_access
from eval_pipeline.models.connections import model_id
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.meter import Meter
from eval_pipeline.trials.adapters.base import AgentProfile


class _PaidModel(NamedTuple):
    name: str
    price: Price | None
    check_access: Callable[[], None]


def _ours(role: str, model: ManagedModel) -> _PaidModel:
    return _PaidModel(model_id(model), model.price, partial(check_access, role, model))


def _agents_model(participants: Participants, evaluation: Evaluation) -> tuple[AgentProfile, _PaidModel | None]:
    evidence = evaluation.evidence
    done = all((held := evidence.grades.get(key)) and held.settled for key in evidence.trial_keys())
    if (
        done
        or not evaluation.runs_agent
        or (agent := participants.project.agent(evaluation.plan.variant)).adapter != "strands"
    ):
        return AgentProfile(), None
    adapter, context = participants.adapter(agent), next(iter(evaluation.cases.values())).context
    profile = adapter.profile(context)
    paid = _PaidModel(str(profile.model), profile.price, partial(adapter.check_access, context))
    return profile, paid if profile.model and profile.on_provider else None


def _other_models(participants: Participants, evaluation: Evaluation, work: dict[str, Work]) -> dict[str, _PaidModel]:
    models = {"judge": _ours("judge", participants.judge_model())} if work["judge"].calls else {}
    if work["simulator"].calls and (simulator := participants.simulator(list(evaluation.cases.values()))):
        models["simulator"] = _ours("simulator", simulator.model)
    return models


def preflight(participants: Participants, evaluation: Evaluation, say: Callable[[str], None]) -> bool:
    """False, with a note on the evaluation, if the run cannot go ahead."""
    config = participants.project.config
    if not (config.judge or config.simulator or (config.agent and config.agent.adapter == "strands")):
        return True
    try:
        profile, agents = _agents_model(participants, evaluation)
        work = work_left(participants, evaluation, profile)
        models = ({"agent": agents} if agents else {}) | _other_models(participants, evaluation, work)
        for role, model in models.items():
            if config.budget_usd and model.price is None:
                raise InputError(f"budget_usd needs the price of {model.name}. Set `price` on the {role}.")
        if lines := [
            estimate_line(role, work[role], each.price, last_usage(evaluation, role)) for role, each in models.items()
        ]:
            say(f"Estimate for a full run: {'; '.join(lines)}.")
        if profile.reserves:
            say(
                f"In production, each of the agent's calls reserves {profile.reserves:,} tokens of Bedrock's quota "
                "for the minute. Set `max_tokens` on its BedrockModel."
            )
        # One after another, since a local server's queue is measured.
        for role, model in models.items():
            with Meter().active() as meter:
                model.check_access()
            if config.budget_usd and meter.calls and not any(each.input_tokens for each in meter.calls):
                raise InputError(f"budget_usd cannot be kept, since the {role}'s server counts no tokens. Remove it.")
    except InfrastructureError as error:
        evaluation.note(Note(text=f"{error}. Nothing was run.", halted=True))
        return False
    return True
