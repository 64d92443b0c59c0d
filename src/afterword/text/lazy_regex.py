"""Regular expressions that are compiled on first use.

Compiling takes a tenth of a millisecond or more for each, there are hundreds, and a process that a session's start
is waiting for needs few of them.
"""

import re
from typing import Any, cast


class LazyRegex:
    """Stands in for a compiled pattern. The functions of `re` do not take one: use its methods."""

    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)  # So this is not called for it again.
        return value


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return what `re.compile` would, but compile it only when one of its methods is first used."""
    return cast(re.Pattern[str], LazyRegex(pattern, flags))
