import re
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect

from eval_pipeline.evaluation.labels import GivenLabels
from eval_pipeline.storage import keys
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline_tests.browser import browser_page
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.review.judged_project import judged_project

MARKUP = "<img src=x onerror=\"document.title='ran'\">"


@contextmanager
def reviewing(project):
    with project.spawn("review", "--by", "qa") as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
            project.said = server.communicate(timeout=60)[0]
    assert server.returncode == 0, project.said


def given(project):
    return list(project.workspace.store.replay(keys.LABELS, GivenLabels))


def test_a_person_labels_with_keys_and_sees_the_judge_only_afterwards(project, model):
    judged_project(project, model, cases=3, trials=1, odd="True", layers={})
    cases = [case | {"input": f"{case['input']} {MARKUP}"} for case in order_cases(3)]
    assert project.cases(cases).evaluate().verdict == "fail"
    with reviewing(project) as url, browser_page() as page:
        with page.expect_response("**/api/next") as first:
            page.goto(url)
        assert "scripted" not in first.value.text()
        expect(page.locator("#outlook")).to_have_text("0 of 3 labelled. The verdict needs about 3 more labels.")
        expect(page.locator("#questions label")).to_have_count(4)
        expect(page.locator("#reading")).to_contain_text(MARKUP)
        expect(page.get_by_text('"status": "shipped"')).to_be_visible()
        shown = page.locator("#reading").inner_text()

        page.keyboard.press("n")
        page.keyboard.type("poor form")
        for key in ("Enter", "2", "p", "f"):
            page.keyboard.press(key)
        expect(page.locator("#previous li")).to_have_count(3)
        expect(page.locator("#previous")).to_contain_text("output: you passed it, the judge failed it. scripted")
        expect(page.locator("#outlook")).to_contain_text("needs no more labels: FAIL")
        [label] = given(project)
        assert (label.by, label.note) == ("qa", "poor form")
        assert [name for name, passed in label.answers.items() if not passed] == ["reasoning/trajectory"]

        page.keyboard.press("u")
        expect(page.locator("#outlook")).to_contain_text("0 of 3")
        assert page.locator("#reading").inner_text() == shown
        for count in (1, 2, 3):
            page.keyboard.press("p")
            expect(page.locator("#outlook")).to_contain_text(f"{count} of 3")
        expect(page.locator("#outlook")).to_contain_text("PASS")
        expect(page.locator("#reading")).to_have_text("No transcript is waiting for a label.")
        assert page.locator("img").count() == 0
    assert "--resume" in project.said and project.evaluate(resume=True).passed


def test_drafts_are_edited_approved_and_rejected_before_there_is_any_evaluation(project):
    for name in ("keep", "drop"):
        Drafts(project.workspace.store).add(Case(id=name, input="A7?", expect={"tools": []}), "generated")
    with reviewing(project) as url, browser_page() as page:
        page.goto(url)
        keep = page.locator("section", has_text="keep: not replayed")
        text = page.get_by_label("keep").input_value()
        page.get_by_label("keep").fill(text.replace("tools", "tols"))
        keep.get_by_text("Approve").click()
        expect(keep).to_contain_text("Did you mean 'tools'?")
        page.get_by_label("keep").fill(text.replace("[]", "[get_order]"))
        keep.get_by_text("Approve").click()
        page.locator("section", has_text="drop: not replayed").get_by_text("Reject").click()
        expect(page.locator("#show-drafts")).to_have_text("Draft cases (0)")
    suite = {case.id: case for case in project.workspace.suite}
    assert suite["keep"].expect.tools[0].name == "get_order" and "drop" not in suite
    assert Drafts(project.workspace.store).pending() == []


def test_it_listens_on_loopback_and_takes_nothing_from_another_origin(project, model):
    judged_project(project, model, cases=1, trials=1).evaluate()
    with reviewing(project) as url, httpx.Client(base_url=url, trust_env=False) as client:
        own = {"Origin": url.rstrip("/")}
        subject = client.post("api/next", json={}, headers=own).json()["question"]["subject"]
        label = {"subject": subject, "failed": []}
        for headers, status in [
            ({"Origin": "https://elsewhere.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({}, 403),
            (own | {"Content-Type": "text/plain"}, 403),
            ({"Origin": "http://elsewhere.example", "Host": "elsewhere.example"}, 400),
        ]:
            assert client.post("api/label", json=label, headers=headers).status_code == status
        assert client.post("api/label", json=label | {"failed": ["tool_usage/x"]}, headers=own).status_code == 400
        assert given(project) == []
        assert [client.post("api/label", json=label, headers=own).status_code for _ in "12"] == [200, 400]
        assert url.startswith("http://127.0.0.1:")
        assert "Choose another" in project.cli("review", "--port", httpx.URL(url).port).text
