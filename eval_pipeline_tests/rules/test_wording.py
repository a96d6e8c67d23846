import pytest

from eval_pipeline.grading.wording import as_read, has_phrase, is_foreign, sentences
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
