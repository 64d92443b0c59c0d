"""A lease knows a file under each of its spellings."""

import unicodedata

import pytest

from afterword.board.ops.board import read_board
from afterword.board.ops.leases import release_lease, renew_lease, take_lease
from afterword.board.resources import covers, overlap
from afterword.model.board import Lease
from afterword.model.errors import Taken
from afterword.model.memory import PERSON

from tests.helpers.board_users import add_users, agent
from tests.helpers.machine import git

SPELLINGS = [
    "/src/app.py",
    "//src/app.py",
    "src\\app.py",
    "\\src\\app.py",
    ".\\src\\app.py",
    "./src//app.py",
    "lib/../src/./app.py",
    "SRC/App.PY",
    " src/app.py/ ",
    "/workspace/src/app.py",
    "/Users/bob/code/shop/src/app.py",
    "C:\\work\\shop\\src\\app.py",
    "file:///workspace/src/app.py",
    "~/shop/src/app.py",
]
FOLDERS = ["src", "src/", "/src/", "src\\", "Src/**", "/workspace/src", ".", "/", "/Users/bob/code/shop/"]


def check_exclusive(one, two, first, second):
    one.do(take_lease, project="shop", resource=first)
    with pytest.raises(Taken, match="is leased to"):
        two.do(take_lease, project="shop", resource=second)
    one.do(release_lease, project="shop", resource=first)


@pytest.mark.parametrize("has_checkout", [True, False])
def test_two_spellings_of_a_file_or_its_folder_exclude_each_other(inside, has_checkout):
    (inside.repo / "src").mkdir()
    inside.remember("Sums are in cents.")
    add_users(inside, "bob")
    one, two = (agent(inside, user="local" if has_checkout else "bob") for _ in range(2))

    for spelling in (*SPELLINGS, *FOLDERS, f"{inside.repo}/src/app.py"):
        for other in ("src/app.py", "/code/src/app.py"):
            check_exclusive(one, two, spelling, other)
            check_exclusive(one, two, other, spelling)
    check_exclusive(one, two, "docs/café.md", unicodedata.normalize("NFD", "docs/CAFÉ.md"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("src/*.py", "src/app.py"),
        ("**/app.py", "src/app.py"),
        ("**/app.py", "app.py"),
        ("src/**.py", "src/a/b/app.py"),
        ("SRC/ap?.{js,py}", "src/app.py"),
        ("src/[a-c]pp.py", "/workspace/src/app.py"),
        ("**/*.py", "docs"),
        ("*/tests", "api/tests/test_a.py"),
        ("src/a*", "src/*.py"),
        ("src/*.py", "**/app.*"),
        ("app/**/*.tsx", "app/[id]/page.tsx"),
    ],
)
def test_a_glob_excludes_what_it_may_match(inside, first, second):
    add_users(inside, "bob")
    one, two = agent(inside, user="bob"), agent(inside, user="bob")

    check_exclusive(one, two, first, second)
    check_exclusive(one, two, second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("src/*.py", "src/app.js"),
        ("src/*.py", "src/lib/app.py"),
        ("**/app.py", "src/cart.py"),
        ("**/*.py", "docs/*.md"),
        ("src/a*", "src/b*"),
        ("app/[id]/page.tsx", "app/[slug]/page.tsx"),
        ("**/*.py", "deploy:staging"),
    ],
)
def test_a_glob_leaves_the_rest_free(first, second):
    assert not overlap(first, second) and not overlap(second, first)


def test_a_glob_covers_the_edits_that_it_matches():
    assert covers("**/*.py", "src/app.py")
    assert not covers("**/*.py", "Makefile") and not covers("src/app.py", "src/*.py")


def test_other_files_and_names_stay_free(inside):
    add_users(inside, "bob")
    agent(inside, user="bob").do(take_lease, project="shop", resource="src/app.py")

    for free in ("src/app.pyi", "/lib/app.py", "lib\\src\\app.py", "/workspace/src/cart.py", "srcs", "deploy:src"):
        rival = agent(inside, user="bob")
        assert rival.do(take_lease, project="shop", resource=free).holder.id == rival.holder
        rival.do(release_lease, project="shop", resource=free)


@pytest.mark.contract
def test_a_lease_is_renewed_and_released_under_another_spelling(inside):
    add_users(inside, "bob")
    holder = agent(inside, user="bob")

    for spelling in SPELLINGS:
        id = holder.do(take_lease, project="shop", resource="src/app.py").id
        assert holder.do(take_lease, project="shop", resource="SRC\\app.py").id == id
        assert holder.do(renew_lease, project="shop", resource=spelling).id == id
        assert holder.do(release_lease, project="shop", resource=spelling).id == id
    assert holder.do(read_board, project="shop").leases == []


def test_subfolders_worktrees_and_symlinks_lead_to_one_path(inside):
    (src := inside.repo / "src").mkdir()
    (src / "app.py").touch()
    (inside.repo / "main.py").symlink_to("src/app.py")
    git(inside.repo, "commit", "--allow-empty", "-m", "Start")
    git(inside.repo, "worktree", "add", worktree := str(inside.repo / ".worktrees/fix"))
    holder = agent(inside)

    for folder, spelling in [
        (src, "app.py"),
        (src, ".\\app.py"),
        (src, "..\\src\\app.py"),
        (src, "/src/app.py"),
        (src, "src/app.py"),
        (inside.repo, "../shop/src/app.py"),
        (inside.repo, "main.py"),
        (inside.repo, f"{worktree}/src/app.py"),
        (worktree, f"{src}/app.py"),
    ]:
        assert holder.do(take_lease, folder=folder, resource=spelling).resource == "src/app.py", spelling
    assert [holder.do(take_lease, folder=src, resource=each).resource for each in (".", "/")] == ["src", "."]


def test_an_edit_is_warned_of_under_any_spelling(inside):
    (inside.repo / "AGENTS.md").touch()
    (inside.repo / "CLAUDE.md").symlink_to("AGENTS.md")
    session = inside.session("one")
    session.start(), session.prompt("Tidy up")
    add_users(inside, "bob")
    for resource in ("SRC\\App.py", "/workspace/lib", "AGENTS.md"):
        agent(inside, user="bob").do(take_lease, project="shop", resource=resource)

    assert session.edit("cart.py") + session.edit("../elsewhere/lib/a.py") == ""
    for path in ("src/app.py", "lib/a.py", "CLAUDE.md"):
        assert "is leased to an agent of bob's" in session.edit(path), path


def test_a_lease_that_was_stored_as_typed_still_excludes(inside):
    agent(inside).do(take_lease, resource="other")
    [lease] = inside.store.list_records(Lease, inside.store.project("shop").id)
    inside.store.commit([lease.revised(resource="src\\app.py")], PERSON)

    with pytest.raises(Taken):
        agent(inside).do(take_lease, resource="src/app.py")


def test_through_relays_each_machines_paths_meet(server):
    hers, his = server.machine(server.user("alice")), server.machine(carol := server.user("carol"))
    agent(hers).do(take_lease, resource=f"{hers.repo}/src/app.py")

    for spelling in (f"{his.repo}/src/app.py", *SPELLINGS):
        with pytest.raises(Taken, match=r"src/app\.py is leased to an agent of alice's"):
            agent(his).do(take_lease, resource=spelling)
        assert carol.send("POST", "/v1/leases", {"project": "shop", "resource": spelling})[0] == 409
