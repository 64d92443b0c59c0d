"""Keeps a private value out of later events and memories, in which an agent repeats it without the tags.

The values are not stored. A file among the data dir's secrets has their hashes, so that they are still known after a
restart, and to the spooler. No backup, export or other server gets that file.
"""

import base64
import hashlib
import json
import re
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import Action, Event, Kind, Outcome, RawEvent
from afterword.redaction.private_tags import PRIVATE_MARK, private_contents, quote_unclosed_tags, without_private
from afterword.redaction.private_words import is_rare_word, values_in
from afterword.redaction.session_secrets import SECRET_MARK, SessionSecrets
from afterword.support.files import signature, write_atomically
from afterword.text.distinctive_values import is_distinctive
from afterword.text.strings import digest, well_formed

MAX_VALUES = 20_000
MAX_VALUES_AT_ONCE = 2_000
KEPT_DAYS = 30
_DAY_SECONDS = 86_400
_CHECKSUM_MASK = 0xFFFF


class _HashedValue(Struct, frozen=True, array_like=True):
    """A private value's hash, with what is needed to find the value again inside a longer text."""

    length: int
    checksum: int
    hash: str
    # A digest of the one session in which it is hidden. Empty for a distinctive value, which is hidden in all.
    session: str
    time: int


class PrivateValues:
    """The private values and session secrets seen so far, and the means to hide them in later text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self.session_secrets = SessionSecrets()
        self._signature: tuple[int, ...] = ()
        self._known: dict[tuple[str, str], _HashedValue] = {}

    def capture(self, raw: RawEvent, convert: Callable[[RawEvent], Event | None]) -> Event | None:
        """Learn the event's private values and secrets, convert it, and take all known values out of the result.

        They are taken out last, since the capture rules must see the real names of files.
        """
        raw = self.learn(raw)
        event = convert(raw)
        self.session_secrets.learn(raw, event)
        if event is None:
            return None
        texts = (raw.subject, raw.text, raw.branch, event.branch, *raw.files, *(step.text for step in raw.plan))
        hide = self._replacer_for("\n".join(texts), raw.session)
        if hide is None:
            return event
        return replace(
            event,
            **{name: hide(getattr(event, name)) for name in ("title", "text", "command", "folder", "branch", "commit")},
            files=tuple(map(hide, event.files)),
            plan=tuple(replace(step, text=hide(step.text)) for step in event.plan),
        )

    def version(self) -> object:
        """Return a value that changes when a private value is learned or forgotten."""
        with self._lock:
            return len(self._load()), self._signature

    def learn(self, raw: RawEvent) -> RawEvent:
        """Record the values between an event's tags, and return it with unclosed tags that no person typed quoted."""
        is_reason = raw.kind is Kind.TOOL and raw.outcome is Outcome.DECLINED
        is_typed = raw.kind is Kind.PROMPT or raw.action is Action.QUESTION or is_reason
        subject = raw.subject if raw.by_user else quote_unclosed_tags(raw.subject)
        text = raw.text if is_typed else quote_unclosed_tags(raw.text)
        self.learn_from(subject, raw.session if raw.by_user else "")
        self.learn_from(text, raw.session if is_typed else "")
        return raw if (subject, text) == (raw.subject, raw.text) else replace(raw, subject=subject, text=text)

    def hide(self, text: str, session: str | None) -> str:
        """Return a text without the known values. With no session, those of the last day's sessions all count."""
        self.learn_from(text, session or "")
        text = without_private(text)
        hide = self._replacer_for(text, session)
        return hide(text) if hide else text

    def forget(self, values: Collection[str] = ()) -> None:
        """Drop the hashes of these values, and those that have expired."""
        hashes = {_hash(_lowercase_bytes(spelling)) for value in values for spelling in _spellings(value)}
        with self._lock:
            known = list(self._load().values())
            kept = [
                each for each in known if each.hash not in hashes and time.time() - each.time < KEPT_DAYS * _DAY_SECONDS
            ]
            kept = kept[-MAX_VALUES:]
            if kept != known:
                write_atomically(self.path, msgspec.json.Encoder().encode_lines(kept), mode=0o600)
                self._known = {(each.hash, each.session): each for each in kept}

    def learn_from(self, text: str, session: str = "") -> None:
        """Record the values between a text's tags.

        Without a session only distinctive ones count, since the text may be an example.
        """
        if not (contents := private_contents(text)):
            return
        public = without_private(text)
        values = [value for content in contents for value in values_in(content, public)]
        values.sort(key=lambda value: not is_distinctive(value))
        for value in values[:MAX_VALUES_AT_ONCE]:
            # A rare word that is all of its private part is a name or a password.
            if is_distinctive(value) or (session and is_rare_word(value) and value in map(str.strip, contents)):
                self._add(_spellings(value), "")
            elif session:
                self._add([value], digest(session))
        with suppress(OSError):
            self.forget()

    def _replacer_for(self, text: str, session: str | None) -> Callable[[str], str] | None:
        """Return a function that hides the private values and the secrets that this text holds, if it holds any."""
        values = self._find(text, session) if self._load() else set()
        secrets = self.session_secrets.find(text, session)
        if not (values or secrets):
            return None
        hide_values, hide_secrets = _replacer(values, PRIVATE_MARK), _replacer(secrets, SECRET_MARK)
        return lambda text: hide_secrets(hide_values(text))

    def _add(self, values: Iterable[str], session: str) -> None:
        """Record the values' hashes in memory and in the file. `session` is a digest, or empty for all sessions."""
        from afterword.text.checksums import checksum  # The spooler has no time for numpy unless it must.

        with self._lock:
            known = self._load()
            for data in map(_lowercase_bytes, values):
                new = _HashedValue(len(data), checksum(data) & _CHECKSUM_MASK, _hash(data), session, int(time.time()))
                old = known.get((new.hash, session))
                if old and new.time - old.time < _DAY_SECONDS:
                    continue
                known[new.hash, session] = new
                with suppress(OSError):  # On a full disk it is still known to this process.
                    self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self.path.touch(mode=0o600)
                    with self.path.open("ab") as file:
                        file.write(b"\n" + msgspec.json.encode(new))
                    self._signature = signature(str(self.path)) if self._signature else ()

    def _load(self) -> dict[tuple[str, str], _HashedValue]:
        """Return all that is known, with what another process has added to the file."""
        with self._lock:
            if (found := signature(str(self.path))) != self._signature:
                self._signature = found
                for line in self.path.read_bytes().splitlines() if found else ():
                    with suppress(ValueError):  # A crash can tear a line.
                        each = msgspec.json.decode(line, type=_HashedValue)
                        self._known[each.hash, each.session] = each
            return self._known

    def _find(self, text: str, session: str | None) -> set[str]:
        """Return the known values that the text holds."""
        import numpy as np

        from afterword.text.checksums import checksums, running_totals

        sessions = ("", digest(session or ""))
        since = time.time() - _DAY_SECONDS
        by_length: dict[int, list[_HashedValue]] = {}
        with self._lock:
            for each in self._known.values():
                if each.session in sessions or (session is None and each.time > since):
                    by_length.setdefault(each.length, []).append(each)
        data = _lowercase_bytes(text)
        found = set()
        totals = running_totals(data)
        for length, wanted in by_length.items():
            is_wanted = np.zeros(_CHECKSUM_MASK + 1, bool)
            is_wanted[[each.checksum for each in wanted]] = True
            starts = np.flatnonzero(is_wanted[checksums(totals, length) & _CHECKSUM_MASK])
            hashes = {each.hash for each in wanted}
            found |= {part for part in {data[at : at + length] for at in starts.tolist()} if _hash(part) in hashes}
        return {part.decode() for part in found}


def _replacer(values: Collection[str], mark: str) -> Callable[[str], str]:
    """Return a function that puts the mark in place of the values. A plain one counts only as a whole word."""
    from afterword.redaction.eraser import Eraser

    distinctive = [value for value in values if is_distinctive(value) or is_rare_word(value) or len(value) >= 16]
    plain = sorted(set(values) - set(distinctive), key=len, reverse=True)
    eraser = Eraser(distinctive)
    words = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, plain))})(?![a-z0-9])", re.IGNORECASE)

    def hide(text: str) -> str:
        text = eraser.erase_text(text, mark)
        return words.sub(mark, text) if plain else text

    return hide


def _spellings(value: str) -> set[str]:
    """Return the value as it is, and as a URL, JSON, a shell and base64 write it."""
    value = well_formed(value)
    in_shell = re.sub(r"([!$&*;()'\"])", r"\\\1", value)
    in_base64 = base64.b64encode(value.encode()).decode()[: len(value.encode()) * 4 // 3]
    return {value, quote(value, safe=""), json.dumps(value)[1:-1], in_shell, in_base64}


def _lowercase_bytes(text: str) -> bytes:
    """Return the text in lower case as UTF-8, the form that is hashed."""
    return well_formed(text).lower().encode()


def _hash(data: bytes) -> str:
    return hashlib.sha256(b"afterword private value\0" + data).hexdigest()[:20]
