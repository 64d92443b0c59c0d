"""The operations that tell a person of one episode, and of where a project's work stands."""

from datetime import datetime
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import agent_label
from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes import sent_handoffs
from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import MAX_SESSIONS, Handoffs
from afterword.episodes.lookup import find_episode
from afterword.episodes.ops.episodes import EpisodeInfo, describe
from afterword.episodes.page_lookup import episode_page
from afterword.episodes.progress import EpisodeProgress, summarise_episode
from afterword.episodes.sources import FindingSource, sources_of
from afterword.model.event import now
from afterword.model.memory import Memory
from afterword.model.project import Project
from afterword.projects.resolve import project_to_read

MAX_FINDINGS, MAX_LISTED = 500, 200
_OPEN_IN_OVERVIEW, _FINISHED_IN_OVERVIEW = 4, 4


class EpisodeRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(max_length=200)]
    project: ProjectName = ""
    findings: Annotated[int, Meta(ge=0, le=MAX_FINDINGS, description=f"How many, up to {MAX_FINDINGS}.")] = 8
    event: Annotated[str, Meta(max_length=200, description="An event whose findings are to be among them.")] = ""


class CommitInfo(Struct):
    hash: Annotated[str, Meta(description="Empty if git did not print it.")]
    subject: str
    time: datetime


class SessionPart(Struct, kw_only=True):
    """What one session did of an episode."""

    id: str
    agent_label: str
    first_event: str
    started: datetime
    last_active: datetime
    turns: int


class EpisodeDetails(Struct, kw_only=True):
    episode: EpisodeInfo
    progress: EpisodeProgress
    sources: Annotated[list[FindingSource], Meta(description="The findings by their texts, newest first.")]
    findings: Annotated[int, Meta(description="How many there are, whatever the limit.")]
    files: Annotated[list[str], Meta(description=f"The last {MAX_LISTED} that it changed, the repository's first.")]
    commits: Annotated[list[CommitInfo], Meta(description=f"The last {MAX_LISTED}, oldest first.")]
    sessions: Annotated[list[SessionPart], Meta(description=f"The last {MAX_LISTED}, oldest first.")]
    page: Annotated[Memory | None, Meta(description="Its page, if it has one.")]


@operation("POST", "/v1/episodes/read", Need.READ)
def read_episode(context: Context, request: EpisodeRequest, handoffs: Handoffs) -> EpisodeDetails:
    """Read an episode: its goal, where it stands, its findings, files, commits and sessions."""
    store = context.store
    project, episode = find_episode(context, request.project, request.id, handoffs)
    works = handoffs.index.works(store, project, episode, MAX_SESSIONS)
    summary, progress = summarise_episode(store, project, episode, works)
    sources, findings = sources_of(store, project, works, request.findings, request.event)
    return EpisodeDetails(
        episode=describe(context, store.project(project) or Project(project, project), episode),
        progress=progress,
        sources=sources,
        findings=findings,
        files=sorted(summary.changed[-MAX_LISTED:], key=lambda path: (path.startswith("/"), path)),
        commits=[CommitInfo(each.hash, each.subject, each.time) for each in summary.commits[-MAX_LISTED:]],
        sessions=[_part_of(episode, session) for session in episode.sessions[-MAX_LISTED:]],
        page=episode_page(store, project, episode),
    )


def _part_of(episode: Episode, session: str) -> SessionPart:
    own = [segment for segment in episode.segments if segment.session == session]
    return SessionPart(
        id=session,
        agent_label=agent_label(own[0].agent),
        first_event=own[0].turns[0],
        started=own[0].started,
        last_active=own[-1].last_active,
        turns=sum(len(segment.turns) for segment in own),
    )


class OverviewRequest(Request, frozen=True):
    project: ProjectName = ""


class OpenEpisode(Struct):
    episode: EpisodeInfo
    progress: EpisodeProgress


class ReceivedHandoff(Struct):
    giver: str
    given: datetime
    text: str


class Overview(Struct, kw_only=True):
    open: Annotated[list[OpenEpisode], Meta(description=f"The last {_OPEN_IN_OVERVIEW} to be active.")] = []
    has_more_open: bool = False
    finished: Annotated[list[EpisodeInfo], Meta(description=f"The last {_FINISHED_IN_OVERVIEW}.")] = []
    handoff: Annotated[ReceivedHandoff | None, Meta(description="What a teammate sent to your next session.")] = None


@operation("POST", "/v1/episodes/overview", Need.READ)
def overview(context: Context, request: OverviewRequest, handoffs: Handoffs) -> Overview:
    """Tell where your work in a project stands: the latest open episodes, and those last finished."""
    store = context.store
    if (project := project_to_read(context, request.project)) is None:
        return Overview()
    episodes = handoffs.episodes(store, project.id, now()).episodes
    still_open = list(islice((each for each in episodes if each.is_open), _OPEN_IN_OVERVIEW + 1))
    finished = islice((each for each in episodes if not each.is_open), _FINISHED_IN_OVERVIEW)
    sent = sent_handoffs.offered_to(store, project.id, "", now())

    def with_progress(episode: Episode) -> OpenEpisode:
        works = handoffs.index.works(store, project.id, episode, MAX_SESSIONS)
        _, progress = summarise_episode(store, project.id, episode, works)
        return OpenEpisode(describe(context, project, episode), progress)

    return Overview(
        open=[with_progress(each) for each in still_open[:_OPEN_IN_OVERVIEW]],
        has_more_open=len(still_open) > _OPEN_IN_OVERVIEW,
        finished=[describe(context, project, each) for each in finished],
        handoff=ReceivedHandoff(sent.giver, sent.given, sent.text) if sent else None,
    )
