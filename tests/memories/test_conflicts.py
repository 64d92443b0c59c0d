"""Key conflicts, version chains and contradictions."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.memories.ops import edit, history, lint, remember
from afterword.model.errors import Invalid
from afterword.model.memory import AGENT

pytestmark = pytest.mark.contract


def port(inside, number, **arguments):
    return inside.remember(f"The port is {number}.", key="db.port", **arguments)


def test_an_explicit_source_always_wins(inside):
    old = port(inside, 5432, confidence=1.0, pinned=True)
    new = port(inside, 6543, confidence=0.1, source="explicit")

    assert (inside.fresh(old).status, new.pinned) == ("superseded", True)
    assert inside.found("port") == [new.text]
    assert old.text not in inside.brief()
    assert [each.id for each in inside.do(history.history, id=old.id).chain] == [old.id, new.id]


@pytest.mark.parametrize(("before", "after"), [(0.5, 0.7), (0.6, 0.8), (0.1, 0.3), (0.7, 0.9), (0.0, 1.0)])
def test_a_confidence_that_is_a_fifth_higher_supersedes(inside, before, after):
    old = port(inside, 5432, confidence=before)
    port(inside, 6543, confidence=after)

    assert inside.fresh(old).status == "superseded"


def test_otherwise_both_stay_linked_and_the_older_loses_a_fifth_once(inside):
    old = port(inside, 5432, confidence=0.7)
    new = port(inside, 6543, confidence=0.89)
    assert port(inside, 6543, confidence=0.7).id == new.id

    assert (inside.fresh(old).status, inside.fresh(old).confidence) == ("active", 0.56)
    assert {result.id: result.warnings for result in inside.search("port")} == {
        old.id: [f"Memory {new.id} “{new.title}” contradicts it."],
        new.id: [f"Memory {old.id} “{old.title}” contradicts it."],
    }

    port(inside, 5432, source="explicit")
    assert [(result.id, result.warnings) for result in inside.search("port")] == [(old.id, [])]


def test_a_value_can_come_back(inside):
    first, second, third = (port(inside, number, source="explicit") for number in (1, 2, 1))

    assert (third.id, third.status, inside.fresh(second).status) == (first.id, "active", "superseded")
    assert [result.warnings for result in inside.search("port")] == [[]]


def test_an_agent_cannot_outbid_a_pin(inside):
    old = port(inside, 5432, confidence=0.5, pinned=True)
    inside.session("one").prompt("The port is 6543.")

    assert port(inside, 6543, confidence=1.0, source="explicit", actor=AGENT).source == "explicit"
    assert inside.fresh(old).status == "active"


@pytest.mark.local_only
def test_rivals_that_were_written_by_hand_are_flagged(inside):
    old = port(inside, 5432)
    inside.page(old).with_name("own.md").write_text("---\nkey: db.port\n---\nIt listens elsewhere.")

    assert [finding.kind for finding in inside.do(lint.lint).findings] == ["contradiction"] * 2


def test_of_many_who_set_one_key_at_once_one_holds(inside):
    port(inside, 0)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: port(inside, number, source="explicit"), range(1, 17)))

    assert len(inside.found("port", limit=50)) == 1


def test_a_key_is_its_projects_own_whatever_its_case(inside):
    old, elsewhere = port(inside, 5432), port(inside, 1, project="blog")
    inside.remember("The port is 6543.", key="DB.Port", source="explicit")

    assert (inside.fresh(old).status, inside.fresh(elsewhere).status) == ("superseded", "active")


RESTATED = [
    ("We use pnpm for package management.", "we use pnpm for package management"),
    ("The API uses JWT tokens for authentication.", "The API uses JWT tokens for authentication purposes."),
    ("The API uses JWT tokens for authentication.", "API authentication uses JWT tokens."),
    ("Use pnpm for installs in this repo.", "In this repository, use pnpm for installs."),
    ("Never log the request body.", "Don't log the request body."),
    ("Invoice totals are rounded half up.", "Invoice totals are rounded half up because auditors insist."),
]
DISTINCT = [
    ("The timeout is 30 seconds.", "The timeout is 60 seconds."),
    ("Retry three times before giving up.", "Retry five times before giving up."),
    ("Tokens are signed by the billing service.", "Tokens are signed by the orders service."),
    ("Tokens are signed by the nightly cleanup job.", "Tokens are signed by the nightly billing cleanup job."),
    ("Emails live in the users table.", "Emails live in the user table."),
    ("Config is read from src/a/conf.py.", "Config is read from src/b/conf.py."),
    ("Settings come from .env", "Settings come from env"),
    ("Set DEBUG to see the queries.", "Set debug to see the queries."),
    ("The cache is shared between workers.", "The cache is not shared between workers."),
    ("Run lint before tests.", "Run tests before lint."),
    ("Run lint before tests.", "Run lint after tests."),
    ("Staging mirrors the archive.", "The archive mirrors staging."),
    ("Fees are paid by the seller.", "Fees are paid for the seller."),
    ("Deploys need a review.", "Deploys need a review, except on Fridays."),
    ("Deploys need a review because auditors insist.", "Deploys need a review."),
    ("Replace request client with fetch", "Replace fetch with request client"),
    ("Swap soft tabs for spaces", "Swap spaces for soft tabs"),
    ("The order is lint, build, deploy, verify", "The order is deploy, lint, build, verify"),
    ("The endpoint should be authenticated", "The endpoint is authenticated"),
    ("Migrations live in the db directory", "Migrations live in the database directory"),
    ("The cache is safe to clear", "The cache is safe to clear as root"),
    ("The limit is x < y", "The limit is x > y"),
    ("缓存在五分钟后失效", "缓存在十分钟后失效"),
]


@pytest.fixture(params=["by words", "with the model"])
def either_way(request, inside, model):
    if request.param == "with the model":
        inside.reopen(embedding="local", embedding_model=str(model))
    return inside


def test_a_restatement_joins_a_version_chain(either_way):
    for number, (older, newer) in enumerate(RESTATED):
        old = either_way.remember(older, project=f"p{number}", importance=0.9, pinned=True)
        new = either_way.remember(newer, project=f"p{number}")

        assert (either_way.fresh(old).status, new.importance, new.pinned) == ("superseded", 0.9, True), newer
        assert [each.text for each in either_way.do(history.history, id=new.id).chain] == [older, newer]


def test_notes_that_differ_are_never_merged(either_way):
    for number, texts in enumerate(DISTINCT):
        saved = [either_way.remember(text, project=f"p{number}") for text in texts]

        assert [either_way.fresh(each).status for each in saved] == ["active", "active"], texts


def test_of_a_thousand_similar_notes_none_is_lost(inside):
    parts = (["billing", "orders", "Search", "auth", "mail"], ["does", "does not"], ["one", "two", "3", "4", "30"])
    places = [f"{folder}/{name}.yaml" for folder in ("etc", "conf", "deploy", "ops") for name in "abcde"]
    texts = [
        f"In production the {name} service {verb} retry a failed request {count} times, as set in {place}."
        for name, verb, count, place in itertools.product(*parts, places)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: inside.remember(text, project="many"), texts))

    assert sorted(each.text for each in inside.learned("fact") if each.status == "active") == sorted(texts)
    assert len(texts) == 1000


def test_a_restatement_takes_no_more_than_it_may(inside):
    own = inside.remember("Prices are integer cents.")

    assert inside.remember("prices are integer cents", actor=AGENT).id == own.id
    inside.remember("Prices are integer cents now.", actor=AGENT)
    inside.remember("Prices are really integer cents.", ttl="1h")
    assert inside.fresh(own).status == "active"


@pytest.mark.parametrize(
    ("first", "second", "is_flagged"),
    [
        ("The timeout is 30 seconds.", "The timeout is 60 seconds.", True),
        ("The cache is shared between workers.", "The cache isn't shared between workers.", True),
        ("We use npm for installs.", "We use pnpm for installs.", True),
        ("The default branch is Main.", "The default branch is Trunk.", True),
        ("We decided to use Postgres for sessions", "We decided to use Redis for sessions instead", True),
        ("Always use Postgres", "Always use Vitest", False),
        ("Shelf 1 is blue.", "Shelf 2 is blue.", False),
        ("Never use npm for installs.", "Never use yarn for installs.", False),
        ("The read timeout is 30 seconds.", "The write timeout is 60 seconds.", False),
    ],
)
def test_likely_contradictions_are_flagged(inside, first, second, is_flagged):
    old, new = inside.remember(first), inside.remember(second)

    assert (f"Memory {old.id} may contradict it." in inside.brief()) is is_flagged
    warning = f"Memory {old.id} “{first}” may contradict it."
    assert any(finding.problem == warning for finding in inside.do(lint.lint).findings) is is_flagged

    inside.remember(second, links=[{"type": "relates-to", "to": old.id}])
    assert "contradict" not in inside.brief()
    assert inside.fresh(new).status == "active"


def test_lint_finds_broken_links_and_duplicates_in_other_words(inside, model):
    inside.reopen(embedding="local", embedding_model=str(model))
    target = inside.remember("Money")
    broken = inside.remember(f"See [[Money]], [[facts/{inside.page(target).name}]] and [[Refund policy]].")
    twin = inside.remember("Background jobs are retried automatically when they fail.")
    inside.remember("Failed background jobs get retried automatically.")

    found = [(finding.kind, finding.id) for finding in inside.do(lint.lint).findings]

    assert found == [("duplicate", twin.id), ("link", broken.id)]


@pytest.mark.parametrize("operation", [remember.remember, edit.edit])
@pytest.mark.parametrize(
    ("bad", "way_out"),
    [
        ({"confidence": 7}, "`confidence` cannot be 7.*from 0 to 1"),
        ({"type": "rumour"}, "fact, preference"),
        ({"ttl": "soon"}, "like 90m"),
    ],
)
def test_bad_values_are_refused_with_the_way_out(inside, operation, bad, way_out):
    saved = inside.remember("Kept.")

    with pytest.raises(Invalid, match=way_out):
        inside.do(operation, text="New.", **bad, **({"id": saved.id} if operation is edit.edit else {}))
    assert inside.learned("fact") == [saved]
