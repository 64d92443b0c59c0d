"""Changes that random bytes seldom find: a JSON value of another shape, and a piece that is said over and over."""

import json
from contextlib import suppress

_ODD_TEXTS = (
    *("", " ", "\0", "\n", "\r", "\ud83d", "\u2028", "\x85", "\ufeff", "İß²٣", "..", "/", "~", "~nobody/x", "*", "-1"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-12-31T23:59:59Z", "2026-01-31T09:00:00"),
    *("{", "[]", '{"command": 1}', "---\na: [\n", "</afterword-memory>", "<private>", "9" * 5000, "x/" * 2100),
)
_ODD_VALUES = (None, True, 0, -1, 2**31, 2**63, -(2**63) - 1, 10**400, 0.5, 1e308, float("nan"), [], {}, [[]], [None])


def mutated(data, random, longest, mutate_bytes):
    """`mutate_bytes` is the fuzzer's own."""

    def changed_text(text):
        raw = text.encode(errors="surrogatepass")
        return (stretched(raw, random, longest) if random.random() < 0.04 else mutate_bytes(raw)).decode(
            errors="replace"
        )

    lines = [data] if data.startswith(b"{\n") else data.split(b"\n")
    at = random.randrange(len(lines))
    with suppress(ValueError, RecursionError):
        if lines[at].startswith((b"{", b"[")) and random.random() < 0.85:
            lines[at] = json.dumps(_reshaped(json.loads(lines[at]), random, changed_text)).encode()
            return b"\n".join(lines)
    if (roll := random.random()) < 0.03:
        return stretched(data, random, longest)
    if roll < 0.1:
        at = random.randrange(len(data) + 1)
        return data[:at] + random.choice(_ODD_TEXTS).encode(errors="surrogatepass") + data[at:]
    return mutate_bytes(data)


def stretched(data, random, longest):
    """What is quadratic shows only on long input."""
    start = random.randrange(len(data) + 1)
    piece = data[start : start + random.choice([1, 1, 2, 3, 5, 8, 20])] or b" "
    return data[:start] + piece * ((longest - len(data)) // len(piece)) + data[start:][: random.choice([longest, 1])]


def _reshaped(value, random, changed_text):
    places = list(_places(root := [value]))
    holder, key = random.choice(places)
    roll = random.random()
    if roll < 0.45 and isinstance(holder[key], str):
        holder[key] = changed_text(holder[key])
    elif roll < 0.65:
        holder[key] = random.choice(_ODD_TEXTS)
    elif roll < 0.8:
        holder[key] = random.choice(_ODD_VALUES)
    elif roll < 0.82:
        depth = random.choice([30, 300, 600])
        holder[key] = json.loads("[" * depth + "]" * depth)
    elif roll < 0.92 or holder is root:
        other, its_key = random.choice(places)
        holder[key] = json.loads(json.dumps(other[its_key]))
    else:
        del holder[key]
    return root[0]


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ():
        yield holder, key
        yield from _places(holder[key])
