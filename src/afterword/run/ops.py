"""The operation that finds the recent sessions for `run` and `continue`."""

from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import SpoolDrainer
from afterword.api.operation import Need, Request, operation
from afterword.model.event import Event, now
from afterword.model.opt_out import OptOut, opt_out_id
from afterword.model.session import Session
from afterword.projects.resolve import callers_checkout, project_to_read
from afterword.sessions.handoffs import Handoffs

MAX_SESSIONS = 3
MAX_EVENTS = 2000
_MAX_CANDIDATES = 50


class RecentWorkRequest(Request, frozen=True):
    # At any age and, from a folder that has none, in any project.
    anywhere: bool = False


class SessionWithEvents(Struct):
    session: Session
    events: list[Event]


class RecentWork(Struct):
    # The newest session, then those that it took over from.
    chain: list[SessionWithEvents]


@operation("POST", "/local/recent-work", Need.OWNER, for_agents=True)
def recent_work(context: Context, request: RecentWorkRequest, spool: SpoolDrainer, handoffs: Handoffs) -> RecentWork:
    """Find the newest session in the caller's worktree, or else in its project. Forgotten ones are left out."""
    spool.drain_spool(seconds=1)
    store = context.store
    at = now()
    root = callers_checkout(context).root
    oldest = at - timedelta(days=context.settings.handoff_days)

    def is_usable(session: Session) -> bool:
        page = store.memory(session.page_id)
        return (request.anywhere or session.last_active >= oldest) and (page is None or page.is_live(at))

    def usable_sessions(project: str) -> list[Session]:
        return list(filter(is_usable, store.sessions(project, limit=_MAX_CANDIDATES)))

    project = project_to_read(context, "")
    sessions = usable_sessions(project.id) if project else []
    if not sessions and request.anywhere:
        sessions = [session for each in store.projects() for session in usable_sessions(each.id)]
    by_id = {session.id: session for session in sessions if session.worktree}
    session = max(by_id.values(), key=lambda each: (each.worktree == root, each.last_active), default=None)
    chain: list[SessionWithEvents] = []
    while session and by_id.pop(session.id, None) and len(chain) < MAX_SESSIONS:
        session = handoffs.refresh(session)
        if store.get_record(OptOut, opt_out_id(session.id)):  # Its transcript has what was left out.
            session = replace(session, transcript="")
        chain.append(SessionWithEvents(session, store.events(session.project, session.id)[-MAX_EVENTS:]))
        session = by_id.get(session.continues)
    return RecentWork(chain)
