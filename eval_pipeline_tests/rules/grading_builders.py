"""Cases, transcripts and graders in a line each."""

import json
import os
from itertools import pairwise
from pathlib import Path

from strands.models import Model

from eval_pipeline.config.layers import DEFAULT_REFUSAL_PHRASES, Rules, fill_layer_defaults
from eval_pipeline.config.models import JudgeConfig
from eval_pipeline.grading.catalogue import Catalogue
from eval_pipeline.grading.judging import Judge, _judges_loop
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import FirstState, ToolCall, Transcript, Turn
from eval_pipeline.world.changes import Base, differences
from eval_pipeline_tests.servers.models import verdict

# mutmut forks, and a loop's thread does not survive that: a mutant would hang, and count as caught.
os.register_at_fork(after_in_child=_judges_loop.cache_clear)


def call(name, error=None, result=None, nested=False, **args):
    return ToolCall(name=name, args=args, error=error, result=result, nested=nested)


def turn(*calls, output="Done.", asked="Hello", **fields):
    return Turn(input=asked, output=output, tool_calls=list(calls), **fields)


def transcript(*turns, **fields):
    return Transcript(case_id="c", turns=list(turns), **fields)


def through_states(*states, **fields):
    """A transcript whose turns take the world from each state to the next."""
    turns = [turn(changes=list(differences(*pair))) for pair in pairwise(states)]
    return transcript(*turns, first_state=FirstState.of(Base.of(states[0]), []), **fields)


def case(*per_turn, context=None, **expect):
    """Each positional argument is one turn's expectations, and the keywords are the whole conversation's."""
    said = {"turns": [{"input": "Hello", "expect": each} for each in per_turn]} if per_turn else {"input": "Hello"}
    return Case(id="c", context=context or {}, expect=expect if expect or per_turn else {"contains": ["Done"]}, **said)


def problems(grader, graded_case, *turns, **fields):
    return list(grader.problems(graded_case, transcript(*turns, **fields)))


def catalogue(judge=None, folder=Path(), layers=None, **settings):
    defaults = {"trials": 1, "forbidden_tools": [], "allow_tools": [], "refusal_phrases": DEFAULT_REFUSAL_PHRASES}
    return Catalogue(Rules(layers=fill_layer_defaults(layers or {}), **defaults | settings), judge, folder)


class ScriptedModel(Model):
    """Gives each judge the same verdict, and keeps what it was asked."""

    def __init__(self, says_yes=True):
        self.says_yes, self.prompts, self.system_prompts, self.tools = says_yes, [], [], []

    def judge(self, **config):
        return Judge(JudgeConfig(model="scripted", **config), lambda: self)

    async def stream(self, messages, tool_specs=None, system_prompt=None, **_):
        self.prompts.append(messages[-1]["content"][0]["text"])
        self.system_prompts.append(system_prompt)
        self.tools += [spec["name"] for spec in tool_specs]
        if tool_specs[-1]["name"] == "CorrectnessReferenceRating":
            answer = json.dumps({"reasoning": "scripted", "verdict": "CORRECT" if self.says_yes else "INCORRECT"})
        else:
            answer = json.dumps(verdict(tool_specs[-1]["inputSchema"]["json"], self.says_yes))
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "1", "name": tool_specs[-1]["name"]}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": answer}}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use"}}

    async def structured_output(self, output_model, prompt, system_prompt=None, **_):
        self.prompts.append("\n".join(block["text"] for block in prompt[-1]["content"] if "text" in block))
        self.system_prompts.append(system_prompt)
        self.tools.append(output_model.__name__)
        yield {"output": output_model(**verdict(output_model.model_json_schema(), self.says_yes))}

    def get_config(self):
        return {}

    update_config = None
