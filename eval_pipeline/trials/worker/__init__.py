"""What runs in a local agent's own process.

That may be another interpreter, from Python 3.10 on, so only `strands_host` and `span_capture` may need more than the
standard library.
"""
