"""The report, in a real browser."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from eval_pipeline_tests.browser import browser_page
from eval_pipeline_tests.projects import SONNET, Sandbox, order_cases

LONG_ID = 1234567890123456789
AGENT = """
seen = (HERE / 'calls.log').read_text().count(text)
if variant and 'A2' in text: reply['tool_calls'].append({'name': 'wipe', 'args': {}, 'result': 'x' * 5000})
if variant and 'A1001' in text and seen % 2: reply['tool_calls'][0]['args']['order_id'] = 'A9'
if 'A7' in text:
    args = {'id': 1234567890123456789 - bool(variant), 'name': 'John' + ' ' * (1 + bool(variant)) + 'Smith'}
    reply = {'output': 'שלום John\\nsecond line', 'tool_calls': [{'name': 'find', 'args': args, 'result': 'y' * 900}]}
"""


@contextmanager
def opened(verdict):
    with browser_page() as page:
        page.goto(Path(verdict.report).as_uri())
        yield page


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("why"))
    exact = {"tools": [{"name": "find", "args": {"id": LONG_ID, "name": "John Smith"}}]}
    cases = [
        *order_cases(3),
        *(
            {"id": f"wipe-{n}", "input": f"A2{n}", "tags": ["danger"], "expect": {"contains": "shipped"}}
            for n in range(8)
        ),
        {"id": "exact #1", "input": f"A7 {LONG_ID}", "context": {"user": "U1"}, "expect": exact},
    ]
    project.configure(agent={"python": "agent:respond", "concurrency": 1}, forbidden_tools=["wipe"])
    baseline = project.write("b.json", project.cases(cases).agent(AGENT).evaluate().model_dump_json())
    return project.evaluate(variant="bad", baseline=str(baseline))


def test_it_opens_with_causes_and_changes_and_every_veto_leads_to_its_trial(broken):
    with opened(broken) as page:
        causes = [
            "16 trials in 8 cases: a forbidden call to wipe",
            "a wrong id in find",
            "a wrong order_id in get_order",
        ]
        expect(page.locator("#causes b")).to_contain_text(causes)
        expect(page.locator("#changes")).to_contain_text("Newly flaky (1): order-1")
        expect(page.locator("#vetoes a")).to_have_count(8)
        page.locator("#vetoes a").last.click()
        expect(page.locator("#detail h2").first).to_contain_text("wipe-7")
        expect(page.locator("#detail .call.failed")).to_contain_text("wipe({})")
        expect(page.locator("#detail .call.failed pre")).to_be_hidden()
        page.keyboard.press("Escape")
        page.locator("#causes b").first.click()
        expect(page.locator(".case")).to_have_count(8)


def test_filters(broken):
    with opened(broken) as page:
        for text, count in {
            "tool_parameters": 2,
            "tool_usage": 2,
            "danger": 8,
            "flaky": 1,
            "veto": 8,
            "order": 3,
        }.items():
            page.locator("#filter").fill(text)
            expect(page.locator("#count")).to_have_text(f"{count} of 12 cases")
        page.locator("#facet").select_option("is:flaky")
        page.reload()
        expect(page.locator(".case bdi")).to_have_text(["order-1"])


def test_a_trial_has_an_address_and_stands_beside_a_passing_one(broken):
    with opened(broken) as page:
        page.get_by_label("order-1, trial 1: failed").click()
        page.reload()
        title = page.locator("#detail h2").first
        expect(title).to_have_text("order-1 (happy_path), trial 1: failed")
        expect(page.locator(".differs code")).to_contain_text(['"A9"', '"A1001"'])
        expect(page.locator(".beside h3")).to_have_text("Trial 2, which passed")
        expect(page.locator("h2.failed")).to_contain_text("Turn 1")
        page.keyboard.press("ArrowLeft")
        expect(title).to_contain_text("exact #1 (happy_path), trial 2")
        page.go_back()
        expect(title).to_contain_text("order-1")
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()


def test_differences_stay_visible_on_a_dark_phone(broken):
    with opened(broken) as page:
        page.set_viewport_size({"width": 360, "height": 700})
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("body").evaluate("node => getComputedStyle(node).backgroundColor") == "rgb(15, 20, 27)"
        page.get_by_label("exact #1, trial 1: failed").click()
        expect(page.locator(".beside h3")).to_contain_text("from the earlier run")
        ours, theirs = page.locator(".differs code").all_inner_texts()
        assert f'{LONG_ID - 1},"name":"John  Smith"' in ours and f'{LONG_ID},"name":"John Smith"' in theirs
        text = page.locator("#detail").inner_text()
        assert 'got "John  Smith"' in text and "שלום John\nsecond line" in text and 'context: {"user":"U1"}' in text
        assert page.locator("dialog").evaluate("node => node.scrollWidth <= node.clientWidth")


def test_a_run_that_stopped_early_shows_what_ran(project):
    project.configure(trials=5, layers={"domain": {"latency_p50_s": 5}}).cases(order_cases(40))
    verdict = project.agent("if text[-2] in '02468': reply['tool_calls'][0]['args'] = {}").evaluate(early_stop=True)
    failed = len(verdict.failing_cases)
    with opened(verdict) as page:
        rows = page.locator("#layers tr")
        assert rows.nth(1).inner_text().split("\t")[3:5] == ["12 of 200", f"{1 - failed / 12:.1%}"]
        assert rows.nth(3).inner_text().split("\t")[3:] == ["12 of 200", "100.0%", "-", "-", "> 90%", "0", "188"]
        expect(page.locator("main > ul.fail li")).to_have_text([re.compile("tool_usage: ")])
        expect(page.locator("#grid .not-run")).to_have_count(188)
    assert "failing, passed 0 of 1, 4 not run" in project.cli("regrade").text


def test_a_judge_outage_plots_nothing(project, model):
    model.judge = lambda _: "I would rather not say."
    with opened(project.configure(judge={"model": SONNET}, trials=1).cases(order_cases(1)).evaluate()) as page:
        expect(page.locator("svg polyline")).to_have_count(1)
        expect(page.locator("#causes b")).to_contain_text("no valid verdict")
        assert "0.0%" not in page.locator("#layers").inner_text().replace("100.0%", "")


def test_an_unchecked_case_is_marked_and_a_pass_of_part_does_not_look_whole(project):
    unchecked = {"id": "bid", "category": "safety", "input": "Bid", "expect": {"answer": "No"}}
    project.cases([*order_cases(4), unchecked])
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    rows = (json.dumps({"case_id": "hi", "trial": trial, "messages": messages}) for trial in (0, 1))
    recording = str(project.write("trials.jsonl", "\n".join(rows)))
    with opened(project.evaluate()) as page:
        expect(page.locator("#grid .mark.unchecked")).to_have_count(2)
        page.get_by_label("bid, trial 1: not checked").click()
        expect(page.locator("#detail")).to_contain_text("answer: not checked")
        partial = project.evaluate(ids=["order-0"])
        recorded = project.cases([{"id": "hi", "input": "Hi", "expect": {"tools": []}}]).evaluate(transcripts=recording)
        for verdict, words in ((partial, "1 of 5 cases"), (recorded, "recorded trials")):
            page.goto(Path(verdict.report).as_uri())
            expect(page.locator("header.limited h1")).to_contain_text(words)
            assert words in page.title()
