import json
import subprocess
import sys
from pathlib import Path

import dagster as dg
import jsonschema
import pytest

from eval_pipeline import api
from eval_pipeline.common.errors import InputError
from eval_pipeline.defs.instance import open_instance
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.reading.yaml_files import read_yaml
from eval_pipeline.starters import EXAMPLES, write_starter

CHECKOUT = Path(__file__).parents[1]


def test_the_starter_passes_without_loading_the_examples_libraries(tmp_path):
    write_starter(tmp_path, "support")
    script = "import sys; from eval_pipeline import api; assert api.gate().passed; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert not {"lancedb", "fastembed", "eval_pipeline.dealer_search"}.intersection(loaded)
    with pytest.raises(InputError, match="nothing was written"):
        write_starter(tmp_path, "support")


@pytest.mark.parametrize("example", EXAMPLES)
def test_starters_fit_the_shipped_schemas_and_load_in_dagster(tmp_path, example):
    write_starter(tmp_path, example)
    config, cases = (json.loads((tmp_path / f"schemas/{name}.json").read_text()) for name in ("config", "cases"))
    jsonschema.validate(read_yaml(tmp_path / "eval.yaml").value, config)
    jsonschema.validate(
        {"cases": "c", "judge": "none", "layers": {"reasoning": "off", "domain": {"latency_p50_s": 1}}}, config
    )
    for path in tmp_path.glob("cases/*"):
        jsonschema.validate(read_yaml(path).value, cases)

    @dg.asset
    def teams_own(): ...

    merged = dg.Definitions.merge(dg.Definitions([teams_own]), api.dagster_definitions(tmp_path / "eval.yaml"))
    dg.Definitions.validate_loadable(merged)
    assert (dg.AssetKey("vehicle_index") in merged.resolve_all_asset_keys()) is (example == "dealer-search")


def test_the_gate_has_a_blocking_check_for_each_layer_and_history_is_kept(project):
    assert not api.gate(project.agent("reply['tool_calls'] = []").path).passed
    instance = open_instance(project.folder)
    [run] = instance.get_runs()
    events = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    checks = [entry.dagster_event.event_specific_data for entry in events]
    assert {each.check_name: each.passed for each in checks} == {
        "tool_usage": False, "reasoning": True, "output_quality": True, "domain": True,
        "safety": True, "completeness": True
    }  # fmt: skip
    assert run.is_failure and all(each.blocking for each in checks)


def test_the_ui_job_and_the_schedule_register_the_candidate_themselves(project):
    launcher = Launcher(project.workspace)
    launcher.run("evaluate_current_agent")
    assert {run.job_name for run in launcher.instance.get_runs()} == {"evaluate_current_agent"}
    schedule = launcher.definitions.resolve_schedule_def("nightly_evaluation")
    request = schedule(dg.build_schedule_context(launcher.instance), eval_workspace=project.agent("pass").workspace)
    assert launcher.instance.get_dynamic_partitions("eval_candidates")[1] == request.partition_key


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trails": 3}, "eval.yaml:6: trails: unknown key. Did you mean 'trials'"),
        ({"trials": 0}, "eval.yaml:4: trials"),
        ({"layers": {"reasoning": {"threshold": 85}}}, "layers.reasoning.threshold"),
        ({"agent": {"python": "nowhere:respond"}}, "no module 'nowhere'"),
        ({"agent": {"python": "agent:missing"}}, "Cannot import agent:missing"),
        ({"agent": {"http": "http://127.0.0.1:9", "headers": {"key": "plain"}}}, "where the secret is kept"),
        ({"layers": {"reasoning": {"graders": ["no_lops"]}}}, "Did you mean 'no_loops'"),
        ({"cases": "elsewhere"}, "no such file or folder"),
        ({"layers": {"domain": {"scope_keys": ["shopId"]}}}, "would check nothing"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_leaves_no_old_pass(project, settings, message):
    old = project.write("verdict.json", '{"verdict": "pass"}')
    ran = project.configure(**settings).cli("gate", "--json", old)
    assert (ran.code, ran.text.count("\n"), old.read_text()) == (2, 1, "") and message in ran.text


@pytest.mark.parametrize("name", ["../up", "a/b", "a..b", "A B"])
def test_a_candidate_name_cannot_leave_the_store(project, name):
    assert project.cli("gate", "--candidate", name).code == 2


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_init_and_gate(tmp_path, source):
    uv, environment = Path(sys.executable).with_name("uv"), tmp_path / "venv"

    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run(uv, "venv", "--quiet", "--python", sys.executable, environment)
    if source == "wheel":
        run(uv, "build", "--quiet", "--out-dir", tmp_path, CHECKOUT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    run(
        uv, "pip", "install", "--quiet", "--python", environment, "--constraints", CHECKOUT / "constraints.txt", package
    )
    for example in EXAMPLES:
        run(environment / "bin/eval-pipeline", "init", example, "--example", example)
        run(environment / "bin/eval-pipeline", "gate", "--config", f"{example}/eval.yaml", "--json", "verdict.json")
        assert json.loads((tmp_path / "verdict.json").read_text())["verdict"] == "pass"
