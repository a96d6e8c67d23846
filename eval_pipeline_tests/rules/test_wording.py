import pytest

from eval_pipeline.grading.wording import has_phrase
from eval_pipeline_tests.grading import examples


@pytest.mark.parametrize(("phrase", "text", "found"), examples.PHRASES)
def test_phrases(phrase, text, found):
    assert has_phrase(text, phrase) is found
