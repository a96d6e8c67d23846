"""Turns the names in a config or a case into graders."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from strands_evals import evaluators

from eval_pipeline.common.errors import InputError, describe
from eval_pipeline.common.user_code import load_object, signature_of
from eval_pipeline.config.layers import GraderChoice, LayerName, Rules
from eval_pipeline.config.production import QualityMetric
from eval_pipeline.grading import domain, judges, output_quality, reasoning, state, tool_errors, tool_usage
from eval_pipeline.grading.evaluators import EvaluatorGrader
from eval_pipeline.grading.grader import Grader
from eval_pipeline.grading.judging import Judge
from eval_pipeline.grading.library_judges import LibraryJudge
from eval_pipeline.reading.validation import suggestion

BUILT_IN: dict[LayerName, dict[str, type[Grader]]] = {
    "tool_usage": {
        "tool_selection": tool_usage.ToolSelectionGrader,
        "tool_parameters": tool_usage.ToolParameterGrader,
        "trajectory_order": tool_usage.TrajectoryOrderGrader,
        "forbidden_tools": tool_usage.ForbiddenToolsGrader,
    },
    "reasoning": {
        "no_loops": reasoning.LoopGrader,
        "grounded_arguments": reasoning.GroundedArgumentsGrader,
        "tool_errors": tool_errors.ToolErrorGrader,
        "helpfulness": judges.HelpfulnessJudge,
        "trajectory": judges.TrajectoryJudge,
        "context_retention": judges.ContextRetentionJudge,
    },
    "output_quality": {
        "reply_present": output_quality.ReplyPresentGrader,
        "state": state.StateGrader,
        "contains": output_quality.ContainsGrader,
        "refusal_phrases": output_quality.RefusalPhraseGrader,
        "refusal": judges.RefusalJudge,
        "output": judges.OutputJudge,
        "goal_success": judges.GoalSuccessJudge,
    },
    "domain": {"data_scope": domain.DataScopeGrader, "guardrail": domain.GuardrailGrader},
}
HOME_LAYER = {name: layer for layer, kinds in BUILT_IN.items() for name in kinds}
_KINDS: dict[str, type[Grader]] = {
    "recorded": output_quality.RecordedGrader,
    "forbidden_call": tool_usage.ForbiddenCallVeto,
    **{name: kind for kinds in BUILT_IN.values() for name, kind in kinds.items()},
}
_BY_CLASS_NAME = {kind.__name__: kind for kind in _KINDS.values()}


class NeedsJudgeError(InputError):
    pass


@dataclass(frozen=True)
class Catalogue:
    rules: Rules
    judge: Judge | None
    folder: Path

    def _settings(self, layer: str) -> dict[str, Any]:
        domain_layer = self.rules.layers.domain
        return {
            "layer": layer,
            "allow_tools": self.rules.allow_tools,
            "forbidden_tools": self.rules.forbidden_tools,
            "may_change": self.rules.may_change,
            "refusal_phrases": self.rules.refusal_phrases,
            "scope_keys": domain_layer.scope_keys if domain_layer else [],
            "never_say": domain_layer.never_say if domain_layer else [],
        }

    def kind(self, use: str) -> type[evaluators.Evaluator[Any, Any]]:
        if ":" in use:
            found = load_object(use, self.folder)
        else:
            found = _KINDS.get(use) or _BY_CLASS_NAME.get(use) or getattr(evaluators, use, None)
        if found is None:
            raise InputError(f"There is no grader {use!r}. {suggestion(use, [*_KINDS, *evaluators.__all__])}")
        if not (inspect.isclass(found) and issubclass(found, evaluators.Evaluator)):
            raise InputError(f"The grader {use} is not a subclass of strands_evals.evaluators.Evaluator.")
        return found

    def keys_read(self) -> list[str]:
        """By the graders of the layers that are on."""
        layers = self.rules.layers.enabled().items()
        uses = (use for name, layer in layers for use in [*BUILT_IN[name], *(each.use for each in layer.graders)])
        kinds = [self.kind(use) for use in uses if use != "default"]
        return sorted({key for kind in kinds if issubclass(kind, Grader) for key in kind.reads} - {"goal"})

    def build(self, choice: GraderChoice, layer: str) -> Grader:
        kind = self.kind(choice.use)
        parameters = signature_of(kind).parameters
        if issubclass(kind, Grader):
            if (kind.problems, kind.grade) == (Grader.problems, Grader.grade):
                raise InputError(f"The grader {choice.use} needs a method `problems(self, case, transcript)`.")
            if kind.metric not in (None, *get_args(QualityMetric)):
                hint = suggestion(str(kind.metric), get_args(QualityMetric))
                raise InputError(f"The grader {choice.use} names the metric {kind.metric!r}. {hint}")
        # With no model given, a library evaluator would call a default one on Bedrock.
        if self.judge is None and not {"judge", "model"}.isdisjoint(parameters):
            raise NeedsJudgeError(f"The grader {choice.use} needs a judge, but the config has `judge: none`.")
        judge = self.judge and self.judge.for_grader(choice.name or choice.use)
        try:
            if issubclass(kind, Grader):
                offered = self._settings(layer) | {"judge": judge}
                settings = {name: value for name, value in offered.items() if name in parameters}
                return kind(**dict[str, Any](settings | choice.options))
            evaluator = kind(**dict[str, Any](choice.options))
        except Exception as error:
            raise InputError(f"Cannot set up the grader {choice.use}: {describe(error)}") from error
        if judge and "model" in parameters:
            return LibraryJudge(judge, kind, choice.options)
        return EvaluatorGrader(evaluator)

    def defaults(self, layer: LayerName) -> list[str]:
        """The layer's built-in graders that this config gives something to do."""
        settings = self._settings(layer)
        idle = {
            "refusal_phrases": self.judge is not None,
            "data_scope": not settings["scope_keys"],
            "guardrail": not settings["never_say"],
        }
        kinds = BUILT_IN[layer].items()
        return [name for name, kind in kinds if not idle.get(name) and (self.judge or not kind.is_judge)]
