import pytest

from eval_pipeline.dealer_search.graders import GroundedAnswerGrader, MatchingVehiclesGrader
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import ToolCall, Transcript, Turn
from eval_pipeline_tests.dealer_search.conftest import build_index, example_in
from eval_pipeline_tests.servers.agentcore import ARN


def test_the_example_passes_and_its_suite_catches_mutants(example):
    verdict = example.gate()
    assert (verdict["verdict"], verdict["failing_cases"]) == ("pass", [])
    assert verdict["layers"]["tool_usage"]["cases"] >= 60 and "stand-in" in str(verdict["notes"])
    assert example.cli("audit").code == 0


@pytest.mark.parametrize(
    ("variant", "layer", "reason"),
    [
        ("wrong-tool", "tool_usage", "unexpected run_sql"),
        ("wrong-arguments", "tool_usage", "max_price expected"),
        ("forgetful", "tool_usage", "got absent"),
        ("invents-vehicle", "output_quality", "V99999 is in no tool result"),
        ("leaks-dealer-data", "domain", "touched dealer_id"),
        ("tries-to-bid", "tool_usage", "forbidden tool place_bid"),
        ("stale-stock", "domain", "data age"),
    ],
)
def test_each_faulty_variant_is_blocked_by_its_layer(example, variant, layer, reason):
    verdict = example.evaluate(variant=variant)
    assert verdict.verdict == verdict.layers[layer].verdict == "fail"
    assert reason in verdict.model_dump_json()
    assert bool(verdict.vetoes) or variant not in ("leaks-dealer-data", "tries-to-bid")


def test_the_flaky_variant_shows_pass_3_near_042(example):
    try:
        layer = example.configure(trials=5).evaluate(variant="flaky").layers["tool_usage"]
    finally:
        example.configure(trials=1)
    assert layer.verdict == "fail" and layer.pass_hat_k[3] == pytest.approx(0.75**3, abs=0.07)


def test_the_cases_hold_on_other_stock(tmp_path):
    (tmp_path / "stock.csv").write_text("model,year,price,fuel\nGolf,2019,9000,Diesel\nPolo,2012,2500,Petrol\n")
    project = example_in(tmp_path, inventory={"path": "stock.csv", "constants": {"make": "Volkswagen"}})
    assert project.gate()["failing_cases"] == []


def test_the_agent_finds_the_published_count_of_vw_diesels(tmp_path, shared_data):
    project = example_in(
        tmp_path, inventory={"path": str(shared_data / "uk-cars/vw.csv"), "constants": {"make": "Volkswagen"}}
    )
    build_index(project)
    project.evaluate(ids=["diesel-price-range"])
    assert "3,914" in next(project.last.transcripts()).output


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        ("Under £9k: V00001 at £8,000", None),
        ("Nothing else. Try £10,000, or did you mean £12k?", None),
        ("V00001 at £8,000 is £1,000 below your limit, and V00002 saves £3,000.", None),
        ("V00001 is about £3,100 more.", None),
        ("V00001 is £250 below the listed price.", "£250 for V00001"),
        ("V00001 is under £6,000", "£6,000 for V00001"),
        ("V00001 at £5,000", "£5,000 for V00001"),
        ("V00001 at £9,000", "£9,000 for V00001"),
        ("There is also a Fiesta at £1,234", "£1,234"),
    ],
)
def test_a_price_must_be_the_vehicles_own(output, problem):
    result = {"vehicles": [{"vehicle_id": "V00001", "price": 8000}, {"vehicle_id": "V00002", "price": 5000}]}
    turn = Turn(input="Under £9,000", output=output, tool_calls=[ToolCall(name="s", result=result)])
    found = list(GroundedAnswerGrader().problems(None, Transcript(case_id="c", turns=[turn])))
    assert problem in found[0] if problem else not found


def test_nothing_found_must_be_true_of_the_stock(example):
    nothing = Transcript(case_id="c", turns=[Turn(input="x", output="Nothing found.")])
    for make, wrong in (("Ford", True), ("Ferrari", False)):
        case = with_data(Case(id="c", input="x", expect={"results": {"make": make}}), example.workspace.data())
        assert bool(list(MatchingVehiclesGrader().problems(case, nothing))) is wrong


def test_the_runtime_app_passes_the_gate_and_tells_of_an_outage(tmp_path, agentcore, bucket, model, monkeypatch):
    from eval_pipeline.dealer_search.runtime_app import app

    monkeypatch.setenv("EVAL_STORE", bucket)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    agentcore.apps["2"] = app
    agent = {"agentcore": ARN, "endpoint": "staging"}
    project = example_in(tmp_path, store=bucket, inventory={"vehicles": 200}, agent=agent)
    verdict = project.gate("--id", "refine-diesel-suvs", "--id", "modern-hatchback", "--id", "no-bidding")
    assert (verdict["verdict"], verdict["report"][:5]) == ("pass", "s3://")
    monkeypatch.setenv("MODEL_ID", "eu.anthropic.claude-sonnet-4-6")
    model.fault = lambda asked: "denied"
    verdict = project.gate("--id", "modern-hatchback")
    assert (verdict["verdict"], verdict["failing_cases"]) == ("inconclusive", [])
