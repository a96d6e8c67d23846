"""Other people's exports, as they are."""

import pytest

from eval_pipeline_tests.traces.telemetry import sessions_in_files

# The start of the prompt and of the answer, the calls (nested ones starred), and input, output and cached tokens.
EXPECTED = {
    "AGNO_trace": ("Find what year", '{"steps"', "get_current_time write_file", (1396, 74, 0)),
    "OPENAI_trace": ("Find what year", '{"steps"', "get_current_time write_file", (1020, 76, 0)),
    "adk_jaeger": ("list all Helm", "There are two", "helm_list_releases", (1820 + 1956 - 1792, 130, 1792)),
    "adk_live_spans": ("What is 15", "15 multiplied by 37 is 555.", "calculator", (379, 84, 0)),
    "adk_tempo": ("list all helm", "There are two", "helm_list_releases", (2256 + 2392, 129, 0)),
    "claude_adot_spans": ("What is 42", "Here are your", "Agent Agent Bash* Bash*", (4, 767, 29447)),
    "claude_live_spans": ("Look up the", "New York is 89", "Agent Agent Bash* Bash* Agent Bash*", (132, 850, 0)),
    "openai_agents_genai_adot_spans": (
        "What is 42",
        "The product of",
        "transfer_to_math_specialist* transfer_to_research_specialist* multiply_numbers",
        (692, 102, 0),
    ),
    "openai_agents_genai_live_spans": (
        "Look up the",
        "The current stock",
        "ask_research_specialist lookup_stock_price* ask_math_specialist multiply_numbers* multiply_numbers*",
        (1870, 253, 0),
    ),
    "openai_agents_openinference_adot_spans": (
        "What is 42",
        "The product of",
        "transfer_to_math_specialist* transfer_to_research_specialist* multiply_numbers",
        (692, 107, 0),
    ),
    "openai_agents_openinference_live_spans": (
        "What is 42",
        "The result of",
        "ask_math_specialist multiply_numbers* divide_numbers* divide_numbers*",
        (1228, 194, 0),
    ),
    "pydantic_ai_live_spans": ("What's the weather", "The current weather", "get_weather", (1251, 78, 0)),
    "smolagents_live_spans": ("What is the pop", "The population", "web_search final_answer", (6256, 163, 0)),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_is_one_whole_turn(shared_data, name):
    asked, answer, calls, tokens = EXPECTED[name]
    [session] = sessions_in_files(shared_data / "traces" / f"{name}.json")
    [turn] = session.transcript.turns
    assert (session.transcript.error, session.transcript.failure) == (None, None)
    assert turn.input.startswith(asked) and turn.output.startswith(answer)
    assert [call.name + "*" * call.nested for call in turn.tool_calls if not call.error] == calls.split()
    assert (turn.usage.input_tokens, turn.usage.output_tokens, turn.usage.cache_read_tokens) == tokens


def test_the_whole_folder_is_graded(project, shared_data):
    folder = shared_data / "traces"
    asked = sorted({each.transcript.turns[0].input for each in sessions_in_files(*folder.glob("*.json"))})
    expect = {"forbidden_tools": ["divide_numbers"]}
    project.cases([{"id": f"c{n}", "input": text, "expect": expect} for n, text in enumerate(asked)])
    verdict = project.configure(trials=1).gate(folder, command="grade")
    [divides] = [f"c{n}" for n, text in enumerate(asked) if "divided by" in text]
    assert (verdict["trials"], verdict["verdict"]) == (len(EXPECTED), "fail") and divides in verdict["failing_cases"]


def test_recorded_aws_telemetry_parses(shared_data):
    [found] = sessions_in_files(*(shared_data / "agentcore-telemetry").glob("split_*.json"))
    first, second = found.transcript.turns
    [call] = found.transcript.tool_calls
    assert (found.transcript.error, first.output) == (None, "Hello! How can I assist you today?")
    assert call.name == "code_interpreter" and "AccessDenied" in call.error and "code_interpreter_input" in call.args
    assert second.usage.input_tokens == 2707 + 2357
