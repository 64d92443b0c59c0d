"""Finds the episode or the handoff that a request names."""

from afterword.api.context import Context
from afterword.episodes.choice import Location, choose_episode
from afterword.episodes.dismissals import dismissed_handoffs
from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import Handoff, Handoffs
from afterword.episodes.sent_handoffs import sent_to_user
from afterword.model.errors import NotFound
from afterword.model.event import now
from afterword.model.id_prefixes import MAX_MATCHES, Candidate, complete_id
from afterword.projects.checkout import examine_folder
from afterword.projects.resolve import checkout_root, project_to_read
from afterword.sessions.lookup import session_candidates, session_or_none
from afterword.text.strings import clip


def find_episode(context: Context, project_name: str, id: str, handoffs: Handoffs) -> tuple[str, Episode]:
    """Return the episode that has a turn with this id, with its project's id. Raise NotFound if there is none.

    The start of an id will do.
    """
    id = id.strip()
    if not context.store.events_by_id(id):
        id = complete_id(id, _episode_candidates(context, project_name, id, handoffs), context.actor.origin)
    projects = [event.project for event in context.store.events_by_id(id)]
    if len(projects) > 1 and (named := project_to_read(context, project_name)):
        projects.sort(key=lambda project: project != named.id)
    for project in projects:
        if episode := handoffs.index.of(context.store, project, now()).holding(id):
            return project, episode
    raise NotFound(f"There is no episode {clip(id, 80)!r}.", fix="`afterword episodes` lists them, with their ids.")


def _episode_candidates(context: Context, project_name: str, prefix: str, handoffs: Handoffs) -> list[Candidate]:
    """Return the project's episodes whose ids start with the prefix or, failing that, the turns of any project."""
    store, index = context.store, handoffs.index
    project = project_to_read(context, project_name) if project_name or context.folder else None
    episodes = index.of(store, project.id, now()).episodes if project else []
    if own := [Candidate(each.id, "episode", each.title) for each in episodes if each.id.startswith(prefix)]:
        return own
    events = store.events_by_prefix(prefix)
    if len(events) == MAX_MATCHES:  # There may be more, so no one of them is sure to be the only turn.
        return list(map(Candidate.of, events))
    holders = ((event, index.of(store, event.project, now()).holding(event.id)) for event in events)
    return [Candidate(event.id, "episode", episode.title) for event, episode in holders if episode]


def whole_handoff_id(context: Context, project_name: str, id: str, handoffs: Handoffs) -> str:
    """Return the whole id of the episode, session or sent handoff that `id` names or starts, or else `id`."""
    store = context.store
    if not id or session_or_none(context, project_name, id) or store.events_by_id(id.strip()):
        return id
    project = project_to_read(context, project_name)
    sent = sent_to_user(store, project.id, now()) if project else []
    candidates = [
        *_episode_candidates(context, project_name, id, handoffs),
        *session_candidates(context, project_name, id),
        *(Candidate(each.id, "handoff", f"from {each.giver}") for each in sent),
    ]
    return complete_id(id, candidates, context.actor.origin)


def find_handoff(context: Context, project_name: str, id: str, handoffs: Handoffs) -> Handoff | None:
    """Return the handoff of an episode or of a session's last one or, without an id, of the latest work at any age."""
    store = context.store
    if not id:
        if (project := project_to_read(context, project_name)) is None:
            return None
        location = Location() if project_name else location_in(context, project.id)
        grouping = handoffs.episodes(store, project.id, now())
        dismissed = dismissed_handoffs(store, project.id, grouping)
        episode = choose_episode([each for each in grouping.episodes if each.id not in dismissed], location, now())
        return handoffs.build(store, project.id, episode, location_in(context, project.id), now()) if episode else None
    id = whole_handoff_id(context, project_name, id, handoffs)
    if session := session_or_none(context, project_name, id):
        return handoffs.for_session(store, session, location_in(context, session.project), now())
    if not store.events_by_id(id.strip()):
        fix = "`afterword episodes` lists the episodes, and the timeline the sessions."
        raise NotFound(f"This project has no session or episode {clip(id, 80)!r}.", fix=fix)
    project_id, episode = find_episode(context, project_name, id, handoffs)
    return handoffs.build(store, project_id, episode, location_in(context, project_id), now())


def location_in(context: Context, project: str) -> Location:
    """Return where the caller is in the project's checkout, or else that checkout's root. It is empty without one."""
    root = checkout_root(context, project)
    if not root:
        return Location()
    is_inside = f"{context.folder}/".startswith(f"{root}/")
    return Location.of(examine_folder(context.folder if is_inside else root)[0])
