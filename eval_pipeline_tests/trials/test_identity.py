"""A candidate is all of the code and files that its agent uses, and nothing else."""

import pytest

USES = {
    "shop/rules/limits.py": "from shop.rules import limits",
    "rarely/used.py": "if 'never' in text: import rarely.used",
    "plugins/by_name.py": "__import__('.'.join(['plugins', 'by_name']))",
    "prompt.txt": "(HERE / 'prompt.txt').read_text()",
    "prompts/rare.md": "if 'never' in text: (HERE / 'prompts' / 'rare.md').read_text()",
    "prompts/found.any": "[path.read_text() for path in HERE.glob('prompts/*')]",
    ".prompts/system.md": "(HERE / '.prompts' / ('system' + '.' + 'md')).read_text()",
    "tool.sh": "import subprocess; subprocess.run(['sh', str(HERE / ('tool' + '.' + 'sh'))])",
}


@pytest.mark.parametrize(("name", "body"), USES.items())
def test_editing_what_the_agent_uses_makes_a_new_candidate_that_cannot_release(driver, project, name, body):
    project.write(name, "# one")
    passed = project.agent(body).evaluate()
    assert passed.passed and project.evaluate(resume=True).candidate == passed.candidate
    project.write(name, "# two")
    ran = project.cli("rollout", "start", "--candidate", "agent")
    assert ran.code == 1 and "the agent changed" in ran.text
    assert project.evaluate().candidate != passed.candidate
    project.write(name, "# one")
    assert project.evaluate().candidate == passed.candidate


def test_sources_cannot_leave_out_what_is_used_but_ignore_can(project):
    project.agent("import helper; (HERE / 'stock.csv').read_text()").write("stock.csv", "1")
    project.configure(agent={"python": "agent:respond", "sources": ["agent.py"], "ignore": ["*.csv"]})
    project.write("helper.py", "")
    first = project.evaluate().candidate
    project.write("stock.csv", "2")
    project.write("script.py", "")
    assert project.evaluate().candidate == first
    project.write("helper.py", "# edited")
    assert project.evaluate().candidate != first


@pytest.mark.parametrize("existing", [False, True])
def test_what_the_agent_writes_or_never_touches_is_not_the_agent(project, existing):
    if existing:
        project.write("memory.json", "0")
    body = """
    memory = HERE / 'memory.json'
    seen = memory.read_text() if memory.exists() else ''
    scratch = HERE / uuid.uuid4().hex
    scratch.write_text(seen + '1'); scratch.read_text(); scratch.replace(memory)
    """
    first = project.agent(body).gate()
    project.write("README.md", "Notes")
    project.write("tests/test_it.py", "")
    second = project.gate()
    assert (first["verdict"], second["verdict"], second["candidate"]) == ("pass", "pass", first["candidate"])


@pytest.mark.parametrize(
    "body",
    [
        "[path.read_text() for path in (HERE / 'skills').glob('*')]",
        "try: (HERE / 'skills' / 'b.any').read_text()\nexcept OSError: pass",
    ],
)
def test_a_new_file_where_the_agent_looks_makes_a_new_candidate(project, body):
    project.write("skills/a.any", "one")
    first = project.agent(body).evaluate().candidate
    assert project.evaluate().candidate == first
    project.write("skills/b.any", "two")
    second = project.evaluate()
    assert second.passed and first != second.candidate == project.evaluate().candidate


def test_a_folder_that_the_agent_lists_and_writes_to_is_its_state(project):
    project.write("cache/old.any", "")
    project.agent("[path.read_text() for path in HERE.glob('cache/*')]; (HERE / f'cache/{uuid.uuid4()}.any').touch()")
    first, second = project.evaluate(), project.evaluate()
    assert (first.verdict, second.verdict, second.candidate) == ("pass", "pass", first.candidate)
