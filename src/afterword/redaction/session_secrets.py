"""Remembers each session's recognised secrets, to find them in later events where nothing else gives them away.

The secrets are kept in this process's memory alone.
"""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from afterword.model.event import Event, Kind, RawEvent
from afterword.redaction.event_secrets import secret_values
from afterword.redaction.rules.names import split_name
from afterword.redaction.rules.shapes import Shape, is_passphrase, shape_of
from afterword.redaction.vocabulary import is_common
from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher

MAX_SESSIONS = 200
MAX_SECRETS = 200
SECRET_MARK = "[redacted secret]"
# Of a tool call that was excluded. Its output is read only to learn its secrets.
_MAX_EXCLUDED_CHARS = 100_000
_MAX_ANSWER_WORDS = 8
_SECRET = r"\b(?:pass(?:word|phrase|code)|pin|otp|(?:api|access|secret|licen[sc]e) (?:key|token))\b"
_REQUEST = (
    r"\b(?:what(?:'s| is| was)|(?:give|send|tell) me|(?:I|we)(?:'ll| will| still| also)? need(?! to\b))\b"
    r"|(?:^|[.?!:,] |\b(?:please|(?:can|could|would) you|need you to) )(?:send|paste|provide|share|enter|type)\b"
)
# In "the password field", it is not the password that is asked for.
_AFTER_SECRET = (
    r"(?: (?:for|of|to|on|in|that|you|so|here|now|below|again|and|when|please)\b[^.?!\n]{0,80}| ?\(.{0,80})?"
)
_NAMES_SECRET = Matcher(f"(?i){_SECRET}")
_ASKS_FOR_SECRET = lazy_regex(
    rf"(?:(?:{_REQUEST})[^.?!\n]{{0,60}}{_SECRET}{_AFTER_SECRET}[.?:]?"
    rf"|\b(?:what|which) (?:\w+ )?{_SECRET} (?:do|did|does|should|shall|is)\b[^.?!\n]{{0,80}}\?"
    rf"|{_SECRET}[^?\n]{{0,80}}\bwhat is it\?)\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LEAD_IN = lazy_regex(r"\A(?:it'?s|it is|try|use) (?=\S*\d\S*\Z)", re.IGNORECASE)
_INSTRUCTION = lazy_regex(
    r"(?:now|please|first|then|let's|add|fix|run|make|write|show|check|update|remove|delete|revert|rename|refactor"
    r"|commit|push|deploy|test|build|install|create|continue|keep|stop|leave|ignore|ask|read|look)\b",
    re.IGNORECASE,
)
# The words of a sentence, and replies that the vocabulary of code does not have.
_NOT_A_SECRET = lazy_regex(
    r"(?<!\S)(?:i|it|it's|is|in|the|no|not|yes|ok|okay|don't|dont|use|just|skip|done|same|from|you|why|what|go|try"
    r"|to|and|for|nope|yeah|dunno|nevermind|whatever|sorry|forgot|hmm+|lgtm)[.,!]*(?!\S)|\?\Z",
    re.IGNORECASE,
)


class KnownSecrets(NamedTuple):
    """All that one `SessionSecrets` has learned, for handing it to another."""

    # Oldest first.
    by_session: dict[str, list[str]]
    asked: set[str]


class SessionSecrets:
    """The most recent secrets of the most recent sessions."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secrets: OrderedDict[str, dict[str, None]] = OrderedDict()
        # The sessions whose agent has just asked for a password.
        self._asked: set[str] = set()

    def learn(self, raw: RawEvent, event: Event | None) -> None:
        """Record the secrets of an event that was redacted or excluded, and an answer to a request for a password."""
        if event:
            has_secrets = any("[redacted " in text for text in (event.title, event.text, event.command))
        else:
            has_secrets = raw.kind is Kind.TOOL and len(raw.text) <= _MAX_EXCLUDED_CHARS
        found = secret_values(raw) if has_secrets else set()
        with self._lock:
            if raw.kind is Kind.PROMPT and raw.session in self._asked:
                answer = _LEAD_IN.sub("", raw.text.strip())
                if _may_be_secret(answer):
                    found.add(answer)
            self._asked.discard(raw.session)
            if raw.kind is Kind.REPLY and len(self._asked) < MAX_SESSIONS and _asks_for_secret(raw.text):
                self._asked.add(raw.session)
        if found:
            self.add(raw.session, found)

    def add(self, session: str, secrets: Iterable[str]) -> None:
        """Record secrets of a session."""
        with self._lock:
            known = self._secrets.pop(session, {}) | dict.fromkeys(secrets)
            self._secrets[session] = dict.fromkeys(list(known)[-MAX_SECRETS:])
            if len(self._secrets) > MAX_SESSIONS:
                self._secrets.popitem(last=False)

    def has_any(self, session: str) -> bool:
        """Return whether a secret of the session is known, or its next prompt may be one."""
        with self._lock:
            return session in self._secrets or session in self._asked

    def known(self) -> KnownSecrets:
        """Return a copy of all that has been learned."""
        with self._lock:
            return KnownSecrets({session: list(each) for session, each in self._secrets.items()}, set(self._asked))

    def add_known(self, known: KnownSecrets) -> None:
        """Record what has been learned elsewhere."""
        for session, secrets in known.by_session.items():
            self.add(session, secrets)
        with self._lock:
            self._asked.update(list(known.asked)[: MAX_SESSIONS - len(self._asked)])

    def find(self, text: str, session: str | None) -> set[str]:
        """Return the session's secrets that the text holds. With no session, those of all count."""
        with self._lock:
            sessions = list(self._secrets.values()) if session is None else [self._secrets.get(session, {})]
        return {secret for secrets in sessions for secret in secrets if secret in text}


def _asks_for_secret(reply: str) -> bool:
    end = reply[-300:]
    return _NAMES_SECRET.occurs_in(end) and bool(_ASKS_FOR_SECRET.search(end))


def _may_be_secret(answer: str) -> bool:
    """Return whether an answer looks like a password or a passphrase, rather than a reply or the next request."""
    words = answer.split()
    if len(answer) < 4 or len(words) > _MAX_ANSWER_WORDS or "\n" in answer:
        return False
    if answer.startswith(("/", "!", "<")) or _NOT_A_SECRET.search(answer):
        return False
    if len(words) > 1:
        is_phrase = is_passphrase(answer.lower()) and not _INSTRUCTION.match(answer)
        return is_phrase or all(map(str.isdigit, words)) or shape_of(words[0]) >= Shape.LIKELY
    has_digit = any(map(str.isdigit, answer))
    if shape_of(answer) is Shape.NONE:  # A path or a variable says where the secret is.
        return has_digit and "/" not in answer
    is_rare = not all(map(is_common, split_name(answer)))
    return has_digit or is_rare or shape_of(answer) >= Shape.LIKELY
