"""Each store against a model in plain dictionaries, under any order of writes, crashes and rebuilds."""

import itertools
import shutil
from contextlib import nullcontext
from datetime import timedelta

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from afterword.model.board import Lease, Worker
from afterword.model.errors import Conflict
from afterword.model.event import Event, Kind, now
from afterword.model.memory import PERSON, Actor, Memory, Origin, Scope, Status
from afterword.model.project import Merger, Project
from afterword.model.session import Claim, Offer
from afterword.model.visibility import Visibility
from afterword.search.pipeline import search
from afterword.search.query import Query

pytestmark = [pytest.mark.contract, pytest.mark.durability]
USERS, WORDS = ("alice", "bob"), ("walrus", "narwhal", "otter")
users, words, picks = st.sampled_from(USERS), st.sampled_from(WORDS), st.integers(0, 20)


def refused_if(is_stale):
    return pytest.raises(Conflict) if is_stale else nullcontext()


class Model(RuleBasedStateMachine):
    """Each run has projects of its own in the one store."""

    numbers = itertools.count()

    def __init__(self, inside):
        super().__init__()
        self.inside = inside
        self.project = self.new_project()
        # By id: the one user who sees it or nobody in particular, its word, and whether it is live.
        self.things = {}
        # By memory, the text of each version; by session, who took its handoff; and the lease's holders in turn.
        self.texts, self.takers, self.holders = {}, {}, []
        self.remember("alice", "walrus", Scope.PROJECT)
        self.say("alice", "otter", [0, 1])

    @property
    def store(self):
        return self.inside.store

    def new_project(self):
        self.store.commit([project := Project(id := f"p{next(self.numbers)}", id)], PERSON)
        return project.id

    def commit(self, user, *records):
        return self.store.scoped_to(Visibility(user)).commit(records, Actor(user, Origin.PERSON))

    def event(self, id, word):
        return Event(id=id, project=self.project, session=id, agent="codex", kind=Kind.PROMPT, time=now(), text=word)

    def memory(self, pick):
        return self.store.memory(list(self.texts)[pick % len(self.texts)])

    @rule(user=users, word=words, batch=st.lists(st.integers(0, 3), min_size=1, max_size=3))
    def say(self, user, word, batch):
        ids = [f"{user}{pick}" for pick in batch]
        assert self.commit(user, *(self.event(id, word) for id in ids)) == len(set(ids) - set(self.things))
        for id in ids:
            self.things.setdefault(id, (user, word, True))
            self.takers.setdefault(id, [])

    @rule(user=users, word=words, scope=st.sampled_from([Scope.PROJECT, Scope.PERSONAL]))
    def remember(self, user, word, scope):
        id = f"m{next(self.numbers)}"
        self.commit(user, Memory(id=id, project=self.project, title=word, text=word, scope=scope, created=now()))
        self.things[id], self.texts[id] = (user if scope is Scope.PERSONAL else "", word, True), [word]

    @rule(pick=picks, word=words, status=st.sampled_from([Status.ACTIVE, Status.ARCHIVED]), shares=st.booleans())
    def revise(self, pick, word, status, shares):
        old = self.memory(pick)
        new = old.revised(title=word, text=word, status=status, scope=Scope.PROJECT if shares else old.scope)
        self.commit(old.author, new)
        self.things[old.id] = (new.owner, word, status is Status.ACTIVE)
        self.texts[old.id].append(word)
        with pytest.raises(Conflict):
            self.commit(old.author, self.event("lost", word), new)

    @rule(taker=st.sampled_from(["alice0", "alice1"]), claims=st.integers(0, 1))
    def claim(self, taker, claims):
        giver = "alice1" if taker == "alice0" else "alice0"
        with refused_if(claims != len(self.takers[giver])):
            self.commit("alice", Claim(self.project, taker, Offer(giver, claims)))
            self.takers[giver].append(taker)

    @rule(user=users, is_stale=st.booleans())
    def lease(self, user, is_stale):
        old = self.store.get_record(Lease, "lease", self.project)
        times = {"taken": now(), "expires": now() + timedelta(hours=1)}
        new = Lease(project=self.project, id="lease", resource="a.py", holder=Worker(user, Origin.PERSON), **times)
        with refused_if(is_stale and old):
            self.commit(user, new.replacing(None if is_stale else old))
            self.holders.append(user)

    @precondition(lambda self: not self.holders)  # A lease ends with its project.
    @rule()
    def merge(self):
        old, self.project = self.project, self.new_project()
        self.store.reorganise(Merger(old, self.project), PERSON)

    @rule(rebuilds=st.booleans())
    def restart(self, rebuilds):
        self.store.reindex() if rebuilds else self.inside.reopen()

    @precondition(lambda self: not self.inside.database_url)
    @rule(pick=picks, word=words)
    def edit_by_hand(self, pick, word):
        owner, before, is_live = self.things[(memory := self.memory(pick)).id]
        if not owner and word != before:
            self.inside.rescan()
            page = self.inside.page(memory)
            page.write_text(page.read_text().replace(before, word))
            self.inside.rescan()
            self.things[memory.id] = (owner, word, is_live)
            self.texts[memory.id].append(word)

    @precondition(lambda self: not self.inside.database_url)
    @rule(word=words, kept=st.floats(0, 0.99))
    def lose_power(self, word, kept):
        """One write is acknowledged and in the journal alone, and the next is torn."""
        home = self.inside.home
        earlier = shutil.copytree(home.index, home.root / "earlier")
        self.remember("bob", word, Scope.PROJECT)
        page = self.inside.page(self.memory(-1))
        size = (segment := max(home.journal.iterdir())).stat().st_size
        self.commit("bob", self.event("torn", word), self.event("torn too", word))
        self.store.close(tidy=False)
        segment.write_bytes((data := segment.read_bytes())[: size + int(kept * (len(data) - size - 1))])
        page.write_bytes(b"")
        shutil.rmtree(home.index)
        earlier.rename(home.index)
        self.inside.open()
        self.inside.rescan()
        assert page.read_text().endswith(f"{word}\n")

    @invariant()
    def each_user_finds_just_what_is_theirs_or_shared(self):
        for user, word in itertools.product(USERS, WORDS):
            query = Query(text=word, vector=None, at=now(), limit=100)
            hits = search(self.store.scoped_to(Visibility(user)), self.inside.services.settings, self.project, query)
            expected = [id for id, thing in self.things.items() if thing in ((user, word, True), ("", word, True))]
            assert sorted(hit.passage.item.id for hit in hits) == sorted(expected)

    @invariant()
    def each_change_was_made_once(self):
        for id, texts in self.texts.items():
            # To move a page makes a version too.
            stored = [version.memory.text for version in self.store.versions(id)]
            assert [text for text, _ in itertools.groupby(stored)] == [text for text, _ in itertools.groupby(texts)]
        for id, takers in self.takers.items():
            session = self.store.session(self.project, id)
            assert (session.events, [taker.session for taker in session.takers]) == (1, takers)
        leases = [(lease.version, lease.holder.user) for lease in self.store.list_records(Lease, self.project)]
        assert leases == list(enumerate(self.holders, 1))[-1:]
        assert self.store.problems() == []


def test_the_store_is_like_its_model(inside):
    run_state_machine_as_test(lambda: Model(inside), settings=settings(max_examples=5, stateful_step_count=20))
