"""Builds the server's long-lived parts, and supplies them to the operations that name them."""

from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo, Upstream
from afterword.board.notices import BoardNotices
from afterword.brief.claims import HandoffClaims
from afterword.brief.contributors import Hints, SessionBrief
from afterword.brief.invitation import RuleInvitation
from afterword.capture.gap_filler import GapFiller
from afterword.capture.outside_text import OutsideText
from afterword.capture.private_values_by_user import PrivateValuesByUser
from afterword.capture.recorder import Recorder
from afterword.capture.spool import Spool
from afterword.embeddings.loader import EmbedderLoader
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.index import EpisodeIndex
from afterword.importers.activity import ImportActivity
from afterword.importers.native.follower import NativeMemoryFollower
from afterword.memories.read_counts import ReadCounter
from afterword.memories.writer import MemoryWriter
from afterword.model.memory import AGENT, LOCAL_USER, Actor
from afterword.model.visibility import Visibility
from afterword.projects.remote_changes import follow_checkouts
from afterword.server.hooks import HookHandler
from afterword.sessions.turn_logs import TurnLogs
from afterword.sharing.forwarding import Forwarder
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Remotes
from afterword.store.cache import Cache
from afterword.store.protocol import Catalog, SystemStore
from afterword.store.rights import Rights
from afterword.support.data_dir import DataDir
from afterword.support.metrics import Metrics
from afterword.support.settings import Settings

if TYPE_CHECKING:
    from afterword.admin.schedule import Schedule
    from afterword.episodes.pages import EpisodePages
    from afterword.learning.learner import Learner
    from afterword.learning.llm.jobs import LlmJobs


class Services:
    """One server's long-lived parts. Only `server` holds this; a feature is given the parts that it needs.

    A session's start may be waiting for this to be built. What no hook needs is imported and built on first use.
    """

    def __init__(
        self,
        data_dir: DataDir,
        settings: Settings,
        system: SystemStore,
        token: str = "",
        loader: EmbedderLoader | None = None,
    ) -> None:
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
        self.episodes = EpisodeIndex(system, self.turn_logs, data_dir.index / "links")
        self.handoffs = Handoffs(self.episodes, timedelta(days=settings.handoff_days), self.outside_text)
        self.embedding = EmbeddingService(
            system, (loader or EmbedderLoader(data_dir, settings)).load, settings.embedding_daily_tokens
        )
        self.writer = MemoryWriter(system.unrestricted, settings.half_lives, self.embedding.cosine)
        self.reads = ReadCounter(system, self.cache)
        self.native_memory = NativeMemoryFollower(
            system, self.owners_store, data_dir, self.private_values.of(LOCAL_USER), is_on=settings.native_memory
        )
        self.hooks = self._build_hook_handler()

    @cached_property
    def learner(self) -> "Learner":
        from afterword.learning.learner import Learner

        return Learner(self.system, self.writer, self._visibility_for_learning)

    @cached_property
    def episode_pages(self) -> "EpisodePages":
        from afterword.episodes.pages import EpisodePages

        return EpisodePages(self.system, self.episodes, self.data_dir.index / "episode-pages")

    @cached_property
    def schedule(self) -> "Schedule":
        from afterword.admin.schedule import Schedule

        return Schedule(self.system, self.settings)

    @cached_property
    def llm_jobs(self) -> "LlmJobs":
        from afterword.learning.llm.jobs import LlmJobs

        return LlmJobs(self.system, self.data_dir, self.settings, self.writer, self.episodes)

    def context(
        self,
        actor: Actor,
        folder: str = "",
        isolated: bool = False,
        holder: str = "",
        capture: bool = True,
        token: str = "",
        catalog: Catalog | None = None,
    ) -> Context:
        """Build the context for one request. Raise Unauthorized if its user has been removed."""
        rights = Rights(self.system, actor.user, actor.role if isolated else "", token, catalog)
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
        from afterword.server.dependencies import PROVIDED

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
