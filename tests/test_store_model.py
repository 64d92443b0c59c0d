"""Each store against a model in plain dictionaries, under any order of writes, restarts and rebuilds."""

import itertools

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from afterword.model.errors import Conflict
from afterword.model.event import Event, Kind, now
from afterword.model.memory import Actor, Memory, Origin, Scope, Status
from afterword.model.project import Merger, Project
from afterword.model.sight import Sight
from afterword.recall.search import Query, search

pytestmark = pytest.mark.contract
USERS, WORDS = ("alice", "bob"), ("walrus", "narwhal", "otter")
users, words, picks = st.sampled_from(USERS), st.sampled_from(WORDS), st.integers(0, 20)


def test_the_store_is_like_its_model(inside):
    numbers = itertools.count()

    class Model(RuleBasedStateMachine):
        """Each run has projects of its own in the one store."""

        def __init__(self):
            super().__init__()
            self.project = self.new_project()
            # By id: the one user who sees it or nobody in particular, its word, and whether it is live.
            self.things, self.memories = {}, []

        def new_project(self):
            inside.store.commit([project := Project(id := f"p{next(numbers)}", id)], Actor("local", Origin.PERSON))
            return project.id

        def commit(self, user, *records):
            return inside.store.seen_by(Sight(user)).commit(records, Actor(user, Origin.PERSON))

        @rule(user=users, word=words, pick=picks)
        def say(self, user, word, pick):
            id = f"{user}{pick % 4}"
            event = Event(
                id=id, project=self.project, session=id, agent="codex", kind=Kind.PROMPT, time=now(), text=word
            )
            assert self.commit(user, event) == (id not in self.things)
            self.things.setdefault(id, (user, word, True))

        @rule(user=users, word=words, scope=st.sampled_from([Scope.PROJECT, Scope.PERSONAL]))
        def remember(self, user, word, scope):
            id = f"m{next(numbers)}"
            self.commit(user, Memory(id=id, project=self.project, title=word, text=word, scope=scope, created=now()))
            self.things[id] = (user if scope is Scope.PERSONAL else "", word, True)
            self.memories.append(id)

        @precondition(lambda self: self.memories)
        @rule(pick=picks, word=words, status=st.sampled_from([Status.ACTIVE, Status.ARCHIVED]), shares=st.booleans())
        def revise(self, pick, word, status, shares):
            old = inside.store.memory(self.memories[pick % len(self.memories)])
            new = old.revised(title=word, text=word, status=status, scope=Scope.PROJECT if shares else old.scope)
            self.commit(old.author, new)
            self.things[old.id] = (new.owner, word, status is Status.ACTIVE)
            lost = Event(
                id="lost", project=self.project, session="lost", agent="codex", kind=Kind.PROMPT, time=now(), text=word
            )
            with pytest.raises(Conflict):
                self.commit(old.author, lost, new)

        @rule()
        def merge(self):
            old, self.project = self.project, self.new_project()
            inside.store.reorganise(Merger(old, self.project), Actor("local", Origin.PERSON))

        @rule(rebuilds=st.booleans())
        def restart(self, rebuilds):
            inside.store.reindex() if rebuilds else inside.reopen()

        @invariant()
        def each_user_finds_just_what_is_theirs_or_shared(self):
            for user, word in itertools.product(USERS, WORDS):
                query = Query(text=word, vector=None, at=now(), limit=100)
                hits = search(inside.store.seen_by(Sight(user)), inside.services.settings, self.project, query)
                expected = [id for id, thing in self.things.items() if thing in ((user, word, True), ("", word, True))]
                assert sorted(hit.passage.item.id for hit in hits) == sorted(expected)

    run_state_machine_as_test(Model, settings=settings(max_examples=4, stateful_step_count=15))
