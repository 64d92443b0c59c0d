"""The operations that report the server's status, rebuild its index and run its jobs."""

import os
import shlex
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from afterword import __version__
from afterword.admin.schedule import Schedule
from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo
from afterword.api.operation import Need, NoRequest, operation
from afterword.capture.losses import loss_warnings
from afterword.capture.opt_outs import current_pause
from afterword.capture.spool import Spool
from afterword.embeddings.service import EmbeddingService, EmbeddingStatus
from afterword.episodes.pages import EpisodePages
from afterword.importers.activity import ImportActivity
from afterword.learning.consolidation import consolidate
from afterword.learning.learner import Learner
from afterword.learning.llm.jobs import LlmJobs, LlmStatus
from afterword.memories.read_counts import ReadCounter
from afterword.memories.review import Waiting, summarise_waiting
from afterword.model.errors import Invalid
from afterword.model.memory import LOCAL_USER
from afterword.projects.checkout import examine_folder
from afterword.projects.notices import folder_notices, left_project_notice
from afterword.projects.registry import unattached_namesake
from afterword.sessions.turn_logs import TurnLogs
from afterword.sharing.relay import Relay, SharedStatus
from afterword.store.cache import Cache
from afterword.store.job_status import JobStatus
from afterword.store.protocol import SystemStore
from afterword.support.data_dir import DataDir
from afterword.support.settings import address_in, database_in
from afterword.text.strings import counted


class ServerStatus(Struct, kw_only=True):
    version: str
    url: str
    token_file: str
    data_dir: str
    pid: int
    events: int
    memories: int
    sessions: int
    backlog: int
    embedding: EmbeddingStatus
    llm: LlmStatus | None
    jobs: list[JobStatus]
    shared: list[SharedStatus]
    review: list[Waiting]
    warnings: list[str]
    # Their addresses, if the settings name them.
    database: str = ""
    cache: str = ""


@dataclass(frozen=True)
class StatusReporter:
    """Gathers the counts and problems of all the server's parts."""

    system: SystemStore
    server: ServerInfo
    spool: Spool
    relay: Relay
    embedding: EmbeddingService
    cache: Cache | None
    llm_jobs: LlmJobs
    schedule: Schedule
    episode_pages: EpisodePages
    imports: ImportActivity

    def report(self, context: Context) -> ServerStatus:
        """Return the status as the caller may see it."""
        if context.actor.user != LOCAL_USER:
            return self._report_to_user(context)
        # In the order in which work moves on, so that none slips between two counts.
        spooled = len(self.spool.waiting())
        pages_due = int(self.imports.has_pages_due or self.episode_pages.has_more)
        counts = self.system.unrestricted.counts()
        shared = self.relay.status()
        unsent = sum(each.waiting for each in shared if each.relayed)
        embedding = self.embedding.status()
        warnings = [
            *_pause_warnings(context.data_dir),
            *self.server.warnings,
            *loss_warnings(context.data_dir, self.spool.held()),
            *filter(None, [self.embedding.problem(), self.cache.problem() if self.cache else ""]),
            *self.llm_jobs.problems(),
            *self.schedule.problems(),
            *self.relay.problems(),
            *context.store.problems(),
            *_folder_warnings(context),
        ]
        if failed := self.spool.failed():
            warnings.append(f"{counted(len(failed), 'spooled event')} could not be stored: see {failed[0].parent}.")
        return ServerStatus(
            version=__version__,
            url=self.server.url,
            token_file=str(context.data_dir.token),
            data_dir=str(context.data_dir),
            pid=os.getpid(),
            events=counts.events,
            memories=counts.memories,
            sessions=counts.sessions,
            backlog=spooled + pages_due + counts.backlog + embedding.waiting + unsent,
            embedding=embedding,
            llm=self.llm_jobs.status(),
            jobs=[*self.schedule.status(), *self.llm_jobs.jobs()],
            shared=shared,
            review=summarise_waiting(context),
            warnings=warnings,
            database=database_in(context.settings),
            cache=address_in(context.settings.cache_url),
        )

    def _report_to_user(self, context: Context) -> ServerStatus:
        """Return a user's own counts, and nothing about the machine."""
        counts = context.store.counts()
        return ServerStatus(
            version=__version__,
            url=context.settings.public_url or self.server.url,
            token_file="",
            data_dir="",
            pid=0,
            events=counts.events,
            memories=counts.memories,
            sessions=counts.sessions,
            backlog=counts.backlog,
            embedding=replace(self.embedding.status(), waiting=0, tokens_today=0),
            llm=None,
            jobs=[],
            shared=[],
            review=summarise_waiting(context),
            warnings=[],
        )


@operation("GET", "/v1/status", Need.READ)
def status(context: Context, request: NoRequest, reporter: StatusReporter) -> ServerStatus:
    """Report counts, and whatever needs a person's attention. `backlog` is work not yet done."""
    return reporter.report(context)


@operation("POST", "/local/reindex", Need.OWNER, for_agents=True)
def reindex(context: Context, request: NoRequest, system: SystemStore, reporter: StatusReporter) -> ServerStatus:
    """Build the index again from the journal and the wiki."""
    system.reindex()
    return reporter.report(context)


@operation("POST", "/local/upkeep", Need.OWNER, for_agents=True)
def upkeep(
    context: Context,
    request: NoRequest,
    system: SystemStore,
    logs: TurnLogs,
    reads: ReadCounter,
    learner: Learner,
    episode_pages: EpisodePages,
    schedule: Schedule,
    llm_jobs: LlmJobs,
    reporter: StatusReporter,
) -> ServerStatus:
    """Do now what the background jobs would do later."""
    while consolidate(system, logs, learner, at_once=True):
        pass
    episode_pages.work(at_once=True)
    reads.commit_repeats(at_once=True)
    schedule.work(at_once=True)
    llm_jobs.work(at_once=True)
    context.store.ingest_wiki_edits()
    return reporter.report(context)


@operation("POST", "/local/load-model", Need.OWNER, for_agents=True)
def load_model(context: Context, request: NoRequest, embedding: EmbeddingService) -> None:
    """Look for the embedding model again, now that it has been fetched."""
    embedding.reload()


class CheckedLlm(Struct):
    # Empty if no LLM is to be used.
    model: str


@operation("POST", "/local/check-llm", Need.OWNER, for_agents=True)
def check_llm(context: Context, request: NoRequest, llm_jobs: LlmJobs) -> CheckedLlm:
    """Ask the LLM a trivial question, as the server would any other."""
    return CheckedLlm(llm_jobs.check())


def _pause_warnings(data_dir: DataDir) -> list[str]:
    if (pause := current_pause(data_dir.pause)) is None:
        return []
    until = f" until {pause.end.astimezone():%Y-%m-%d %H:%M}" if pause.end else ""
    return [f"Capture is paused since {pause.start.astimezone():%Y-%m-%d %H:%M}{until}. `afterword resume` ends that."]


def _folder_warnings(context: Context) -> list[str]:
    if not context.folder:
        return []
    try:
        checkout, rules = examine_folder(context.folder)
    except Invalid as error:
        return [f"Nothing is captured here until this is corrected: {error}"]
    if not rules.enabled:
        return ["Capture is switched off in this folder, by .afterword.toml."]
    if namesake := unattached_namesake(context.store, checkout):
        return [
            f"The project {namesake.name} has this folder's name but is not known to be this repository. "
            f"If it is, run `afterword project join {shlex.quote(namesake.name)}` here."
        ]
    return [*folder_notices(context.store, checkout), *filter(None, [left_project_notice(context.store, checkout)])]
