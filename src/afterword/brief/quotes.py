"""Quotes findings in hints: which may be quoted, with which words, and whether their code has changed since."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePosixPath

from msgspec.structs import replace

from afterword.brief.topics import Topic
from afterword.episodes.git_checks import LoggedCommit, own_hashes, read_log
from afterword.model.dismissal import Reason
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.session import Session
from afterword.model.shown import ShownKind
from afterword.model.speaker import apply_amendments
from afterword.model.telling import PartKind
from afterword.sessions.dismissals import dismissed_findings
from afterword.sessions.subjects import distinctive_files
from afterword.sessions.turn_log import TurnLog
from afterword.sessions.turn_logs import TurnLogs
from afterword.sessions.turns import Turn
from afterword.store.protocol import ScopedStore
from afterword.text import prose
from afterword.text.items import Item, Rank, Source
from afterword.text.packing import FENCE_BYTES, heading_bytes
from afterword.text.strings import clip, code

MAX_FINDINGS, MAX_HINT_BYTES = 3, 1500
_MAX_QUOTE_BYTES, _MIN_QUOTE_BYTES = 700, 80
_MAX_FILES_CHECKED, _MAX_FILE_EVENTS, _MAX_TURN_EVENTS = 3, 10, 2000
_GIT_TIMEOUT_SECONDS = 0.1
_KINDS = {
    Kind.COMMIT: "a commit's message",
    Kind.PROMPT: "an approved plan",
    Kind.SUMMARY: "an agent's summary",
    Kind.SUBAGENT: "a subagent's report",
}
_PLANS = {Outcome.OK: "an approved plan", Outcome.DECLINED: "a plan that was not approved"}


@dataclass(frozen=True)
class Quote:
    """Words that an agent wrote in another session, with that session's turns."""

    event: Event
    text: str
    log: TurnLog
    # Why it was chosen, for the person.
    why: str

    @property
    def turn(self) -> Turn | None:
        return turn_of(self.log, self.event)

    @property
    def files(self) -> list[str]:
        """The files that its turn changed: those that it names or, if it names none, the last few."""
        changed = self.turn.changed if self.turn else []
        named = [path for path in changed if PurePosixPath(path).name in self.text]
        distinctive = distinctive_files(changed)
        inside = [path for path in named or changed if (named or path in distinctive) and path[0] not in "/~"]
        return [path for path in inside if not path.startswith("../")][-_MAX_FILES_CHECKED:]


@dataclass(frozen=True)
class Quoter:
    """Quotes other sessions' findings to one session. `root` is its checkout, or empty."""

    store: ScopedStore
    logs: TurnLogs
    reader: Session
    root: str

    @cached_property
    def dismissed(self) -> dict[str, Reason]:
        return dismissed_findings(self.store, self.reader.project)

    def log_of(self, session: str) -> TurnLog | None:
        """Return another session's turns, or None if it is the reader's own, forgotten or not to be seen."""
        other = self.store.session(self.reader.project, session) if session != self.reader.id else None
        page = self.store.memory(other.page_id) if other else None
        return self.logs.of(other) if other and (page is None or page.is_live(now())) else None

    def quote(self, event: Event, text: str, why: str) -> Quote | None:
        """Return the words as a quote, unless their event was dismissed or taken back."""
        if event.id in self.dismissed or (log := self.log_of(event.session)) is None:
            return None
        return None if self._was_taken_back(event, log) else Quote(event, text, log, why)

    def has_seen(self, event: str) -> bool:
        """Return whether the reader's brief or an earlier hint has quoted the event."""
        return any(kind.mark(event) in self.reader.shown for kind in (ShownKind.FINDING, ShownKind.IN_BRIEF))

    def after(self, shown: Sequence[str]) -> "Quoter":
        """Return the quoter for the reader once it has been shown these entries too."""
        return Quoter(self.store, self.logs, replace(self.reader, shown=(*self.reader.shown, *shown)), self.root)

    def afresh(self) -> "Quoter":
        """Return the quoter for a subagent of the reader, which has seen nothing."""
        return Quoter(self.store, self.logs, replace(self.reader, shown=()), self.root)

    def items(
        self, heading: str, quotes: Sequence[Quote], budget_bytes: int = MAX_HINT_BYTES, topic: Topic | None = None
    ) -> list[Item]:
        """Return the quotes as items that fit the budget, with their fence. Each says if its code has changed."""
        room = min(budget_bytes, MAX_HINT_BYTES) - FENCE_BYTES - heading_bytes(heading)
        frames = [(f"- {_source(quote.event, quote.text)}: “", f"”{note}") for quote, note in self._notes(quotes)]
        room -= sum(len("\n".join(frame).encode()) for frame in frames)
        # What a short quote leaves of its share goes to the longer ones.
        texts = {}
        for done, quote in enumerate(sorted(quotes, key=lambda each: len(each.text.encode()))):
            share = min(room // (len(quotes) - done), _MAX_QUOTE_BYTES)
            texts[quote.event.id] = _clip_bytes(quote.text, max(share, _MIN_QUOTE_BYTES))
            room -= len(texts[quote.event.id].encode())
        items = []
        for quote, (start, end) in zip(quotes, frames, strict=True):
            id, text = quote.event.id, texts[quote.event.id]
            matched = topic.words_in(text) if topic else ()
            source = Source(PartKind.FINDING, id, quote.why, matched, sessions=(quote.event.session,))
            items.append(Item(heading, start + text + end, Rank.ESSENTIAL, ShownKind.FINDING.mark(id), source=source))
        return items

    def _was_taken_back(self, event: Event, log: TurnLog) -> bool:
        if not log.has_amendments:
            return False
        # A turn that was taken back has no prompt any more, so it is part of the one before, if there is one.
        turn = turn_of(log, event)
        start = turn.started if turn and turn.number else datetime.fromtimestamp(0, UTC)
        events = self.store.events_between(event.project, event.session, start, event.order, limit=_MAX_TURN_EVENTS)
        return all(each.id != event.id for each in apply_amendments(events))

    def _notes(self, quotes: Sequence[Quote]) -> Iterator[tuple[Quote, str]]:
        """Yield each quote with a sentence on a file of its own that has changed since, or an empty string."""
        changed = {quote.event.id: self._edited_since(quote) for quote in quotes}
        # Git is asked once, and only if a file is newer than its finding.
        newer = [quote for quote in quotes if not changed[quote.event.id] and self._has_newer_file(quote)]
        if newer:
            since = min(int(quote.event.order.timestamp()) for quote in newer)
            paths = [path for quote in newer for path in quote.files]
            log = read_log(self.root, f"--max-age={since}", "HEAD", paths=paths, timeout=_GIT_TIMEOUT_SECONDS) or []
            changed |= {quote.event.id: _committed_since(quote, log) for quote in newer}
        for quote in quotes:
            path = changed[quote.event.id]
            yield quote, f" {code(PurePosixPath(path).name, 60)} has changed since." if path else ""

    def _edited_since(self, quote: Quote) -> str:
        """Return one of the quote's files that was edited after its turn, or an empty string."""
        end = quote.turn.last_active if quote.turn else quote.event.order
        for path in quote.files:
            events = self.store.file_events(quote.event.project, path, _MAX_FILE_EVENTS)
            edits = (each for each in events if each.action is not Action.READ and each.outcome is Outcome.OK)
            if any(each.order > end for each in edits):
                return path
        return ""

    def _has_newer_file(self, quote: Quote) -> bool:
        if not self.root:
            return False
        end = quote.log.turns[-1].last_active.timestamp() if quote.log.turns else 0
        return any(_modified(f"{self.root}/{path}") > end for path in quote.files)


def turn_of(log: TurnLog, event: Event) -> Turn | None:
    """Return the turn in which an event came."""
    return next((turn for turn in reversed(log.turns) if turn.started <= event.order), None)


def _committed_since(quote: Quote, log: Sequence[LoggedCommit]) -> str:
    """Return one of the quote's files that a later commit has changed, or an empty string."""
    own = [commit for turn in quote.log.turns for commit in turn.commits]
    hashes = set(own_hashes(log, own).values())
    later = [each for each in log if each.time > quote.event.order.timestamp() and each.hash not in hashes]
    # If the session left its work uncommitted, the first commit after it is that work.
    was_committed = quote.turn is not None and any(commit.time >= quote.turn.started for commit in own)
    needed = 1 if was_committed else 2
    return next((path for path in quote.files if sum(path in each.files for each in later) >= needed), "")


def _modified(path: str) -> float:
    """Return when a file was last written. One that is gone counts as just changed."""
    try:
        return os.stat(path).st_mtime
    except (OSError, ValueError):
        return float("inf")


def _source(event: Event, text: str) -> str:
    """Return a finding's date and id, with what it is where that is known."""
    if event.kind is Kind.PLAN:
        kind = _PLANS.get(event.outcome, "a proposed plan")
    else:
        kind = _KINDS.get(event.kind) or ("a dead end" if prose.dead_ends(text) else "")
    return ", ".join(filter(None, [f"{event.time:%Y-%m-%d}", kind, f"id {event.id}"]))


def _clip_bytes(text: str, limit: int) -> str:
    if len(text.encode()) <= limit:
        return clip(text, limit)
    return clip(text, len(text.encode()[: limit - 2].decode(errors="ignore")))
