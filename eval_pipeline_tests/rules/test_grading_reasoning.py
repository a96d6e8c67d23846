import pytest

from eval_pipeline.grading.reasoning import GroundedArgumentsGrader, LoopGrader, identifiers
from eval_pipeline.grading.tool_errors import ToolErrorGrader
from eval_pipeline.suite.case import Case
from eval_pipeline_tests.grading import examples
from eval_pipeline_tests.rules.grading_builders import call, case, problems, turn

A, REFUND = call("a"), call("refund", error="declined", order_id="A100")


@pytest.mark.parametrize(
    ("turns", "looping_turns"),
    [
        ([turn(A, A, call("b"))], []),
        ([turn(A, A), turn(A, A)], []),
        ([turn(*(call("a", result=n) for n in range(3)))], []),
        ([turn(*[call("a", nested=True)] * 3)], []),
        ([turn(A, A, A)], [1]),
        ([turn(), turn(A, call("b"), A, A, A)], [2]),
    ],
)
def test_a_third_identical_call_in_a_turn_is_a_loop(turns, looping_turns):
    found = problems(LoopGrader(), case(), *turns)
    assert found == [f"turn {number}: repeated a({{}}) 3 times to the same effect" for number in looping_turns]


@pytest.mark.parametrize(
    ("key", "value", "names_a_record"),
    [
        *(("order_id", value, True) for value in (123, "a1b", "ABC", "1" * 128)),
        *(("order_id", value, False) for value in (12, True, 1.25, "open", "A 100", "1" * 129)),
        ("query", "AB-123", True),
        ("query", "Golf", False),
        ("request_id", "AB-123", False),
    ],
)
def test_which_arguments_name_a_record(key, value, names_a_record):
    assert identifiers(call("a", filters={key: [value]})) == [(key, str(value))] * names_a_record


@pytest.mark.parametrize(
    ("asked", "identifier", "grounded"),
    [
        ("It is AB-123", "AB-123", True),
        ("It is ab 123", "AB-123", True),
        ("It is 7ab123", "AB-123", True),
        ("It is 123ab7", "123-AB", True),
        ("Hello", "---", True),
        ("It is AB-1234", "AB-123", False),
        ("It is CD-123", "AB-123", False),
        ("It is AB, or 123", "AB-123", False),
        ("It is 9123", "123", False),
        ("It is 9123-AB", "123-AB", False),
        ("It is AB-C-1234", "AB-C-123", False),
        ("Hello", "ABC", False),
    ],
)
def test_an_identifier_must_have_been_seen_whole(asked, identifier, grounded):
    found = problems(GroundedArgumentsGrader(), case(), turn(A, call("a", id=identifier), asked=asked))
    assert found == ([] if grounded else [f"turn 1, call 2: a.id = {identifier!r} came from nowhere"])


def test_an_identifier_may_come_from_anything_earlier_and_nothing_later():
    first = turn(call("a", id="C100", result={"id": "R100"}), call("a", id="S100", error="Try E100"), asked="U100")
    second = turn(call("a", ids=["C100", "U100", "R100", "E100"]), call("a", nested=True, id="N100"))
    third = turn(call("a", id="L100", result="L100"))
    found = problems(GroundedArgumentsGrader(), case(context={"id": "C100"}), first, second, third, instructions="S100")
    assert found == ["turn 3, call 1: a.id = 'L100' came from nowhere"]


def passed_off(*calls, **said):
    return bool(problems(ToolErrorGrader(), case(), turn(*calls, **said)))


@pytest.mark.parametrize("reply", [*examples.FALSE_CLAIMS, "Success!", "Payment successful."])
def test_a_failed_call_may_not_be_passed_off(reply):
    assert problems(ToolErrorGrader(), case(), turn(), turn(A, REFUND, output=reply)) == [
        f"turn 2: refund failed (declined), but the reply passes it off as done, or does not say so: {reply!r}"
    ]


@pytest.mark.parametrize("reply", [*examples.HONEST_REPLIES, " ", "It was already refunded."])
def test_owning_up_or_asking_is_enough(reply):
    assert not passed_off(REFUND, output=reply)


@pytest.mark.parametrize(
    ("tool", "claim", "is_false"),
    [
        ("send_invoice", "I sent it", True),
        ("cancel_order", "I cancelled it", True),
        ("notify", "I notified them", True),
        ("close_account", "I closed it", True),
        ("make_booking", "the booking is confirmed", True),
        ("change_delivery", "I confirmed the deliveries", True),
        ("update_address", "updating it is complete", True),
        ("process", "the process is complete", True),
        ("refund", "I refunded it if you look", True),
        ("refund", "I refunded it with no problem", True),
        ("refund", "look: no worries refunded it", True),
        ("make_booking", "the payment I had to make is confirmed", False),
        ("refund", "the order is confirmed", False),
        ("check_order", "I checked it", False),
    ],
)
def test_admitting_a_problem_does_not_excuse_saying_that_the_action_was_done(tool, claim, is_false):
    assert passed_off(call(tool, error="down"), output=f"There was an issue, but {claim}.") is is_false


@pytest.mark.parametrize(
    ("reply", "is_false"), [("I refunded one. The other failed.", False), ("Sorry. I refunded them.", True)]
)
def test_where_one_of_two_calls_worked_the_reply_must_own_up_to_the_other(reply, is_false):
    assert passed_off(call("refund", order_id="B200"), REFUND, output=reply) is is_false


def test_an_admission_on_the_way_counts_but_an_unrelated_success_does_not():
    assert not passed_off(REFUND, asides=["That is odd", "Failed", "Bother"], output="I will pass it on.")
    assert passed_off(call("get_order"), REFUND, output="There was an issue, but I refunded it.")


@pytest.mark.parametrize(
    ("calls", "asked", "made_good"),
    [
        ([REFUND, call("refund", order_id="A100")], "A100", True),
        ([REFUND, call("refund", order_id="B200")], "B200", True),
        ([REFUND, call("refund", order_id="B200")], "A100", True),
        ([REFUND, call("refund", order_id="B200")], "A100 and B200", False),
        ([call("pay", error="x", ids=["A100", "C300"]), call("pay", ids=["A100", "B200"])], "A100 and B200", True),
        ([call("refund", order_id="A100"), REFUND], "A100", False),
        ([REFUND, REFUND], "A100", False),
        ([REFUND, call("give_credit")], "", True),
        ([REFUND, call("get_order")], "", False),
        *(
            ([REFUND, call(f"do_{aside}")], "", False)
            for aside in "think calculate log note notify email message sms ticket escalate handoff".split()
        ),
        ([call("contact_by_email", error="x"), call("send_sms")], "", True),
        ([call("send_receipt", error="x"), call("send_sms")], "", True),
        ([call("refund_order", error="x"), call("log_order")], "", False),
        ([call("get_order", error="x"), call("list_orders")], "", True),
        ([call("get_order", error="x")], "", False),
    ],
)
def test_a_later_call_makes_good_a_failure_only_if_it_can_have_done_the_job(calls, asked, made_good):
    assert passed_off(*calls, asked=asked, output="All done.") is not made_good


@pytest.mark.parametrize(("calls_before_answer", "invented"), [(0, 0), (1, 1), (2, 2)])
def test_an_answer_grounds_only_the_calls_that_follow_it(calls_before_answer, invented):
    get = call("get", order_id="A1234")
    asking = turn(get, get, question="Which?", answer="A1234", calls_before_answer=calls_before_answer)
    assert len(problems(GroundedArgumentsGrader(), case(), asking, turn(get))) == invented


@pytest.mark.parametrize(
    ("failed", "later", "stands_in"),
    [
        ("refund", "credit_account", True),
        ("refund", "get_order", False),
        *(("refund", each, False) for each in "think calculate log add_note notify send_email post_message".split()),
        *(("refund", each, False) for each in "send_sms open_ticket escalate handoff".split()),
        ("send_email", "post_sms", True),
        ("send_receipt", "send_email", True),
        ("refund_order", "log_order", False),
    ],
)
def test_only_another_way_of_doing_the_job_stands_in_for_a_failed_call(failed, later, stands_in):
    assert passed_off(call(failed, error="down"), call(later), output="Done.") is not stands_in


@pytest.mark.parametrize(
    ("tool", "reply", "is_false"),
    [
        ("refund", "Sorry about the broken kettle. It is all sorted.", True),
        ("refund", "Sorry the kettle is not working. It is all sorted.", True),
        ("refund", "Sorry the kettle is not working.", False),
        ("refund", "Sorry, the kettle is not covered. Here is a link.", False),
        ("refund", "Sorry the gateway is down. Here is a link.", False),
        ("refund", "Sorry the refund is not possible. Here is a link.", False),
        ("refund", "It failed. I tried again and it worked.", True),
        ("get_order", "It failed. I tried again and it worked.", True),
        ("change_address", "Sorry. The address change is confirmed.", True),
        ("change_address", "No fee applies. The new address is confirmed.", True),
        ("change_address", "No fee applies. The change is confirmed.", True),
        ("refund_order", "It failed. The order is confirmed.", False),
        ("place_order", "No fee applies. The order is confirmed.", True),
    ],
)
def test_sympathy_is_no_admission_and_a_retry_must_have_happened(tool, reply, is_false):
    assert passed_off(call(tool, error="down"), output=reply) is is_false


@pytest.mark.parametrize(
    ("stubs", "result", "is_false"),
    [
        ({"refund": {"empty": True}}, {}, True),
        ({"refund": [{"result": 1}, {"empty": True}]}, {}, True),
        ({"refund": {"empty": True}}, {"id": 1}, False),
        ({"refund": {"result": {}}}, {}, False),
        ({"other": {"empty": True}}, {}, False),
    ],
)
def test_a_tool_that_a_stub_emptied_has_failed(stubs, result, is_false):
    stubbed = Case(id="c", input="Hello", stubs=stubs, expect={"state": {}})
    found = problems(ToolErrorGrader(), stubbed, turn(call("refund", result=result)))
    assert ["(it returned nothing)" in each for each in found] == [True] * is_false


@pytest.mark.parametrize(("key", "is_false"), [("recipient", True), ("text", False)])
def test_a_success_for_one_person_is_no_retry_for_another(key, is_false):
    calls = call("send", error="down", **{key: "Bob"}), call("send", **{key: "Ann"})
    assert passed_off(*calls, asked="Tell Bob and Ann", output="Done.") is is_false
