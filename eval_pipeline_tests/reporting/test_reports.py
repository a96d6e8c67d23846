from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from eval_pipeline_tests.browser import browser_page
from eval_pipeline_tests.projects import Sandbox, order_cases

HOSTILE = "</script><img src=x onerror=\"document.title='ran'\"> \\| `[link](x)` [bold]@team \x1b[31m"


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("report"))
    cases = [
        *order_cases(2),
        {"id": f"../{HOSTILE}", "input": f"A7 {HOSTILE}", "expect": {"contains": [HOSTILE + "!"]}},
    ]
    project.cases(cases).agent("reply['output'] += text")
    files = [
        part for name in ("junit", "markdown", "report") for part in (f"--{name}", project.folder / f"out/{name}.html")
    ]
    project.ran = project.cli("gate", *files)
    return project


def test_the_report_opens_in_a_browser_and_text_stays_text(failed):
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((failed.folder / "out/report.html").as_uri())
        expect(page.locator("h1")).to_have_text("FAIL: do not ship")
        expect(page.locator("svg polyline")).to_have_count(3)
        expect(page.locator(".case button")).to_have_count(6)
        page.get_by_label("Only with problems").check()
        expect(page.locator(".case")).to_have_count(1)
        page.locator(".case button.fail").first.click()
        expected, actual = page.locator("#detail .pair > div").first, page.locator("#detail .pair > div").last
        expect(expected).to_contain_text("contains:")
        expect(actual).to_contain_text("</script><img src=x")
        assert expected.bounding_box()["y"] == actual.bounding_box()["y"]
        assert (page.locator("img").count(), len(requests)) == (0, 1)


def test_the_terminal_shows_reasons_and_no_control_codes(failed):
    assert failed.ran.code == 1 and "\x1b" not in failed.ran.text
    assert all(part in failed.ran.text for part in ("pass^2", "95% interval", "failing, passed 0 of 2", "[bold]@team"))


def test_junit_parses_and_names_the_failure(failed):
    root = ElementTree.parse(failed.folder / "out/junit.html")
    assert [case.get("name")[:14] for case in root.findall(".//testcase[failure]")] == [
        "verdict",
        "output_quality",
        "../</script><i",
    ]


def test_markdown_holds_no_markup_of_the_users(failed):
    html = MarkdownIt("commonmark").enable("table").render((failed.folder / "out/markdown.html").read_text())
    assert "<img" not in html and "<a " not in html and "&lt;/script&gt;" in html
    assert "failing, passed 0 of 2</td>" in html
