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
from afterword.brief.contributors import PromptHints, SessionBrief, ToolHints
from afterword.capture.private_values_by_user import PrivateValuesByUser
from afterword.capture.recorder import Recorder
from afterword.capture.spool import Spool
from afterword.capture.transcripts import GapFiller
from afterword.embeddings.service import Embedding, configured_embedder
from afterword.importers.activity import ImportActivity
from afterword.learning.learner import Learner
from afterword.learning.llm.jobs import Assistant
from afterword.memories.read_counts import Reads
from afterword.memories.writer import Keeper
from afterword.model.memory import AGENT, LOCAL_USER, Actor
from afterword.model.visibility import Sight
from afterword.projects.remote_changes import follow_checkouts
from afterword.search.cache import SearchCache
from afterword.server.hooks import HookHandler
from afterword.sessions.handoffs import Handoffs
from afterword.sharing.forwarding import Forwarder
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Homes
from afterword.store.cache import Cache
from afterword.store.protocol import Store
from afterword.store.rights import Rights
from afterword.support.data_dir import Home
from afterword.support.metrics import Metrics
from afterword.support.settings import Settings


class Services:
    """One server's parts. Only `server` holds this; a feature is given the parts that it needs."""

    def __init__(self, home: Home, settings: Settings, store: Store, token: str = "") -> None:
        self.home, self.settings, self.store = home, settings, store
        self.info = ServerInfo(token)
        self.metrics = Metrics()
        self.cache = Cache(settings.cache_url, store) if settings.cache_url else None
        self.owners_store = store.seen_by(Rights(store, LOCAL_USER))
        self.private_values = PrivateValuesByUser(store, home.private_values)
        self.spool = Spool(home.spool)
        self.imports = ImportActivity()

        self.homes = Homes(home.homes)
        self.relay = Relay(store, self.homes, home.index / "relay")
        self.upstream: Upstream = Forwarder(self.homes, self.relay)

        gap_filler = GapFiller(store.unrestricted, AGENT, home, self.private_values.of(LOCAL_USER))
        self.handoffs = Handoffs(store, timedelta(days=settings.handoff_days), gap_filler)
        self.embedding = Embedding(store, lambda: configured_embedder(home, settings), settings.embedding_daily_tokens)
        self.keeper = Keeper(store.unrestricted, settings.half_lives, self.embedding.cosine)
        self.reads = Reads(store, self.cache)
        self.learner = Learner(store, self.keeper, self._visibility_for_learning)
        self.schedule = Schedule(store, settings)
        self.assistant = Assistant(store, home, settings, self.keeper)
        self.hooks = self._build_hook_handler()

    def context(
        self, actor: Actor, folder: str = "", isolated: bool = False, holder: str = "", capture: bool = True
    ) -> Context:
        """Build the context for one request. Raise Unauthorized if its user has been removed."""
        rights = Rights(self.store, actor.user, actor.role if isolated else "")
        return Context(
            actor=actor,
            folder=folder,
            isolated=isolated,
            holder=holder,
            capture=capture,
            rights=rights,
            store=self.store.seen_by(rights),
            private_values=self.private_values.of(actor.user),
            settings=self.settings,
            home=self.home,
            follow_checkout=partial(follow_checkouts, self.store),
        )

    def provide(self, kind: type, context: Context) -> Any:
        """Return the dependency of this type, for this caller."""
        return PROVIDED[kind](self, context)

    def _build_hook_handler(self) -> HookHandler:
        private = self.private_values.of(LOCAL_USER)
        recorder = Recorder(self.store, self.owners_store, self.home, self.spool, private)
        claims = HandoffClaims(self.handoffs, self.upstream)
        brief = SessionBrief(self.handoffs, self.embedding, self.upstream, claims)
        # In the order in which they add to a hook's reply, and take from its budget.
        contributors = (brief, claims, BoardNotices(self.store), PromptHints(self.embedding), ToolHints(self.embedding))
        return HookHandler(self.store, self.owners_store, recorder, contributors, brief, self.relay, self.context)

    def _visibility_for_learning(self, user: str) -> Sight:
        """Return what learning may see of a user's sessions: all of them, whatever has become of their access."""
        return self.owners_store.sight if user == LOCAL_USER else Sight(user)


# All that an operation may name in its signature, after its context and its request.
PROVIDED: dict[type, Callable[[Services, Context], object]] = {
    Assistant: lambda services, _: services.assistant,
    Embedding: lambda services, _: services.embedding,
    Handoffs: lambda services, _: services.handoffs,
    Homes: lambda services, _: services.homes,
    ImportActivity: lambda services, _: services.imports,
    Keeper: lambda services, context: services.keeper.on(context.store),
    Learner: lambda services, _: services.learner,
    PrivateValuesByUser: lambda services, _: services.private_values,
    Reads: lambda services, _: services.reads,
    Relay: lambda services, _: services.relay,
    Schedule: lambda services, _: services.schedule,
    SearchCache: lambda services, _: SearchCache(services.cache, services.embedding, services.metrics),
    ServerInfo: lambda services, _: services.info,
    SpoolDrainer: lambda services, _: services.hooks,
    StatusReporter: lambda services, _: StatusReporter(
        services.store,
        services.info,
        services.spool,
        services.relay,
        services.embedding,
        services.cache,
        services.assistant,
        services.schedule,
    ),
    Store: lambda services, _: services.store,
    Upstream: lambda services, _: services.upstream,
}
