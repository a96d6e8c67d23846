"""The parts of AgentCore that moto lacks or gets wrong."""

import json

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

ARN = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/shop-abcde12345"
SESSION_HEADER = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"
_LEVELS = {
    "Helpfulness": "TRACE",
    "GoalSuccessRate": "SESSION",
    "ToolSelectionAccuracy": "TOOL_CALL",
    "Correctness": "TRACE",
}


def error(status, code):
    return JSONResponse({"message": code}, status, {"x-amzn-ErrorType": code})


class AgentCoreServer:
    """`apps` maps each version to a BedrockAgentCoreApp."""

    def __init__(self):
        self.apps, self.endpoints, self.moving = {}, {"staging": "2", "production": "1"}, {}
        self.invocations, self.evaluations, self.online = [], [], {}
        self.refusals, self.update_fails = [], False
        self.score = lambda evaluator, spans: 0.0 if "MISTAKE" in json.dumps(spans) else 1.0
        self.evaluators = {
            f"Builtin.{name}": {"evaluatorId": f"Builtin.{name}", "evaluatorName": f"Builtin.{name}", "level": level}
            for name, level in _LEVELS.items()
        }
        # As recorded: it declares 0 to 6, and its scores arrive on 0 to 1.
        scale = {"numerical": [{"value": step, "label": str(step), "definition": "-"} for step in range(7)]}
        self.evaluators["Builtin.Helpfulness"]["evaluatorConfig"] = {"llmAsAJudge": {"ratingScale": scale}}
        routes = {
            "POST /runtimes/{arn:path}/invocations": self._invoke,
            "POST /runtimes/{arn:path}/stopruntimesession": lambda _: JSONResponse({}),
            "GET,PUT /runtimes/{id}/runtime-endpoints/{name}/": self._endpoint,
            "POST /evaluations/evaluate/{id}": self._evaluate,
            "POST /evaluators": lambda _: JSONResponse({"evaluators": list(self.evaluators.values())}),
            "POST /evaluators/create": self._create_evaluator,
            "GET,PUT /evaluators/{id}": self._evaluator,
            "POST /online-evaluation-configs": lambda _: JSONResponse(
                {"onlineEvaluationConfigs": [self.online] * bool(self.online)}
            ),
            "GET,PUT,POST /online-evaluation-configs/{id}": self._online,
        }
        self.app = Starlette(
            routes=[Route(key.split()[1], to, methods=key.split()[0].split(",")) for key, to in routes.items()]
        )

    async def _invoke(self, request):
        endpoint, session = request.query_params["qualifier"], request.headers[SESSION_HEADER]
        self.invocations.append((endpoint, session, await request.json()))
        if self.refusals:
            return error(*self.refusals.pop(0))
        transport = httpx.ASGITransport(self.apps[self.endpoints[endpoint]])
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            reply = await client.post("/invocations", content=await request.body(), headers={SESSION_HEADER: session})
        if reply.status_code >= 500:
            return error(424, "RuntimeClientError")
        return Response(reply.content, media_type=reply.headers["content-type"])

    async def _endpoint(self, request):
        name = request.path_params["name"]
        if request.method == "PUT":
            self.moving[name] = (await request.json())["agentRuntimeVersion"]
            return JSONResponse({"status": "UPDATING"}, 202)
        state = {"status": "READY", "liveVersion": self.endpoints[name]}
        if target := self.moving.pop(name, None):
            state["status"] = "UPDATE_FAILED" if self.update_fails else "UPDATING"
            self.endpoints[name] = state["liveVersion"] if self.update_fails else target
        return JSONResponse(state)

    async def _evaluate(self, request):
        body, evaluator = await request.json(), request.path_params["id"]
        self.evaluations.append((evaluator, body))
        targets = next(iter(body.get("evaluationTarget", {"session": [None]}).values()))
        value = self.score(evaluator, body["evaluationInput"]["sessionSpans"])
        result = (
            {"errorCode": "LogEventMissingException"} if value is None else {"value": value, "explanation": "scripted"}
        )
        return JSONResponse({"evaluationResults": [result] * len(targets[:10])})

    async def _create_evaluator(self, request):
        body = await request.json()
        name = f"{body['evaluatorName']}-abcde12345"
        self.evaluators[name] = body | {"evaluatorId": name}
        return JSONResponse({"evaluatorId": name}, 202)

    async def _evaluator(self, request):
        if request.method == "PUT":
            self.evaluators[request.path_params["id"]] |= await request.json()
        return JSONResponse(self.evaluators[request.path_params["id"]])

    async def _online(self, request):
        if request.method != "GET":
            self.online |= await request.json() | {"onlineEvaluationConfigId": "online-abcde12345"}
        return JSONResponse(self.online)
