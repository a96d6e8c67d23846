"""What the rest of an evaluation will take, from the last one's usage or else from the size of the suite."""

from itertools import islice
from typing import NamedTuple

from eval_pipeline.config.models import Price
from eval_pipeline.evaluation.judgments import earlier_judgments
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.grading.conversation import conversation
from eval_pipeline.models.usage import Usage
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import as_json
from eval_pipeline.trials.adapters.base import AgentProfile

_AGENT_CALLS_PER_TURN, _CHARS_PER_TOKEN, _RUNS_BACK = 2, 4, 10
# What cannot be known before a first run.
_REPLY_TOKENS, _TOOL_RESULT_TOKENS, _RUBRIC_TOKENS = 150, 300, 700


class Work(NamedTuple):
    calls: int = 0
    input_tokens: float = 0

    def plus(self, calls: int, tokens_each: float) -> Work:
        return Work(self.calls + calls, self.input_tokens + calls * tokens_each)


def _unjudged_sizes(participants: Participants, evaluation: Evaluation) -> list[float]:
    """The tokens in each question about a stored transcript that no judge has answered."""
    sizes: dict[str, float] = {}
    graders = participants.graders
    for transcript in evaluation.true_transcripts() if evaluation.plan.judge else ():
        case, grades = evaluation.cases[transcript.case_id], evaluation.grades.get(transcript.key)
        checks = [each for each in graders.checklist(case).checks if each.judge and (not grades or grades.awaits(each))]
        if checks and not (transcript.failure or transcript.error):
            content, size = transcript.content_digest(), len(conversation(transcript)) + len(transcript.instructions)
            sizes |= {graders.question(check, case, content): size / _CHARS_PER_TOKEN for check in checks}
    known = earlier_judgments(evaluation) if sizes else {}
    return [size + _RUBRIC_TOKENS for question, size in sizes.items() if question not in known]


def _turns(case: Case) -> int:
    return case.max_turns if case.goal else len(case.inputs)


def work_left(participants: Participants, evaluation: Evaluation, profile: AgentProfile) -> dict[str, Work]:
    """By role."""
    unjudged, evidence = _unjudged_sizes(participants, evaluation), evaluation.evidence
    agent, judge, simulator = Work(), Work(len(unjudged), sum(unjudged)), Work()
    briefing = (profile.prompt_chars + len(as_json(profile.tools))) / _CHARS_PER_TOKEN
    for key in evidence.trial_keys() if evaluation.runs_agent else ():
        if not ((grades := evidence.grades.get(key)) and grades.settled):
            turns = _turns(case := evaluation.cases[key[0]])
            whole = sum(map(len, case.inputs)) / _CHARS_PER_TOKEN + turns * (_REPLY_TOKENS + _TOOL_RESULT_TOKENS)
            agent = agent.plus(_AGENT_CALLS_PER_TURN * turns, briefing + whole / 2)
            judge = judge.plus(
                sum(each.judge for each in evidence.checklists[case.id].checks), briefing + whole + _RUBRIC_TOKENS
            )
            simulator = simulator.plus(turns - 1 if case.goal else 0, whole / 2 + _RUBRIC_TOKENS)
    return {"agent": agent, "judge": judge, "simulator": simulator}


def last_usage(evaluation: Evaluation, role: str) -> Usage | None:
    """Of the latest whole run of a live agent in which this role made calls."""
    for each in islice(evaluations(evaluation.store), _RUNS_BACK):
        verdict = None if each.plan.partial or each.plan.recorded else each.verdict()
        if verdict and (usage := getattr(verdict.spend, role)).calls and usage.input_tokens:
            return Usage.model_validate(usage.model_dump(exclude={"cost_usd"}))
    return None


def estimate_line(role: str, work: Work, price: Price | None, before: Usage | None) -> str:
    guessed = Usage(calls=work.calls, input_tokens=round(work.input_tokens), output_tokens=_REPLY_TOKENS * work.calls)
    usage = (before or guessed).priced(price)
    tokens = (usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens) / usage.calls
    cost = "price unknown" if usage.cost_usd is None else f"about ${usage.cost_usd / usage.calls * work.calls:,.2f}"
    basis = "as last time" if before else "by the size of the cases"
    return f"{work.calls:,} {role} calls ({cost}), at {tokens:,.0f} tokens in, {basis}"
