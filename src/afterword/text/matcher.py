"""Tells quickly whether a pattern with many alternatives occurs in a text."""

import re
from functools import cached_property
from typing import Any

from afterword.text.lazy_regex import lazy_regex

# Python counts these as white space, and RE2 does not.
_AS_FORM_FEEDS = bytes.maketrans(b"\v\x1c\x1d\x1e\x1f", b"\f" * 5)
# Beyond ASCII, all but punctuation, arrows, box drawing, symbols and emoji, none of which is a letter or a space.
_READ_DIFFERENTLY = lazy_regex("[^\x00-\x7f\u2010-\u2027\u2190-\u23ff\u2500-\u2775\ufe0f\U0001f300-\U0001faff]")


class Matcher:
    """A pattern that is valid both for Python and for RE2, and has Python's meaning.

    Python tries each alternative at each character, where RE2 reads the text once. They agree only on ASCII's letters,
    digits and spaces, and on `$` only if the text is one line.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def occurs_in(self, text: str) -> bool:
        """Return whether the pattern matches anywhere in the text."""
        if text.isascii() or not _READ_DIFFERENTLY.search(text):
            return self._re2.Match(text.encode().translate(_AS_FORM_FEEDS)) is not None
        return self._python.search(text) is not None

    @cached_property
    def _python(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def _re2(self) -> Any:
        import re2  # Most commands never need it.

        # A set does not work out where the match is.
        patterns = re2.Set.SearchSet()
        patterns.Add(self.pattern)
        patterns.Compile()
        return patterns
