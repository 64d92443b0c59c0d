"""Cleans text for storage: valid Unicode, no binary data, none of Afterword's own output, no secrets."""

import re
import string

from afterword.redaction.private_tags import without_private
from afterword.redaction.redact import redact
from afterword.text.strings import FENCE, well_formed

_TERMINAL_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{1000,}+|(?:[A-Za-z0-9+/]{60,80}+\n){8,}+[A-Za-z0-9+/]*+)=*")
# Each byte as its class. Searching those is many times quicker than the patterns, which most text does not need.
_BASE64_BYTES = (string.ascii_letters + string.digits + "+/").encode()
_PRINTABLE_BYTES = b"\t\n" + bytes(range(32, 127))
_CLASS_OF_BYTE = dict.fromkeys(_PRINTABLE_BYTES, ord(" ")) | dict.fromkeys(_BASE64_BYTES, ord("b"))
_BYTE_CLASSES = bytes(_CLASS_OF_BYTE.get(byte, ord("?")) for byte in range(256))
# Gemini CLI escapes the angle brackets of what a hook adds.
_OWN_OUTPUT = re.compile(
    rf"(?:<|&lt;){FENCE}(?:>|&gt;)(?:\s|\\n)*Afterword.*?(?:(?:<|&lt;)/{FENCE}(?:>|&gt;)|\Z)", re.DOTALL
)


def clean(text: str) -> str:
    """Return text that a person or an agent chose to save, without secrets, private parts or control characters."""
    return redact(_printable(text))


def clean_captured(text: str) -> str:
    """Return captured text without secrets, private parts, binary data or Afterword's own output."""
    # Redaction comes first: a marker must not take the middle out of a secret and leave its ends.
    return without_base64(redact(readable(text)))


def readable(text: str) -> str:
    """Return captured text without binary data, private parts or our own output. Its secrets are still in it."""
    if _is_printable_ascii(text):
        return without_private(without_own_output(text))
    sample = text[:2000]
    if b"?" in _byte_classes(sample) and len(_UNREADABLE.findall(sample)) > max(8, len(sample) // 10):
        return _binary_marker(text)
    return without_private(_printable(without_own_output(text)))


def without_base64(text: str) -> str:
    """Return the text with a marker in place of each long run of base64."""
    return _BASE64.sub(lambda run: _binary_marker(run[0]), text) if b"b" * 60 in _byte_classes(text) else text


def without_own_output(text: str) -> str:
    """Return the text without the fenced blocks that Afterword added to a conversation."""
    return _OWN_OUTPUT.sub("", text) if FENCE in text else text


def _printable(text: str) -> str:
    """Return valid Unicode with Unix line ends, and without terminal escapes or control characters."""
    if _is_printable_ascii(text):
        return text
    text = well_formed(text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("", _TERMINAL_ESCAPE.sub("", text))


def _is_printable_ascii(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _PRINTABLE_BYTES)


def _byte_classes(text: str) -> bytes:
    """Return each byte's class: `b` for base64, a space for other printable ASCII, `?` for the rest."""
    return text.encode(errors="surrogatepass").translate(_BYTE_CLASSES)


def _binary_marker(data: str) -> str:
    return f"[binary data, {len(data):,} characters]"
