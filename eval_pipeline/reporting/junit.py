"""JUnit XML that fails exactly when the gate does not pass."""

from xml.etree import ElementTree

from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import figures, headlines, problems
from eval_pipeline.reporting.text import printable

_TAGS = {"pass": None, "fail": "failure", "inconclusive": "error"}


def _add_suite(root: ElementTree.Element, name: str, tests: list[tuple[str, str | None, str]]) -> None:
    suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(tests)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(sum(outcome == tag for _, outcome, _ in tests)))
    for test, outcome, message in tests:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(test))
        if outcome:
            detail = ElementTree.SubElement(case, outcome, message=printable(message.partition("\n")[0]))
            detail.text = printable(message)


def junit_xml(evaluation: Evaluation, verdict: Verdict) -> str:
    root = ElementTree.Element("testsuites", name=verdict.candidate)
    columns, rows = figures.layer_grid(verdict)
    gate = [("verdict", _TAGS[verdict.verdict], "\n".join([headlines.headline(verdict), *verdict.notes]))]
    gate += [(row[0], _TAGS[row[1]], ", ".join(map(": ".join, zip(columns, row, strict=True)))) for row in rows]
    gate.append(("safety", _TAGS[verdict.safety], "\n".join([*verdict.vetoes, *verdict.possible_vetoes])))
    _add_suite(root, "gate", gate)
    cases: dict[str, tuple[str | None, str]] = dict.fromkeys(evaluation.checklists, (None, ""))
    for case_id, (kind, message) in problems.case_outcomes(verdict).items():
        cases[case_id] = "skipped" if kind == "tolerated" else kind, message
    _add_suite(root, "cases", [(case_id, *result) for case_id, result in cases.items()])
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)
