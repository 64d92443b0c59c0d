"""The wiki's indexes and lists of links, as Obsidian, a forge and git see them."""

import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from afterword.access.ops import users
from afterword.episodes.ops import episodes
from afterword.memories.ops import edit
from afterword.projects.ops import projects
from afterword.purge import ops as purge
from afterword.sharing.ops import share
from afterword.store import page as pages

from tests.helpers.inside import Inside
from tests.helpers.machine import git, repository

GOAL = "Move the payroll to Postgres"
RULE = "Answer me in Finnish."


def work(inside, id="one", goal=GOAL, file="payroll.py"):
    session = inside.session(id)
    session.prompt(goal)
    session.edit(file)
    session.reply("Half done. Next I'll write the migration.")
    return session


def fill(inside):
    work(inside)
    inside.remember(RULE, type="preference", scope="personal")
    decision = inside.remember("Prices are [integer] cents, <b>never</b> floats.", type="decision")
    inside.settle()
    return decision


def links_in(path):
    """Each link's label and the file that it leads to, as a markdown parser reads them."""
    html = MarkdownIt().render(pages.split(path.read_text())[1])
    found = re.findall(r'<a href="((?!https:)[^"]+)">(.*?)</a>', html)
    return {label: (path.parent / unquote(target)).resolve() for target, label in found}


def assert_all_links_work(wiki):
    for path in wiki.rglob("*.md"):
        assert {"type", "status", "origin"} <= pages.load(pages.split(path.read_text())[0]).keys(), path
        assert [target for target in links_in(path).values() if not target.is_file()] == [], path


def indexes_in_history(wiki):
    return git(wiki, "log", "--all", "--patch", "--", "*index*.md")


def count_commits(wiki):
    return int(git(wiki, "rev-list", "--count", "HEAD"))


def test_one_persons_index_lists_all_and_stays_out_of_git(inside):
    decision = fill(inside)
    wiki, index = inside.home.wiki, inside.home.wiki / "shop/index.md"

    assert re.findall("## (.*)", index.read_text()) == ["Open work", "Rules", "Decisions"]
    assert links_in(index)["Prices are [integer] cents, &lt;b&gt;never&lt;/b&gt; floats."] == inside.page(decision)
    assert {GOAL, RULE} < links_in(index).keys() and links_in(wiki / "index.md") == {"shop": index}
    assert list(links_in(links_in(index)[GOAL]).values()) == [inside.page(inside.learned("session")[0])]
    assert_all_links_work(wiki)
    assert (indexes_in_history(wiki), git(wiki, "status", "--porcelain"), inside.store.problems()) == ("", "", [])

    inside.do(episodes.change_episode, id=inside.learned("episode")[0].episode.id, status="done", title="Payroll")
    inside.do(edit.forget, id=decision.id)
    inside.settle()
    assert re.findall("## (.*)", index.read_text())[-1] == "Recent episodes" and "Open work" not in index.read_text()
    assert "Payroll" in links_in(index) and "Prices" not in index.read_text()


@pytest.mark.parametrize("how", ["a remote", "a user", "a team server"])
def test_an_index_that_others_may_read_names_nothing_personal(server, tmp_path, how):
    inside = server.machine()
    inside.remember("I keep bees.", scope="personal", folder=repository(tmp_path / "diary"))
    fill(inside)
    wiki = inside.home.wiki
    if how == "a remote":
        git(wiki, "remote", "add", "origin", "../elsewhere")
    elif how == "a user":
        inside.do(users.add_user, name="bob")
    else:
        inside.do(share.connect, url=server.url, token=server.user("ada").token)
        inside.do(share.share)
        inside.exchange()
        server.settle()
    inside.settle()

    for each in {wiki, server.home.wiki} if how == "a team server" else {wiki}:
        history = indexes_in_history(each)
        assert "Prices are" in history and "payroll" not in history.lower() and "Finnish" not in history
        assert "diary" not in history
        assert_all_links_work(each)
    assert {GOAL, RULE} < links_in(wiki / "shop/index.personal.md").keys()
    assert git(wiki, "status", "--porcelain") == "" and inside.store.problems() == []


@pytest.mark.contract
@pytest.mark.contract
@pytest.mark.parametrize("at_once", [False, True])
def test_a_shared_pages_name_has_no_title_that_it_had_only_in_private(server, at_once):
    server.user("bob")
    work(server)
    server.settle()
    [page] = server.learned("episode")
    correction = {"id": page.id, "text": "# New database\n\nIt is half done."}
    page = page if at_once else server.do(edit.edit, **correction)

    shared = server.do(edit.edit, **correction, scope="project", version=page.version)
    server.settle()

    assert shared == server.fresh(page) and "It is half done." in server.page(shared).read_text()
    assert "new-database" in shared.path and server.store.problems() == []
    assert "payroll" not in git(server.home.wiki, "log", "--all", "--patch").lower()


def test_an_index_makes_no_churn_and_a_persons_own_stays_until_they_delete_it(inside):
    inside.do(users.add_user, name="bob")
    fill(inside)
    wiki, index = inside.home.wiki, inside.home.wiki / "shop/index.md"
    before = index.stat().st_mtime_ns, count_commits(wiki)
    for step in (inside.upkeep, inside.reopen, lambda: inside.store.reindex()):
        step()
        inside.settle()
        assert (index.stat().st_mtime_ns, count_commits(wiki)) == before
    assert "payroll" not in indexes_in_history(wiki).lower()

    for mine in (index.read_text().replace("floats.", "doubles."), "# My own\n"):
        index.write_text(mine)
        inside.remember(f"The port is {len(mine)}.")
        inside.reopen()
        inside.settle()
        assert (index.read_text(), inside.store.problems()) == (mine, [])
    index.unlink()
    inside.remember("The host is db1.")
    inside.settle()
    assert "The host is db1." in links_in(index)


def test_links_follow_moves_and_renames_and_change_no_memory(inside):
    old = inside.remember("The queue is Redis.", key="queue")
    new = inside.remember("The queue is NATS.", key="queue", source="explicit")
    secret = inside.remember("I dislike NATS.", scope="personal")
    note = inside.remember("See [[The queue is NATS.]] and [[I dislike NATS.]]")
    inside.settle()
    wiki = inside.home.wiki
    assert "- Supersedes: [The queue is Redis.]" in inside.page(new).read_text()
    assert "- Superseded by: [The queue is NATS.]" in inside.page(old).read_text()
    assert list(links_in(inside.page(note)).values()) == [inside.page(new)] and secret.id not in git(
        wiki, "show", f"HEAD:{note.path[5:]}"
    )

    # As Obsidian does it: the file moves, and the links to it are rewritten.
    moved = inside.page(new).rename(wiki / "shop/Our queue (new).md")
    for path in (wiki / "shop/index.md", inside.page(note)):
        path.write_text(re.sub(rf"\([^()]*{new.id}\.md\)", "(Our%20queue%20(new).md)", path.read_text()))
    inside.rescan()
    assert links_in(inside.page(note)) == {"The queue is NATS.": moved}
    inside.do(projects.rename_project, project="shop", name="store")
    inside.remember("The host is db1.")
    inside.rescan()

    assert_all_links_work(wiki)
    assert "The host is db1." in links_in(wiki / "store/index.md") and not (wiki / "shop").exists()
    assert (inside.fresh(note).text, inside.fresh(note).edited_by_hand) == (note.text, False)
    assert inside.store.verify().problems == []


def test_what_a_person_types_in_or_under_a_list_of_links_is_theirs(inside):
    first = inside.remember("The queue is NATS.")
    second = inside.remember("It needs JetStream.", links=[{"type": "depends-on", "to": first.id}])
    inside.rescan()
    path = inside.page(second)
    path.write_text(f"{path.read_text()}Version 2.10.\n".replace("\n", "\r\n"))
    inside.rescan()
    assert inside.fresh(second).text == "It needs JetStream.\nVersion 2.10."

    path.write_text(path.read_text().replace("- Depends on:", "- Needs:"))
    inside.rescan()
    assert "- Needs: [The queue" in inside.fresh(second).text and path.read_text().count("## Links") == 1


def test_a_markdown_link_to_a_page_is_a_link(inside):
    first = inside.remember("The queue is NATS.")
    second = inside.remember(f"See [the queue](../moved-{first.id}.md), not `[this](a-0123456789ab.md)`.")
    assert [edge.target for edge in inside.store.edges([second.id])] == [first.id]
    assert inside.store.broken_links(first.project) == []


def test_merged_projects_have_one_index(inside, tmp_path):
    fill(inside)
    other = repository(tmp_path / "till")
    inside.remember("The till rounds down.", folder=other)
    inside.settle()
    [page] = inside.learned("episode")
    inside.do(projects.merge_project, project="shop", into="till")
    inside.settle()

    wiki = inside.home.wiki
    assert sorted(str(path.relative_to(wiki)) for path in wiki.rglob("index*.md")) == ["index.md", "till/index.md"]
    assert {GOAL, "The till rounds down."} < links_in(wiki / "till/index.md").keys()
    assert [(each.id, each.status, each.text) for each in inside.learned("episode")] == [(page.id, "active", page.text)]
    assert_all_links_work(wiki)


def test_two_machines_indexes_merge_without_a_conflict_unless_a_person_edited_one(inside, tmp_path):
    inside.remember("The port is 8080.")
    inside.rescan()
    wiki = inside.home.wiki
    git(wiki, "remote", "add", "laptop", tmp_path / "laptop/data/wiki")
    inside.rescan()
    git(tmp_path, "clone", wiki, tmp_path / "laptop/data/wiki")
    laptop = Inside(tmp_path / "laptop")
    laptop.rescan()

    def pull_after_saving(number):
        inside.remember(f"The host is db{number}.", project="shop"), inside.rescan()
        laptop.remember(f"The cache is c{number}.", project="shop"), laptop.rescan()
        git(wiki, "pull", "--no-rebase", "--no-edit", "laptop", "main")
        inside.rescan()

    try:
        pull_after_saving(1)
        assert {"The host is db1.", "The cache is c1."} < links_in(wiki / "shop/index.md").keys()
        theirs = laptop.home.wiki / "shop/index.md"
        theirs.write_text(theirs.read_text().replace("# shop\n", "# Our shop\n"))
        laptop.rescan()
        pull_after_saving(2)
        assert "# Our shop" in (wiki / "shop/index.md").read_text()
    finally:
        laptop.store.close(tidy=False)


def test_a_live_session_makes_no_commit_for_each_event_and_git_stash_is_no_edit(inside):
    session = work(inside)
    inside.settle()
    wiki, before = inside.home.wiki, count_commits(inside.home.wiki)
    for number in range(3):
        session.edit(f"step{number}.py")
        inside.consolidate()
        inside.services.episode_pages.work(at_once=True)
        inside.store._wiki._next_round_at = 0
        inside.store.maintain()
    assert count_commits(wiki) == before and "step2.py" in inside.page(inside.learned("episode")[0]).read_text()

    for command in (["stash"], ["stash", "pop"]):
        git(wiki, *command)
        inside.store.catch_up()
    assert not inside.learned("session")[0].edited_by_hand
    inside.store.close()
    assert (count_commits(wiki), git(wiki, "status", "--porcelain")) == (before + 1, "")


@pytest.mark.contract
@pytest.mark.parametrize("what", ["session", "secret", "project"])
def test_a_purge_reaches_indexes_links_and_episodes_pages_with_their_history(inside, tmp_path, what):
    inside.remember("The till rounds down.", folder=repository(tmp_path / "till"))
    inside.rescan()
    git(inside.home.wiki, "remote", "add", "origin", "../elsewhere")
    work(inside, goal="Move Quokka_zebra to the payroll").send("SessionEnd")
    inside.settle()
    [page] = inside.learned("episode")
    inside.do(episodes.change_episode, id=page.episode.id, status="done")
    work(inside, "two", "Translate the labels into Swedish")
    inside.settle()
    later = inside.learned("episode")[1]
    assert page.id in [link.to for link in later.links]
    inside.do(edit.edit, id=page.id, scope="project")
    inside.settle()
    assert "Quokka" in indexes_in_history(inside.home.wiki)

    order = {"session": {"session": "one"}, "secret": {"secrets": ["Quokka_zebra"]}, "project": {"project": "shop"}}
    assert inside.do(purge.purge, what=what, **order[what]).left == []
    inside.remember("The till is blue.", project="till")
    inside.settle()

    assert b"quokka" not in inside.stored().lower() and inside.store.problems() == []
    assert "The till is blue." in links_in(inside.home.wiki / "till/index.md")
    assert ("shop" in links_in(inside.home.wiki / "index.md")) == (what != "project")
    assert_all_links_work(inside.home.wiki)
    assert not any(each.edited_by_hand for each in inside.learned("episode"))


def test_an_episode_gets_a_new_page_when_one_of_its_sessions_is_purged(inside):
    work(inside)
    second = inside.session("two")
    second.start()
    second.prompt("continue")
    second.edit("quokka.py")
    second.reply("Done.")
    inside.settle()
    assert "quokka.py" in inside.learned("episode")[0].text

    inside.do(purge.purge, what="session", session="two")
    inside.settle()
    assert [page.title for page in inside.learned("episode")] == [GOAL] and b"quokka" not in inside.stored()
