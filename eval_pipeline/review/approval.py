"""Takes a draft into the suite, as it is or as a person has edited it."""

from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reading.validation import validate
from eval_pipeline.reading.yaml_files import parse_yaml
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Draft, Drafts


def edited(workspace: Workspace, draft: Draft, text: str) -> Draft:
    written = parse_yaml(text, draft.id)
    case = validate(
        Case, written[0] if isinstance(written, list) and len(written) == 1 else written, draft.id, workspace.own_keys
    )
    if case.id != draft.id:
        raise InputError(f"{draft.id}: id: keep it for now. It can be changed in the suite, once the case is there.")
    return draft.model_copy(update={"case": case.as_written()})


def approve(workspace: Workspace, draft: Draft) -> str:
    unchecked = workspace.participants.graders.checklist(Case.model_validate(draft.case)).unchecked
    if unchecked and draft.folder == "regressions":
        raise InputError(f"{draft.id} needs a judge for {unchecked[0][1]}, or no gate could pass. Set `judge` first.")
    return str(Drafts(workspace.store).approve(draft, workspace.project.resolve(workspace.config.cases)))
