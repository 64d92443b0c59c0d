"""What every operation is given: the running services, and who is asking from where."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta

from afterword.capture import projects
from afterword.capture.anchors import WorkingTree
from afterword.capture.checkout import examine
from afterword.capture.opt_outs import current_pause
from afterword.capture.private_values import PrivateValues
from afterword.capture.spool import Spool
from afterword.capture.transcripts import GapFiller
from afterword.consolidate.handoffs import Handoffs
from afterword.consolidate.keeping import Keeper
from afterword.consolidate.learning.learner import Learner
from afterword.home import Home
from afterword.model.errors import ErrorCode, Forbidden, Invalid, NotFound, Unavailable
from afterword.model.event import now
from afterword.model.memory import AGENT, LOCAL_USER, Actor
from afterword.model.project import Checkout, Project
from afterword.model.sight import Sight
from afterword.model.team import User
from afterword.model.text import digest
from afterword.operations.cache import Cache
from afterword.operations.checkouts import follow_checkouts
from afterword.operations.metrics import Metrics
from afterword.operations.reads import Reads
from afterword.recall.brief import Teller
from afterword.recall.doubts import Doubts
from afterword.recall.embedding import Embedding, configured_embedder
from afterword.settings import Settings
from afterword.store.protocol import Store, View
from afterword.team.homes import Homes
from afterword.team.relay import Relay
from afterword.team.rights import Rights
from afterword.upkeep.llm.assistant import Assistant
from afterword.upkeep.schedule import Schedule

_PAUSE_BETWEEN_FILES = 1.0
ProjectName = Annotated[str, Meta(max_length=projects.MAX_NAME, description="A project's name or id.")]


@dataclass
class Services:
    home: Home
    settings: Settings
    store: Store
    url: str = ""
    # The owner's.
    token: str = ""
    warnings: list[str] = field(default_factory=list)
    _imported_at: float = -math.inf

    def __post_init__(self) -> None:
        self.own = self.store.seen_by(Rights(self.store, LOCAL_USER))
        self.homes = Homes(self.home.homes)
        self.relay = Relay(self.store, self.homes, self.home.index / "relay")
        self.spool = Spool(self.home.spool)
        self.private = PrivateValues(self.home.private_values)
        self._private_values = {LOCAL_USER: self.private}
        lifetime = timedelta(days=self.settings.handoff_days)
        self.handoffs = Handoffs(
            self.store, lifetime, GapFiller(self.store.unrestricted, AGENT, self.home, self.private)
        )
        self.embedding = Embedding(
            self.store, lambda: configured_embedder(self.home, self.settings), self.settings.embedding_daily_tokens
        )
        self.keeper = Keeper(self.store.unrestricted, self.settings.half_lives, self.embedding.cosine)
        self.learner = Learner(self.store, self.keeper, self._learning_as)
        self.schedule = Schedule(self.store, self.settings)
        self.assistant = Assistant(self.store, self.home, self.settings, self.keeper)
        self.cache = Cache(self.settings.cache_url, self.store) if self.settings.cache_url else None
        self.reads = Reads(self.store, self.cache)
        self.metrics = Metrics()

    def private_values(self, user: str) -> PrivateValues:
        """Return one user's private values. If they held for others too, those could guess them."""
        if user not in self._private_values:
            path = self.home.private_values.with_suffix(f".{digest(user)}")
            self._private_values.setdefault(user, PrivateValues(path))
        return self._private_values[user]

    def forget_private_values(self, values: Collection[str] = ()) -> None:
        """Drop the hashes of these values, and the expired ones, for all users."""
        for user in (LOCAL_USER, *(each.id for each in self.store.unrestricted.cards(User))):
            self.private_values(user).forget(values)

    def _learning_as(self, user: str) -> Sight:
        """A user's sessions are learned from whatever has become of their access since."""
        return self.own.sight if user == LOCAL_USER else Sight(user)

    @contextmanager
    def importing(self) -> Iterator[None]:
        self._imported_at = math.inf
        try:
            yield
        finally:
            self._imported_at = time.monotonic()

    @property
    def is_importing(self) -> bool:
        """Pages wait meanwhile. A session's later files would only make its page be written again."""
        return time.monotonic() - self._imported_at < _PAUSE_BETWEEN_FILES


@dataclass(frozen=True)
class Context:
    services: Services
    actor: Actor
    # The caller's working folder. Only a caller on this machine has one.
    folder: str = ""
    # Whether the agent recalls only what its own role wrote, and what no role did.
    isolated: bool = False
    # Tells one agent of a user's from another, if it can be told.
    holder: str = ""
    # False if AFTERWORD_CAPTURE is off where the request comes from.
    capture: bool = True

    @cached_property
    def rights(self) -> Rights:
        return Rights(self.services.store, self.actor.user, self.actor.role if self.isolated else "")

    @cached_property
    def store(self) -> View:
        return self.services.store.seen_by(self.rights)

    @property
    def keeper(self) -> Keeper:
        return self.services.keeper.on(self.store)

    @property
    def headers(self) -> dict[str, str]:
        """For another server to take the caller for the same agent."""
        return {
            "Afterword-Role": quote(self.actor.role),
            "Afterword-Role-Mode": "isolated" if self.isolated else "shared",
            "Afterword-Holder": quote(self.holder),
            "Afterword-Origin": self.actor.origin,
        }

    def teller(self, project: str, root: str, patience: float | None = None) -> Teller:
        """`root` is the checkout that anchors are held against."""
        tree, services = WorkingTree(root, patience and patience / 2), self.services
        return Teller(self.store, services.settings, services.embedding, project, now(), patience, tree)

    def checkout(self) -> Checkout:
        if not self.folder:
            known = self._project_names() or "there are none yet"
            raise Invalid("No project was named.", fix=f"Give `project`, a name or an id ({known}).")
        return examine(self.folder)[0]

    def root(self, project: str) -> str:
        """The caller's checkout if it is the project's, or else one that is known. Empty if there is none."""
        if self.actor.user != LOCAL_USER:  # The server's own checkout says nothing about theirs.
            return ""
        try:
            checkout = self.checkout() if self.folder else None
        except Invalid:
            checkout = None
        return projects.root_of(self.store, project, checkout)

    def doubts(self, project: str) -> Doubts:
        return Doubts(self.store, WorkingTree(self.root(project)), now())

    def project_to_write(self, named: str) -> Project:
        if named:
            return projects.project_named(self.store, named, self.actor)
        return projects.project_of(self.store, self._followed_checkout(), self.actor)

    def existing_project(self, named: str) -> Project:
        if (project := self.project_to_read(named)) is None:
            raise NotFound("Nothing is known about this folder yet.", fix="Name a project with --project.")
        return project

    def project_to_read(self, named: str) -> Project | None:
        """None for a folder about which nothing is known yet."""
        if not named:
            return projects.find_project(self.store, self._followed_checkout())
        if (project := projects.find_named_project(self.store, named)) is None:
            known = self._project_names() or "none"
            # Clients from before there were codes go by the start of this message.
            raise NotFound(
                f"There is no project {named!r}.", fix=f"The projects are: {known}.", code=ErrorCode.NO_SUCH_PROJECT
            )
        return project

    def check_capture_is_on(self) -> None:
        """Raise Forbidden if the person has switched capture off for the caller."""
        if self.actor.user != LOCAL_USER:
            return
        if current_pause(self.services.home.pause):
            raise Forbidden("Nothing was saved: the user has paused Afterword.", fix="`afterword resume` ends that.")
        if not self.capture:
            raise Forbidden("Nothing was saved: AFTERWORD_CAPTURE is off for this session.")
        if self.folder and not examine(self.folder)[1].enabled:
            raise Forbidden("Nothing was saved: .afterword.toml switches capture off in this folder.")

    def _followed_checkout(self) -> Checkout:
        checkout = self.checkout()
        with suppress(Unavailable):  # A read must work on a full disk.
            follow_checkouts(self.services.store, checkout)
        return checkout

    def _project_names(self) -> str:
        return ", ".join(project.name for project in self.store.projects()[:20])
