"""A project is a repository, not a folder's name."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.admin.ops import status
from afterword.projects.ops.split import join_project
from afterword.projects.remote_urls import normalise_remote

from tests.helpers.machine import git, repository, stored_bytes

pytestmark = pytest.mark.contract


def project_at(inside, folder):
    return inside.remember("A note.", folder=folder).project


def test_same_named_repositories_stay_apart(inside, tmp_path):
    folders = {name: repository(tmp_path / name / "api") for name in ("apples", "pears")}
    for turn in range(2):
        for name, folder in folders.items():
            inside.session(name, folder=folder).prompt(f"Count the {name}, turn {turn}")
            inside.remember(f"We sell {name}.", folder=folder)
    inside.settle()

    for name, other in (("apples", "pears"), ("pears", "apples")):
        assert name in inside.brief(folder=folders[name])
        assert other not in inside.brief(folder=folders[name])
        assert inside.found(other, folder=folders[name]) == []
    assert sorted(path.name for path in inside.home.wiki.glob("a*")) == ["api", "api-2"]


def test_subfolders_worktrees_links_and_local_clones_are_one_project(inside, tmp_path):
    (inside.repo / "web").mkdir()
    git(inside.repo, "worktree", "add", "-q", tmp_path / "linked")
    git(tmp_path, "clone", "-q", inside.repo, "cloned")
    (tmp_path / "shortcut").symlink_to(inside.repo)
    folders = [tmp_path / "linked", inside.repo, inside.repo / "web", tmp_path / "cloned", tmp_path / "shortcut"]

    assert len({project_at(inside, folder) for folder in folders}) == 1


def test_clones_share_a_project_and_a_fork_does_not(inside, tmp_path):
    over_https = repository(tmp_path / "a", "https://app:Zq7fake91@git.example/Team/api.git")
    over_ssh = repository(tmp_path / "b", "git@git.example:team/api")
    fork = repository(tmp_path / "c", "git@git.example:other/api")

    assert project_at(inside, over_https) == project_at(inside, over_ssh) != project_at(inside, fork)
    assert b"Zq7fake91" not in stored_bytes(inside.home)


@pytest.mark.parametrize(
    "url",
    [
        "ssh://git@git.example:2222/team/api.git",
        "https://git.example/team/api/",
        "https://a:b@c@git.example/team/api?x=1",
    ],
)
def test_remotes_are_normalised(url):
    assert normalise_remote(url) == "git.example/team/api"


def test_a_project_survives_a_move_and_a_new_remote(inside, tmp_path):
    project = project_at(inside, inside.repo)
    moved = inside.repo.rename(tmp_path / "moved")
    assert project_at(inside, moved) == project

    git(moved, "remote", "add", "origin", "git@git.example:team/old")
    assert project_at(inside, moved) == project
    git(moved, "remote", "set-url", "origin", "git@git.example:team/new")
    assert project_at(inside, moved) == project


def test_another_repository_cloned_to_the_same_path_is_another_project(inside, tmp_path):
    first = project_at(inside, repository(tmp_path / "work", "git@git.example:team/first"))
    shutil.rmtree(tmp_path / "work")

    assert project_at(inside, repository(tmp_path / "work", "git@git.example:team/second")) != first


def test_a_name_in_the_rules_file_joins_folders(inside, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    for folder in (plain, inside.repo):
        (folder / ".afterword.toml").write_text('project = "../Big Shop"\n')

    project = project_at(inside, plain)
    inside.do(join_project)

    assert project_at(inside, inside.repo) == project
    assert inside.remember("A note.").path.startswith("wiki/big-shop/facts/")


def test_a_repository_of_dotfiles_does_not_swallow_the_home_folder(inside, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := repository(tmp_path / "me")))
    for name in "ab":
        (home / name).mkdir()

    assert project_at(inside, home / "a") != project_at(inside, home / "b")


def test_many_first_writes_at_once_make_one_project(inside):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda number: inside.remember(f"Note {number}."), range(12)))

    assert [project.name for project in inside.store.projects()] == ["shop"]


@pytest.mark.local_only
def test_a_wiki_folder_with_the_repositorys_name_is_pointed_out(inside):
    (inside.home.wiki / "shop").mkdir()
    (inside.home.wiki / "shop/rules.md").write_text("A walrus.")
    inside.rescan()
    assert "`afterword project join shop`" in inside.do(status.status).warnings[0]

    inside.do(join_project, project="shop")
    assert (inside.found("walrus"), inside.do(status.status).warnings) == (["A walrus."], [])
