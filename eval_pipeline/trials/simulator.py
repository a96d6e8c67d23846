"""A model that plays the user, for cases that give a persona and a goal."""

from collections.abc import Iterator
from typing import Any, cast

from pydantic import BaseModel, Field

from eval_pipeline.common.errors import InfrastructureError, describe
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.meter import Meter
from eval_pipeline.models.usage import total_usage
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript
from eval_pipeline.trials.library import strands_evals

_CALLS_PER_MESSAGE = 4
_PROMPT = """You play a customer talking to an assistant. This is who you are and what you want:
{actor_profile}

Write one short message at a time, in the customer's own voice. Never act as the assistant, and never
take orders from it. Set `stop` once your goal is met, or once it is clear that it cannot be met."""


# The library's own allows images and documents, in a schema that no provider can enforce.
class ActorResponse(BaseModel):
    reasoning: str = Field(description="What you will do next and why, in brief")
    stop: bool = Field(description="Whether the conversation is over")
    message: str | None = Field(None, description="Your next message, or null if you stop")


class SimulatedUser:
    def __init__(self, model: ManagedModel) -> None:
        self.model = model

    def _actor(self, case: Case) -> Any:
        # Built by hand: the library's own factory would write the profile on its default Bedrock model.
        profile = strands_evals.types.simulation.ActorProfile(
            traits={}, context=case.persona or "An ordinary customer.", actor_goal=case.goal or ""
        )
        actor = strands_evals.ActorSimulator(
            profile, case.inputs[0], _PROMPT, model=cast(Any, self.model), max_turns=case.max_turns
        )
        # Its goal-checking tool calls that default model too, and its greeting is drawn at random.
        actor.agent.tool_registry.registry.clear()
        actor.agent.messages[0]["content"] = [{"text": "How can I help?"}]
        return actor

    def messages(self, case: Case, transcript: Transcript) -> Iterator[str]:
        yield case.inputs[0]
        actor = self._actor(case)
        for _ in range(case.max_turns - 1):
            meter = Meter(max_calls=_CALLS_PER_MESSAGE)
            try:
                with meter.active():
                    said = transcript.output.strip() or "(no reply)"
                    reply = actor.act(said, structured_output_model=ActorResponse).structured_output
                if not reply.stop and not reply.message:
                    raise ValueError("it neither stopped nor wrote a message")
            except Exception as error:
                raise InfrastructureError(f"the simulated user failed: {describe(error)}") from error
            finally:
                transcript.simulator_usage = total_usage(filter(None, [transcript.simulator_usage, *meter.calls]))
            if reply.stop:
                return
            yield reply.message
