"""People's bytes as text."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from afterword.redaction.eraser import Eraser
from afterword.store.purge.records import erased_file
from afterword.support.text_io import encoding_of, read_user_text

TEXT = "Café – 5 € for the whole cart"


@settings(deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.booleans())
@example("é", True)
@example("\x1b[31mred\x1b[0m", True)
@example("%PDF-1 is how it starts", True)
@example("<meta charset=windows-1252>é", True)
@example("a" * 300_000 + "é", True)
def test_valid_utf8_without_nuls_is_never_misread(text, lenient):
    assert read_user_text(text.encode(), lenient=lenient) == text
    assert encoding_of(text.encode()) == "utf-8"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_unicode_reads_and_is_written_back_as_it_was(encoding):
    data = TEXT.encode(encoding)

    assert read_user_text(data) == TEXT
    assert TEXT.encode(encoding_of(data)) == data


def test_windows_1252_is_only_guessed_for_imports():
    assert read_user_text(TEXT.encode("cp1252"), lenient=True) == TEXT
    with pytest.raises(UnicodeError):
        read_user_text(TEXT.encode("cp1252"))


@pytest.mark.parametrize("name", ["a.md", "a.bin"])
@pytest.mark.parametrize("start", [b"caf\xe9 ", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR ", b"---\ntitle: a\x81\n---\n\x8d "])
def test_a_purge_keeps_the_bytes_that_are_not_unicode(name, start):
    assert erased_file(name, start + b"Zq7walrus91 end\n", Eraser(["Zq7walrus91"])) == start + b"[purged] end\n"
