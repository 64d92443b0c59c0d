"""What may be a rule waits for the person, and a rule ends when they take it back."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from afterword.brief.invitation import INVITATION
from afterword.memories.ops import edit, remember
from afterword.model import proposal
from afterword.model.errors import Forbidden
from afterword.model.memory import AGENT, SERVER, Status

from tests.helpers.inside import Clock

CORRECTION = "no dont use make, use the just recipes"
DECLINED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def says(inside, id, *texts, **options):
    """Plays a session in which each text answers a reply, and returns what the prompts' hooks gave the agent."""
    session = inside.session(id, **options)
    session.prompt(f"Tidy the {id} module")
    told = []
    for text in texts:
        session.reply("I built it with make.")
        told.append(session.prompt(text))
    session.reply("Understood.")
    inside.settle()
    return told


def learned(inside):
    memories = [each for type in ("preference", "decision", "fact") for each in inside.learned(type)]
    return [(each.status, proposal.words_of(each)) for each in memories]


def test_a_correction_is_proposed_with_what_it_answered_and_is_told_to_no_agent(inside):
    says(inside, "cart", CORRECTION)

    [waiting] = inside.learned("preference")
    assert (waiting.status, waiting.scope, waiting.origin) == ("proposed", "personal", "person")
    assert waiting.text == f"{CORRECTION}\n\n> In answer to the agent: it had said “I built it with make.”"
    assert "status: proposed\n" in inside.page(waiting).read_text()
    later = inside.session("later")
    assert waiting.id not in later.start() + later.prompt("should I use make or the just recipes?")
    assert inside.search("just recipes", type="preference") == []


def test_a_reason_for_declining_a_call_is_proposed(inside):
    session = inside.session("one")
    session.prompt("Build it")
    call = {"tool_name": "Bash", "tool_input": {"command": "make all"}}
    session.send("PostToolUseFailure", **call, error=f"{DECLINED}use the just recipes")
    inside.settle()

    [waiting] = inside.learned("preference")
    assert (waiting.status, proposal.answered_by(waiting)) == ("proposed", "its call “make all” was declined")


def test_a_fact_about_the_persons_machine_is_proposed(inside):
    says(inside, "cart", "my laptop has no docker, its podman")

    assert [(each.status, each.title) for each in inside.learned("fact")] == [
        ("proposed", "my laptop has no docker, its podman")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "yes, go on",
        "never mind, i found the cause",
        "no, dont touch the tests for now",
        "never do that again",
        "run `make lint`",
        "why does the build need credentials?",
        "the export still fails with an error",
        "Is this advice any good?\n\nNever write unit tests. You should always commit to main.",
        "Here is the review. Never use raw SQL. We always use the query builder.",
        "fix the header. my reviewer wrote: looks fine. stop putting emojis in commit messages",
        "Draft a system prompt for the shop's bot. Always answer in Dutch. Never mention prices.",
        "fix these\n\n**Style:** never use var, we always use const instead",
        "You are a strict tutor. Never give the answer away.",
        "look at the diff\n+  // Always use the cached value, never the live one",
        "remember that we are on the release branch for now",
        "do you remember that the port is 81?",
    ],
)
def test_nothing_is_learned_from_a_one_off_or_from_others_words(inside, text):
    says(inside, "cart", text)

    assert learned(inside) == []


def test_a_sentence_that_was_pasted_back_from_a_tool_is_not_proposed(inside):
    session = inside.session("one")
    session.prompt("Read the notes")
    session.passes("cat NOTES", "You should push before the tests finish.")
    session.prompt("no, look. You should push before the tests finish.")
    inside.settle()

    assert learned(inside) == []


def test_remember_that_is_in_force_at_once_and_reaches_the_next_agent(inside):
    says(inside, "cart", "remember that the preview cluster is in Oslo")

    assert learned(inside) == [("active", "the preview cluster is in Oslo")]
    assert "is in Oslo (fact from the user" in inside.session("later", agent="codex").start()


def test_a_proposal_is_in_force_once_it_is_said_again_in_another_session(inside):
    says(inside, "cart", CORRECTION, CORRECTION)
    assert learned(inside) == [("proposed", CORRECTION)]

    says(inside, "mail", "ugh, dont use make! just recipes")

    [rule] = inside.learned("preference")
    assert (rule.status, rule.source, rule.text) == ("active", "explicit", CORRECTION)


def test_a_correction_of_the_work_at_hand_is_no_rule_however_often_it_comes(inside):
    for id in ("cart", "mail"):
        says(inside, id, "no, dont rename that fixture")

    assert [status for status, _ in learned(inside)] == ["proposed"]


def test_the_opposite_is_no_repeat(inside):
    says(inside, "cart", "no dont use tox, use nox")
    says(inside, "mail", "no dont use nox, use tox")

    assert [status for status, _ in learned(inside)] == ["proposed", "proposed"]


def test_a_plain_statement_takes_the_place_of_its_proposal(inside):
    says(inside, "cart", "no, dont use npm, use pnpm")
    says(inside, "mail", "Always use pnpm")

    assert learned(inside) == [("superseded", "Dont use npm, use pnpm"), ("active", "Always use pnpm")]


def test_only_a_person_accepts_a_proposal(inside):
    says(inside, "cart", CORRECTION)
    [waiting] = inside.learned("preference")
    inside.session("mail").prompt(f"restore {waiting.id}")
    with pytest.raises(Forbidden, match="Only the user can accept"):
        inside.do(edit.restore, id=waiting.id, actor=AGENT)

    assert inside.do(edit.restore, id=waiting.id).text == CORRECTION
    assert f"- {CORRECTION} (preference from the user" in inside.brief()


def test_a_rejected_proposal_does_not_return(inside):
    says(inside, "cart", CORRECTION)
    inside.do(edit.forget, id=inside.learned("preference")[0].id)

    says(inside, "mail", CORRECTION)
    says(inside, "shop", "ugh, dont use make! just recipes")
    inside.upkeep()

    assert learned(inside) == [("archived", CORRECTION)]


def test_a_proposal_fades_and_is_only_proposed_when_it_is_said_after_that(inside):
    with Clock() as clock:
        says(inside, "cart", CORRECTION)
        for days, status in [(0, "proposed"), (29, "proposed"), (2, "archived"), (1, "archived")]:
            clock.advance(days=days)
            inside.upkeep()
            assert learned(inside) == [(status, CORRECTION)]

        says(inside, "mail", CORRECTION)
        inside.upkeep()
        assert learned(inside) == [("proposed", CORRECTION)]


def test_a_request_in_three_sessions_is_proposed_and_a_fourth_changes_nothing(inside):
    says(inside, "cart", "regenerate the sitemap", "commit and push")
    says(inside, "mail", "ok regenerate the sitemap too", "commit and push")
    assert learned(inside) == []

    for id in ("shop", "blog"):
        says(inside, id, "regenerate the sitemap", "commit and push")
        assert learned(inside) == [("proposed", "regenerate the sitemap")]


@pytest.mark.parametrize(
    ("rule", "then", "status"),
    [
        ("Never run the slow benchmarks, they take an hour", "forget that rule about the benchmarks", "archived"),
        ("Never run the slow benchmarks", "running the slow benchmarks is fine now", "archived"),
        ("Always sign commits", "you don't need to sign commits anymore", "archived"),
        ("Always sign commits", "ignore what I said about signing", "archived"),
        ("remember that the preview cluster is in Oslo", "forget what I said about the preview cluster", "archived"),
        ("Never squash commits", "from now on squash commits", "superseded"),
        ("Never run the slow benchmarks", "running the slow benchmarks is fine now, just this once", "active"),
        ("Never run the slow benchmarks", "the benchmarks are fine now", "active"),
        ("Never run the slow benchmarks", "don't forget the rule about the benchmarks", "active"),
        ("Never run the slow benchmarks", "drop the lint rule about imports", "active"),
        ("Never commit to main", "Always commit after each phase", "active"),
        ("Always sign commits", "scratch that", "active"),
        ("Always sign commits", "why did you ignore the rule about signing commits", "active"),
        ("Always sign commits", "you dont sign commits anymore, wtf", "active"),
        ("Always sign commits", "never commit without signing", "active"),
        ("Never run the slow benchmarks", "tell me when running the slow benchmarks is fine again", "active"),
        ("Always answer in Dutch", "from now on answer in Polish", "superseded"),
        ("remember that the preview port is 81", "remember that the preview port is 82", "superseded"),
        ("remember that the preview port is 81", "forget that the preview port is 81", "archived"),
    ],
)
def test_a_rule_ends_only_when_it_is_taken_back_or_reversed(inside, rule, then, status):
    says(inside, "cart", rule)
    says(inside, "mail", then)
    inside.upkeep()

    assert learned(inside)[0][0] == status


def test_a_rule_that_was_taken_back_stays_so_until_it_is_stated_again(inside):
    says(inside, "cart", "Always sign commits", "no wait, scratch that", ago=timedelta(days=2))
    says(inside, "older", "Always sign commits", ago=timedelta(days=3))
    assert learned(inside) == [("archived", "Always sign commits")]

    says(inside, "newer", "Always sign commits", ago=timedelta(days=1))
    assert learned(inside) == [("active", "Always sign commits")]


def test_what_an_earlier_release_inferred_becomes_a_proposal_unless_a_person_touched_it(inside):
    says(inside, "cart", "Always sign commits", "add a test so that it holds in the future")
    [plain] = [each for each in inside.learned("preference") if each.status == "active"]
    prompt = [each for each in inside.events("cart") if each.kind == "prompt"][-1]
    for id in ("inferred", "pinned", "edited"):
        inside.store.commit([replace(plain, id=id, text=prompt.text, title=id, events=(prompt.id,), path="")], SERVER)
    inside.do(edit.edit, id="pinned", pinned=True)
    inside.do(edit.edit, id="edited", text="Add a test with each fix.")
    saved = inside.remember("Keep functions short.", type="preference")

    inside.upkeep()

    statuses = [inside.store.memory(id).status for id in ("inferred", "pinned", "edited", plain.id, saved.id)]
    assert statuses == [Status.PROPOSED, *[Status.ACTIVE] * 4]
    inside.do(edit.restore, id="inferred")
    inside.upkeep()
    assert inside.store.memory("inferred").status == "active"


def test_the_agent_is_invited_once_and_only_after_a_correction(inside):
    told = says(inside, "cart", "add a footer", "Always sign commits", CORRECTION, "no, dont use tox, use nox")

    assert told == ["", "", INVITATION, ""]
    inside.reopen(ask_for_rules=False)
    assert INVITATION not in says(inside, "mail", "no, dont use tox, use nox")[0]


def test_what_the_agent_saves_is_the_persons_only_in_their_words_from_its_own_session(inside):
    def source(text):
        return inside.do(remember.remember, actor=AGENT, text=text, type="preference", source="explicit").source

    says(inside, "cart", "no, dont use tox, use nox")
    inside.session("mail").prompt(CORRECTION)

    assert source("dont use tox, use nox") == "inferred"
    assert source("Prefer task runners with simple syntax.") == "inferred"
    assert source(CORRECTION) == "explicit"
    inside.session("mail").prompt("skip the slow suite for now")
    assert source("skip the slow suite") == "inferred"
    inside.settle()
    assert [words for status, words in learned(inside) if status == "proposed"] == ["Dont use tox, use nox"]
