"""The file filter takes a path as people type it."""

import pytest

from afterword.admin.ops import stats
from afterword.episodes.ops import files
from afterword.model.event import Action, Event, Kind, now
from afterword.model.memory import Actor, Origin

from tests.helpers.machine import git

pytestmark = pytest.mark.contract
IN_AUTH = {"The walrus reads src/auth/jwt.py.", "The walrus signs tokens."}
IN_SRC = {*IN_AUTH, "The walrus is in src/app.py now."}


@pytest.fixture
def shop(server):
    for name in ("src/auth/jwt.py", "src/app.py", "app.py"):
        (server.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (server.repo / name).touch()
    server.remember("The walrus reads src/auth/jwt.py.")
    server.remember("The walrus signs tokens.", files=["src/auth/jwt.py"])
    server.remember("The walrus runs .github/workflows/ci.yml.")
    server.remember("The walrus knows the src of lib/src/other.py.")
    server.session("one").reply("The walrus is in src/app.py now.")
    return server


def test_a_file_or_a_folder_in_any_spelling(shop, tmp_path):
    git(shop.repo, "worktree", "add", "-q", tmp_path / "second")
    (outside := tmp_path / "jwt.py").touch()

    def found(file, **where):
        return set(shop.found("walrus", file=file, **where))

    for where in ({}, {"project": "shop"}, {"project": "shop", "folder": tmp_path}, {"all_projects": True}):
        for path in ("./src/auth/jwt.py", " src\\auth\\jwt.py", "src//auth/", "src/auth", "/src/auth/jwt.py"):
            assert found(path, **where) == IN_AUTH, (path, where)
        for root in (shop.repo, tmp_path / "second"):
            assert found(f"{root}/src/auth/jwt.py", **where) == IN_AUTH
            assert found(f"{root}/src", **where) == found("src/", **where) == IN_SRC
    assert found(".github") == found(".github/workflows") == {"The walrus runs .github/workflows/ci.yml."}
    assert found(".") == found(str(shop.repo)) == found("")
    assert found(str(outside)) == found("src/au") == found("\0") == found("../..") == set()
    for path in ("auth", "./auth/jwt.py", "../src/auth", "src/auth"):
        assert found(path, folder=shop.repo / "src") == IN_AUTH, path


def test_a_path_from_another_machine_is_matched_by_its_end(shop):
    ann = shop.user("ann")
    made = {"project": shop.store.project("shop").id, "session": "hers", "agent": "codex", "time": now()}
    edit = Event(id="1", kind=Kind.TOOL, action=Action.EDIT, files=("src/auth/jwt.py",), **made)
    shop.store.commit([edit], Actor("ann", Origin.AGENT))

    for path in ("./src/auth/jwt.py", "/home/ann/shop/src/auth/jwt.py", "C:\\code\\shop\\src\\auth\\jwt.py"):
        results = ann.post("/v1/search", project="shop", query="walrus", file=path)["results"]
        history = ann.post(files.file_history.path, project="shop", path=path)

        assert {each["text"] for each in results} == IN_AUTH
        assert (history["path"], len(history["events"])) == ("src/auth/jwt.py", 1)
    # Each is offered only the agents whose events they can find.
    assert ann.post("/v1/agents", project="shop")["agents"] == [{"name": "codex", "label": "Codex", "events": 1}]
    assert [each.label for each in shop.do(stats.list_agents).agents] == ["Claude Code"]
