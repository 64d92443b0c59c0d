"""Tells quickly whether a pattern with many alternatives occurs in a text."""

import re
from functools import cached_property
from typing import Any

# Python counts these as white space, and RE2 does not.
_AS_FORM_FEEDS = bytes.maketrans(b"\v\x1c\x1d\x1e\x1f", b"\f" * 5)


class Matcher:
    """A pattern that is valid both for Python and for RE2, and has Python's meaning.

    Python tries each alternative at each character, where RE2 reads the text once. They agree on ASCII text only,
    and on `$` only if the text is one line.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def occurs_in(self, text: str) -> bool:
        """Return whether the pattern matches anywhere in the text."""
        if text.isascii():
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
