"""Puts a hook's reply together from a list of contributors, within the bytes that an agent takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from afterword.api.context import Context
from afterword.brief.rendered import RenderedContext
from afterword.model.event import Event, Kind, now
from afterword.model.project import Checkout
from afterword.model.session import Hinting, Session
from afterword.model.telling import Part, Telling, TellingKind, text_of
from afterword.projects.registry import project_root
from afterword.store.protocol import ScopedStore
from afterword.text.packing import MAX_BYTES, estimate_tokens


@dataclass(frozen=True, kw_only=True)
class RecordedCall:
    """A hook call that has been recorded, and is now to be answered."""

    context: Context
    # Unlike the context's store, it is not limited to an isolated agent's role.
    owners_store: ScopedStore
    # The hook's own id for the call, which a copy in the spool has too.
    id: str
    kind: Kind
    project: str
    session_id: str
    subagent: str
    # Empty for a tool call that is not captured.
    events: Sequence[Event] = ()
    checkout: Checkout = Checkout(root="", main_root="")  # noqa: RUF009
    is_new: bool = True
    # False if the agent cannot be given text here, or the hook no longer waits.
    wants_text: bool = True
    max_bytes: int = MAX_BYTES
    # True if the agent can be given text at no other hook.
    is_briefed_after_tools: bool = False

    def session(self) -> Session | None:
        """Return the session as it is now. An earlier contributor may have changed it."""
        return self.owners_store.session(self.project, self.session_id)

    def checkout_root(self, session: Session) -> str:
        """Return the checkout to check anchors against. A session may wander into another repository."""
        if self.checkout.root == session.worktree:
            return session.worktree
        return project_root(self.owners_store, session.project, self.checkout)

    def record_hint(self, hint: RenderedContext, kind: TellingKind = TellingKind.HINT) -> str:
        """Store a hint, and what it has shown to the session. Return its text."""
        if hint.parts or hint.shown:
            self.owners_store.commit(self.hint_records(hint, kind), self.context.actor)
        return hint.text

    def hint_records(self, hint: RenderedContext, kind: TellingKind) -> list[Hinting | Telling]:
        """Return the records of a hint or a notice. It costs nothing if the agent does not get it."""
        tellings = self.tellings(kind, hint.parts)
        return [Hinting(self.project, self.session_id, hint.shown, sum(each.tokens for each in tellings)), *tellings]

    def tellings(self, kind: TellingKind, parts: Sequence[Part]) -> list[Telling]:
        """Return the record of a text for this reply, or none if the agent gets nothing.

        Add it to a commit that is made anyway, so that the hook waits for no further flush.
        """
        if not (parts and self.wants_text):
            return []
        telling = Telling(
            project=self.project,
            session=self.session_id,
            kind=kind,
            time=now(),
            call=self.id,
            occasion=self.kind,
            event=self.events[-1].id if self.events else "",
            subagent=self.subagent,
            tokens=estimate_tokens(text_of(parts)),
            parts=tuple(parts),
        )
        return [telling]


class Contributor(Protocol):
    """Something that may add text to a hook's reply."""

    def contribute(self, call: RecordedCall, budget_bytes: int) -> str:
        """Return the text to add to the reply, or an empty string, and store what it has shown."""


def build_reply(call: RecordedCall, contributors: Iterable[Contributor]) -> str:
    """Ask each contributor in turn, and give it the bytes that the earlier ones have left."""
    if call.kind is Kind.TOOL:
        is_answered = call.wants_text and call.is_new
    else:
        is_answered = call.kind in (Kind.START, Kind.PROMPT) and not call.subagent
    if not is_answered:
        return ""
    text = ""
    for contributor in contributors:
        text = join_lines(text, contributor.contribute(call, bytes_left(text, call.max_bytes)))
    return text


def bytes_left(text: str, max_bytes: int) -> int:
    """Return how many bytes a reply can take after this text and a line break."""
    return max_bytes - len(text.encode()) - 1 if text else max_bytes


def join_lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
