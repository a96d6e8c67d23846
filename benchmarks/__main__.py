"""`make bench`, or `make bench ARGS="quota overhead"` for some of it."""

import sys

import eval_pipeline_tests.conftest  # noqa: F401  Keeps everything here away from AWS.
from benchmarks import (
    baselines,
    catch_rate,
    drafting,
    interfaces,
    model_calls,
    rate_sampling,
    real_judges,
    redaction,
    simulated_quotas,
    simulations,
)

SECTIONS = {
    "unlimited": model_calls.unlimited,
    "quota": model_calls.quota,
    "simulated-quotas": simulated_quotas.report,
    "early-stop": model_calls.early_stop,
    "rate-sampling": rate_sampling.report,
    "overhead": interfaces.overhead,
    "commands": interfaces.commands,
    "clearance": interfaces.clearance,
    "stock": interfaces.stock,
    "monitoring": interfaces.monitoring,
    "catch-rate": catch_rate.catch_rate,
    "redaction": redaction.redaction,
    "drafting": drafting.drafting,
    "baseline": baselines.report,
    "judges": real_judges.targets,
    "votes": real_judges.votes,
    "simulations": simulations.report,
}

for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}", flush=True)
    for row in SECTIONS[name]():
        print(f"| {' | '.join(row)} |", flush=True)
