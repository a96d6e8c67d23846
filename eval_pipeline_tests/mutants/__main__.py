"""Runs mutmut, and fails on any survivor that is not listed as harmless in a .txt file beside this one.

Arguments are patterns of mutants' names, such as 'eval_pipeline.gate.*'.
"""

import difflib
import re
import shutil
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from mutmut.mutation.diff_apply import get_diff_for_mutant

MUTMUT = [str(Path(sys.executable).with_name("mutmut"))]
CAUGHT = ("killed", "timeout", "segfault")


def change_made(mutant):
    """The function and the words that changed, which unlike a mutant's number outlast edits nearby."""
    module, _, function = re.sub(r"__mutmut_\d+$", "", mutant).removeprefix("eval_pipeline.").rpartition(".")
    lines = get_diff_for_mutant(mutant).splitlines()[2:]
    old, new = (re.findall(r"\w+|\S", " ".join(line[1:] for line in lines if line[:1] == sign)) for sign in "-+")
    edits = [each for each in difflib.SequenceMatcher(None, old, new, False).get_opcodes() if each[0] != "equal"]
    (_, start, _, new_start, _), (_, _, end, _, new_end) = edits[0], edits[-1]
    before, after = (
        " ".join(words[max(0, first - 2) : last + 1])[:70]
        for words, first, last in ((old, start, end), (new, new_start, new_end))
    )
    return f"{module}.{function[2:].replace('ǁ', '.')}: {before} => {after}".rstrip()


def main(patterns):
    shutil.rmtree(".mutants", ignore_errors=True)
    ran = subprocess.run([*MUTMUT, "run", *patterns], capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stdout[-5000:] + ran.stderr[-5000:])
    listing = subprocess.run([*MUTMUT, "results", "--all", "true"], capture_output=True, text=True, check=True).stdout
    results = dict(line.strip().split(": ") for line in listing.splitlines() if "__mutmut_" in line)
    results = {name: result for name, result in results.items() if any(fnmatch(name, each) for each in patterns or "*")}
    harmless = {line for path in Path(__file__).parent.glob("*.txt") for line in path.read_text().splitlines()}
    survivors = {name: change_made(name) for name, result in results.items() if result not in CAUGHT}
    unreviewed = {name: change for name, change in survivors.items() if change not in harmless}
    for name, change in unreviewed.items():
        print(f"{change}    [{results[name]}: mutmut show {name}]")
    print(f"{len(results)} mutants: {dict(Counter(results.values()))}. Not listed as harmless: {len(unreviewed)}.")
    sys.exit(1 if unreviewed or not results else 0)


main(sys.argv[1:])
