"""Makes fingerprints of secrets, and finds secrets by them.

Fingerprints are part of the stored format, so none of this may change.

Whatever lets a text be searched cheaply lets a password be guessed as cheaply. So a short secret, which may be a weak
one, keeps only a few bits of its checksum, and each text that passes those costs a slow hash. To keep such texts few,
it is looked for only as a whole word, and only with the kinds of character that it has.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from afterword.model.purge import MIN_SECRET_CHARS, MIN_STRONG_SECRET_BYTES, SLOW, Fingerprint
from afterword.text.checksums import checksum, checksums, running_totals

_CLASSES = tuple(map(re.compile, (rb"[a-z]", rb"[0-9]", rb" ", rb"[!-/:-`{-~]", rb"[\x80-\xff]")))
_IS_IN_WORD = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])
# A word also begins after an escape in JSON or in a URL, and after the flag `-p`.
_WORD_BREAK = re.compile(rb"\\[nrt]|%[0-9a-f]{2}| -p")


def fingerprint_of(secret: str) -> Fingerprint:
    """Return the fingerprint of the secret as JSON spells it, in lower case."""
    data = msgspec.json.encode(secret)[1:-1].lower()
    salt = secrets.token_hex(8)
    classes = _classes(data) if len(data) < MIN_STRONG_SECRET_BYTES else 0
    return hardened(Fingerprint(len(data), checksum(data), salt, hash=_quick_hash(salt, data), classes=classes))


def hardened(old: Fingerprint) -> Fingerprint:
    """Return a fingerprint as it is stored now, from one with a quick hash, as format 1 had them."""
    if old.is_slow:
        return old
    return replace(old, checksum=SLOW + (old.checksum & _mask(old)), hash=_slow_hash(old.salt, old.hash))


def secrets_in(json: bytes, fingerprints: Iterable[Fingerprint]) -> set[str]:
    """Return the secrets that the JSON holds, in lower case."""
    data = json.lower()
    totals = running_totals(data)
    is_edge = _word_edges(data)
    found = set()
    for each in map(hardened, fingerprints):
        is_candidate = checksums(totals, each.length) & _mask(each) == each.checksum - SLOW
        if each.length < MIN_STRONG_SECRET_BYTES:
            is_candidate &= is_edge[: -each.length] & is_edge[each.length :]
        for stretch in dict.fromkeys(data[at : at + each.length] for at in np.flatnonzero(is_candidate).tolist()):
            secret = _text_of(stretch, each)
            if secret and _is_fingerprint_of(each, stretch):
                found.add(secret)
                break
    return found


def _mask(fingerprint: Fingerprint) -> int:
    """Return the bits of the checksum that the fingerprint keeps. Without its classes, many more texts are tried."""
    if fingerprint.length >= MIN_STRONG_SECRET_BYTES:
        return 2**32 - 1
    return 2**5 - 1 if fingerprint.classes else 2**8 - 1


def _word_edges(data: bytes) -> NDArray[np.bool_]:
    """Return for each place between two bytes, and for both ends, whether it is outside a word."""
    is_in_word = _IS_IN_WORD[np.frombuffer(data, np.uint8)]
    is_edge = np.ones(len(data) + 1, bool)
    is_edge[1:-1] = ~(is_in_word[:-1] & is_in_word[1:])
    is_edge[[match.end() for match in _WORD_BREAK.finditer(data)]] = True
    return is_edge


def _text_of(stretch: bytes, fingerprint: Fingerprint) -> str:
    """Return the text that the stretch spells, or an empty one if that cannot be the secret."""
    if stretch == stretch.strip() and fingerprint.classes in (0, _classes(stretch)):
        with suppress(ValueError):
            text = msgspec.json.decode(b'"' + stretch + b'"', type=str)
            return text if len(text) >= MIN_SECRET_CHARS else ""
    return ""


def _classes(data: bytes) -> int:
    """Return one bit for each kind of character that the data has."""
    return sum(2**number for number, pattern in enumerate(_CLASSES) if pattern.search(data))


def _is_fingerprint_of(fingerprint: Fingerprint, data: bytes) -> bool:
    return _slow_hash(fingerprint.salt, _quick_hash(fingerprint.salt, data)) == fingerprint.hash


def _quick_hash(salt: str, data: bytes) -> str:
    return hashlib.sha256(salt.encode() + data).hexdigest()[:32]


@lru_cache(maxsize=16_384)
def _slow_hash(salt: str, quick_hash: str) -> str:
    return hashlib.scrypt(quick_hash.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()
