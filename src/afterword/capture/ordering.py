"""Keeps events in the order in which they happened, though the clock was set back between them.

An event keeps the time that the clock showed. If that would put it before an earlier event, it gets a `sort_time` too.
Once the clock has caught up, events need none.
"""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from afterword.capture.delivery import Delivery
from afterword.model.event import Event, Kind, now
from afterword.model.session import Session
from afterword.store.protocol import ScopedStore

_STEP = timedelta(milliseconds=1)
# A session that is dated further ahead had a wrong clock. Other sessions would share its date for as long.
MAX_TIME_AHEAD = timedelta(days=7)
_SESSIONS_COMPARED = 5
_STAMP_LENGTH = 20
# Hooks that run side by side arrive up to this far out of order, with no change of the clock.
_HOOK_JITTER = timedelta(seconds=2)
# The same for a transcript's records, such as a prompt that was typed while the agent worked.
_TRANSCRIPT_JITTER = timedelta(minutes=1)
# How long before or after a session's hooks its transcript still has events.
_MARGIN = timedelta(minutes=2)


def place_delivered(store: ScopedStore, events: list[Event], session: Session | None, *, is_live: bool) -> list[Event]:
    """Return one hook call's events, placed after what the store already has. `session` spares reading theirs again.

    A call that was spooled is not live. It may be late, and keeps its place unless the clock is seen to be behind.
    """
    last = events[-1]
    at = now()
    if session is None or session.id != last.session:
        session = store.session(last.project, last.session)
    # A live tool call follows its own prompt, which was compared with the other sessions.
    is_in_turn = is_live and session is not None and last.kind is Kind.TOOL
    others = [] if is_in_turn else store.sessions(last.project, limit=_SESSIONS_COMPARED)
    bounds = [latest for latest in map(_latest_time, others) if at < latest <= at + MAX_TIME_AHEAD]
    if session and (is_live or last.sort_time or last.time <= at < _latest_time(session)):
        bounds.append(_latest_time(session))
    if not bounds or last.order >= max(bounds) or (not is_live and last.time > at):
        return events
    return _place_after(events, max(bounds))


def place_in_spool(delivery: Delivery, waiting: Sequence[str]) -> tuple[Delivery, int]:
    """Return the delivery to spool, and the microseconds that its file's name starts with, as those waiting do."""
    stamps = (int(name[:_STAMP_LENGTH]) for name in reversed(waiting) if name[:_STAMP_LENGTH].isdecimal())
    latest = next(stamps, 0)
    if latest <= now().timestamp() * 1e6:
        return delivery, int((delivery.opt_out or delivery.events[-1]).time.timestamp() * 1e6)
    if latest <= (now() + MAX_TIME_AHEAD).timestamp() * 1e6:
        delivery = replace(delivery, events=_place_after(delivery.events, datetime.fromtimestamp(latest / 1e6, UTC)))
    return delivery, latest + _STEP // timedelta(microseconds=1)


def _place_after(events: list[Event], bound: datetime) -> list[Event]:
    return [replace(event, sort_time=bound + _STEP) for event in events]


def _latest_time(session: Session) -> datetime:
    return max(session.last_event or session.last_active, *(taker.at for taker in session.takers), session.started)


def in_written_order(events: Iterable[Event]) -> Iterator[Event]:
    """Yield a session's events from its transcript, sorting as they were written even where time steps back."""
    latest: datetime | None = None
    is_behind = False
    for event in events:
        if event.amends:  # It has its prompt's time.
            yield event
            continue
        # A subagent's records may be written all at once, when it is done.
        if latest and not event.subagent:
            is_behind = event.time < latest - (timedelta() if is_behind else _TRANSCRIPT_JITTER)
        if latest and is_behind:
            event = replace(event, sort_time=latest + _STEP)
        if not event.subagent:
            latest = max(latest or event.order, event.order)
        yield event


def place_among(stored: Sequence[Event], events: Iterable[Event]) -> Iterator[Event]:
    """Yield events from a transcript, each placed between the stored events of its session that it happened between."""
    runs = _forward_runs(stored)
    if len(runs) < 2 and not any(event.sort_time for event in stored):
        # If the clock was set back, it was after the last of them.
        for event in events:
            is_early = event.sort_time and stored and event.sort_time < stored[-1].order
            yield replace(event, sort_time=stored[-1].order) if is_early else event
        return
    known = {stored[at].id: run for run in runs for at in run}
    last_known: tuple[range, datetime] | None = None
    for event in events:
        if event.id in known:
            last_known = known[event.id], event.time
        if last_known and event.time >= last_known[1] - _TRANSCRIPT_JITTER:
            run = last_known[0]
        else:
            run = _nearest_run(event.time, stored, runs)
        yield _place_in_run(event, stored, run)


def _forward_runs(stored: Sequence[Event]) -> list[range]:
    """Return the stretches in which the clock ran forwards. An empty one is last if it has been set back since."""
    if not stored:
        return []
    times = [*(event.time for event in stored), now()]
    starts = [0, *(at for at in range(1, len(times)) if times[at] < times[at - 1] - _HOOK_JITTER)]
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(stored)], strict=True)]


def _nearest_run(time: datetime, stored: Sequence[Event], runs: list[range]) -> range:
    """Return the run that a time falls in or nearest to. Of several it is the last, whose gaps are the newest."""

    def distance(run: range) -> timedelta:
        first, last = (stored[run[0]].time, stored[run[-1]].time) if run else (now(), now())
        return max(first - _MARGIN - time, time - last - _MARGIN, timedelta())

    return min(reversed(runs), key=distance)


def _place_in_run(event: Event, stored: Sequence[Event], run: range) -> Event:
    """Return the event with the `sort_time`, if it needs one, that puts it among the run's stored events."""
    at = bisect.bisect(stored, event.time, run.start, run.stop, key=lambda each: each.time)
    order = event.time
    if at == 0 and stored[0].sort_time:
        order = stored[0].order - _STEP
    elif at > 0 and (order < stored[at - 1].order or (at < len(stored) and order >= stored[at].order)):
        order = stored[at - 1].order  # Of two that tie, the one that was stored later sorts later.
    return replace(event, sort_time=None if order == event.time else order)
