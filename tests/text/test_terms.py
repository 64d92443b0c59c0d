"""Stored text takes short cuts to its terms, and a query does not. They must agree."""

from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.text.terms import index_terms, query_terms, spaced_terms

PIECES = [*"abEZ09_./-:+#,(' \n", "running", "db", "Error", "c++", "x" * 70, "é", "ß", "東京"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_a_text_is_indexed_under_every_term_that_asking_for_it_gives(text):
    assert set(query_terms(text)) <= set(index_terms(text))
    assert spaced_terms(text) == " ".join(index_terms(text))


def test_a_text_has_the_same_terms_after_more_words_than_are_remembered():
    text = "Running getUserById in src/app.py -- against the db"
    first = index_terms(text)
    letters = str.maketrans("0123456789", "abcdefghij")
    assert len(index_terms(" ".join(f"q{number}".translate(letters) for number in range(60_000)))) == 60_000
    assert index_terms(text) == first
    assert {"run", "user", "databas"} <= set(first)
