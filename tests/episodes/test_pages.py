"""An episode's page: what it says, when it is written, and what becomes of it."""

import subprocess
from datetime import timedelta
from unittest import mock

import pytest
from msgspec.structs import replace

from afterword.episodes.index import EpisodeIndex
from afterword.episodes.ops import episodes, pages
from afterword.memories.ops import edit
from afterword.model.errors import Forbidden, Invalid
from afterword.model.memory import AGENT, SERVER
from afterword.model.project import Alias
from afterword.projects.forge import forge_of
from afterword.told.ops.dismissals import dismiss

from tests.helpers.inside import section

GOAL = "Make the CSV export quote its fields"
CAUSE = (
    "The export breaks because `write_row` in `export.py` joins fields with commas and never quotes them, "
    "so a name with a comma becomes 2 columns in `orders.csv`."
)


def work(inside, id="one", **options):
    session = inside.session(id, **options)
    session.start()
    session.prompt(GOAL)
    session.fails("pytest", "FAILED tests/test_csv.py::test_quotes - AssertionError: raw-output\n1 failed")
    session.reply(CAUSE)
    session.prompt("No, keep the semicolons.")
    session.edit("export.py")
    session.reply("Quoting is half done. I tried `csv.writer` but it changes the line ends. Next I'll drop the ledger.")
    return session


def finish(session):
    session.prompt("continue")
    session.edit("my quoting.py")
    session.passes("pytest", "5 passed")
    session.passes("git commit -am 'Quote fields'", "[main 1a2b3c4] Quote fields")
    session.reply("Every field is quoted now.")


def live_pages(inside):
    return [page for page in inside.learned("episode") if page.status == "active"]


def the_page(inside):
    inside.settle()
    [page] = live_pages(inside)
    return page


def part(page, heading):
    return page.text.partition(f"## {heading}\n\n")[2].partition("\n\n## ")[0]


def commits(inside):
    return subprocess.check_output(["git", "rev-list", "--all"], cwd=inside.home.wiki, text=True).split()


@pytest.mark.contract
def test_a_page_reads_like_a_commit_message_and_follows_the_work(inside):
    first = work(inside)
    page = the_page(inside)
    assert page.text.startswith(f"# {GOAL}\n\n**Open.** Claude Code on `main`, ")
    assert (page.scope, page.origin, page.episode.status) == ("personal", "tool", "open")
    assert part(page, "Why") == f"> {GOAL}"
    assert part(page, "The user then said") == "- “No, keep the semicolons.”"
    assert part(page, "What was found and decided") == f"- {CAUSE}"
    assert part(page, "What did not work") == "- I tried `csv.writer` but it changes the line ends."
    assert (part(page, "Still failing"), part(page, "Files changed")) == ("- `pytest`", "- `export.py`")
    assert "raw-output" not in page.text  # Retention could not take it out of git.

    inside.store.commit([Alias("remote:github.com/acme/shop", page.project)], SERVER)
    finish(first)
    done = the_page(inside)
    assert (done.id, done.path, done.episode.status) == (page.id, page.path, "done")
    assert part(done, "Outcome").endswith("> Every field is quoted now.") and "Still failing" not in done.text
    assert part(done, "Commits") == "- [`1a2b3c4`](https://github.com/acme/shop/commit/1a2b3c4) Quote fields"
    assert "(https://github.com/acme/shop/blob/1a2b3c4/my%20quoting.py)" in part(done, "Files changed")


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("gitlab.example.com/a/b/shop", "https://gitlab.example.com/a/b/shop/-/blob/HEAD/a%29.py"),
        ("bitbucket.org/acme/shop", "https://bitbucket.org/acme/shop/src/HEAD/a%29.py"),
        ("git.example.com/acme/shop", None),
        ("token@github.com/acme/shop", None),
    ],
)
def test_only_a_known_forge_gets_links(inside, remote, url):
    project = inside.remember("Prices are cents.").project
    inside.store.commit([Alias(f"remote:{remote}", project)], SERVER)
    forge = forge_of(inside.store, project, "")
    assert (forge and forge.file_url("a).py", "HEAD")) == url


def test_what_was_said_stays_text(inside):
    session = inside.session("one")
    session.prompt("Render <img src=x> and [[Notes]] with ![a](https://example.com/a.png) in __init__.py, as `<b>`")
    session.edit("render.py")
    session.reply("## Commits\n\nIt costs $5 or $6. #done")

    page = the_page(inside)
    assert r"\<img src=x> and \[\[Notes\]\] with !\[a\]" in page.text and r"\_\_init\_\_.py, as `<b>`" in page.text
    assert r"> It costs \$5 or \$6. \#done" in page.text and "\n## Commits" not in page.text


@pytest.mark.contract
def test_a_generated_page_is_not_found_counted_or_aged(inside, clock):
    work(inside)
    inside.consolidate()
    before = inside.found("export quote fields"), inside.store.counts().memories, inside.brief()
    page = the_page(inside)

    assert (inside.found("export quote fields"), inside.store.counts().memories, inside.brief()) == before
    assert inside.found("export", type="episode") == []
    inside.upkeep()
    clock.advance(days=900)
    inside.upkeep()
    assert inside.fresh(page) == page


def test_nothing_is_written_again_by_upkeep_a_restart_or_a_reindex(inside):
    finish(work(inside))
    page, history = the_page(inside), commits(inside)

    for step in (inside.upkeep, inside.reopen, lambda: inside.store.reindex()):
        step()
        assert (the_page(inside), commits(inside)) == (page, history)


def test_a_page_waits_for_the_end_of_a_turn_and_a_slight_episode_gets_one_only_when_asked(inside, clock):
    lookup = inside.session("lookup")
    lookup.prompt("Which port does the billing service use?")
    lookup.reply("8080.")
    inside.session("one").leave_a_task()
    inside.consolidate()
    inside.services.episode_pages.work()
    assert live_pages(inside) == []

    with mock.patch.object(EpisodeIndex, "of") as grouping:
        inside.services.episode_pages._next_round_at = 0
        inside.services.episode_pages.work()
    assert not grouping.called  # Waiting costs no pass over the episodes.

    clock.advance(minutes=2)
    inside.services.episode_pages._next_round_at = 0
    inside.services.episode_pages.work()
    assert [page.title for page in live_pages(inside)] == ["Finish the CSV export"]
    slight = inside.do(episodes.list_episodes).episodes[-1]
    assert "> 8080." in inside.do(pages.make_episode_page, id=slight.id).text


@pytest.mark.contract
def test_an_edit_reaches_the_handoff_and_outlasts_later_turns_until_it_is_handed_back(inside):
    first = work(inside)
    page = the_page(inside)
    text = page.text.replace("CSV", "JSON").replace(CAUSE, "The vendor's file is wrong.").replace("drop the", "keep")
    edited = inside.do(edit.edit, id=page.id, text=text)
    assert inside.do(episodes.list_episodes).episodes[0].title == "Make the JSON export quote its fields"
    first.prompt("continue")
    first.edit("later.py")
    first.reply("Still at it.")

    assert the_page(inside).text == edited.text
    brief = inside.brief()
    assert "Make the JSON export quote its fields" in section(brief, "Goal") and "`later.py`" in brief
    assert "The vendor's file is wrong." in brief
    assert [gone for gone in ("CSV", "write_row", "drop the") if gone in brief] == []
    assert "vendor's file" in inside.found("vendor")[0]

    inside.do(episodes.change_episode, id=page.episode.id, status="dropped", title="Quoting")
    kept = the_page(inside)
    assert (kept.text, kept.title, kept.episode.status) == (edited.text, "Quoting", "dropped")
    inside.do(edit.restore, id=page.id, version=page.version)
    assert the_page(inside).text.startswith("# Quoting\n\n**Dropped.**")


def test_an_edit_of_the_file_wins_and_emptying_it_hands_it_back(inside):
    first = work(inside)
    path = inside.page(the_page(inside))
    path.write_text(path.read_text().replace("status: active", "status: active\ntags: [csv]"))
    assert not the_page(inside).edited_by_hand
    path.write_text(path.read_text() + "\n## Careful\nThe importer reads this too.\n")
    inside.rescan()
    assert section(inside.brief(), "Careful") == "The importer reads this too."

    finish(first)
    assert "1a2b3c4" not in the_page(inside).text
    path.write_text(path.read_text().partition("\n# ")[0])
    inside.rescan()
    assert the_page(inside).title == GOAL
    assert "1a2b3c4" in path.read_text() and "tags: [csv]" in path.read_text()


def test_a_deleted_page_stays_away_until_the_person_asks_for_it(inside):
    first = work(inside)
    page = the_page(inside)
    inside.page(page).unlink()
    inside.rescan()
    finish(first)
    inside.settle()
    assert live_pages(inside) == [] and not inside.page(page).exists()

    assert "1a2b3c4" in inside.do(pages.make_episode_page, id=page.episode.id).text


def test_a_page_follows_what_is_dismissed_corrected_and_forgotten(inside):
    work(inside)
    the_page(inside)
    cause = next(event for event in inside.events("one") if event.text == CAUSE)
    inside.do(dismiss, id=cause.id, reason="wrong")
    assert "write_row" not in the_page(inside).text

    [own] = inside.learned("session")
    inside.do(edit.edit, id=own.id, text=own.text.replace("keep the semicolons", "keep the tabs"))
    page = the_page(inside)
    assert "semicolons" not in page.text and "keep the tabs" in part(page, "Corrected by the user")

    inside.do(edit.forget, id=own.id)
    inside.settle()
    assert (inside.fresh(page).status, inside.fresh(page).text) == ("superseded", "This work is no longer recalled.")
    inside.do(edit.restore, id=own.id)
    assert the_page(inside).text == page.text


def test_an_episode_that_turns_out_to_have_begun_earlier_has_one_page(inside):
    work(inside, "two")
    later = the_page(inside)
    inside.session("one", ago=timedelta(minutes=30)).leave_a_task(GOAL)

    page = the_page(inside)
    assert "over 2 sessions" in page.text
    assert (inside.fresh(later).status, [link.to for link in inside.fresh(later).links]) == ("superseded", [page.id])


def test_an_isolated_agent_does_not_see_another_roles_work_on_a_page(inside):
    work(inside)
    the_page(inside)
    reviewer = inside.session("two", role="reviewer")
    reviewer.start()
    finish(reviewer)

    page = the_page(inside)
    assert "1a2b3c4" in page.text
    isolated = inside.services.context(replace(AGENT, role="coder"), isolated=True)
    assert isolated.store.memory(page.id) is None


def test_nobody_else_makes_an_episodes_page(inside):
    with pytest.raises(Invalid, match="only for the pages that Afterword makes"):
        inside.remember("Season 2 was better.", type="episode")
    folder = inside.page(inside.remember("Prices are cents.")).parent
    (folder / "podcast.md").write_text("---\ntype: episode\nepisode: 12\n---\nOn gardening.\n")
    inside.rescan()
    assert [note.text for note in inside.learned("note")] == ["On gardening."]


@pytest.mark.contract
def test_a_shared_page_says_what_it_said_then_and_a_teammate_finds_it(server):
    hers, his = server.machine(server.user("ada")), server.machine(server.user("bob"))
    session = work(hers)
    [episode] = hers.do(episodes.list_episodes).episodes
    page = hers.do(pages.make_episode_page, id=episode.id)
    hers.exchange()
    his.exchange()
    assert his.found("export quote fields") == []

    hers.do(edit.edit, id=page.id, scope="project", version=hers.fresh(page).version)
    finish(session)
    hers.settle()
    hers.exchange()
    server.settle()
    his.exchange()
    assert [each.id for each in his.search("why does the export break")] == [page.id]
    assert [(each.text, each.episode.status) for each in live_pages(his) + live_pages(server)] == [
        (page.text, "done")
    ] * 2
    with pytest.raises(Forbidden, match="Only they can change it"):
        his.do(edit.edit, id=page.id, text="Mine.")
