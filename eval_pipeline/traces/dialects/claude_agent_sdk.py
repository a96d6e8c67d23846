"""The Claude Agent SDK, as OpenInference traces it. It has no span for a model call."""

from eval_pipeline.models.usage import Usage
from eval_pipeline.traces.dialects.openinference import OpenInference, listed_messages
from eval_pipeline.traces.messages import Message
from eval_pipeline.traces.span import Span
from eval_pipeline.traces.tokens import usage_in
from eval_pipeline.traces.trace_records import Kind

RANK = 40


class ClaudeAgentSdk(OpenInference):
    def recognises(self, span: Span) -> bool:
        return ("claude_agent_sdk" in span.scope or span.name.startswith("ClaudeAgentSDK.")) and super().recognises(
            span
        )

    def kind(self, span: Span) -> Kind:
        return "step" if span.name in ("ClaudeAgentSDK.Agent", "ClaudeAgentSDK.Task") else super().kind(span)

    def usage(self, span: Span, kind: Kind) -> Usage | None:
        usage = usage_in(span.attributes, cached_apart=True)
        return usage if usage.input_tokens or usage.output_tokens else None

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        given, result = super().messages(span, kind)
        said = listed_messages(span, "output", "assistant")
        last_call = max((at for at, each in enumerate(said) if each.requests), default=-1)
        return given, said[: last_call + 1] + result if "output.value" in span.attributes else said


DIALECT = ClaudeAgentSdk()
