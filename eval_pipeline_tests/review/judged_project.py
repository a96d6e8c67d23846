"""A project whose scripted judge errs on purpose, and a person who does not."""

import csv

from eval_pipeline_tests.projects import SONNET, order_cases

ONLY_OUTPUT = {"reasoning": "off", "output_quality": {"graders": ["output"]}}
# Each reply is marked with its number among those of its case, so that a test can choose which are bad or misjudged.
AGENT = """
number = COUNTS.setdefault(text, iter(range(99))).__next__()
order = int(re.search(r"A1(\\d+)", text)[1])
reply["output"] += f" {variant or ''} reply {number}." + " BAD" * bool({bad}) + " ODD" * bool({odd})
"""


def judged_project(project, model, cases=20, bad="False", odd="False", layers=ONLY_OUTPUT, trials=3):
    """The judge fails a reply that is BAD or ODD, and a person only a BAD one. Both go by `order` and `number`."""
    model.judge = lambda asked: " BAD" not in asked.prompt and " ODD" not in asked.prompt
    project.configure(judge={"model": SONNET}, trials=trials, layers=layers).cases(order_cases(cases))
    project.agent(AGENT.replace("{bad}", bad).replace("{odd}", odd))
    project.write("agent.py", (project.folder / "agent.py").read_text() + "\nCOUNTS = {}\n")
    return project


def fill_in(path, decide):
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"human": decide(row)} for row in rows)
    return rows


def truly(row):
    return "fail" if " BAD" in row["conversation"] else "Pass"


def label_by_sheet(project, decide=truly, size=200):
    (sheet := project.folder / "sheet.csv").unlink(missing_ok=True)
    exported = project.cli("calibrate", sheet, "--export", "--size", size)
    assert exported.code == 0, exported.text
    fill_in(sheet, decide)
    return project.cli("calibrate", sheet, "--by", "qa")
