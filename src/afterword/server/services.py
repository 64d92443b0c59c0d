"""Builds the server's long-lived parts, and supplies them to the operations that name them."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from afterword.admin.ops.status import StatusReporter
from afterword.admin.schedule import Schedule
from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo, SpoolDrainer, Upstream
from afterword.board.notices import BoardNotices
from afterword.brief.claims import HandoffClaims
from afterword.brief.contributors import Hints, SessionBrief
from afterword.brief.invitation import RuleInvitation
from afterword.capture.gap_filler import GapFiller
from afterword.capture.outside_text import OutsideText
from afterword.capture.private_values_by_user import PrivateValuesByUser
from afterword.capture.recorder import Recorder
from afterword.capture.spool import Spool
from afterword.embeddings.service import EmbeddingService, configured_embedder
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.index import EpisodeIndex
from afterword.importers.activity import ImportActivity
from afterword.importers.native.follower import NativeMemoryFollower
from afterword.learning.learner import Learner
from afterword.learning.llm.jobs import LlmJobs
from afterword.memories.read_counts import ReadCounter
from afterword.memories.writer import MemoryWriter
from afterword.model.memory import AGENT, LOCAL_USER, Actor
from afterword.model.visibility import Visibility
from afterword.projects.remote_changes import follow_checkouts
from afterword.search.cache import SearchCache
from afterword.server.hooks import HookHandler
from afterword.sessions.turn_logs import TurnLogs
from afterword.sharing.forwarding import Forwarder
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Remotes
from afterword.store.cache import Cache
from afterword.store.protocol import SystemStore
from afterword.store.rights import Rights
from afterword.support.data_dir import DataDir
from afterword.support.metrics import Metrics
from afterword.support.settings import Settings


class Services:
    """One server's long-lived parts. Only `server` holds this; a feature is given the parts that it needs."""

    def __init__(self, data_dir: DataDir, settings: Settings, system: SystemStore, token: str = "") -> None:
        self.data_dir, self.settings, self.system = data_dir, settings, system
        self.info = ServerInfo(token)
        self.metrics = Metrics()
        self.cache = Cache(settings.cache_url, system) if settings.cache_url else None
        self.owners_store = system.scoped_to(Rights(system, LOCAL_USER))
        self.private_values = PrivateValuesByUser(system, data_dir.private_values)
        self.spool = Spool(data_dir.spool)
        self.imports = ImportActivity()

        self.remotes = Remotes(data_dir.remotes)
        self.relay = Relay(system, self.remotes, data_dir.index / "relay")
        self.upstream: Upstream = Forwarder(self.remotes, self.relay)

        gap_filler = GapFiller(system.unrestricted, AGENT, data_dir, self.private_values.of(LOCAL_USER))
        self.turn_logs = TurnLogs(system, gap_filler)
        self.outside_text = OutsideText(system.unrestricted, self.private_values.of(LOCAL_USER))
        self.episodes = EpisodeIndex(system, self.turn_logs)
        self.handoffs = Handoffs(self.episodes, timedelta(days=settings.handoff_days), self.outside_text)
        self.embedding = EmbeddingService(
            system, lambda: configured_embedder(data_dir, settings), settings.embedding_daily_tokens
        )
        self.writer = MemoryWriter(system.unrestricted, settings.half_lives, self.embedding.cosine)
        self.reads = ReadCounter(system, self.cache)
        self.learner = Learner(system, self.writer, self._visibility_for_learning)
        self.schedule = Schedule(system, settings)
        self.llm_jobs = LlmJobs(system, data_dir, settings, self.writer, self.episodes)
        self.native_memory = NativeMemoryFollower(
            system, self.owners_store, data_dir, self.private_values.of(LOCAL_USER), is_on=settings.native_memory
        )
        self.hooks = self._build_hook_handler()

    def context(
        self, actor: Actor, folder: str = "", isolated: bool = False, holder: str = "", capture: bool = True
    ) -> Context:
        """Build the context for one request. Raise Unauthorized if its user has been removed."""
        rights = Rights(self.system, actor.user, actor.role if isolated else "")
        return Context(
            actor=actor,
            folder=folder,
            isolated=isolated,
            holder=holder,
            capture=capture,
            rights=rights,
            store=self.system.scoped_to(rights),
            private_values=self.private_values.of(actor.user),
            settings=self.settings,
            data_dir=self.data_dir,
            follow_checkout=partial(follow_checkouts, self.system),
        )

    def provide(self, kind: type, context: Context) -> Any:
        """Return the dependency of this type, for this caller."""
        return PROVIDED[kind](self, context)

    def _build_hook_handler(self) -> HookHandler:
        private = self.private_values.of(LOCAL_USER)
        recorder = Recorder(self.system, self.owners_store, self.data_dir, self.spool, private)
        claims = HandoffClaims(self.upstream)
        brief = SessionBrief(self.handoffs, self.embedding, self.upstream, claims)
        # In the order in which they add to a hook's reply, and take from its budget.
        contributors = (
            brief,
            claims,
            BoardNotices(self.system),
            Hints(self.embedding, self.turn_logs),
            RuleInvitation(),
        )
        return HookHandler(
            self.system, self.owners_store, recorder, contributors, brief, self.relay, self.native_memory, self.context
        )

    def _visibility_for_learning(self, user: str) -> Visibility:
        """Return what learning may see of a user's sessions: all of them, whatever has become of their access."""
        return self.owners_store.visibility if user == LOCAL_USER else Visibility(user)


# All that an operation may name in its signature, after its context and its request.
PROVIDED: dict[type, Callable[[Services, Context], object]] = {
    LlmJobs: lambda services, _: services.llm_jobs,
    EmbeddingService: lambda services, _: services.embedding,
    EpisodeIndex: lambda services, _: services.episodes,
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
    ),
    SystemStore: lambda services, _: services.system,
    Upstream: lambda services, _: services.upstream,
}
