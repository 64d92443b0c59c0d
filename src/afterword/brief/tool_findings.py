"""Finds what an earlier session said about an error or a file."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np

from afterword.brief.quotes import Quote, Quoter, turn_of
from afterword.model.event import Event, Kind, Outcome
from afterword.sessions.findings import Finding
from afterword.sessions.subjects import subject_terms
from afterword.text.command_output import SHELLS_OWN_WORDS, error_lines, error_words

# With fewer terms, an error could be that of any failure.
_MIN_ERROR_TERMS, _MAX_ERROR_TERMS = 3, 8
_MAX_ERROR_CHARS = 300
_MAX_OCCURRENCES = 4000
_MAX_FAILURES_READ, _MAX_SESSIONS_READ = 12, 3
# A finding on an error is among the first few after it, and has this many of its terms.
_NEXT_FINDINGS, _MIN_SHARED_TERMS = 3, 2
# A task runner says this of any failure.
_RUNNERS_WORDS = frozenset(("exit", "exited", "script", "status", "returned", "non", "zero", "process", "npm", "err"))


def distinctive_error(failed: Event) -> str:
    """Return the lines that say why a command failed, or an empty string if they could be any failure's."""
    error = "\n".join(line[:_MAX_ERROR_CHARS] for line in error_lines(failed.text, 2))
    return error if len(_error_terms(error)) >= _MIN_ERROR_TERMS else ""


def finding_after_error(quoter: Quoter, error: str) -> Quote | None:
    """Return what an agent said of this error when it last came up in another session."""
    terms = set(_error_terms(error))
    for failed in _earlier_failures(quoter, error):
        log = quoter.log_of(failed.session)
        turn = turn_of(log, failed) if log else None
        later = [each for each in turn.findings if each.time >= failed.order] if turn else []
        about = [
            each
            for each in later[:_NEXT_FINDINGS]
            if len(terms.intersection(subject_terms(each.text, 200))) >= _MIN_SHARED_TERMS
        ]
        if about:
            return _best_quote(
                quoter, about, "The same error came up in an earlier session, whose agent then said this."
            )
    return None


def finding_on_file(quoter: Quoter, session: str, path: str) -> Quote | None:
    """Return a finding that names the file, of the last turn in which a session changed it."""
    log = quoter.log_of(session)
    turn = next((each for each in reversed(log.turns) if path in each.changed), None) if log else None
    if turn is None:
        return None
    name = re.compile(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?!\w)")
    named = [each for each in turn.findings if name.search(each.text)]
    # Whatever a turn found is about the file, if it changed no other.
    why = "The agent touched this file. The last other session to edit it said this as it did."
    return _best_quote(quoter, named or (turn.findings if turn.changed == [path] else []), why)


def _best_quote(quoter: Quoter, findings: Iterable[Finding], why: str) -> Quote | None:
    """Return the finding that weighs most, unless it has been seen or may not be quoted."""
    best = max(findings, key=lambda each: each.weight, default=None)
    if best is None or quoter.has_seen(best.event):
        return None
    events = (each for each in quoter.store.events_by_id(best.event) if each.project == quoter.reader.project)
    return next((quoter.quote(event, best.text, why) for event in events), None)


def _error_terms(error: str) -> list[str]:
    """Return the terms of an error's words that stay the same from run to run."""
    words = re.findall(r"\w+", re.sub(r"\S*/", "", error))
    lasting = (
        word for word in words if word.lower() not in SHELLS_OWN_WORDS | _RUNNERS_WORDS and not re.search(r"\d", word)
    )
    return subject_terms(" ".join(lasting), _MAX_ERROR_TERMS)


def _earlier_failures(quoter: Quoter, error: str) -> list[Event]:
    """Return the last failure with this error in each of a few other sessions, newest first."""
    with quoter.store.corpus(quoter.reader.project) as corpus:
        rows = None
        for term in _error_terms(error):
            if (postings := corpus.postings(term, _MAX_OCCURRENCES)) is not None:
                rows = postings[0] if rows is None else np.intersect1d(rows, postings[0], assume_unique=True)
                if not len(rows):
                    break
        if rows is None:
            return []
        found = corpus.passages.take(rows)
        is_wanted = (found["type"] == corpus.code(Kind.TOOL)) & (found["session"] != corpus.code(quoter.reader.id))
        newest = rows[is_wanted][np.argsort(found["time"][is_wanted], kind="stable")][-_MAX_FAILURES_READ:]
        events = [each.item for each in corpus.read(newest.tolist()).values() if isinstance(each.item, Event)]
    words = error_words(error)
    by_session: dict[str, Event] = {}
    for event in sorted(events, key=lambda each: each.order, reverse=True):
        if event.outcome is Outcome.FAILED and words <= error_words(event.text):
            by_session.setdefault(event.session, event)
    return list(by_session.values())[:_MAX_SESSIONS_READ]
