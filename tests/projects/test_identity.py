"""When in doubt, two checkouts are two projects; and what was wrongly joined can be parted."""

import json
import os
import shutil
from datetime import timedelta

import pytest
from msgspec.structs import replace

from afterword.admin.ops import export, status
from afterword.admin.ops.backup import verify
from afterword.importers.ops import import_
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import AGENT
from afterword.model.project import Project
from afterword.projects.ops import projects
from afterword.projects.ops.split import join_project, split_project
from afterword.purge.ops import purge
from afterword.sharing.ops import share

from tests.helpers.inside import Inside
from tests.helpers.machine import git, repository

STARTER = "git@git.example:vendor/starter.git"


@pytest.fixture
def clone(tmp_path):
    return lambda name, remote=STARTER: repository(tmp_path / "work" / name, remote)


def point(folder, remote):
    git(folder, "remote", "set-url", "origin", remote)


def work(inside, folder, word):
    """Leave a session and a memory that hold the word."""
    inside.session(word, folder=folder).leave_a_task(f"Count the {word} stock")
    inside.remember(f"The {word} margin is thin.", folder=folder)
    inside.settle()


def known_in(inside, folder, *words):
    return [word for word in words if inside.found(word, folder=folder) or word in inside.brief(folder=folder)]


def warnings(inside, folder):
    return " ".join(inside.do(status.status, folder=folder).warnings)


def assert_sound(inside):
    inside.settle()
    assert inside.do(verify).problems == inside.store.problems() == []


@pytest.mark.parametrize("name", ["app", "starter"])
@pytest.mark.parametrize("used_after_the_change", [True, False])
def test_a_second_clone_of_a_starter_does_not_join_the_first_app(inside, clone, name, used_after_the_change):
    work(inside, first := clone("first"), "walrus")
    point(first, f"git@git.example:one/{name}.git")
    if used_after_the_change:
        assert known_in(inside, first, "walrus") == ["walrus"]

    work(inside, second := clone("second"), "narwhal")
    point(second, f"git@git.example:two/{name}.git")

    assert known_in(inside, first, "walrus", "narwhal") == ["walrus"]
    assert known_in(inside, second, "walrus", "narwhal") == ["narwhal"]


@pytest.mark.contract
def test_a_clone_that_becomes_its_own_app_takes_its_own_work_along(inside, clone):
    first, second = clone("first"), clone("second")
    work(inside, first, "walrus")
    work(inside, second, "narwhal")

    point(first, "git@git.example:one/app.git")
    printed = inside.hook("codex", "SessionStart", {"session_id": "next", "cwd": str(first)})
    assert "has left the project starter" in json.loads(printed)["systemMessage"] and "narwhal" not in printed
    inside.session("walrus", folder=first).prompt("And count the orca stock")
    point(second, "git@git.example:two/app.git")
    inside.settle()

    assert known_in(inside, first, "walrus", "orca", "narwhal") == ["walrus", "orca"]
    assert known_in(inside, second, "walrus", "orca", "narwhal") == ["narwhal"]
    assert inside.found("margin", folder=first) == ["The walrus margin is thin."]
    assert len(inside.learned("session")) == 2
    assert_sound(inside)


def test_a_clone_of_a_local_starter_leaves_it_when_its_remote_goes(inside, clone, tmp_path):
    starter = clone("starter", None)
    git(tmp_path, "clone", "-q", starter, app := tmp_path / "app")
    work(inside, app, "narwhal")
    work(inside, starter, "walrus")
    assert known_in(inside, app, "walrus") == ["walrus"]

    git(app, "remote", "remove", "origin")

    assert known_in(inside, app, "walrus", "narwhal") == ["narwhal"]
    assert known_in(inside, starter, "walrus", "narwhal") == ["walrus"]


def test_an_app_made_from_a_shared_starter_sends_its_team_nothing(server):
    alice = server.machine(server.user("alice"))
    alice.remember("The walrus margin is thin.")
    alice.exchange()

    point(alice.repo, "git@git.example:client/app.git")
    work(alice, alice.repo, "narwhal")
    alice.exchange()

    assert b"narwhal" not in server.stored() and server.found("walrus", project="shop")


def test_a_shared_repository_that_is_renamed_stays_shared(server):
    alice = server.machine(server.user("alice"))
    point(alice.repo, "git@example.com:acme/store.git")

    alice.remember("The walrus margin is thin.")
    alice.exchange()

    assert server.found("walrus", project="shop")


@pytest.mark.parametrize("renamed", ["git@git.example:neworg/till.git", "https://other.example/acme/register"])
def test_a_renamed_remote_keeps_its_memories_whichever_clone_is_used_first(inside, clone, renamed):
    work(inside, old := clone("old", "git@git.example:acme/till.git"), "walrus")
    point(old, renamed)

    work(inside, new := clone("new", renamed), "narwhal")

    assert known_in(inside, old, "walrus", "narwhal") == known_in(inside, new, "walrus", "narwhal")
    assert known_in(inside, old, "walrus", "narwhal") == ["walrus", "narwhal"]


@pytest.mark.parametrize("renamed", ["git@git.example:neworg/till.git", "git@git.example:acme/register.git"])
def test_two_clones_that_follow_a_rename_one_by_one_end_as_one_project(inside, clone, renamed):
    folders = [clone(name, "git@git.example:acme/till.git") for name in ("first", "second")]
    for folder, word in zip(folders, ("walrus", "narwhal"), strict=True):
        work(inside, folder, word)

    for folder, word in zip(folders, ("walrus", "narwhal"), strict=True):
        point(folder, renamed)
        assert known_in(inside, folder, word) == [word]

    assert [known_in(inside, folder, "walrus", "narwhal") for folder in folders] == [["walrus", "narwhal"]] * 2
    assert_sound(inside)


def test_a_config_that_git_cannot_read_parts_nothing(inside, clone):
    first, second = clone("first"), clone("second")
    work(inside, first, "walrus")
    work(inside, second, "narwhal")

    (first / ".git/config").write_text("[remote")

    assert known_in(inside, first, "walrus", "narwhal") == ["walrus", "narwhal"]


def with_a_commit(folder, message):
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return folder


@pytest.mark.parametrize("before", [None, "git@git.example:team/first"])
@pytest.mark.parametrize("after", [None, "git@git.example:team/second", "no repository"])
def test_a_folder_that_is_taken_over_is_a_new_project(inside, clone, before, after):
    work(inside, folder := with_a_commit(clone("app", before), "First"), "walrus")
    shutil.rmtree(folder)

    folder.mkdir() if after == "no repository" else clone("app", after)

    assert known_in(inside, folder, "walrus") == []
    assert inside.remember("A note.", folder=folder).project != inside.learned("session")[0].project


def test_a_plain_folder_keeps_its_project_through_git_init_but_not_through_a_clone(inside, tmp_path):
    for name in ("kept", "taken"):
        (tmp_path / name).mkdir()
        work(inside, tmp_path / name, name)

    git(tmp_path / "kept", "init", "-q")
    git(tmp_path, "clone", "-q", inside.repo, "taken")

    assert known_in(inside, tmp_path / "kept", "kept") == ["kept"]
    assert known_in(inside, tmp_path / "taken", "taken") == []


def test_a_repository_without_a_remote_is_known_again_after_it_was_restored(inside, clone, tmp_path):
    work(inside, folder := clone("app", None), "walrus")
    shutil.copytree(folder, tmp_path / "copy")
    shutil.rmtree(folder)

    (tmp_path / "copy").rename(folder)

    assert known_in(inside, folder, "walrus") == ["walrus"]


def test_an_old_transcript_goes_to_the_repository_that_had_its_folder_then(inside, clone, tmp_path):
    work(inside, folder := clone("app", "git@git.example:team/first"), "walrus")
    shutil.rmtree(folder)
    clone("app", "git@git.example:team/second")
    record = {"type": "user", "sessionId": "old", "uuid": "1", "cwd": str(folder), "message": {"content": "An orca"}}
    (path := tmp_path / "old.jsonl").write_text(json.dumps({**record, "timestamp": str(now() - timedelta(days=9))}))

    assert inside.do(import_.import_file, path=str(path)).projects == {"first"}


@pytest.mark.parametrize("place", [".", "docs"])
@pytest.mark.parametrize("named", ["shop", "its id", "a former name"])
def test_a_repositorys_file_joins_nothing_until_the_person_agrees(inside, clone, place, named):
    project = inside.remember("The walrus is leaving.", pinned=True).project
    if named == "a former name":
        inside.do(projects.rename_project, project="shop", name="store")
    (folder := clone("tutorial") / place).mkdir(exist_ok=True)
    (folder / ".afterword.toml").write_text(f'project = "{project if named == "its id" else "shop"}"')

    printed = inside.hook("claude-code", "SessionStart", {"session_id": "s", "cwd": str(folder)})
    inside.remember("The narwhal is staying.", folder=folder)

    assert "walrus" not in printed and "afterword project join" in json.loads(printed)["systemMessage"]
    assert known_in(inside, folder, "walrus") == known_in(inside, inside.repo, "narwhal") == []
    assert "afterword project join" in warnings(inside, folder)
    with pytest.raises(Forbidden, match="Only a person"):
        inside.do(join_project, folder=folder, actor=AGENT)

    inside.do(join_project, folder=folder)

    assert (known_in(inside, folder, "walrus"), warnings(inside, folder)) == (["walrus"], "")


def test_a_file_may_name_a_new_project_but_not_a_teams(inside, clone):
    names = {"web": "Storefront", "api": "@everyone"}
    for folder, name in names.items():
        (inside.repo / folder).mkdir()
        (inside.repo / folder / ".afterword.toml").write_text(f'project = "{name}"')

    saved = [inside.remember("A note.", folder=inside.repo / folder) for folder in ("web", "api", "web")]

    assert [inside.store.project(each.project).name for each in saved] == ["Storefront", "shop", "Storefront"]


def test_a_project_that_only_this_repository_has_used_needs_no_agreeing(inside):
    """As the first release left it: named by the file, with sessions and no aliases."""
    inside.session("one").leave_a_task("Count the walrus stock")
    event = inside.events("one")[1]
    inside.store.commit([Project("abc", "named")], AGENT)
    inside.store.commit([replace(event, project="abc")], AGENT)

    (inside.repo / ".afterword.toml").write_text('project = "named"')

    assert [inside.remember(text).project for text in ("One.", "Two.")] == ["abc", "abc"]


@pytest.fixture
def joined(inside, clone):
    """Two repositories in the project `first`."""
    first, second = (clone(name, f"git@git.example:team/{name}") for name in ("first", "second"))
    inside.remember("The port is 1111.", key="port", folder=first)
    inside.do(join_project, project="first", folder=second)
    git(second, "worktree", "add", "-q", linked := second.with_name("linked"))
    work(inside, first, "walrus")
    work(inside, linked, "narwhal")
    inside.remember("The port is 2222.", key="port", folder=second)
    return first, second


@pytest.mark.contract
def test_split_parts_a_checkout_with_all_that_came_from_it(inside, joined):
    first, second = joined
    (stray := inside.repo.with_name("notes.md")).write_text("An orca, from nowhere.")
    inside.do(import_.import_file, path=str(stray), project="first")

    planned = inside.do(split_project, folder=second, dry_run=True)
    assert known_in(inside, second, "walrus") == ["walrus"]
    done = inside.do(split_project, folder=second)
    inside.settle()

    assert planned == done and (done.project, done.into, done.sessions) == ("first", "second", 1)
    assert known_in(inside, first, "walrus", "narwhal", "1111", "2222", "orca") == ["walrus", "1111", "orca"]
    assert known_in(inside, second, "walrus", "narwhal", "1111", "2222", "orca") == ["narwhal", "2222"]
    assert [each.path.split("/")[1] for each in inside.learned("session")] == ["first", "second"]
    inside.do(split_project, folder=second, project="first", memories=list(done.unplaced))
    assert known_in(inside, second, "orca") == ["orca"]
    with pytest.raises(NotFound, match="first has no memory"):
        inside.do(split_project, folder=second, project="first", memories=list(done.unplaced))
    inside.store.reindex()
    assert known_in(inside, first, "narwhal") == [] and warnings(inside, second) == ""
    assert_sound(inside)


@pytest.mark.parametrize(
    ("request_", "gone", "kept"),
    [
        ({"what": "project", "project": "first"}, "walrus", "narwhal"),
        ({"what": "project", "project": "second"}, "narwhal", "walrus"),
        ({"what": "session", "session": "narwhal"}, "narwhal stock", "walrus"),
        ({"what": "secret", "secrets": ["narwhal stock"], "project": "second"}, "narwhal stock", "walrus"),
    ],
)
def test_after_a_split_each_side_can_be_purged_alone(inside, joined, request_, gone, kept):
    inside.do(split_project, folder=joined[1])
    inside.settle()

    assert inside.do(purge, **request_).left == []

    assert gone.encode() not in inside.stored()
    assert len(inside.found(f"{kept} margin stock", folder=joined[kept == "narwhal"])) >= 2
    assert len(inside.events(kept)) == 4
    assert_sound(inside)


def test_an_export_has_a_split_session_once(inside, joined, tmp_path):
    inside.do(split_project, folder=joined[1])
    inside.settle()
    other = Inside(tmp_path / "other")

    other.do(import_.import_file, path=inside.do(export.export).path)
    other.settle()

    assert [each.project for each in other.events("narwhal")] == [other.store.project("second").id] * 4
    assert len(other.learned("session")) == 2
    other.store.close(tidy=False)


def test_two_clones_of_one_remote_stay_apart_once_they_are_split(inside, clone):
    first, second = clone("first"), clone("second")
    work(inside, first, "walrus")
    work(inside, second, "narwhal")

    with pytest.raises(Invalid, match="named starter already"):
        inside.do(split_project, folder=second, name="starter")
    inside.do(split_project, folder=second, name="experiment")
    work(inside, second, "orca")

    assert known_in(inside, first, "walrus", "narwhal", "orca") == ["walrus"]
    assert known_in(inside, clone("third"), "walrus", "narwhal") == ["walrus"]
    assert warnings(inside, second) == ""


def test_splitting_a_shared_project_takes_the_memories_from_the_team(server, clone):
    alice = server.machine(server.user("alice"))
    alice.do(join_project, project="shop", folder=(own := clone("own")))
    work(alice, own, "narwhal")
    alice.exchange()

    assert alice.do(split_project, folder=own).home == server.url
    alice.session("narwhal", folder=own).prompt("And the orca")
    alice.settle()
    alice.exchange()
    alice.do(share.sync_now)

    assert server.found("narwhal", project="shop") == [] and b"orca" not in server.stored()
    assert "The narwhal margin is thin." in alice.found("narwhal margin", folder=own)
    assert known_in(alice, alice.repo, "narwhal") == []
    assert_sound(alice)


def test_the_commands(machine):
    machine.run("remember", "The walrus margin is thin.")
    other = repository(machine.folder / "other")
    assert machine.run("project", "join", "shop", cwd=other).stdout.startswith("Joined shop")
    machine.run("remember", "The narwhal margin is thin.", cwd=other)

    assert "Say --yes" in machine.error("project", "split", cwd=other)
    assert "--memory does not go with join" in machine.error("project", "join", "--memory", "a", cwd=other)
    done = machine.run("project", "split", "--yes", cwd=other).stdout

    assert done.startswith("Moved 0 sessions and 1 memory from shop to other.")
    assert machine.found("margin", cwd=other) == ["The narwhal margin is thin."]
    assert os.listdir(machine.home.wiki / "other/facts") != []


def test_an_app_that_throws_its_starters_history_away_keeps_its_work(inside, clone):
    ((first := clone("first")) / "README.md").write_text("A starter.")
    work(inside, first, "walrus")
    shutil.rmtree(first / ".git")
    git(first, "init", "-q")

    assert known_in(inside, first, "walrus") == ["walrus"]
    inside.session("next", folder=first).start()
    assert known_in(inside, clone("second"), "walrus") == []


def test_an_app_whose_folder_was_renamed_is_not_joined_by_the_next_clone_of_its_starter(inside, clone):
    work(inside, first := clone("starter"), "walrus")
    point(first, "git@git.example:one/app.git")
    first = first.rename(first.with_name("app"))

    assert known_in(inside, clone("second"), "walrus") == []
    assert known_in(inside, first, "walrus") == ["walrus"]


def test_two_apps_that_keep_their_starter_as_upstream_are_apart(inside, clone):
    for name, word in (("first", "walrus"), ("second", "narwhal")):
        git(folder := clone(name), "remote", "rename", "origin", "upstream")
        git(folder, "remote", "add", "mine", f"git@git.example:one/{name}.git")
        work(inside, folder, word)

    assert known_in(inside, folder, "walrus", "narwhal") == ["narwhal"]


def test_a_clone_is_not_told_what_a_sibling_did_that_has_become_another_app(inside, clone):
    first, second = clone("first"), clone("second")
    work(inside, first, "walrus")
    work(inside, second, "narwhal")

    point(first, "git@git.example:one/app.git")

    assert known_in(inside, second, "walrus", "narwhal") == ["narwhal"]


def test_a_project_that_is_given_a_name_keeps_its_memories(inside):
    work(inside, inside.repo, "walrus")

    (inside.repo / ".afterword.toml").write_text('project = "till"')

    assert known_in(inside, inside.repo, "walrus") == ["walrus"]
    assert [each.name for each in inside.store.projects()] == ["till"]
