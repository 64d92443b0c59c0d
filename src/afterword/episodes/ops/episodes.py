"""The operations that list episodes, and close, reopen or rename one."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.agents import agent_label
from afterword.agents.names import agent_name
from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import Handoffs, edited_title
from afterword.episodes.lookup import find_episode
from afterword.episodes.timeline import EARLIEST, LATEST, Position, Timeline
from afterword.model.episode_status import EpisodeStatus
from afterword.model.errors import Invalid
from afterword.model.event import Event
from afterword.model.moments import parse_moment
from afterword.model.project import Project
from afterword.projects.resolve import project_to_read
from afterword.redaction.cleaning import clean
from afterword.sessions.episode_events import episode_event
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
    active: Annotated[datetime, Meta(description="When it was last active within any period that was asked for.")]
    agents: list[str]
    agent_labels: Annotated[list[str], Meta(description="The agents' printed names.")]
    sessions: Annotated[list[str], Meta(description="Oldest first.")]
    branch: Annotated[str, Meta(description="The last that it was on; or empty.")]
    files: Annotated[list[str], Meta(description="The last 40 that each of its sessions changed.")]
    commits: int
    failing: Annotated[list[str], Meta(description="The commands that have not passed since they failed.")]


class EpisodesRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    all_projects: bool = False
    open: Annotated[bool, Meta(description="Only those that are open.")] = False
    status: Annotated[EpisodeStatus | None, Meta(description=f"One of {', '.join(EpisodeStatus)}.")] = None
    since: Annotated[
        str, Meta(max_length=100, description="Only those active since a day, an RFC 3339 time, or a time ago like 7d.")
    ] = ""
    until: Annotated[str, Meta(max_length=100, description="Only those active up to such a day or time.")] = ""
    agent: Annotated[str, Meta(max_length=200, description="Only those that this agent worked on.")] = ""
    session: Annotated[str, Meta(max_length=200, description="Only those that this session worked on.")] = ""
    words: Annotated[
        str, Meta(max_length=200, description="Only those with all of these in their titles, branches or files.")
    ] = ""
    after: Annotated[str, Meta(max_length=300, description="For the next page: the last one's `next`.")] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED, description=f"From 1 to {MAX_LISTED:,}.")] = 50
    count: Annotated[bool, Meta(description="If false, `total` stops at one over the limit, which is quicker.")] = True


class Episodes(Struct):
    episodes: list[EpisodeInfo]
    total: Annotated[int, Meta(description="How many there are from this page on, whatever the limit.")]
    next: Annotated[str, Meta(description="The cursor of the next page; or empty.")]


@operation("POST", "/v1/episodes/list", Need.READ)
def list_episodes(context: Context, request: EpisodesRequest, handoffs: Handoffs) -> Episodes:
    """List your episodes, the last active first."""
    since = parse_moment(request.since, "since") if request.since else EARLIEST
    until = parse_moment(request.until, "until", is_upper_bound=True) if request.until else LATEST
    if request.until and since > until:
        raise Invalid("since is later than until.", fix="Swap them, or leave one out.")
    if request.all_projects:
        projects = context.store.projects()
    else:
        projects = list(filter(None, [project_to_read(context, request.project)]))
    after = Position.parse(request.after) if request.after else None
    entries = Timeline(context.store, handoffs, since, until, request.session).entries(projects, after)
    matches = _filter_of(request)
    matching = (entry for entry in entries if matches(entry.episode))
    found = list(matching if request.count else islice(matching, request.limit + 1))
    page = found[: request.limit]
    return Episodes(
        [replace(describe(context, each.project, each.episode), active=each.time) for each in page],
        total=len(found),
        next=page[-1].position.cursor if len(found) > len(page) else "",
    )


def _filter_of(request: EpisodesRequest) -> Callable[[Episode], bool]:
    """Return the test of whether an episode passes the request's filters, other than those that a timeline applies."""
    status = EpisodeStatus.OPEN if request.open else request.status
    agents = {request.agent, agent_name(request.agent)} if request.agent else set()
    words = request.words.casefold().split()

    def matches(episode: Episode) -> bool:
        if status and episode.status is not status:
            return False
        if agents and not any(segment.agent in agents for segment in episode.segments):
            return False
        return not words or _has_words(episode, words)

    return matches


def _has_words(episode: Episode, words: list[str]) -> bool:
    names = (name for segment in episode.segments for name in (segment.title, segment.branch, *segment.files))
    text = " ".join([episode.title, *names]).casefold()
    return all(word in text for word in words)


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
    return describe(context, context.store.project(project) or Project(project, project), changed)


def _mark(context: Context, project: str, segment: Segment, *, text: str = "", title: str = "") -> Event:
    """Return the event that gives the segment's episode a status or a title."""
    event = episode_event(context.store, project, segment.session)
    return replace(event, episode=segment.turns[0], title=title, text=text)


def describe(context: Context, project: Project, episode: Episode) -> EpisodeInfo:
    """Return what is known of an episode without reading its turns."""
    agents = list(dict.fromkeys(segment.agent for segment in episode.segments))
    return EpisodeInfo(
        id=episode.id,
        project=project.name,
        title=edited_title(context.store, project.id, episode) or episode.title,
        status=episode.status,
        started=episode.started,
        last_active=episode.last_active,
        active=episode.last_active,
        agents=agents,
        agent_labels=list(map(agent_label, agents)),
        sessions=episode.sessions,
        branch=episode.latest.branch,
        files=sorted({path for segment in episode.segments for path in segment.files}),
        commits=sum(segment.commits for segment in episode.segments),
        failing=[failure.command for failure in episode.failing],
    )
