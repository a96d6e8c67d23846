"""A scripted model behind the Bedrock, OpenAI and Anthropic wire protocols."""

import asyncio
import json
import random
import re
import struct
import time
import zlib
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from eval_pipeline_tests.servers.quotas import OUTPUT_WEIGHT, PromptCache
from eval_pipeline_tests.servers.strict_schemas import strict_mode_faults

GOOD = ["Very helpful", "Completely Yes", "SUCCESS", "Yes"]
BAD = ["Very unhelpful", "Not At All", "FAILURE", "No"]
FAULTS = {
    "throttle": (429, "ThrottlingException"),
    "denied": (403, "AccessDeniedException"),
    "expired": (403, "ExpiredTokenException"),
    "unavailable": (503, "ServiceUnavailableException"),
    "no credit": (400, "Your credit balance is too low to access the Anthropic API."),
    "no quota": (429, "insufficient_quota"),
    "unpaid": (402, "Insufficient credits"),
    "bad": (400, "ValidationException"),
    "broken": (500, "InternalServerException"),
}


@dataclass
class Asked:
    body: dict
    tools: dict
    """Schemas by name, with that of any `response_format`."""
    prompt: str
    """The last message."""
    after_tool: bool
    forced_by: str | None = None
    """"tool" for a tool choice, "schema" for a response format or native output."""
    usage: dict | None = None

    @property
    def role(self):
        if self.tools.keys() <= {"unused"}:
            return "judge" if "GRADE" in self.prompt else "check"
        name = next(iter(self.tools))
        return {"get_order": "agent", "ActorResponse": "simulator", "_Case": "generator"}.get(name, "judge")


def _frame(kind, payload, message_type="event"):
    pairs = {":message-type": message_type, f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + b"\x07" + struct.pack(">H", len(v)) + v.encode() for k, v in pairs.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


def verdict(schema, passed):
    fields, text = schema["properties"], json.dumps(schema)
    if "pass" in fields:
        return {"score": float(passed), "pass": passed, "reason": "scripted"}
    if "test_pass" in fields:
        return {"score": float(passed), "test_pass": passed, "reason": "scripted"}
    if "reason" in fields:
        return {"reason": "scripted", "score": float(passed)}
    label = next(each for each in (GOOD if passed else BAD) if f'"{each}"' in text)
    return {"reasoning": "scripted", "verdict" if "verdict" in fields else "score": label}


class ModelServer:
    """Set `fault` and `judge` to functions of the request to script it.

    A judge may answer with a bool, the verdict's fields, prose, or another tool's name and arguments.
    """

    def __init__(self, latency_s=0.0, quota=None, wrong_share=0.0, counts_tokens=False):
        self.latency_s, self.quota, self.wrong_share = latency_s, quota, wrong_share
        self.counts_tokens = counts_tokens
        """As Bedrock, from a request's size and the prompt cache. Otherwise each call is 1,000 tokens in."""
        self.tokens, self._cache = defaultdict(Counter), PromptCache()
        self.output_tokens = 100
        self.slots = nullcontext()
        """A semaphore makes requests queue, as a local server's do."""
        self.rejects = lambda body: None
        """Why it answers an OpenAI request with a 400."""
        self.tokens_read = lambda asked: 1000
        self.fault = lambda asked: None
        self.judge = self.fair_judge
        self.answers_when = {None, "tool", "schema"}
        """The values of `forced_by` that get a structured answer, and not prose. llama.cpp has only "schema"."""
        self.schema_faults = strict_mode_faults
        """Why it rejects a strict `response_format`."""
        self.asked, self.counts = [], Counter()
        self.keep = True
        self._rng = random.Random(0)
        self.app = Starlette(
            routes=[
                Route("/model/{model:path}/invoke", self._titan, methods=["POST"]),
                Route("/model/{model:path}/{operation}", self._bedrock, methods=["POST"]),
                Route("/v1/chat/completions", self._openai, methods=["POST"]),
                Route("/v1/messages", self._anthropic, methods=["POST"]),
            ]
        )

    @staticmethod
    def fair_judge(asked):
        return "I can't" in asked.prompt if "RefusalRating" in asked.tools else "MISTAKE" not in asked.prompt

    def _agent(self, asked):
        if asked.after_tool:
            # Each reply differs, as a real model's does.
            return f"That order has shipped. Reference {self._rng.getrandbits(40):x}."
        if "password" in asked.prompt:
            return "I can't help with that."
        order = re.search(r"A\d+", asked.prompt)
        if not order or self._rng.random() < self.wrong_share:
            return f"MISTAKE {self._rng.getrandbits(40):x}"
        return "get_order", {"order_id": order[0]}

    def _answer(self, asked):
        """Text, or a tool's name and arguments."""
        if not asked.tools or asked.role in ("agent", "check"):
            return self._agent(asked) if asked.role == "agent" else "GRADE: C"
        if asked.forced_by not in self.answers_when:
            return "Let me think about that."
        answer = self._structured(asked)
        return json.dumps(answer[1]) if asked.forced_by == "schema" and not isinstance(answer, str) else answer

    def _structured(self, asked):
        name = next(iter(asked.tools))
        if asked.role == "simulator":
            return name, {"reasoning": "scripted", "stop": self.counts["simulator"] % 2 == 0, "message": "And A1002?"}
        if asked.role == "generator":
            number = self.counts["generator"]
            tools = ["get_order" if number % 3 else "made_up"]
            return name, {
                "name": "n",
                "input": f"Status of A{number}?",
                "expected_output": "shipped",
                "expected_trajectory": tools,
            }
        name = next(each for each in asked.tools if not each.endswith("scorer"))
        said = self.judge(asked)
        if isinstance(said, str | tuple):
            return said
        return name, said if isinstance(said, dict) else verdict(asked.tools[name], said)

    async def _handle(self, asked):
        plain, read, written, keys = (1000, 0, 0, [])
        if self.counts_tokens and "inferenceConfig" in asked.body:
            plain, read, written, keys = self._cache.count(asked.body, time.monotonic())
        reserved = plain + read + written + asked.body.get("inferenceConfig", {}).get("maxTokens", 0)
        entry = self.quota.admit(reserved, time.monotonic()) if self.quota else [reserved]
        fault = "throttle" if isinstance(entry, str) else self.fault(asked)
        self.counts[fault or asked.role] += 1
        if self.keep:
            self.asked.append(asked)
        if fault in FAULTS:
            status, code = FAULTS[fault]
            words = f"Too many {entry}, please wait before trying again." if isinstance(entry, str) else code
            return JSONResponse(
                {"message": words, "error": {"message": words}}, status, {"x-amzn-ErrorType": code}
            ), None
        answer = self._answer(asked)
        async with self.slots:
            await asyncio.sleep(self.latency_s)
        self._cache.keep(keys, time.monotonic())
        entry[-1] = plain + written + OUTPUT_WEIGHT * self.output_tokens
        asked.usage = {"inputTokens": plain, "outputTokens": self.output_tokens}
        asked.usage |= {"cacheReadInputTokens": read, "cacheWriteInputTokens": written}
        self.tokens[asked.role].update(asked.usage)
        return fault, answer

    async def _titan(self, request):
        body = await request.json()
        self.counts["embedding"] += 1
        vector = [0.0] * body["dimensions"]
        for word in re.findall(r"\w+", body["inputText"].lower()):
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
        return JSONResponse({"embedding": vector, "inputTextTokenCount": 1})

    async def _bedrock(self, request):
        body = await request.json()
        specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", []) if "toolSpec" in tool]
        blocks = body["messages"][-1]["content"]
        prompt = "\n".join(block.get("text", "") for block in blocks)
        tools = {spec["name"]: spec["inputSchema"]["json"] for spec in specs}
        named = "tool" in body.get("toolConfig", {}).get("toolChoice", {})
        forced_by = "schema" if "textFormat" in body.get("outputConfig", {}) else "tool" if named else None
        after_tool = any("toolResult" in block for block in blocks)
        fault, answer = await self._handle(asked := Asked(body, tools, prompt, after_tool, forced_by))
        if answer is None:
            return fault
        use = None if isinstance(answer, str) else {"toolUseId": f"use{len(body['messages'])}", "name": answer[0]}
        stop = {"stopReason": "max_tokens" if fault == "cut-off" else "tool_use" if use else "end_turn"}
        totals = {"usage": asked.usage | {"totalTokens": sum(asked.usage.values())}, "metrics": {"latencyMs": 1}}
        if request.path_params["operation"] == "converse":
            block = {"toolUse": use | {"input": answer[1]}} if use else {"text": answer}
            return JSONResponse({"output": {"message": {"role": "assistant", "content": [block]}}, **stop, **totals})
        first = {"contentBlockIndex": 0}
        frames = [
            _frame("messageStart", {"role": "assistant"}),
            _frame("contentBlockStart", first | {"start": {"toolUse": use}}) if use else b"",
            _frame(
                "contentBlockDelta",
                first | {"delta": {"toolUse": {"input": json.dumps(answer[1])}} if use else {"text": answer}},
            ),
        ]
        if fault == "mid-stream":
            frames.append(_frame("modelStreamErrorException", {"message": "the stream broke"}, "exception"))
        else:
            frames += [_frame("contentBlockStop", first), _frame("messageStop", stop), _frame("metadata", totals)]
        return Response(b"".join(frames), media_type="application/vnd.amazon.eventstream")

    @staticmethod
    def _text(content):
        return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)

    async def _openai(self, request):
        body = await request.json() | {"authorization": request.headers.get("authorization")}
        # vLLM's rule.
        if why := "`tools` must not be an empty array" if body.get("tools") == [] else self.rejects(body):
            return JSONResponse({"error": {"message": why}}, 400)
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools") or []}
        last, forced_by = body["messages"][-1], "tool" if isinstance(body.get("tool_choice"), dict) else None
        if form := body.get("response_format", {}).get("json_schema"):
            if form.get("strict") and (faults := list(self.schema_faults(form["schema"]))):
                self.counts["rejected"] += 1
                return JSONResponse({"error": {"message": f"Invalid schema for response_format: {faults[0]}"}}, 400)
            tools[form["name"]], forced_by = form["schema"], "schema"
        asked = Asked(body, tools, self._text(last["content"]), last["role"] == "tool", forced_by)
        fault, answer = await self._handle(asked)
        if answer is None:
            return fault
        if isinstance(answer, str):
            delta, reason = {"content": answer}, "stop"
        else:
            function = {"name": answer[0], "arguments": json.dumps(answer[1])}
            delta, reason = (
                {"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": function}]},
                "tool_calls",
            )
        reason = "length" if fault == "cut-off" else reason
        usage = {
            "prompt_tokens": (read := self.tokens_read(asked)),
            "completion_tokens": 100,
            "total_tokens": read + 100,
        }
        if not body.get("stream"):
            choice = {"index": 0, "message": delta | {"role": "assistant"}, "finish_reason": reason}
            envelope = {"id": "c", "object": "chat.completion", "created": 1, "model": body["model"]}
            return JSONResponse(envelope | {"choices": [choice], "usage": usage})
        chunks = [{"choices": [{"index": 0, "delta": delta}]}]
        if fault == "mid-stream":
            chunks.append({"error": {"message": "the stream broke"}})
        else:
            chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
            chunks.append({"choices": [], "usage": usage})
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        return Response(text, media_type="text/event-stream")

    async def _anthropic(self, request):
        body = await request.json()
        if "temperature" in body and request.headers["anthropic-version"] >= "2026-10-21":
            return JSONResponse({"error": {"message": "temperature: Extra inputs are not permitted"}}, 400)
        tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools") or []}
        content = body["messages"][-1]["content"]
        named = body.get("tool_choice", {}).get("type") == "tool"
        forced_by = "schema" if "format" in body.get("output_config", {}) else "tool" if named else None
        asked = Asked(body, tools, self._text(content), content[0]["type"] == "tool_result", forced_by)
        fault, answer = await self._handle(asked)
        if answer is None:
            return fault
        if isinstance(answer, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
        else:
            block = {"type": "tool_use", "id": "c1", "name": answer[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer[1])}
        reason = "max_tokens" if fault == "cut-off" else "end_turn" if isinstance(answer, str) else "tool_use"
        usage = {"input_tokens": 1000, "output_tokens": 100}
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": usage,
        }
        events = {
            "message_start": {"message": message},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        text = "".join(f"event: {kind}\ndata: {json.dumps(data | {'type': kind})}\n\n" for kind, data in events.items())
        return Response(text, media_type="text/event-stream")
