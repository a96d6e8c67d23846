"""Before any money is spent: can the models be reached, and what will this cost?"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from eval_pipeline.config.models import Price
from eval_pipeline.errors import InfrastructureError, InputError
from eval_pipeline.evaluation.judgments import earlier_judgments
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.plan import Note
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.providers import check_access, model_id
from eval_pipeline.models.usage import Usage

_TYPICAL_CALL = Usage(input_tokens=2000, output_tokens=250)
_AGENT_CALLS_PER_TURN = 2


def _questions_left(participants: Participants, evaluation: Evaluation) -> int:
    """Those about stored transcripts that no judge has answered."""
    questions, graders = set(), participants.graders
    for transcript in evaluation.true_transcripts() if evaluation.plan.judge else ():
        case, grades = evaluation.cases[transcript.case_id], evaluation.grades.get(transcript.key)
        if not (transcript.failure or transcript.error):
            checks = [c for c in graders.checklist(case).checks if c.judge and (grades is None or grades.awaits(c))]
            content = transcript.content_digest() if checks else ""
            questions |= {graders.question(check, case, content) for check in checks}
    return len(questions and questions - earlier_judgments(evaluation).keys())


def _calls_left(participants: Participants, evaluation: Evaluation) -> dict[str, int]:
    calls = {"agent": 0, "judge": _questions_left(participants, evaluation), "simulator": 0}
    evidence = evaluation.evidence
    for key in evidence.trial_keys() if evaluation.runs_agent else ():
        case, grades = evaluation.cases[key[0]], evidence.grades.get(key)
        if not (grades and grades.settled):
            calls["agent"] += _AGENT_CALLS_PER_TURN * (case.max_turns if case.goal else len(case.inputs))
            calls["simulator"] += case.max_turns - 1 if case.goal else 0
            calls["judge"] += sum(check.judge for check in evidence.checklists[case.id].checks)
    return calls


class _PaidModel(NamedTuple):
    name: str
    price: Price | None
    check_access: Callable[[], None]


def _ours(role: str, model: ManagedModel) -> _PaidModel:
    return _PaidModel(model_id(model), model.price, partial(check_access, role, model))


def _paid_models(participants: Participants, evaluation: Evaluation, calls: dict[str, int]) -> dict[str, _PaidModel]:
    models = {}
    cases = list(evaluation.cases.values())
    if calls["agent"] and (agent := participants.project.agent(evaluation.plan.variant)).adapter == "strands":
        adapter = participants.adapter(agent)
        profile = adapter.profile(cases[0].context)
        if profile.model and profile.on_provider:
            models["agent"] = _PaidModel(profile.model, profile.price, partial(adapter.check_access, cases[0].context))
    if calls["judge"]:
        models["judge"] = _ours("judge", participants.judge_model())
    if calls["simulator"] and (simulator := participants.simulator(cases)):
        models["simulator"] = _ours("simulator", simulator.model)
    return models


def _estimate(role: str, calls: int, price: Price | None) -> str:
    each = _TYPICAL_CALL.priced(price).cost_usd
    return f"{calls:,} {role} calls ({'price unknown' if each is None else f'about ${calls * each:,.2f}'})"


def preflight(participants: Participants, evaluation: Evaluation, say: Callable[[str], None]) -> bool:
    """False, with a note on the evaluation, if the run cannot go ahead."""
    config = participants.project.config
    if not (config.judge or config.simulator or (config.agent and config.agent.adapter == "strands")):
        return True
    calls = _calls_left(participants, evaluation)
    try:
        models = _paid_models(participants, evaluation, calls)
        for role, model in models.items():
            if config.budget_usd and model.price is None:
                raise InputError(f"budget_usd needs the price of {model.name}. Set `price` on the {role}.")
        if models:
            parts = [_estimate(role, calls[role], model.price) for role, model in models.items()]
            say(f"Estimate for a full run, at 2,000 tokens in and 250 out per call: {', '.join(parts)}.")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda model: model.check_access(), models.values()))
    except InfrastructureError as error:
        evaluation.note(Note(text=f"{error}. Nothing was run.", halted=True))
        return False
    return True
