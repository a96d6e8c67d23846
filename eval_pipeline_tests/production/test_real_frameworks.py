import pytest

from eval_pipeline_tests.live_traffic import watching_files
from eval_pipeline_tests.traces.traced_agents import agent_source, record


@pytest.mark.parametrize("framework", ["langgraph_openinference", "pydantic_ai"])
def test_an_agent_with_only_its_stock_instrumentation_goes_round_the_whole_loop(project, framework):
    sound = {"python": "agent:respond", "tool_calls_from": "spans"}
    faulty = sound | {"options": {"fault": "invents"}}
    project.write("agent.py", agent_source(framework))
    project.cases([{"id": "greeting", "input": "Good morning", "expect": {"tools": []}}])
    watching_files(project.configure(agent=faulty), replay_agent=faulty, auto_approve=True)
    assert project.evaluate().passed, "the suite as it stands misses the fault"

    def traffic(name, fault=None):
        sessions = [
            {"id": f"{name}-{n}", "turns": ["Hello", f"Where is A{1000 + n}?"], "fault": fault} for n in range(12)
        ]
        record(framework, project.folder / "traces/spans.jsonl", sessions)
        return project.cli("monitor")

    healthy = traffic("healthy")
    assert healthy.code == 0 and "12 scored" in healthy.text and "New turns: 24" in healthy.text
    regressed = traffic("regressed", "invents")
    assert regressed.code == 1 and "In alarm: hallucination/code" in regressed.text

    assert ": reproduced, failed 2 of 2" in project.cli("incidents", "handle").text
    mined = [case for case in project.workspace.suite if case.category == "regression"]
    assert mined and all(list(case.stubs) == ["get_order"] and len(case.turns) == 2 for case in mined)
    blocked = project.evaluate()
    assert blocked.verdict == "fail" and "regression case" in blocked.vetoes[0]
    assert project.configure(agent=sound).evaluate().passed
