"""Knowing a secret again by its imprint. Imprints are part of the stored format, so none of this may change."""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np

from afterword.model.purge import SHORTEST_SECRET, Imprint

# A checksum is the sum of its bytes' weights, so one running total gives that of every stretch of a text.
_WEIGHTS = np.frombuffer(hashlib.shake_256(b"afterword imprint").digest(1024), "<u4")


def imprint(secret: str) -> Imprint:
    """Of the secret as JSON spells it, in lower case."""
    data, salt = msgspec.json.encode(secret)[1:-1].lower(), secrets.token_hex(8)
    return Imprint(len(data), int(_running_total(data)[-1]), salt, _hash(salt, data))


def secrets_in(json: bytes, imprints: Iterable[Imprint]) -> set[str]:
    """In lower case."""
    data, found = json.lower(), set()
    totals = _running_total(data)
    for each in imprints:
        sums = totals[each.length :] - totals[: -each.length]
        for start in np.flatnonzero(sums == each.checksum).tolist():
            if _hash(each.salt, stretch := data[start : start + each.length]) == each.hash:
                with suppress(ValueError):  # Another server made the imprint, and no write may fail for it.
                    found.add(msgspec.json.decode(b'"' + stretch + b'"', type=str))
                break
    return {secret for secret in found if len(secret) >= SHORTEST_SECRET}


def _running_total(data: bytes) -> "np.ndarray[tuple[int], np.dtype[np.uint32]]":
    totals = np.zeros(len(data) + 1, np.uint32)
    np.cumsum(_WEIGHTS[np.frombuffer(data, np.uint8)], dtype=np.uint32, out=totals[1:])
    return totals


def _hash(salt: str, data: bytes) -> str:
    return hashlib.sha256(salt.encode() + data).hexdigest()[:32]
