import json
import os
import resource
from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from eval_pipeline.common.errors import InputError
from eval_pipeline.reading.tables import read_table, write_csv
from eval_pipeline.reading.yaml_files import dump_yaml, parse_yaml
from eval_pipeline.suite.importing import import_cases
from eval_pipeline.suite.loading import load_cases
from eval_pipeline_tests.grading.test_code_graders import json_values

WRITTEN = {
    "id": "007",
    "category": "edge_case",
    "input": "Café, or no?",
    "expect": {"tools": ["a", "b"], "contains": ["no"]},
}
FILES = {
    "a.yaml": "- id: 007\n  category: edge_case\n  input: Café, or no?\n  expect: {tools: [a, b], contains: no}\n",
    "b.yaml": "- {id: '007', category: Edge Case, input: 'Café, or no?', expect: {tools: [' a ', b], contains: no}}",
    "a.json": json.dumps([WRITTEN]),
    "a.jsonl": "\ufeff" + json.dumps(WRITTEN) + "\r\n\r\n",
    "a.csv": 'id,input,category,tools,contains\n007,"Café, or no?",edge_case,a|b,no\n',
    "c.yaml": "- id: 007 # 1 of 2\n  category: edge_case  #x\n  input: Café, or no? # why\n"
    "  expect: {tools: [a, b], contains: no} #y\n",
    "c.csv": 'id,input,category,tools,contains\r\n007,"Café, or no?",edge_case,a|b,no\r\n'.encode("cp1252"),
    "a.txt": "id\tinput\tcategory\texpected tools\tcontains\r\n007\tCafé, or no?\tedge_case\ta|b\tno".encode("utf-16"),
    "b.csv": "\ufeffOur cases;;;;\r\n\r\nID;Input;Category;Tools;Contains\r\n"
    "007;Café, or no?;Edge Case;a, b;no\r\n;;;;\r\n",
}
BOMB = "- &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"- &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


def load(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_cases(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_case(tmp_path, name):
    assert load(tmp_path, name, FILES[name]) == load(tmp_path, "clean.json", FILES["a.json"])


def test_a_workbook_gives_the_same_case(tmp_path):
    book = Workbook()
    for row in (
        ["Our cases"],
        [],
        ["ID", "Input", "Category", "Tools", "Contains"],
        ["007", "Café, or no?", "edge case", "a\nb", "no"],
    ):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert load_cases(tmp_path / "a.xlsx") == load(tmp_path, "clean.json", FILES["a.json"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.yaml",
            "- id: a\n  input: hi\n  expect:\n    tols: []\n",
            r"a.yaml:4: case 'a': expect.tols: unknown key. Did you mean 'tools'",
        ),
        ("a.yaml", "- {id: a, input: hi}", "expects nothing"),
        ("a.yaml", "- {id: a, input: hi, expect: {tools: }}", "has no value"),
        ("a.yaml", "- {id: a, input: hi, input: ho}", "appears twice"),
        ("a.yaml", "- {id: a, input: hi, expect: {tools: []}}\n" * 2, "a.yaml:2: duplicate id 'a'"),
        ("a.yaml", "# nothing yet", "suite is empty"),
        ("a.yaml", "- id: a\n  input: hi\n  expect:\n    forbidden_tools: wipe, pay\n", "is not one name"),
        ("a.yaml", "- {id: a, input: hi, expect: {state: {x: {$betwen: [1, 2]}}}}", r"Did you mean '\$between'"),
        ("a.yaml", "- {id: a, input: hi, expect: {state: {x: {$regex: '((a{999}){999}){999}'}}}}", "multiply"),
        ("a.yaml", BOMB, "over the size limit"),
        ("a.yaml", "[" * 100 + "]" * 100, "nested more than"),
        ("a.json", "[" * 100_000, "nested more than"),
        ("a.csv", "id,input,contains\na,one, two,x\n", "a.csv:2: the row has a value under no heading"),
        ("a.csv", "id,input,contians\na,hi,x\n", "Did you mean 'contains'"),
        ("a.yaml", "- {id: a, input: café, expect: {tools: []}}".encode("cp1252"), "not UTF-8"),
        ("a.yaml", "- id: é\n  input: Cancel é order #1234 now\n", "a.yaml:2: YAML would drop '#1234 now'"),
        ("a.yaml", "- id: a\n  input: Cancel order # 12\n", "would drop '# 12'"),
        ("a.yaml", "- id: a\n  expect:\n    contains:\n    - Order #A1\n", "a.yaml:4: YAML would drop"),
        ("a.yaml", "- {id: a, input: hi, expect: {forbidden_tools: wipe pay}}", "one tool or several"),
        ("a.csv", "id,input,forbidden_tools\na,hi,wipe pay\n", "one tool or several"),
        ("a.csv", "id,input,tools,banned words\na,hi,none,x\n", "unknown column 'bannedwords'"),
        ("a.csv", "id,input,tools,tgas\na,hi,none,x\n", "Did you mean 'tags'"),
        ("a.csv", "id,input,tools,known_failure\na,hi,none,no\n", "give the reason"),
        ("a.yaml", "- {id: a, input: hi, category: safety, known_failure: bug, expect: {tools: []}}", "cannot be"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_gets_one_message_with_its_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, text)


def test_a_runaway_pattern_is_an_error_and_not_a_hang(project):
    expected = {"name": "get_order", "args": {"order_id": {"$regex": r"^A(1|11|1+)+\1(?<=x)$"}}}
    verdict = project.cases([{"id": "a", "input": "A" + "1" * 60 + "2", "expect": {"tools": [expected]}}]).evaluate()
    assert verdict.verdict == "inconclusive" and "simplify it" in verdict.problems[0].reasons[0]


@given(
    json_values | st.sampled_from(["no", "off", "007", "1e3", "1.50", "~", "2027-01-03", "0x1F", "<<", "1_000", ".5"])
)
def test_yaml_that_we_write_reads_back_unchanged(value):
    assert parse_yaml(dump_yaml([value]), "here") == [value]


@given(st.text(max_size=40))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, text):
    for name, start in (("a.yaml", "- id: a\n  "), ("a.csv", "id,input,tools\n"), ("a.jsonl", "")):
        try:
            assert load(tmp_path_factory.getbasetemp(), name, start + text)
        except InputError as error:
            assert name in str(error)


@given(st.lists(st.text('ab,;"\n\t|é', min_size=1).map(lambda text: f"x{text}y"), min_size=2, max_size=2))
def test_a_sheet_that_we_write_reads_back_unchanged(tmp_path_factory, cells):
    write_csv(path := tmp_path_factory.getbasetemp() / "round.csv", ["id", "input"], [cells])
    assert list(read_table(path, ["id", "input"]).rows[0][1].values()) == cells


@pytest.mark.parametrize(
    ("name", "count", "left"),
    [
        ("strands-evals-experiment.json", 3, 1),
        ("agentcore-dataset.jsonl", 5, 0),
        ("adk-order-query.test.json", 1, 0),
        ("deepeval-goldens.json", 15, 1),
    ],
)
def test_published_case_files_import(shared_data, name, count, left):
    imported = import_cases(shared_data / "case-files" / name)
    assert (len(imported.cases), len(imported.left_behind)) == (count, left)


def test_importing_says_what_was_left_behind_and_overwrites_nothing(project):
    cases = [
        {"name": "a", "input": "hi", "expected_trajectory": ["greet"], "expected_interactions": [{"node_name": "n"}]},
        {"name": "b", "input": "nothing expected"},
        {"scenario_id": "c", "turns": [{"input": "hi", "expected_response": "Hello"}], "assertions": ["Polite"]},
    ]
    source = project.write(
        "old.json", json.dumps({"cases": cases, "evaluators": [{"evaluator_type": "OutputEvaluator"}]})
    )
    ran = project.cli("cases", "import", source)
    assert all(part in ran.text for part in ("Wrote 2 cases", "OutputEvaluator", "item 2", "expected_interactions"))
    assert "5 valid" in project.cli("cases", "validate").text
    assert project.cli("cases", "import", source).code == 2


def test_a_filter_that_matches_nothing_is_an_error(project):
    assert project.cli("cases", "list", "--id", "order-1").text.count("\n") == 1
    assert project.cli("cases", "list", "--category", "safety").code == project.cli("gate", "--tag", "x").code == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", BOMB), ("a.jsonl", "x" * 25_000_000), ("a.json", " " * 51_000_000)],
    ids=["aliases", "line", "file"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(project, name, text):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400_000_000,) * 2)

    process = project.spawn("cases", "validate", project.write(name, text), preexec_fn=cap)
    assert "limit" in process.communicate()[0] and process.returncode == 2


def test_an_ascii_terminal_is_no_reason_to_crash(project):
    process = project.spawn(
        "cases", "list", project.write("a.json", FILES["a.json"]), env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert "Caf\\xe9" in process.communicate()[0]


def test_a_sheet_may_call_the_input_a_question_but_not_have_both(tmp_path):
    assert load(tmp_path, "a.csv", "id,Question,contains\na,Hi,x\n")[0].input == "Hi"
    with pytest.raises(InputError, match="two columns both mean `input`"):
        load(tmp_path, "a.csv", "id,input,prompt,contains\na,Hi,Ho,x\n")


def test_a_time_typed_into_a_workbook_keeps_its_form(tmp_path):
    book = Workbook()
    book.active.append(["id", "input", "contains"])
    book.active.append(["a", "When do you open?", time(9, 30)])
    book.save(tmp_path / "a.xlsx")
    assert load_cases(tmp_path / "a.xlsx")[0].expect.contains == ["09:30"]


SHORT = """
from eval_pipeline.api import Grader

class Short(Grader):
    reads = frozenset({"max_words"})

    def problems(self, case, transcript):
        if len(transcript.output.split()) > case.expect.own["max_words"]:
            yield "it is too long"
"""


def test_a_grader_brings_its_own_expectation(project):
    project.cases([{"id": "a", "input": "Where is A1?", "expect": {"tools": ["get_order"], "max_words": 9}}])
    assert "expect.max_words: unknown key" in project.cli("cases", "validate").text
    project.write("short.py", SHORT)
    project.write("cases/more.csv", "id,input,Max words\nb,Where is A2?,2\n")
    project.configure(layers={"output_quality": {"graders": ["default", "short:Short"]}})
    assert project.cli("cases", "validate").code == 0 and project.evaluate().failing_cases == ["b"]
    project.cases([{"id": "a", "turns": [{"input": "Where is A1?", "expect": {"max_words": 1}}]}])
    assert "does not read it on a turn" in project.cli("gate").text
