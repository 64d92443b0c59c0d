"""Each quick test lets through all that the rule behind it would match."""

import json
import random
import re
import string
import sys

import pytest
import re2
from pathspec import GitIgnoreSpec

from afterword.exclusions import output_filter, patterns
from afterword.redaction import redact, session_secrets
from afterword.redaction.rules import command_output, prose, unlabelled
from afterword.redaction.rules.positions import RULES
from afterword.redaction.rules.rule import EncodedText
from afterword.redaction.rules.searches import SEARCHES
from afterword.text import command_output as output_lines
from afterword.text import dangerous_commands, matcher, terms

from tests.redaction.test_redaction import IN_PLACE, TOKENS

SAMPLES = [*TOKENS, *(place.format(secret) for place, secret in IN_PLACE)]
MATCHERS = [
    *(command_output._MAY_NAME, command_output._SECRET_STORE, command_output._MAKES_OR_DECODES),
    *(prose._MAY_BE_SECRET, session_secrets._NAMES_SECRET, dangerous_commands._DANGEROUS, *output_lines._ERROR_SIGNS),
]


def joined(pieces, count, longest):
    chance = random.Random(1)
    return ["".join(chance.choices(pieces, k=chance.randint(1, longest))) for _ in range(count)]


def test_a_hint_occurs_wherever_its_rule_matches():
    for sample in SAMPLES:
        found = {redact._HINTS[number] for number in redact._hint_finder().Match(sample.lower()) or ()}
        data = sample.encode()
        needed = [rule for rule in RULES if rule.check is None and re2.search(rule.pattern, data)]

        assert [rule.pattern for rule in needed if found.isdisjoint(rule.hints)] == []


def test_matches_in_encoded_text_are_at_the_characters_that_re2_reports():
    text = " é東京😀 ".join(json.dumps(sample, ensure_ascii=False) for sample in SAMPLES)

    for pattern in (*(rule.pattern for rule in RULES), *(search.cue for search in SEARCHES)):
        regexp = re2.compile(pattern)
        expected = [(each.start(), *each.span(regexp.groups), each.end()) for each in regexp.finditer(text)]
        assert list(EncodedText(text).matches(pattern)) == expected


@pytest.mark.parametrize("tested", MATCHERS, ids=lambda each: each.pattern[:20])
def test_a_matcher_agrees_with_python(tested):
    words = re.findall(r"[\w\-]+", tested.pattern)
    texts = joined([*words, *" " * len(words), *string.punctuation, *"\t\v\x1c\x1fAZ09é—→│✓😀\u2028"], 1500, 8)

    found = [text for text in texts if tested.occurs_in(text)]

    assert found == [text for text in texts if re.search(tested.pattern, text)]


def test_a_word_that_is_too_plain_is_no_secret(monkeypatch):
    pieces = [*string.ascii_letters, *"0123", *["otter", "Purple", "42", "qzx", "KJ"] * 5]
    texts = [f"{before}{word}'" for word in joined(pieces, 1500, 14) for before in "':"]

    def secrets():
        return [text for text in texts if any(unlabelled.in_word(text, 1, len(text) - 1))]

    found = secrets()
    monkeypatch.setattr(unlabelled, "_is_too_plain", lambda *_: False)

    assert found == secrets() != []


def test_a_path_that_a_pattern_matches_has_its_literal():
    paths = joined(["a", "b", "ab", ".", "/", " ", "[", "*"], 200, 6)
    lines = joined(["a", "b", "ab", ".", "/", "*", "?", "**/", "/**", "[ab]", "\\[", "\\*", " a"], 300, 4)
    matched = 0

    for line in lines:
        for path in GitIgnoreSpec.from_lines([line], backend="simple").match_files(paths):
            matched += 1
            assert patterns._longest_literal(line) in path, line
    assert matched > 1000


def test_each_header_of_a_diff_is_noticed():
    openings = ["--- ", "+++ ", "*** ", "diff --git ", "Index: ", "Add File: ", "Added regular file ", "a/b", "\n"]
    headers = 0

    for text in joined([*openings, "Modified regular file ", "Removed regular file "], 3000, 5):
        lines = text.split("\n")
        if any(map(output_filter._diffed_paths, lines, [*lines[1:], ""])):
            headers += 1
            assert output_filter._MAY_START_DIFF.search(f"\n{text}")
    assert headers > 100


def test_no_letter_or_space_beyond_ascii_is_left_to_re2():
    left = matcher._READ_DIFFERENTLY.sub("", "".join(map(chr, range(128, sys.maxunicode + 1))))

    assert "→" in left and not re.search(r"[\w\s\ud800-\udfff]", left) and left.lower() == left.upper()


def test_each_sign_of_failure_has_one_of_the_words():
    signs = re.split(r"\|(?![^()]*\)|\\\()", output_lines._FAILING_TALLY.pattern)

    assert len(signs) > 15
    for sign in signs:
        assert any(word in sign.lower().replace("\\", "") for word in output_lines._FAILING_WORDS), sign


def test_a_simple_word_has_the_terms_that_a_full_analysis_gives(monkeypatch):
    words = joined([*"(\"'`*[)],.;:!?", "The", "cart", "Makefile", "Error", "42", "404", "E", "x"], 3000, 4)
    quick = [terms._analyse(word, is_query=False) for word in words]

    monkeypatch.setattr(terms, "_SIMPLE_WORD", re.compile("(?!)"))

    assert quick == [terms._analyse(word, is_query=False) for word in words]
