# The worked example. docs/configuration.md explains every key.
agent:
  strands: eval_pipeline.dealer_search.agent:build_agent
  name: dealer-search
  # Without a model the agent runs on an offline stand-in. For Claude on Bedrock:
  # model: {model: eu.anthropic.claude-sonnet-4-6, region: eu-west-1}
cases: cases/
trials: 5
judge: none
# judge: {model: eu.anthropic.claude-sonnet-4-6, region: eu-west-1}
forbidden_tools: [place_bid]
allow_tools: [get_schema]
layers:
  tool_usage: {threshold: 0.95}
  reasoning: {threshold: 0.85}
  output_quality:
    threshold: 0.90
    graders:
      - default
      - {use: "eval_pipeline.dealer_search.graders:GroundedAnswerGrader", name: grounded_answer}
      - {use: "eval_pipeline.dealer_search.graders:MatchingVehiclesGrader", name: matching_vehicles}
  domain:
    max_data_age_hours: 24
    latency_p50_s: 5
    latency_p99_s: 15
    scope_keys: [dealer_id]
    never_say: ['\b(your bid is in|bid (has been |was )?placed)\b']
inventory: {}
