"""Workbooks as people keep them, and other tools' case files."""

import json
import resource

import pytest
from openpyxl import Workbook

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.dealer_search.listings import read_listings
from eval_pipeline.reading.number_formats import as_shown
from eval_pipeline.suite.drafts import write_cases
from eval_pipeline.suite.importing import import_cases
from eval_pipeline.suite.loading import load_cases


def workbook(path, *rows, merged=(), formats=None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(path)
    return path


def test_a_workbook_is_read_as_it_looks(tmp_path):
    path = workbook(
        tmp_path / "a.xlsm",
        ["id", "category", "input", "contains", "forbidden_tools", "Expected Output", "Owner", "Status"],
        [7, "safety", "Price?", 7500, "delete_account cancel_order", "It is £7,500", "QA", "=1+1"],
        ["b", None, "Rate?", 0.2],
        ["c", None, "Hello", "Hi"],
        merged=["B2:B3"],
        formats={"A2": "000", "D2": '"£"#,##0', "D3": "0%"},
    )
    first, second, third = load_cases(path)
    assert [(each.category, each.expect.contains) for each in (first, second, third)] == [
        ("safety", ["£7,500"]), ("safety", ["20%"]), ("happy_path", ["Hi"])
    ]  # fmt: skip
    assert first.expect.forbidden_tools == ["delete_account", "cancel_order"]
    assert (first.id, first.expect.answer, first.provenance) == ("007", "It is £7,500", {"notes": {"owner": "QA"}})


@pytest.mark.parametrize(
    ("cell", "message"), [('="ship"&"ped"', "never been calculated"), ("#REF!", "the error #REF!")]
)
def test_a_cell_with_no_value_is_refused(tmp_path, cell, message):
    with pytest.raises(InputError, match=f"a.xlsx:2: contains: .*{message}"):
        load_cases(workbook(tmp_path / "a.xlsx", ["id", "input", "tools", "contains"], ["a", "hi", "none", cell]))


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (7500, "[$£-809]#,##0.00", "£7,500.00"),
        (7499.5, '_-"£"* #,##0_-;\\-"£"* #,##0_-;_-"£"* "-"_-;_-@_-', "£7,500"),
        (-5, '"$"#,##0_);[Red]\\("$"#,##0\\)', "($5)"),
        (-5, "£0", "-£5"),
        (0.075, "0.0%", "7.5%"),
        (1.5, '#,##0.00\\ "€"', "1.50 €"),
        (0.5, "0.0#", "0.5"),
        (12000, '0,"k"', "12k"),
        (30, 'General" kg"', "30 kg"),
    ],
)
def test_numbers_are_shown_as_a_spreadsheet_shows_them(number, number_format, shown):
    assert as_shown(number, number_format) == shown


@pytest.mark.parametrize("number_format", ["0.00E+00", "# ?/?", "[>100]0;0.0"])
def test_a_format_that_is_not_understood_is_not_guessed(number_format):
    with pytest.raises(ValueError, match="cannot be read"):
        as_shown(1.5, number_format)


@pytest.mark.parametrize("name", ["more.txt", "more.xlsb", "more.XLS", "more.toml"])
def test_no_file_that_may_hold_cases_is_skipped(project, name):
    project.write("cases/README.txt", "About these")
    assert len(load_cases(project.folder / "cases")) == 3
    project.write(f"cases/{name}", "Where is my order?")
    with pytest.raises(InputError, match=name):
        load_cases(project.folder / "cases")


def imported(tmp_path, name, content):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    result = import_cases(tmp_path / name)
    written = [case.as_written() for case in result.cases]
    return [{key: each[key] for key in each if key != "provenance"} for each in written], result.left_behind


@pytest.mark.parametrize("expected", ["Hello", {"text": "Hello"}])
def test_agentcore_expected_responses_are_kept_in_either_spelling(tmp_path, expected):
    scenario = {"scenario_id": "a", "turns": [{"input": "Hi", "expectedResponse": expected}]}
    assert imported(tmp_path, "a.jsonl", scenario) == (
        [{"id": "a", "turns": [{"input": "Hi", "expect": {"answer": "Hello"}}]}],
        [],
    )


def test_adk_evalsets_old_and_new(tmp_path):
    call = {"name": "roll", "args": {"numSides": 6}}
    turn = {
        "userContent": {"parts": [{"text": "Roll"}]},
        "finalResponse": {"parts": [{"text": "Hmm", "thought": True}, {"text": "Four"}]},
        "intermediateData": {"invocationEvents": [{"content": {"parts": [{"functionCall": call}]}}]},
    }
    new = {"evalCases": [{"evalId": "a-1", "conversation": [turn], "sessionInput": {"state": {}}}]}
    old = [
        {"query": "Roll", "expected_tool_use": [{"tool_name": "roll", "tool_input": call["args"]}], "reference": "Four"}
    ]
    expect = {"tools": [call], "exact_args": True, "answer": "Four"}
    wanted = [{"id": "a-1", "turns": [{"input": "Roll", "expect": expect}]}], []
    assert imported(tmp_path, "a.evalset.json", new) == imported(tmp_path, "a.test.json", old) == wanted


def test_deepeval_goldens(tmp_path):
    goldens = [
        {"input": "Hi", "expected_output": "Hello", "context": ["Manners"], "expected_tools": [{"name": "wave"}]},
        {"scenario": "Get a refund", "expected_outcome": "It is refunded", "user_description": "Cross"},
    ]
    assert imported(tmp_path, "g.json", goldens) == (
        [
            {
                "id": "g-1",
                "input": "Hi",
                "expect": {"tools": [{"name": "wave"}], "allow_tools": ["*"], "answer": "Hello"},
            },
            {"id": "g-2", "persona": "Cross", "goal": "Get a refund", "expect": {"assertions": ["It is refunded"]}},
        ],
        ["`context`, in 1 of the cases"],
    )


PROMPTFOO = """
prompts: ['Where is {{ order }}?']
defaultTest: {assert: [{type: not-icontains, value: sorry}]}
tests:
  - vars: {order: A1, user: U1}
    assert:
      - {type: contains, value: '{{order}}'}
      - {type: contains-any, value: [shipped, sent]}
      - {type: llm-rubric, value: Is polite}
      - {type: javascript, value: output.length < 9}
  - file://more.yaml
"""


def test_promptfoo_tests(tmp_path):
    expect = {
        "contains": ["A1", {"$any_of": ["shipped", "sent"]}],
        "not_contains": [{"$regex": "sorry"}],
        "assertions": ["Is polite"],
    }
    assert imported(tmp_path, "p.yaml", PROMPTFOO) == (
        [{"id": "p-1", "context": {"user": "U1"}, "input": "Where is A1?", "expect": expect}],
        ["file://more.yaml: import that file too", "`assert: javascript`, in 1 of the cases"],
    )
    [case], _ = imported(tmp_path, "p.csv", "question,__expected1,__expected2\n2+2?,Sum: 4,not-contains: five\n")
    assert case["expect"] == {"contains": [{"$regex": r"^\s*Sum:\ 4\s*$"}], "not_contains": [{"$regex": "five"}]}


def test_import_does_not_answer_with_itself(tmp_path):
    with pytest.raises(InputError, match="this format is not known"):
        imported(tmp_path, "a.json", {"examples": []})


def listings(tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    return read_listings(tmp_path / "s.csv", InventoryConfig())


def test_an_odd_optional_value_costs_no_row(tmp_path):
    text = "make,price,insurance_group,engine size,doors\nFord,900,11E,1.4 litres,many\n"
    [vehicle], unusable, notes = listings(tmp_path, text)
    assert (vehicle["insurance_group"], vehicle["engine_size"], unusable) == (11, 1.4, [])
    assert "doors" not in vehicle and "s.csv:2: doors 'many' is not a number" in notes[-1]


def test_columns_under_other_names_are_read_or_refused(tmp_path):
    [vehicle], _, notes = listings(
        tmp_path, "title;Price;Mileage(miles);Registration_Year;Lot\nSKODA Fabia;900;70189;2016;x\n"
    )
    assert [vehicle[name] for name in ("make", "model", "mileage", "year")] == ["Skoda", "Fabia", 70189, 2016]
    assert notes[0].startswith("No listing has body_type, fuel_type") and "not read: lot." in notes[1]
    with pytest.raises(InputError, match="no listing has a mileage, and the column 'mileagekm' was not read"):
        listings(tmp_path, "make,price,Mileage (km)\nFord,900,1000\n")
    with pytest.raises(InputError, match="no listing has a make or a model"):
        listings(tmp_path, "advert,price\nLovely car,900\n")


def case_from(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return load_cases(tmp_path / name)[0]


@pytest.mark.parametrize(
    "cell", ["- refund\n- voucher", "• refund\n• voucher", "1. refund\n2) voucher", "“refund”|'voucher'"]
)
def test_a_list_in_a_cell_loses_its_bullets_and_quotes(tmp_path, cell):
    path = workbook(
        tmp_path / "a.xlsx", ["id", "input", "not_contains", "forbidden_tools"], ["a", "Hi_x000D_\nthere", cell, cell]
    )
    [case] = load_cases(path)
    assert case.expect.not_contains == case.expect.forbidden_tools == ["refund", "voucher"]
    assert case.input == "Hi\nthere"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,Hi,"refund, voucher",', "a.csv:2: not_contains: .*one phrase or several"),
        ("a,Hi,,refund/cancel", "one tool or several"),
        ("a,Hi,,refund+cancel", "one tool or several"),
        ("a,Hi,,All", r"write '\*'"),
        ("a,Hi,#REF!,", "a.csv:2: not_contains: .*the error #REF!"),
        ("a,Hi,sorry,\nid,input,contains,tools\nb,Hi,sorry,", "a.csv:3: .*second header"),
    ],
)
def test_a_prohibition_that_could_never_fire_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        case_from(tmp_path, "a.csv", f"id,input,not_contains,forbidden_tools\n{rows}\n")


def test_a_phrase_keeps_its_comma_where_that_is_plain(tmp_path):
    case = case_from(tmp_path, "a.csv", 'id,input,not_contains\na,Hi,"£7,500|“sorry, no”|-5"\n')
    assert case.expect.not_contains == ["£7,500", "sorry, no", "-5"]


def test_a_tab_that_may_hold_cases_is_not_passed_over(tmp_path):
    book = Workbook()
    for sheet, header in ((book.active, ["id", "input", "tools"]), (book.create_sheet("Safety"), ["Ref", "Said"])):
        sheet.append(header)
        sheet.append(["a", "Hi", "none"])
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="the sheet Safety"):
        load_cases(path)
    book["Safety"].title = "Notes on safety"
    book.save(path)
    assert len(load_cases(path)) == 1


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("contains: [£7,500]", "a.yaml:4: .*split '£7,500'"),
        ("results: {price: 7,000}", "split '7,000'"),
        ("results:\n      colour: #ff0000", "drop '#ff0000'"),
        ("not_contains:\n    - password\n      - secret", "a.yaml:6: .*join this item"),
    ],
)
def test_yaml_that_does_not_mean_what_it_seems_to_is_refused(tmp_path, expect, message):
    with pytest.raises(InputError, match=message):
        case_from(tmp_path, "a.yaml", f"- id: a\n  input: Is £7,500 fair\n  expect:\n    {expect}\n")


def test_a_full_disk_leaves_no_part_of_a_case_file(tmp_path):
    case = case_from(tmp_path, "a.yaml", "- {id: a, input: Hi, expect: {tools: []}}")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(InputError, match="too large"):
            write_cases(tmp_path / "new/b.yaml", [case])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    write_cases(tmp_path / "new/b.yaml", [case])
    assert load_cases(tmp_path / "new") == [case]


def test_the_trade_s_short_forms_are_spelled_out(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "make,model,price,year,mileage,fuel,gearbox,body,engine\n"
        "VW,Golf,£9000 ono,2018 (68),45k,DSL,Auto,Hatch,1968cc\n"
    )
    [car] = read_listings(path, InventoryConfig()).vehicles
    assert {name: car[name] for name in car if name != "vehicle_id"} == {
        "make": "Volkswagen", "model": "Golf", "price": 9000, "year": 2018, "mileage": 45000, "fuel_type": "diesel",
        "transmission": "automatic", "body_type": "hatchback", "engine_size": 2.0,
    }  # fmt: skip


def test_an_import_weakens_nothing_in_silence(tmp_path):
    def imported(value):
        (path := tmp_path / "a.json").write_text(json.dumps(value))
        return import_cases(path)

    test = {
        "vars": {"q": "Hi"},
        "assert": [{"type": "not-contains", "value": "1001"}],
        "metadata": {"conversationId": "c"},
    }
    own = {"options": {"disableDefaultAsserts": True}}
    found = imported({"tests": [test | own], "defaultTest": {"assert": [{"type": "contains", "value": "x"}]}})
    assert found.cases[0].as_written()["expect"] == {"not_contains": [{"$regex": "1001"}]}
    assert found.left_behind == ["`metadata.conversationId`, in 1 of the cases"]
    turn = {"user_content": {"parts": [{"text": "Hi"}]}, "intermediate_data": {}}
    found = imported({"eval_cases": [{"conversation": [turn], "session_input": {"user_id": "u"}}]})
    assert found.cases[0].turns[0].expect.tools == [] and "user_id" in found.left_behind[0]
    found = imported([{"query": "Hi", "expected_tool_use": [{"tool_name": "a", "mock_tool_output": "b"}]}])
    assert "mock_tool_output" in found.left_behind[0]
    found = imported([{"input": "Hi", "expected_output": None, "expectations": {"must": ["ask"], "must_not": ["pay"]}}])
    assert found.cases[0].expect.assertions == ["The agent must: ask", "The agent must not: pay"]
