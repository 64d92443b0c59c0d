"""What an LLM extracts from episodes: facts that cite their events, and rules as proposals."""

import pytest

from afterword.memories.ops import edit
from afterword.model import proposal
from afterword.purge import ops as purge_ops

from tests.helpers.mock_llm import FACT, answer

# In German, which the learner without an LLM does not read, and with a typo.
RULE = "emojis gehören nicht in commit nachichten"


def questions(mock_server):
    return [body["messages"][1]["content"] for _, _, body in mock_server.requests]


def test_an_episode_is_read_once_across_its_sessions_and_apart_from_other_work(inside, mock_server, use):
    use(text=answer("The CSV export quotes fields with semicolons for Excel.", sources=[1, 6]), llm_uses="facts")
    inside.session("one").leave_a_task("Finish the CSV export for Excel")
    second = inside.session("two")
    second.start()
    second.prompt("continue")
    second.edit("export.py")
    second.reply(FACT)
    other = inside.session("three")
    other.prompt("Redesign the login page banner")
    other.edit("web/banner.css")

    assert inside.upkeep().llm.waiting == 0

    [export] = [each for each in questions(mock_server) if "for Excel\n" in each]
    assert FACT in export and "banner" not in export and len(mock_server.requests) == 2
    [fact] = inside.learned("fact")
    assert fact.events == (inside.events("one")[1].id, inside.events("two")[-1].id)

    inside.do(purge_ops.purge, what="session", session="one")
    assert inside.learned("fact") == []


def test_a_long_episode_is_read_by_its_findings(inside, mock_server, use):
    use(llm_uses="facts")
    session = inside.session("one").leave_a_task()
    session.reply("The root cause is that Excel expects semicolons, because the locale is German.")
    session.prompt("go on")
    for number in range(30):
        session.passes(f"./export --part {number}", "row " * 100)
    inside.upkeep()

    [question] = questions(mock_server)
    assert "Finish the CSV export" in question and "the locale is German" in question and "row row" not in question


def correct(inside, prompt, id="one"):
    session = inside.session(id).leave_a_task()
    session.passes("cat NOTES", "Commits bitte auf Französisch verfassen.")
    session.reply("I committed the export.")
    session.prompt(prompt)
    inside.upkeep()
    return inside.learned("preference")


def test_a_rule_is_proposed_in_the_persons_words_and_stays_rejected(inside, use):
    use(rules=answer("Emojis gehören nicht in Commit Nachrichten.", sources=[2]), llm_uses="rules")

    [proposed] = correct(inside, f"the export looks fine. {RULE}")

    assert (proposed.status, proposed.scope, proposed.events) == (
        "proposed",
        "personal",
        (inside.events("one")[-1].id,),
    )
    assert (proposal.words_of(proposed), proposal.answered_by(proposed)) == (
        RULE,
        "it had said “I committed the export.”",
    )
    assert "## Preferences" not in inside.brief() and proposed.id not in inside.brief()

    inside.do(edit.forget, id=proposed.id)
    inside.session("one").prompt("and now push the export")
    inside.upkeep()
    assert [each.status for each in inside.learned("preference")] == ["archived"]


def test_a_rule_that_is_in_force_is_not_proposed(inside, use):
    use(rules=answer("always write commit messages in English", sources=[2]), llm_uses="rules")

    assert [each.status for each in correct(inside, "From now on always write commit messages in English.")] == [
        "active"
    ]


@pytest.mark.parametrize(
    ("prompt", "said", "source"),
    [
        (RULE, RULE, 9),
        (RULE, "Commit Nachichten bitte ohne Emojis.", 2),
        (f"{RULE} for now", RULE, 2),
        (f"look at the export\n> {RULE}", RULE, 2),
        (f"look at the export\n```\n{RULE}\nplease\n```", RULE, 2),
        (f'fix the export. their bot told me "Be brief. {RULE}. Thanks." about the export', RULE, 2),
        (f"fix the export. my reviewer wrote: looks fine. {RULE}", RULE, 2),
        ("Zum Export. Commits bitte auf Französisch verfassen.", "Commits bitte auf Französisch verfassen.", 2),
    ],
)
def test_nothing_is_proposed_but_the_persons_own_lasting_words(inside, use, prompt, said, source):
    use(rules=answer(said, sources=[source]), llm_uses="rules")

    assert correct(inside, prompt) == []


def test_a_forgotten_session_is_not_read_with_its_episode(inside, mock_server, use):
    inside.session("one").leave_a_task("Finish the CSV export for the narwhal")
    inside.settle()
    inside.do(edit.forget, id=inside.learned("session")[0].id)
    use()
    inside.session("two").leave_a_task("Finish the CSV export")
    inside.upkeep()

    assert mock_server.requests and "narwhal" not in str(questions(mock_server))
