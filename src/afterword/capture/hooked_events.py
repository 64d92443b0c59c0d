"""Tells which of a transcript's events a hook has delivered too."""

from collections import Counter
from itertools import takewhile

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.capture.typed_text import read_prompt
from afterword.model.event import Action, Event, Kind
from afterword.store.protocol import ScopedStore
from afterword.text.numbering import item_spans
from afterword.text.strings import clip

_MAX_TURN_EVENTS = 1000
_MAX_CLOSING_EVENTS = 10


class HookedEvents:
    """The events that hooks have delivered. Tool calls are known by id if they have one, and the rest by text."""

    def __init__(self, agent: Agent, events: list[Event]) -> None:
        hooked = [event for event in events if event.fingerprint]
        self._has_call_ids = gives_call_ids(agent)
        self._texts = Counter(map(self._match_key, hooked))
        self._turns = [event.text for event in hooked if event.kind is Kind.REPLY and _joins_replies(agent)]

    def match(self, event: Event) -> bool:
        """Return whether a hook delivered this event. A match uses up the stored event, unless that joins replies."""
        if event.needs_no_hook or (event.kind is Kind.TOOL and self._has_call_ids and not event.is_in_script):
            return False
        if self._texts and not event.amends:
            key = self._match_key(event)
            if self._texts[key] > 0:
                self._texts[key] -= 1
                return True
        return event.kind is Kind.REPLY and any(event.text in turn for turn in self._turns)

    @staticmethod
    def _match_key(event: Event) -> tuple[Kind, str]:
        if event.action is Action.QUESTION:  # An earlier version stored them unnumbered, and cut short.
            return Kind.TOOL, clip(" ".join(event.title[start:stop] for start, stop in item_spans(event.title)), 400)
        if event.kind is Kind.TOOL:  # Not its result, which a transcript may have shortened or left out.
            return Kind.TOOL, f"{event.title}\n{event.command}"
        if event.kind is Kind.PLAN:  # The same plan may be declined, and then approved.
            return Kind.PLAN, f"{event.outcome}\n{event.text}"
        if event.subagent and event.kind is Kind.REPLY:
            return Kind.SUBAGENT, event.text
        if event.kind is Kind.PROMPT:  # An earlier version may have stored it with a wrapper.
            return event.kind, read_prompt(event.text).text or event.text
        return event.kind, event.text


def gives_call_ids(agent: Agent) -> bool:
    return agent.importable is None or agent.importable.hooks_give_call_ids


def _joins_replies(agent: Agent) -> bool:
    return agent.importable is not None and agent.importable.hooks_join_replies


def without_stored_text(store: ScopedStore, event: Event) -> Event:
    """Return a hook's event so that it repeats nothing which was taken from the transcript before the hook came."""
    if event.kind not in (Kind.REPLY, Kind.ERROR) or not event.text or event.agent not in AGENTS:
        return event
    if event.kind is Kind.REPLY and _joins_replies(AGENTS[event.agent]):
        text = event.text
        for each in _read_since(store, event, (Kind.PROMPT,), _MAX_TURN_EVENTS):
            text = text.replace(each.text, "", 1)
        return replace(event, text=text.strip())
    read = _read_since(store, event, (Kind.PROMPT, Kind.TOOL), _MAX_CLOSING_EVENTS)
    # An event with a stored one's id is not stored again.
    return next((replace(event, id=each.id) for each in read if each.text == event.text), event)


def _read_since(store: ScopedStore, event: Event, bounds: tuple[Kind, ...], limit: int) -> list[Event]:
    """Return the events of this one's kind that a transcript gave, since the session's last of a kind in `bounds`."""
    session = store.session(event.project, event.session)
    earlier = store.events(event.project, event.session, offset=max(0, session.events - limit)) if session else []
    latest = list(takewhile(lambda each: each.kind not in bounds, reversed(earlier)))
    return [each for each in reversed(latest) if each.kind is event.kind and not each.fingerprint]
