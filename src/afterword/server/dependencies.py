"""The table of what an operation may name in its signature, and where each part comes from."""

from collections.abc import Callable

from afterword.admin.ops.status import StatusReporter
from afterword.admin.schedule import Schedule
from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo, SpoolDrainer, Upstream
from afterword.capture.private_values_by_user import PrivateValuesByUser
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.pages import EpisodePages
from afterword.importers.activity import ImportActivity
from afterword.learning.learner import Learner
from afterword.learning.llm.jobs import LlmJobs
from afterword.memories.read_counts import ReadCounter
from afterword.memories.writer import MemoryWriter
from afterword.search.cache import SearchCache
from afterword.server.services import Services
from afterword.sessions.turn_logs import TurnLogs
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Remotes
from afterword.store.protocol import SystemStore

# All that an operation may name in its signature, after its context and its request.
PROVIDED: dict[type, Callable[[Services, Context], object]] = {
    LlmJobs: lambda services, _: services.llm_jobs,
    EmbeddingService: lambda services, _: services.embedding,
    EpisodeIndex: lambda services, _: services.episodes,
    EpisodePages: lambda services, _: services.episode_pages,
    Handoffs: lambda services, _: services.handoffs,
    TurnLogs: lambda services, _: services.turn_logs,
    Remotes: lambda services, _: services.remotes,
    ImportActivity: lambda services, _: services.imports,
    MemoryWriter: lambda services, context: services.writer.with_store(context.store),
    Learner: lambda services, _: services.learner,
    PrivateValuesByUser: lambda services, _: services.private_values,
    ReadCounter: lambda services, _: services.reads,
    Relay: lambda services, _: services.relay,
    Schedule: lambda services, _: services.schedule,
    SearchCache: lambda services, _: SearchCache(services.cache, services.embedding, services.metrics),
    ServerInfo: lambda services, _: services.info,
    SpoolDrainer: lambda services, _: services.hooks,
    StatusReporter: lambda services, _: StatusReporter(
        services.system,
        services.info,
        services.spool,
        services.relay,
        services.embedding,
        services.cache,
        services.llm_jobs,
        services.schedule,
        services.episode_pages,
        services.imports,
    ),
    SystemStore: lambda services, _: services.system,
    Upstream: lambda services, _: services.upstream,
}
