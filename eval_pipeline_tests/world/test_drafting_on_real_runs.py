from benchmarks.drafting import drafts_against_other_trials


def test_drafts_from_tau_benchs_successes_pass_other_successes_and_catch_failures(shared_data):
    counts = drafts_against_other_trials(shared_data / "tau-bench-airline", drafted_from=2)
    assert counts["own passed"] == counts["own"]
    assert (
        counts["successes passed"] / counts["successes"] > 0.7 and counts["failures caught"] / counts["failures"] > 0.7
    )
