"""Looking after the store."""

import os
import shlex

from msgspec import Struct
from msgspec.structs import replace

from afterword import __version__
from afterword.capture.checkout import examine
from afterword.capture.losses import loss_warnings
from afterword.capture.opt_outs import current_pause
from afterword.capture.projects import unattached_namesake
from afterword.home import Home
from afterword.model.errors import Invalid
from afterword.model.memory import LOCAL_USER
from afterword.model.text import counted
from afterword.operations.checkouts import folder_notices, parting_notice
from afterword.operations.context import Context
from afterword.operations.operation import Need, NoRequest, operation
from afterword.recall.embedding import EmbeddingStatus
from afterword.settings import address_in, database_in
from afterword.team.relay import SharedStatus
from afterword.upkeep.jobs import consolidate
from afterword.upkeep.llm.assistant import LlmStatus
from afterword.upkeep.schedule import JobStatus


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
    warnings: list[str]
    # Their addresses, if the settings name them.
    database: str = ""
    cache: str = ""


@operation("GET", "/v1/status", Need.READ)
def status(context: Context, request: NoRequest) -> ServerStatus:
    """Counts, and whatever needs a person's attention. `backlog` is work not yet done."""
    services = context.services
    if context.actor.user != LOCAL_USER:
        return _for_a_user(context)
    # In the order in which work moves on, so that none slips between two counts.
    spooled = len(services.spool.waiting())
    counts = services.store.unrestricted.counts()
    shared = services.relay.status()
    embedding = services.embedding.status()
    warnings = [
        *_about_the_pause(services.home),
        *services.warnings,
        *loss_warnings(services.home, services.spool.held()),
        *filter(None, [services.embedding.problem(), services.cache.problem() if services.cache else ""]),
        *services.assistant.problems(),
        *services.schedule.problems(),
        *services.relay.problems(),
        *context.store.problems(),
        *_about_the_folder(context),
    ]
    if failed := services.spool.failed():
        warnings.append(f"{counted(len(failed), 'spooled event')} could not be stored: see {failed[0].parent}.")
    return ServerStatus(
        version=__version__,
        url=services.url,
        token_file=str(services.home.token),
        data_dir=str(services.home),
        pid=os.getpid(),
        events=counts.events,
        memories=counts.memories,
        sessions=counts.sessions,
        backlog=spooled + counts.backlog + embedding.waiting + sum(each.waiting for each in shared if each.relayed),
        embedding=embedding,
        llm=services.assistant.status(),
        jobs=[*services.schedule.status(), *services.assistant.jobs()],
        shared=shared,
        warnings=warnings,
        database=database_in(services.settings),
        cache=address_in(services.settings.cache_url),
    )


def _for_a_user(context: Context) -> ServerStatus:
    """Their own counts, and nothing about the machine."""
    counts, services = context.store.counts(), context.services
    return ServerStatus(
        version=__version__,
        url=services.settings.public_url or services.url,
        token_file="",
        data_dir="",
        pid=0,
        events=counts.events,
        memories=counts.memories,
        sessions=counts.sessions,
        backlog=counts.backlog,
        embedding=replace(services.embedding.status(), waiting=0, tokens_today=0),
        llm=None,
        jobs=[],
        shared=[],
        warnings=[],
    )


@operation("POST", "/local/reindex", Need.OWNER, for_agents=True)
def reindex(context: Context, request: NoRequest) -> ServerStatus:
    """Build the index again from the journal and the wiki."""
    context.services.store.reindex()
    return status(context, request)


@operation("POST", "/local/upkeep", Need.OWNER, for_agents=True)
def upkeep(context: Context, request: NoRequest) -> ServerStatus:
    """Do now what the background jobs would do later."""
    services = context.services
    while consolidate(services.store, services.handoffs, services.learner, at_once=True):
        pass
    services.reads.commit_repeats(at_once=True)
    services.schedule.work(at_once=True)
    services.assistant.work(at_once=True)
    return status(context, request)


@operation("POST", "/local/load-model", Need.OWNER, for_agents=True)
def load_model(context: Context, request: NoRequest) -> None:
    """Look for the embedding model again, now that it has been fetched."""
    context.services.embedding.reload()


def _about_the_pause(home: Home) -> list[str]:
    if (pause := current_pause(home.pause)) is None:
        return []
    until = f" until {pause.end.astimezone():%Y-%m-%d %H:%M}" if pause.end else ""
    return [f"Capture is paused since {pause.start.astimezone():%Y-%m-%d %H:%M}{until}. `afterword resume` ends that."]


def _about_the_folder(context: Context) -> list[str]:
    if not context.folder:
        return []
    try:
        checkout, rules = examine(context.folder)
    except Invalid as error:
        return [f"Nothing is captured here until this is corrected: {error}"]
    if not rules.enabled:
        return ["Capture is switched off in this folder, by .afterword.toml."]
    if namesake := unattached_namesake(context.store, checkout):
        return [
            f"The project {namesake.name} has this folder's name but is not known to be this repository. "
            f"If it is, run `afterword project join {shlex.quote(namesake.name)}` here."
        ]
    return [*folder_notices(context.store, checkout), *filter(None, [parting_notice(context.store, checkout)])]
