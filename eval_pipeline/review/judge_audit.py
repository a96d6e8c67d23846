"""How many planted faults the judge notices. They are easier than real ones, so this is a ceiling."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from pydantic import BaseModel

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.measurements import (
    ENOUGH_BAD,
    LayerRecord,
    Measurement,
    PlantedFaults,
    layer_record,
    stored_measurements,
)
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.evidence import worst
from eval_pipeline.grading.grade import Status
from eval_pipeline.models.usage import Usage
from eval_pipeline.review.asking import Asking, ask_judge
from eval_pipeline.review.planted_faults import PlantedFault, planted_faults
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

_MOST_OF_A_KIND, _MOST_SPOILED = 12, 200


class JudgeAudit(BaseModel):
    evaluation: str
    faults: dict[str, dict[str, PlantedFaults]]
    """By layer, and then by kind."""
    layers: dict[str, PlantedFaults]
    records: dict[str, LayerRecord]
    """What the judge's record now says of each layer, with people's labels counted."""
    without_verdict: int
    usage: Usage

    @property
    def exit_code(self) -> int:
        if any(each.standing == "no better than chance" for each in self.records.values()):
            return 1
        enough = all(each.judged >= ENOUGH_BAD for each in self.layers.values())
        return 0 if enough else 3


def _good_transcripts(evaluation: Evaluation) -> Iterator[Transcript]:
    """Distinct ones that passed every check, spread over as many cases as can be."""
    evidence = evaluation.evidence
    good = {
        subject: key
        for key, subject in sorted(evaluation.subjects.items(), reverse=True)
        if worst(each.status for each in evidence.findings(key, evidence.checklists[key[0]].checks)) is Status.PASS
    }
    chosen = sorted(good.values(), key=lambda key: (key[1], unit_hash(key[0])))[:_MOST_SPOILED]
    found = evaluation.for_grading(set(chosen))
    return (found[key] for key in chosen)


def _faults(evaluation: Evaluation) -> list[tuple[Case, PlantedFault]]:
    by_kind: dict[str, list[tuple[Case, PlantedFault]]] = defaultdict(list)
    for transcript in _good_transcripts(evaluation):
        case = evaluation.cases[transcript.case_id]
        for fault in planted_faults(case, transcript):
            by_kind[fault.kind].append((case, fault))
    return [each for alike in by_kind.values() for each in islice(alike, _MOST_OF_A_KIND)]


def _added(tally: PlantedFaults | None, caught: bool) -> PlantedFaults:
    tally = tally or PlantedFaults()
    return PlantedFaults(judged=tally.judged + 1, caught=tally.caught + caught)


def audit_judge(workspace: Workspace) -> JudgeAudit:
    """Spoils the latest evaluation's good transcripts, asks the judge, and adds the counts to its record."""
    participants, judge = workspace.participants, judge_digest(workspace.project)
    if workspace.config.judge is None:
        raise InputError(f"{workspace.project.path}: --judge needs a judge, but the config has `judge: none`.")
    workspace.judge_record.load()
    judged_by_it = (each for each in evaluations(workspace.store) if each.plan.digests.judge == judge)
    evaluation, faults = next(((each, found) for each in judged_by_it if (found := _faults(each))), (None, []))
    if evaluation is None:
        raise InputError("This judge has passed no transcript to plant faults in. Run `eval-pipeline gate` first.")
    askings = [
        Asking(
            case, fault.transcript, [each for each in participants.graders.checklist(case).checks if fault.is_for(each)]
        )
        for case, fault in faults
    ]
    answers, without_verdict = ask_judge(participants, askings), 0
    by_kind: dict[str, dict[str, PlantedFaults]] = defaultdict(dict)
    layers = {layer: PlantedFaults() for layer in evaluation.judged_layers if layer != "domain"}
    for (_, fault), asking, passed in zip(faults, askings, answers.passed, strict=True):
        for layer in sorted({check.layer for check in asking.checks}):
            said = [passed.get(check) for check in asking.checks if check.layer == layer]
            if None in said:
                without_verdict += 1
            else:
                by_kind[layer][fault.kind] = _added(by_kind[layer].get(fault.kind), not all(said))
                layers[layer] = _added(layers.get(layer), not all(said))
    if enough := {layer: tally for layer, tally in layers.items() if tally.judged >= ENOUGH_BAD}:
        workspace.judge_record.add(
            Measurement(judge=judge, model=workspace.config.judge.model, of="planted", planted=enough)
        )
    record = stored_measurements(workspace.store, judge)
    return JudgeAudit(
        evaluation=evaluation.name,
        faults=by_kind,
        layers=layers,
        records={layer: layer_record(record, layer) for layer in layers},
        without_verdict=without_verdict,
        usage=answers.usage,
    )
