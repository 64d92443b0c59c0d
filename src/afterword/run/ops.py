"""The operation that finds the recent sessions for `run` and `continue`."""

from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import SpoolDrainer
from afterword.api.operation import Need, Request, operation
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.lookup import find_episode
from afterword.model.episode_status import EpisodeStatus
from afterword.model.event import Event, now
from afterword.model.opt_out import OptOut, opt_out_id
from afterword.model.purge import Purge, PurgeKind
from afterword.model.session import Session
from afterword.projects.resolve import callers_checkout, project_to_read

MAX_SESSIONS = 3
MAX_EVENTS = 2000
_MAX_CANDIDATES = 50


class RecentWorkRequest(Request, frozen=True):
    # At any age and, from a folder that has none, in any project.
    anywhere: bool = False
    episode: str = ""


class SessionWithEvents(Struct):
    session: Session
    events: list[Event]


class RecentWork(Struct):
    # The newest session, then the earlier ones of its episode.
    sessions: list[SessionWithEvents]
    # Whether the newest session has since gone on to another episode than the one that was named.
    has_moved_on: bool = False


@operation("POST", "/local/recent-work", Need.OWNER, for_agents=True)
def recent_work(context: Context, request: RecentWorkRequest, spool: SpoolDrainer, handoffs: Handoffs) -> RecentWork:
    """Find the sessions of an episode, or else of the newest work in the caller's worktree or project."""
    spool.drain_spool(seconds=1)
    store = context.store
    if request.episode:
        project, episode = find_episode(context, "", request.episode, handoffs)
        ids = [episode.latest.session, *reversed(episode.sessions)]
        last = handoffs.episodes(store, project, now()).last_of(ids[0])
        has_moved_on = last is not None and last.id != episode.id
    elif newest := _newest_session(context, handoffs, anywhere=request.anywhere):
        project, has_moved_on = newest.project, False
        last = handoffs.episodes(store, project, now()).last_of(newest.id)
        ids = [newest.id, *reversed(last.sessions if last else [])]
    else:
        return RecentWork([])
    found = []
    purges = [each for each in store.list_records(Purge) if each.what is PurgeKind.SECRET]
    for session in filter(None, (store.session(project, id) for id in list(dict.fromkeys(ids))[:MAX_SESSIONS])):
        session = handoffs.index.logs.refresh(session)
        events = store.events(project, session.id, offset=max(0, session.events - MAX_EVENTS))
        # Its transcript still has what was left out or purged.
        if store.get_record(OptOut, opt_out_id(session.id)) or any(session.started < each.made for each in purges):
            session = replace(session, transcript="")
        found.append(SessionWithEvents(session, events))
    return RecentWork(found, has_moved_on)


def _newest_session(context: Context, handoffs: Handoffs, *, anywhere: bool) -> Session | None:
    """Return the newest session in the caller's worktree, or else in its project, unless forgotten or dropped."""
    store = context.store
    at = now()
    root = callers_checkout(context).root
    oldest = at - timedelta(days=context.settings.handoff_days)

    def is_usable(session: Session) -> bool:
        page = store.memory(session.page_id)
        return (anywhere or session.last_active >= oldest) and (page is None or page.is_live(at))

    def usable_sessions(project: str) -> list[Session]:
        return list(filter(is_usable, store.sessions(project, limit=_MAX_CANDIDATES)))

    project = project_to_read(context, "")
    sessions = usable_sessions(project.id) if project else []
    if not sessions and anywhere:
        sessions = [session for each in store.projects() for session in usable_sessions(each.id)]
    located = (session for session in sessions if session.worktree)
    for session in sorted(located, key=lambda each: (each.worktree == root, each.last_active), reverse=True):
        episode = handoffs.index.of(store, session.project, at).last_of(session.id)
        if episode is None or episode.status is not EpisodeStatus.DROPPED:
            return session
    return None
