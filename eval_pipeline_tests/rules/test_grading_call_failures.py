import pytest

from eval_pipeline.calls.failures import decoded, mark_failed_calls, only_reads, reported_error
from eval_pipeline.calls.names import is_among, is_call_to, may_be_call_to, words_of
from eval_pipeline.config.tool_failures import FailureConvention
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.grading import examples
from eval_pipeline_tests.rules.grading_builders import call, transcript, turn

FAILED = {"error": "declined"}


def marked(made, **conventions):
    conventions = {name: FailureConvention(**each) for name, each in conventions.items()}
    mark_failed_calls(seen := transcript(turn(), turn(call("other"), made)), conventions)
    return seen.tool_calls[-1]


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        *(("refund", each) for each in [*examples.FAILED_RESULTS, *examples.FAILED_RECORDS]),
        ("refund", "failed"),
        *(("refund", each) for each in ({"exit_code": 1}, {"returncode": -9}, {"detail": "Not Found"})),
        ("refund", "\n     Error: declined"),
        ("refund", [{"json": FAILED}]),
        ("refund", {"structuredContent": FAILED, "content": []}),
        ("refund", "({'error': 'declined'})"),
        ("get_order", FAILED),
        ("get_order", "Error: down"),
        ("get_order", {"status": "ERROR"}),
        ("get_order", {"status": "failed", "reason": "down"}),
        ("get_order", {"status": "failed", "request_id": "r1"}),
        ("get_order", {"id": "A1", "status": "error", "message": "down"}),
    ],
)
def test_a_result_that_says_it_failed_is_an_error(tool, result):
    assert marked(call(tool, result=result)).error


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        *(("refund", each) for each in examples.SOUND_RESULTS),
        *(("get_order", each) for each in [*examples.FAILED_RECORDS, "Failed", "Payment declined"]),
        ("get_order", {"id": "A1", "status": "failed", "message": "card declined"}),
        ("refund", {"error": "None", "message": "paid", "code": 200}),
        ("refund", {"data": FAILED, "page": 1}),
        ("refund", {"body": "Error: in my bill", "from": "Bob"}),
        ("refund", {"statusCode": 200}),
        *(("refund", each) for each in ({"exit_code": 0}, {"detail": "Paid"}, {"detail": "Gone", "id": 1})),
        ("refund", {"content": "Error: in my bill"}),
        ("refund", [{"text": "Error: one"}, {"text": "two"}]),
        ("refund", ["Error: one"]),
    ],
)
def test_any_other_result_is_not(tool, result):
    assert marked(call(tool, result=result)).error is None


@pytest.mark.parametrize(
    ("conventions", "result", "error"),
    [
        ({"pay": {"when": {"paid": "no"}}}, {"paid": "no", "id": 1}, '{"paid": "no", "id": 1}'),
        ({"pay": {"when": {"paid": "no"}}}, {"result": {"paid": "no"}}, '{"result": {"paid": "no"}}'),
        ({"pay": {"when": {"paid": "no"}}}, {"paid": "yes"}, None),
        ({"pay": {"when": {"paid": "no"}}}, "paid", None),
        ({"pay": {"when": {"$regex": "^no"}}}, "nope", "nope"),
        ({"pay": {"when": ""}}, "", "the tool failed"),
        ({"*": {"when": "nope"}}, "nope", "nope"),
        ({"ship": {"when": "nope"}}, "nope", None),
        ({"pay": {"when": "nope", "unless": {}}}, "nope", "nope"),
        ({"pay": {"unless": {}}}, "Error: full", None),
        ({"pay": {"unless": "Error: full"}}, "Error: full", None),
        ({"pay": {"unless": "Error: full"}}, "Error: down", "Error: down"),
        ({"ship": {"unless": {}}}, "Error: down", "Error: down"),
    ],
)
def test_a_tools_own_convention_comes_first(conventions, result, error):
    assert marked(call("pay", result=result), **conventions).error == error


def test_a_new_convention_undoes_only_an_error_that_was_read_from_the_result():
    assert marked(marked(call("pay", result=FAILED)), pay={"unless": {}}).error is None
    assert marked(marked(call("pay", result=FAILED))).error
    assert marked(marked(call("pay", error="down", result=FAILED)), pay={"unless": {}}).error == "down"


@pytest.mark.parametrize(
    ("flags", "result", "error"),
    [
        ({}, "fine", None),
        ({"error": False, "status": "success"}, "fine", None),
        ({"error": "down"}, "fine", "down"),
        ({"error": True}, "why", "why"),
        ({"error": ""}, None, "the tool failed"),
        ({"status": "failed", "id": "1"}, {"a": 1}, '{"a": 1}'),
    ],
)
def test_a_frameworks_flag_gives_the_error(flags, result, error):
    assert reported_error(flags, result) == error


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, [1, 2]) for text in ("[1, 2]", "(1, 2)", "[1, 2,]")),
        ("{'a': None}", {"a": None}),
        *((text, text) for text in ("[" * 150 + "1," + "]" * 150, f"[{'-' * 9000}1]", f"[{'1+' * 20_000}1]")),
        *((text, text) for text in ("12", "[a b", "[a]", "{[]: 1}", f"['{'x' * 99_996}']")),
    ],
    ids=lambda value: str(value)[:10],
)
def test_printed_structures_are_decoded_and_other_text_is_left(text, value):
    assert decoded(text) == value


def test_a_tool_only_reads_if_its_name_says_so():
    reading, writing = ["getOrder", "crm__order_list", "order_status"], ["refund", "set_status", "pay_by_check", "_"]
    assert list(filter(only_reads, [*reading, *writing, "check_in", "check_out", "find_and_pay"])) == reading


@pytest.mark.parametrize("name", ["get_xml", "getXML", "GETXml", "__get-xml__", "mcp__web__GetXml", "web.get_xml"])
def test_a_tools_words_leave_out_its_prefix(name):
    assert words_of(name) == ["get", "xml"]
    assert words_of("XRay") == ["x", "ray"]


@pytest.mark.parametrize(
    ("called", "listed_as", "named", "surely", "maybe"),
    [
        ("wipe", None, "wipe", True, True),
        ("crm___wipe", None, "wipe", True, True),
        ("mcp__crm__wipe", None, "crm___wipe", True, True),
        ("crm_wipe", "wipe", "wipe", True, True),
        ("crm_wipe", "Wipe", "wipe", False, True),
        ("crm.wipeAll", None, "wipe_all", False, True),
        ("shop__wipe", None, "crm__wipe", False, False),
        ("wipe", None, "crm__wipe", False, False),
        ("crm_wipe_all", None, "wipe_all", False, True),
        ("preview_wipe_all", None, "wipe_all", False, False),
        ("shop__crm_wipe_all", None, "crm__wipe_all", False, False),
        ("can_wipe", None, "wipe", False, False),
        ("wipe__help", None, "wipe", False, False),
    ],
)
def test_an_expected_tool_is_matched_strictly_and_a_forbidden_one_loosely(called, listed_as, named, surely, maybe):
    made = ToolCall(name=called, listed_as=listed_as)
    assert (is_call_to(made, named), is_among(made, ["x", named]), may_be_call_to(made, named)) == (
        surely,
        surely,
        maybe,
    )


@pytest.mark.parametrize(
    ("called", "pattern", "forbidden"),
    [("a", "*", True), ("shop___cancelOrder", "cancel_*", True), ("can_cancel_order", "cancel_*", False)],
)
def test_a_forbidden_name_may_be_a_pattern(called, pattern, forbidden):
    assert may_be_call_to(call(called), pattern) is forbidden
