"""Checks a config file against what its agent accepts. An agent rejects any other file whole, with our entries."""

import json
import re
from dataclasses import dataclass

from afterword.support.text_io import config_encoding

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(,)\s*+[}\]]')


@dataclass(frozen=True, kw_only=True)
class Accepts:
    """What the agent takes beyond plain UTF-8, and in JSON beyond the standard."""

    comments: bool = False
    trailing_commas: bool = False
    byte_order_mark: bool = False
    # Little-endian, with a byte order mark.
    utf16: bool = False

    def fault_in(self, data: bytes, *, is_json: bool) -> str:
        """Return what makes the agent reject this file, and what to do about it. Empty if nothing does."""
        encoding = config_encoding(data)
        if encoding == "utf-8-sig" and not self.byte_order_mark:
            return "it begins with a byte order mark. Save it as UTF-8 without one"
        is_accepted_utf16 = self.utf16 and encoding == "utf-16" and data[0] == 0xFF
        if not encoding.startswith("utf-8") and not is_accepted_utf16:
            return f"it is saved as {encoding.upper()[:6]}. Save it as UTF-8"
        if not is_json or (self.comments and self.trailing_commas):
            return ""
        return self._json_fault(data.decode(encoding))

    def _json_fault(self, text: str) -> str:
        comment = next((found for found in _STRING_OR_COMMENT.finditer(text) if not found[1]), None)
        if comment and not self.comments:
            return f"it has a comment on line {_line_of(comment)}. Take that out"
        bare = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        if comma := next((found for found in _STRING_OR_TRAILING_COMMA.finditer(bare) if found[1]), None):
            return f"it has a trailing comma on line {_line_of(comma)}. Take that out"
        try:
            json.loads(bare, parse_constant=_reject_constant)
        except ValueError as error:
            return f"it is not JSON ({error}). Correct that"
        return ""


STRICT = Accepts()
WITH_BOM = Accepts(byte_order_mark=True)
WITH_COMMENTS = Accepts(comments=True)
JSONC = Accepts(comments=True, trailing_commas=True, byte_order_mark=True)


def _line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1


def _reject_constant(constant: str) -> None:
    raise ValueError(f"{constant} is not a value")
