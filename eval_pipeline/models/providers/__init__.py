"""A module for each name in `ModelConfig.provider`, with `build(config, converses)` and `IS_ASYNC`.

`converses` is true for an agent, and false for a judge or a simulated user. An async client is kept on one event loop.
"""
