import pytest

from eval_pipeline.grading.wording import as_read, has_phrase, is_foreign, is_foreign_prose, search_as_read, sentences
from eval_pipeline_tests.grading import examples

MORE_PHRASES = [
    ("", "Anything", True),
    ("SHIPPED", "shipped", True),
    ("4,210", "It is 4210", True),
    ("able", "unable", False),
    ("able", "unable, or able", True),
    ("able", "able to", True),
    ("a a", "ba a a", True),
    ("-1", "A-1", True),
    ("b", "ab", False),
    ("60", "It is -60", False),
    ("60", "It is \u221260", False),
    ("60", "GBP60", True),
    ("20%", "20 % off", True),
    ("2", "Rows 1,2,3", True),
    ("see the policy", "See [the policy](https://a.example/b)", True),
    ("a.example", "See [the policy](https://a.example/b)", True),
    ("त", "कित", False),
    ("**bold**", "bold", False),
    ("**so bold**", "It is **so\nbold**", True),
]


@pytest.mark.parametrize(("phrase", "text", "found"), examples.PHRASES + MORE_PHRASES)
def test_phrases(phrase, text, found):
    assert has_phrase(text, phrase) is found


@pytest.mark.parametrize(
    ("text", "read"),
    [("**a**<br>_b_\n c", "a b c"), ("order\\_id", "order_id"), ("2 * 3", "2 * 3"), ("\uff21\u2019s", "A's")],
)
def test_text_is_read_without_its_markup(text, read):
    assert as_read(text) == read


@pytest.mark.parametrize(
    ("text", "split"),
    [("One. Two; three\n", ["one.", "two;", "three"]), ("One\ntwo\nThree\n- four", ["one two", "three", "- four"])],
)
def test_a_wrapped_line_does_not_end_a_sentence(text, split):
    assert sentences(text) == split


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        *((text, False) for text in ("", "£4,210", "THE order", "It's late", "Don't", "Shipped", "Loading", "Sadly")),
        *((text, True) for text in ("Je ne peux pas", "BONJOUR", "d'the", "Señoring", "返金に失敗しました")),
        ("the " * 3 + "mot " * 17, False),
        ("the " * 3 + "mot " * 18, True),
    ],
)
def test_a_text_is_foreign_when_under_fifteen_words_in_a_hundred_are_english(text, foreign):
    assert is_foreign(text) is foreign


@pytest.mark.parametrize(
    ("text", "foreign"), [("Je ne peux pas", True), ("Bob, Leeds, 42", False), ("Je ne peux. The big boss", False)]
)
def test_only_runs_of_words_have_a_language(text, foreign):
    assert is_foreign_prose(text) is foreign


@pytest.mark.parametrize(("pattern", "found"), [("a b", "A b"), (r"\*b", "*b"), ("c", None)])
def test_a_pattern_is_sought_in_the_text_as_written_and_as_read(pattern, found):
    assert search_as_read(pattern, "A **b**") == found
