"""The operations that list episodes, and close, reopen or rename one."""

import secrets
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import Handoffs, edited_title
from afterword.episodes.lookup import find_episode
from afterword.model.episode_status import EpisodeStatus
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import Event, Kind, now
from afterword.model.moments import parse_moment
from afterword.model.project import Project
from afterword.projects.resolve import project_to_read
from afterword.redaction.cleaning import clean
from afterword.sessions.segments import Segment
from afterword.text.strings import clip

MAX_GIVEN_TITLE_CHARS = 200
MAX_LISTED = 1000


class EpisodeInfo(Struct, kw_only=True):
    id: Annotated[str, Meta(description="Its first prompt's. The id of any of its prompts names it too.")]
    project: Annotated[str, Meta(description="The project's name.")]
    title: str
    status: EpisodeStatus
    started: datetime
    last_active: datetime
    agents: list[str]
    sessions: Annotated[list[str], Meta(description="Oldest first.")]
    branch: Annotated[str, Meta(description="The last that it was on; or empty.")]
    files: Annotated[list[str], Meta(description="The last 40 that each of its sessions changed.")]
    commits: int
    failing: Annotated[list[str], Meta(description="The commands that have not passed since they failed.")]


class EpisodesRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    all_projects: bool = False
    open: Annotated[bool, Meta(description="Only those that are open.")] = False
    since: Annotated[
        str, Meta(max_length=100, description="Only those active since a day, an RFC 3339 time, or a time ago like 7d.")
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED, description=f"From 1 to {MAX_LISTED:,}.")] = 50


class Episodes(Struct):
    episodes: list[EpisodeInfo]
    total: Annotated[int, Meta(description="How many there are, whatever the limit.")]


@operation("POST", "/v1/episodes/list", Need.READ)
def list_episodes(context: Context, request: EpisodesRequest, handoffs: Handoffs) -> Episodes:
    """List your episodes, the last active first."""
    since = parse_moment(request.since, "since") if request.since else None
    if request.all_projects:
        projects = context.store.projects()
    else:
        projects = list(filter(None, [project_to_read(context, request.project)]))
    found = [
        (project, episode)
        for project in projects
        for episode in handoffs.episodes(context.store, project.id, now()).episodes
        if (since is None or episode.last_active >= since) and (episode.is_open or not request.open)
    ]
    found.sort(key=lambda each: each[1].last_active, reverse=True)
    return Episodes([_describe(context, *each) for each in found[: request.limit]], len(found))


class ChangeEpisodeRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(max_length=200)]
    project: ProjectName = ""
    status: Annotated[EpisodeStatus | None, Meta(description=f"One of {', '.join(EpisodeStatus)}.")] = None
    title: Annotated[
        Annotated[str, Meta(max_length=MAX_GIVEN_TITLE_CHARS)] | None,
        Meta(description=f"Up to {MAX_GIVEN_TITLE_CHARS} characters."),
    ] = None


@operation("POST", "/v1/episodes/change", Need.WRITE)
def change_episode(context: Context, request: ChangeEpisodeRequest, handoffs: Handoffs) -> EpisodeInfo:
    """Close, reopen or rename an episode. A status holds until a later turn in it changes or commits something."""
    if request.status is None and request.title is None:
        raise Invalid("Nothing is to be changed.", fix="Give a status or a title.")
    title = clip(clean(context.private_values.hide(request.title or "", None)), MAX_GIVEN_TITLE_CHARS)
    if request.title is not None and not title:
        raise Invalid("The title is empty.", fix="Say what the work is about.")
    project, episode = find_episode(context, request.project, request.id, handoffs)
    marks = [_mark(context, project, episode.latest, text=request.status)] if request.status else []
    if title:
        marks.append(_mark(context, project, episode.segments[0], title=title))
    context.store.commit(marks, context.actor)
    _, changed = find_episode(context, project, request.id, handoffs)
    return _describe(context, context.store.project(project) or Project(project, project), changed)


def _mark(context: Context, project: str, segment: Segment, *, text: str = "", title: str = "") -> Event:
    """Return the event that records a change. As part of a session, it is synced, exported and purged with that."""
    if (session := context.store.session(project, segment.session)) is None:
        raise NotFound("The episode's session has just been moved or purged.")
    at = now()
    last = session.last_event or session.last_active
    return Event(
        id=secrets.token_hex(8),
        project=project,
        session=session.id,
        agent=session.agent,
        kind=Kind.EPISODE,
        time=at,
        sort_time=last if last > at else None,
        episode=segment.turns[0],
        title=title,
        text=text,
    )


def _describe(context: Context, project: Project, episode: Episode) -> EpisodeInfo:
    return EpisodeInfo(
        id=episode.id,
        project=project.name,
        title=edited_title(context.store, project.id, episode) or episode.title,
        status=episode.status,
        started=episode.started,
        last_active=episode.last_active,
        agents=list(dict.fromkeys(segment.agent for segment in episode.segments)),
        sessions=episode.sessions,
        branch=episode.latest.branch,
        files=sorted({path for segment in episode.segments for path in segment.files}),
        commits=sum(segment.commits for segment in episode.segments),
        failing=[failure.command for failure in episode.failing],
    )
