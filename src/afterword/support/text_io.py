"""Turns the bytes that people save or type into text. Our own files, and what programs write, are plain UTF-8."""

import json

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# In Latin text few bytes are not ASCII, so the library's confidence is low even where it is right.
_LATIN = ("cp1252", "cp1250", "cp1254")
_CODE_PAGES = (
    *_LATIN,
    *("mac-roman", "cp1251", "koi8-r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949"),
)


def read_user_text(data: bytes, *, lenient: bool = False) -> str:
    """Return the text of bytes in UTF-8, UTF-16 or UTF-32. Raises UnicodeError for any others.

    Bytes with NULs can be valid as UTF-8 and as UTF-16 without a byte order mark. The library chooses between those.
    `lenient` is for imports: it also takes a code page that the library is sure of, and a last character that is cut.
    """
    encoding = _detect(data, lenient)
    return data.decode(encoding or "utf-8", "replace" if lenient and encoding else "strict")


def encoding_of(data: bytes, *, lenient: bool = False) -> str:
    """Return the codec in which `read_user_text` reads these bytes, for a stream or to write a change back."""
    return _detect(data, lenient) or "utf-8"


def config_encoding(data: bytes) -> str:
    """Return the codec in which an agent's config file is read and written back, by JSON's own rule.

    Every `status` reads all those files, and must not wait for the detector's models.
    """
    return json.detect_encoding(data)


def _detect(data: bytes, lenient: bool) -> str | None:
    """Return the name of a codec, or None if the library is unsure or sees binary data, as in terminal escapes."""
    import chardet  # Late: with its models, it takes a tenth of a second to load.

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=(*_UNICODE, *_CODE_PAGES) if lenient else _UNICODE,
        no_match_encoding=None,
        compat_names=False,
    )
    is_sure = found["confidence"] > chardet.MINIMUM_THRESHOLD or found["encoding"] in (*_UNICODE, *_LATIN)
    encoding = found["encoding"] if is_sure else None
    # An edit may add characters that ASCII lacks.
    return "utf-8" if encoding == "ascii" else encoding
