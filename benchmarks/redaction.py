"""How much personal data the redactor removes, how much else it changes, and what it costs."""

import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import yaml

from eval_pipeline.privacy.personal_values import TOKEN
from eval_pipeline.privacy.redaction import Redactor

EXAMPLES = Path(__file__).with_name("redaction.yaml")
SESSIONS = 800
_MARKED = re.compile(r"«(\w+):(.*?)»", re.S)
_WORD = re.compile(r"[^\W_]+")
_ORDINARY = ("code", "when", "product", "place", "amount")


def outcomes(redactor: Redactor) -> Iterator[tuple[str, str, bool]]:
    """Each marked value's kind, itself, and whether it came out right.

    A personal value is removed only if no word of it is left, and an ordinary one must be left to the letter.
    """
    for marked in yaml.safe_load(EXAMPLES.read_text(encoding="utf-8")):
        left = TOKEN.sub(" ", redactor.together(_MARKED.sub(r"\2", marked)))
        around = _MARKED.sub(lambda each: each[2] if each[1] in _ORDINARY else " ", marked)
        extra = Counter(_WORD.findall(left)) - Counter(_WORD.findall(around))
        for kind, value in _MARKED.findall(marked):
            is_gone = value not in left and extra.keys().isdisjoint(_WORD.findall(value))
            yield kind, value, value in left if kind in _ORDINARY else is_gone


def _session(rng: random.Random) -> dict[str, Any]:
    """Two turns and a tool result. The name is new each time, so the model cannot have seen it."""
    first, last = ("".join(rng.choices("ka ri mo na le ti sha do vi ran".split(), k=3)).title() for _ in range(2))
    order, email = f"A{rng.randrange(10**6)}", f"{first}@example.com".lower()
    car = rng.choice(["Ford Focus", "Skoda Octavia", "Kia Ceed", "Mercedes GLA", "Seat Leon", "Mini Cooper"])
    town = rng.choice(["Leeds", "Harlow", "Chester", "Reading", "Kettering", "Bath"])
    result = {"order": order, "status": "shipped", "item": car, "price": rng.randrange(30_000), "email": email}
    asked = f"Hi, this is {first} {last}. Where is order {order}, the {car} from your {town} branch?"
    answer = f"Thanks, {first}. Order {order} has shipped and should reach {town} on {rng.randrange(1, 29)} March."
    again = f"great, can the driver ring me on 07700 900{rng.randrange(1000):03} first?"
    turns = [[asked, answer, [[{"order": order}, json.dumps(result), None]]], [again, "Yes, I have added a note.", []]]
    return {"context": {"shop": "north"}, "turns": turns, "reasons": []}


def redaction() -> Iterator[list[str]]:
    redactor, memory, started = Redactor(b"benchmark"), psutil.Process().memory_info().rss, time.process_time()
    redactor.together("")
    megabytes = (psutil.Process().memory_info().rss - memory) / 1e6
    yield ["Measure", "Result", "Wrong"]
    yield ["Start-up", f"{time.process_time() - started:.1f} s of CPU, {megabytes:.0f} MB", ""]
    found = list(outcomes(redactor))
    personal = [right for kind, _, right in found if kind not in _ORDINARY]
    changed = [not right for kind, _, right in found if kind in _ORDINARY]
    for label, each in [("Personal values removed", personal), ("Ordinary values changed", changed)]:
        yield [label, f"{sum(each)} of {len(each)} ({sum(each) / len(each):.1%})", ""]
    for kind, count in Counter(kind for kind, _, _ in found).most_common():
        wrong = [value for own, value, right in found if own == kind and not right]
        yield [kind, f"{count - len(wrong)} of {count} right", "; ".join(wrong)]
    rng, started = random.Random(0), time.process_time()
    for _ in range(SESSIONS):
        redactor.together(_session(rng))
    yield ["A two-turn session", f"{(time.process_time() - started) / SESSIONS * 1000:.1f} ms of CPU", ""]
