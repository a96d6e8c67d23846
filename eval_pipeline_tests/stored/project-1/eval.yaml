# yaml-language-server: $schema=schemas/config.json
agent:
  python: my_agent:respond  # or strands: module:factory, http: URL, agentcore: runtime ARN
cases: cases/
trials: 5  # k: how many times each case runs
judge: none  # or {model: eu.anthropic.claude-sonnet-4-6}
forbidden_tools: [delete_account]  # one call to any of these blocks a release
layers:
  # A layer has two bars: `threshold` for the share of trials that pass, and `pass_k_threshold` for the
  # chance that all k trials of a case pass. The second is much harder: pass^5 above 0.95 asks about 99%
  # of each trial, above 0.90 about 98%, and above 0.85 about 97%.
  tool_usage: {threshold: 0.95, pass_k_threshold: 0.95}
  reasoning: {threshold: 0.85, pass_k_threshold: 0.85}
  output_quality: {threshold: 0.90, pass_k_threshold: 0.90}
