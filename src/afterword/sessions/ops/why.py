"""The operation that finds the sources of a memory, or the session and the prompt behind a git commit."""

import re

from afterword.api.context import Context
from afterword.api.operation import Need, Request, operation
from afterword.memories.ops.history import Reasons, reasons_for
from afterword.model.commits import commit_of
from afterword.model.errors import NotFound
from afterword.model.event import Kind
from afterword.model.speaker import apply_amendments
from afterword.projects.git import run_git
from afterword.sessions.pages import write_page
from afterword.sessions.summary import summarise_session
from afterword.sessions.turn_logs import TurnLogs
from afterword.text.strings import clip


class WhyRequest(Request, frozen=True):
    id: str


@operation("POST", "/local/why", Need.READ)
def why_anything(context: Context, request: WhyRequest, logs: TurnLogs) -> Reasons:
    """Say where a memory came from or, for a git commit, which session and prompt led to it."""
    store = context.store
    wanted = "" if store.memory(request.id) else _commit_hash(context, request.id)
    if not wanted:
        return reasons_for(context, request.id)
    for event in store.commit_events(wanted):
        own = commit_of(event).partition(" ")[0]
        is_same_commit = own.startswith(wanted) or wanted.startswith(own)
        if is_same_commit and (session := store.session(event.project, event.session)):
            if store.memory(session.page_id) is None:
                write_page(store, session, summarise_session(logs.of(session)))
            reasons = reasons_for(context, session.page_id)
            events = apply_amendments(store.events(session.project, session.id))
            earlier = [each for each in events if each.order <= event.order]
            reasons.events = [*[each for each in earlier if each.kind is Kind.PROMPT][-3:], event]
            return reasons
    raise NotFound(
        f"{clip(request.id, 80)} is no memory, and no commit that a session was seen to make.",
        fix="A rebase or a squash gives a commit a new hash: search for its subject instead.",
    )


def _commit_hash(context: Context, name: str) -> str:
    """Return the hash of the named commit, or an empty string.

    A name such as HEAD is looked up in the caller's checkout.
    """
    if re.fullmatch("[0-9a-f]{7,64}", name.lower()):
        return name.lower()
    if not context.folder:
        return ""
    return "".join(run_git(context.folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")).strip()
