"""Takes a secret that was recognised once out of the session's later events, where nothing else would give it away.

The secrets are kept in this process's memory alone.
"""

import re
import threading
from collections import OrderedDict

from afterword.capture.event_secrets import secret_values
from afterword.model.event import Event, Kind, RawEvent

MAX_SESSIONS = 200
MAX_SECRETS = 200
SECRET_MARK = "[redacted secret]"
# Of a tool call that was excluded. Its output is read only to learn its secrets.
_LONGEST_EXCLUDED = 100_000
_LONGEST_ANSWER = 8
_ASKS_FOR_SECRET = re.compile(
    r"\b(?:what(?:'s| is)|(?:give|send|paste|tell|provide|share|enter|need)s?)\b[^.?!\n]{0,60}"
    r"\b(?:pass(?:word|phrase|code)|pin|otp|(?:api|access|secret|licen[sc]e) (?:key|token))\b[^.?!\n]{0,80}[.?:]?\s*\Z",
    re.IGNORECASE,
)
_IS_NO_ANSWER = re.compile(
    r"\b(?:i|it|it's|is|in|the|no|not|yes|ok|okay|don't|dont|use|just|skip|done|same|from|you|why|what|go|try)\b|\?",
    re.I,
)


class SessionSecrets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secrets: OrderedDict[str, dict[str, None]] = OrderedDict()
        # The sessions whose agent has just asked for a password.
        self._asked: set[str] = set()

    def learn(self, raw: RawEvent, event: Event | None) -> None:
        """Note the secrets of an event that was redacted or excluded, and an answer to a request for a password."""
        if event:
            has_secrets = any("[redacted " in text for text in (event.title, event.text, event.command))
        else:
            has_secrets = raw.kind is Kind.TOOL and len(raw.text) <= _LONGEST_EXCLUDED
        found = secret_values(raw) if has_secrets else set()
        with self._lock:
            if raw.kind is Kind.PROMPT and raw.session in self._asked and _is_bare_answer(raw.text):
                found.add(raw.text.strip())
            self._asked.discard(raw.session)
            if raw.kind is Kind.REPLY and len(self._asked) < MAX_SESSIONS and _ASKS_FOR_SECRET.search(raw.text[-300:]):
                self._asked.add(raw.session)
            if found:
                known = self._secrets.pop(raw.session, {}) | dict.fromkeys(found)
                self._secrets[raw.session] = dict.fromkeys(list(known)[-MAX_SECRETS:])
            if len(self._secrets) > MAX_SESSIONS:
                self._secrets.popitem(last=False)

    def find(self, text: str, session: str | None) -> set[str]:
        """Return the session's secrets that the text holds. With no session, those of all count."""
        with self._lock:
            sessions = list(self._secrets.values()) if session is None else [self._secrets.get(session, {})]
        return {secret for secrets in sessions for secret in secrets if secret in text}


def _is_bare_answer(text: str) -> bool:
    answer = text.strip()
    is_short = len(answer) >= 4 and len(answer.split()) <= _LONGEST_ANSWER and "\n" not in answer
    return is_short and not answer.startswith(("/", "!", "<")) and not _IS_NO_ANSWER.search(answer)
