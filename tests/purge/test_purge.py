"""Purging a secret, a session or a project. Each test ends with a scan of the bytes, git's objects included."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from afterword.admin.ops import export, status
from afterword.admin.ops.backup import backup, verify
from afterword.board.ops import tasks
from afterword.episodes.ops import handoffs
from afterword.importers.ops import import_
from afterword.memories.ops import edit
from afterword.model.audit import AuditQuery
from afterword.model.errors import Forbidden, Invalid, NotFound, Unavailable
from afterword.model.event import Event, Kind, now
from afterword.model.memory import PERSON, Actor, Memory, Origin
from afterword.model.purge import Fingerprint, Purge, PurgeKind
from afterword.projects.ops import projects
from afterword.purge.ops import purge
from afterword.redaction.eraser import Eraser
from afterword.sharing.ops import share
from afterword.store import page as pages
from afterword.store.purge import fingerprints
from afterword.store.purge.fingerprints import fingerprint_of, secrets_in
from afterword.store.purge.records import erased_file, erased_page
from afterword.text.checksums import checksum

from tests.helpers.inside import Inside
from tests.helpers.machine import eventually, git, repository

pytestmark = pytest.mark.contract
# It is long enough to be cut in a title and in a file's name.
SECRET = "Zq7narwhalTusk-Vk2walrusFin-Xp9orcaBlow"
PARTS = (b"narwhaltusk", b"walrusfin", b"orcablow")


@pytest.fixture(autouse=True)
def unrecognised(monkeypatch):
    """A purge is for the secrets that redaction has missed."""
    monkeypatch.setattr("afterword.redaction.event_secrets._find_in_event", lambda *_: ([], []))


def holds(machine, *parts):
    stored = machine.stored().lower()
    return [part for part in parts or PARTS if part in stored]


def leak(machine, session="one"):
    player = machine.session(session)
    player.start()
    player.prompt(f"Deploy the shop to staging for the review on Friday, where the door opens with {SECRET} alone")
    player.fails(f"deploy --door {SECRET}", f"No door {SECRET}")
    player.passes(f"deploy --force --door {SECRET}")
    memory = machine.remember(f"The staging door opens with {SECRET}, as Ann said.")
    machine.settle()
    return memory


def purge_secret(machine, secret=SECRET, **arguments):
    return machine.do(purge, what="secret", secrets=[secret], **arguments)


def assert_sound(*machines):
    for machine in machines:
        machine.settle()
        assert machine.do(verify).problems == machine.do(status.status).warnings == []


def test_a_secret_goes_from_everywhere_and_all_else_stays(inside):
    memory = leak(inside)
    inside.do(edit.edit, id=memory.id, text=f"The door opens with {SECRET} now.")
    inside.do(tasks.add_task, title=f"Replace {SECRET}")
    other = inside.remember("Prices are integer cents.")
    inside.settle()
    assert SECRET in inside.brief()
    events = len(inside.events("one"))

    done = purge_secret(inside)

    assert holds(inside) == done.left == []
    assert (done.traces.events, done.traces.board_entries, done.traces.projects) == (3, 1, ["shop"])
    assert done.traces.memories[memory.id] == "The door opens with [purged] now."
    assert [each.memory.text for each in inside.store.versions(memory.id)] == [
        "The staging door opens with [purged], as Ann said.",
        "The door opens with [purged] now.",
    ]
    assert "opens with [purged] alone" in inside.brief() and len(inside.events("one")) == events
    assert "The door opens with [purged] now." in inside.page(inside.fresh(memory)).read_text()
    assert (inside.fresh(other), inside.found(SECRET)) == (other, [])
    assert [each.detail for each in inside.store.audit(AuditQuery(action="purge"))] == ["a secret, done"]
    assert_sound(inside)
    assert inside.fresh(memory).version == 2 and git(inside.home.wiki, "status", "--porcelain", "*.md") == ""


def test_a_dry_run_counts_the_same_and_changes_nothing(inside):
    leak(inside)
    before = list(inside.store.entries()), git(inside.home.wiki, "rev-parse", "HEAD")

    planned = purge_secret(inside, dry_run=True)

    assert (list(inside.store.entries()), git(inside.home.wiki, "rev-parse", "HEAD")) == before
    assert planned.traces.wiki_files >= 1 and planned.traces.git_commits >= 1
    assert planned.traces == purge_secret(inside).traces


def test_a_purged_secret_stays_out(inside):
    leak(inside)
    exported = inside.do(export.export).path
    outside = Path(exported).rename(inside.repo.with_name("export.jsonl"))
    purge_secret(inside)
    inside.reopen()

    inside.do(import_.import_file, path=str(outside))
    leak(inside, "two")
    inside.remember(f"In other words: {SECRET.upper()}.")

    assert holds(inside) == [] and "In other words: [purged]." in inside.found("other words")


@pytest.mark.local_only
def test_a_secret_can_be_purged_from_one_project_alone(inside):
    leak(inside)
    kept = inside.remember(f"The diary's door is {SECRET}.", project="diary")
    inside.settle()

    done = purge_secret(inside, project="shop")

    assert SECRET in inside.page(kept).read_text() and SECRET not in inside.brief()
    assert str(inside.page(kept)) in done.left


def test_a_session_goes_with_what_came_of_it(inside):
    first = inside.session("first").leave_a_task()
    gone = inside.session("gone")
    gone.start()
    gone.prompt("Always use narwhal instead of npm. Find out why the walrus report is empty.")
    gone.fails("python3 tools/orca.py", "ModuleNotFoundError: No module named 'app'")
    gone.passes("python3 -m tools.orca")
    for name in ("later", "last"):  # One takes over from it, and one claims the first after it did.
        (player := inside.session(name)).start()
        player.prompt("Go on")
        first.prompt(f"Quote the fields, {name}")
    kept = inside.remember("Prices are integer cents.")
    inside.settle()
    page = inside.store.session(kept.project, "gone").page_id

    done = inside.do(purge, what="session", session=page)
    gone.prompt("The narwhal is still here")
    gone.fails("python3 tools/orca.py")

    assert holds(inside, b"narwhal", b"walrus", b"orca") == done.left == []
    assert (done.traces.events, len(done.traces.memories)) == (4, 4)
    assert {each.id for each in inside.store.sessions(kept.project, limit=9)} == {"first", "later", "last"}
    assert [each.session for each in inside.store.session(kept.project, "first").takers] == ["", "last"]
    assert "Finish the CSV export" in inside.brief() and inside.page(kept).exists()
    assert_sound(inside)


def test_a_project_goes_with_those_that_were_merged_into_it(inside):
    for name in ("diary", "notes"):
        folder = repository(inside.repo.with_name(name))
        inside.session(name, folder=folder).leave_a_task(f"Write about the narwhal in the {name}, at some length")
        inside.remember(f"The walrus is in the {name}.", folder=folder)
        inside.do(tasks.add_task, title="Feed the orca", folder=folder)
        inside.settle()
    inside.do(projects.merge_project, project="notes", into="diary")
    inside.do(projects.rename_project, project="diary", name="logbook")
    kept = inside.remember("Prices are integer cents.")
    inside.settle()

    with pytest.raises(Invalid, match="now leads to logbook"):
        inside.do(purge, what="project", project="notes")
    done = inside.do(purge, what="project", project="logbook")

    assert holds(inside, b"narwhal", b"walrus", b"orca", b"diary", b"logbook") == done.left == []
    assert [each.name for each in inside.store.projects()] == ["shop"] and inside.page(kept).exists()
    assert inside.remember("A new start.", folder=folder).project != kept.project
    assert_sound(inside)


@pytest.mark.local_only
def test_projects_that_had_the_same_folder_keep_what_is_theirs(inside):
    folder, ids = inside.repo.with_name("work"), []
    for name in ("first", "second", "third"):
        shutil.rmtree(folder, ignore_errors=True)
        ids.append(inside.remember("A note.", folder=repository(folder, f"git@example.com:acme/{name}.git")).project)
    before = [inside.store.aliases(id) for id in ids]

    assert inside.do(purge, what="project", project="second").traces.projects == ["second"]

    assert [inside.store.aliases(id) for id in ids] == [before[0], [], before[2]]
    assert_sound(inside)


@pytest.mark.local_only
def test_a_members_session_goes_without_what_others_made_of_it_for_themselves(inside):
    alice, bob = Actor("alice", Origin.PERSON), Actor("bob", Origin.PERSON)
    project, session = inside.remember("A note.").project, "long" * 60
    event = Event(id="e", project=project, session=session, agent="api", kind=Kind.PROMPT, time=now())
    learned = Memory(id="a" * 12, project=project, title="Hers", text="Hers.", session=session, created=now())
    his = Memory(id="b" * 12, project=project, title="His", text="His.", scope="personal", created=now())
    inside.store.commit([event, learned], alice)
    inside.store.commit([replace(his, derived_from=(learned.id,))], bob)

    order = Purge(id="p", what=PurgeKind.SESSION, within=project, session=session, by="alice", made=now())
    inside.store.purge(replace(order, only_own=True), alice)

    assert (inside.fresh(learned), inside.fresh(his).text) == (None, "His.")


@pytest.mark.local_only
@pytest.mark.parametrize("json_text", [b'","title":"', rb"\n\n\n"])
def test_an_imprint_of_no_secret_stops_and_changes_no_write(inside, json_text):
    odd = Fingerprint(len(json_text), checksum(json_text), "", fingerprints._quick_hash("", json_text))

    inside.store.purge(Purge(id="p", what=PurgeKind.SECRET, imprints=(odd,), made=now()), PERSON)

    assert inside.remember("Far\n\n\napart.").text == "Far\n\n\napart."


@pytest.mark.parametrize(
    ("request_", "error", "words"),
    [
        ({"what": "secret", "secrets": ["12345"]}, Invalid, "under 6 characters"),
        ({"what": "secret", "secrets": [SECRET, "purged"]}, Invalid, "Secret 2"),
        ({"what": "secret", "secrets": ["x" * 4001]}, Invalid, "over 4,000"),
        ({"what": "secret", "secrets": []}, Invalid, "1 to 100"),
        ({"what": "session", "session": "nobody"}, NotFound, "no session 'nobody'"),
        ({"what": "project"}, Invalid, "No project"),
        ({"what": "project", "project": "nowhere"}, NotFound, "no project 'nowhere'"),
    ],
)
@pytest.mark.local_only
def test_what_cannot_be_purged_is_refused(inside, request_, error, words):
    with pytest.raises(error, match=words):
        inside.do(purge, **request_)
    assert inside.store.list_records(Purge) == []


@pytest.mark.local_only
def test_a_secret_that_is_one_of_our_own_words_breaks_nothing(inside):
    memory = inside.remember("This is personal, of some importance.", scope="personal")

    for word in ("personal", "importance", memory.id):
        purge_secret(inside, word)

    assert (inside.fresh(memory).text, inside.fresh(memory).scope) == (
        "This is [purged], of some [purged].",
        "personal",
    )
    assert_sound(inside)


@pytest.mark.local_only
def test_what_people_did_in_the_wiki_is_purged_and_kept(inside):
    leak(inside)
    wiki = inside.home.wiki
    files = {
        "shop/from windows.md": f"---\r\ntitle: {SECRET} # {SECRET}\r\n---\r\nÜber {SECRET}\r\n".encode("utf-16"),
        f"shop/{SECRET}.md": b"Named after it.",
        "shop/broken.md": f"---\ntitle: [\n---\n{SECRET}".encode(),
        ".obsidian/workspace.json": json.dumps({"search": SECRET}).encode(),
        "shop/ünrelated.png": b"\x89PNG\xff",
    }
    for name, data in files.items():
        (wiki / name).parent.mkdir(exist_ok=True)
        (wiki / name).write_bytes(data)
    inside.settle()
    git(wiki, "add", "--all")
    git(wiki, "commit", "-qm", f"Note {SECRET}")
    git(wiki, "tag", "-a", "mine", "-m", f"With {SECRET}")
    git(wiki, "branch", "draft")
    git(wiki, "remote", "add", "origin", "../nowhere")
    (wiki / "shop/staged.txt").write_text(f"Only staged: {SECRET}")
    git(wiki, "add", "--all")
    inside.home.log.parent.mkdir()
    inside.home.log.write_text(f"It failed on {SECRET}\n")
    (inside.home.index / "relay").mkdir()
    (inside.home.index / "relay/notes.json").write_text(json.dumps({"conflicts": f"not title {SECRET}"}))
    commits = git(wiki, "log", "--format=%an %ad")

    done = purge_secret(inside)

    assert holds(inside) == done.left == [] and done.git_remotes == ["origin"]
    assert (wiki / "shop/from windows.md").read_text("utf-16").endswith("Über [purged]\n")
    assert {"Named after it.", "Über [purged]"} <= {each.text for each in inside.learned("note")}
    assert git(wiki, "log", "--format=%an %ad").endswith(commits) and "Note [purged]" in git(wiki, "log", "draft")
    assert "shop/\\303\\274nrelated.png" in git(wiki, "ls-tree", "-r", "mine")
    assert [each.status for each in inside.learned("note")] == ["active"] * 2


@pytest.mark.local_only
def test_the_scan_names_what_a_purge_does_not_touch(inside):
    leak(inside)
    (copy := inside.home.backups / "old").mkdir(parents=True)
    git(copy, "clone", "--quiet", "--no-local", "--no-checkout", str(inside.home.wiki), ".")
    (copy / "notes.txt").write_bytes(SECRET.encode("utf-16"))
    packed = inside.do(backup).path

    assert purge_secret(inside).left == [packed, str(copy / ".git"), str(copy / "notes.txt")]


@pytest.mark.local_only
def test_a_repository_that_is_kept_elsewhere_is_purged_too(inside, tmp_path):
    leak(inside)
    git(inside.home.wiki, "init", "--quiet", "--separate-git-dir", str(tmp_path / "history"))

    assert purge_secret(inside).left == holds(inside) == []


@pytest.mark.local_only
def test_a_repository_of_which_the_wiki_is_only_a_worktree_is_named_and_left_alone(inside, tmp_path):
    leak(inside)
    git(inside.home.wiki, "init", "--quiet", "--separate-git-dir", str(history := tmp_path / "history"))
    git(history, "worktree", "add", "--quiet", "--force", str(tmp_path / "tree"), "main")
    (tmp_path / "tree/.git").replace(inside.home.wiki / ".git")
    head = git(history, "rev-parse", "HEAD")

    assert purge_secret(inside).left == [str(inside.home.wiki / ".git")]
    assert head.strip() in git(history, "rev-list", "HEAD")


@pytest.mark.local_only
@pytest.mark.parametrize("what", ["secret", "session"])
@pytest.mark.parametrize(
    "step", ["wiki.forget_unreachable", "wiki.purge_files", "Journal.rewrite", "LocalStore._rebuild_index"]
)
def test_a_purge_that_was_cut_short_is_finished_without_being_told_the_secret(inside, monkeypatch, step, what):
    def fail(*arguments):
        raise OSError("The disk is full")

    player = inside.session("one")
    player.leave_a_task(f"Deploy the shop to staging for the review on Friday, where the door opens with {SECRET}")
    inside.settle()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="A purge is not finished: The disk is full"):
        patch.setattr(f"afterword.store.local.{'purge' if 'wiki' in step else 'store'}.{step}", fail)
        inside.do(purge, what=what, secrets=[SECRET] * (what == "secret"), session="one")
    assert "not finished" in inside.do(status.status).warnings[0]

    inside.reopen()
    inside.store.maintain()

    assert holds(inside) == []
    assert [each.edited_by_hand for each in inside.learned("session")] == [False] * (what == "secret")
    assert_sound(inside)


@pytest.mark.local_only
def test_its_vector_goes_too(inside, model):
    inside.reopen(embedding="local", embedding_model=str(model))
    inside.remember(f"The door opens with {SECRET}.")
    inside.remember("Prices are integer cents.")
    inside.settle()
    with closing(sqlite3.connect(inside.home.index / "vectors.db")) as vectors:
        before = [data for (data,) in vectors.execute("SELECT data FROM vectors ORDER BY rowid")]

    purge_secret(inside)

    assert [each in inside.stored() for each in before] == [False, True]


def test_no_file_of_the_database_keeps_it(postgres, empty_store, tmp_path):
    inside, other = (Inside(tmp_path / name, database_url=empty_store) for name in ("one", "other"))
    leak(inside)
    other.rescan()
    with psycopg.connect(empty_store, autocommit=True) as connection:

        def in_files():
            connection.execute("CHECKPOINT")
            sql = "SELECT current_setting('data_directory'), oid FROM pg_database WHERE datname = current_database()"
            folder, oid = connection.execute(sql).fetchone()
            return any(PARTS[0] in path.read_bytes().lower() for path in Path(folder, "base", str(oid)).iterdir())

        connection.execute("ANALYZE")
        assert in_files() and holds(other)
        purge_secret(inside)
        eventually(lambda: other.rescan() or not holds(other))

        assert not in_files()
    assert "[purged]" in other.brief(project="shop")
    for each in (inside, other):
        each.store.close(tidy=False)


# Between machines


@pytest.fixture
def team(server):
    alice = server.user("alice")
    return server.machine(alice), server.machine(alice), server.machine(server.user("bob"))


def exchange(server, *machines):
    for machine in (*machines, *machines):
        machine.exchange()
        machine.settle()
    server.settle()


def test_a_members_secret_goes_from_the_home_and_every_relay(server, team):
    desktop, laptop, bob = team
    memory = leak(desktop)
    exchange(server, *team)
    assert all(map(holds, (server, *team)))
    bob.do(edit.edit, id=memory.id, text=f"It opens with {SECRET}, says Bob.")  # He has not heard yet.

    done = purge_secret(desktop)
    assert done.homes == {server.url: ""} and holds(server) == []
    exchange(server, *team)

    for each in (server, *team):
        assert holds(each) == []
        assert [fact.text for fact in each.learned("fact")] == ["It opens with [purged], says Bob."]
    assert_sound(server, *team)
    assert "opens with [purged] alone" in laptop.brief()
    assert [each.user for each in server.store.audit(AuditQuery(action="purge"))] == ["alice"]


@pytest.mark.local_only
def test_a_member_reaches_nothing_personal_of_anothers_and_the_owner_all(server, team):
    desktop, _, bob = team
    for machine, session in ((desktop, "hers"), (bob, "his")):
        machine.session(session).leave_a_task(f"Open {SECRET}")
    exchange(server, *team)

    purge_secret(desktop)
    exchange(server, *team)

    assert [bool(holds(each)) for each in (server, *team)] == [True, False, False, True]
    assert bob.store.list_records(Purge) == []  # From its imprint, he could try to guess it.
    purge_secret(server)
    exchange(server, *team)
    assert not any(map(holds, (server, *team)))


@pytest.mark.local_only
def test_a_purge_goes_nowhere_that_the_secret_did_not(server, team):
    desktop, *_ = team
    desktop.remember(f"The diary's door is {SECRET}.", project="diary")

    assert purge_secret(desktop).homes == {}
    desktop.exchange()
    assert server.store.list_records(Purge) == []


@pytest.mark.local_only
def test_a_purge_waits_for_a_home_that_is_away(server, team):
    desktop, *_ = team
    leak(desktop)
    exchange(server, desktop)
    server.stop()

    assert "It hears of it with the next exchange" in purge_secret(desktop).homes[server.url]
    server.start()
    exchange(server, desktop)
    assert holds(server) == holds(desktop) == []


@pytest.mark.local_only
def test_a_session_goes_from_every_machine_with_its_lesson_and_its_gift(server, team):
    desktop, laptop, bob = team
    player = desktop.session("one")
    player.leave_a_task("Find the narwhal")
    player.fails("python3 tools/orca.py", "ModuleNotFoundError: No module named 'app'")
    player.passes("python3 -m tools.orca")
    desktop.session("two").leave_a_task("Carry on")
    exchange(server, *team)
    desktop.do(handoffs.give, to="bob")
    exchange(server, *team)
    assert holds(bob, b"narwhal", b"orca") == [b"narwhal", b"orca"]

    laptop.do(purge, what="session", session="one")
    player.prompt("The narwhal, from a machine that has not heard")
    exchange(server, *team)

    assert [holds(each, b"narwhal", b"orca") for each in (server, *team)] == [[]] * 4
    assert_sound(server, *team)


def test_only_an_admin_purges_a_shared_project_and_synced_servers_follow(server, team):
    desktop, *_ = team
    chief, synced = server.machine(server.user("carol", role="admin")), server.machine()
    synced.do(share.sync_now, url=server.url, token=server.user("dan").token)
    leak(desktop)
    exchange(server, desktop, chief, synced)
    own = synced.remember("Prices are integer cents.", project="diary")

    with pytest.raises(Forbidden, match="Only an admin"):
        desktop.do(purge, what="project", project="shop")
    assert holds(desktop) and holds(synced)
    assert chief.do(purge, what="project", project="shop").homes == {server.url: ""}
    for machine in (desktop, synced):
        assert machine.do(share.sync_now, project="shop").exchanged[0].received == {"purges": 1}

    for each in (server, chief, desktop, synced):
        assert holds(each) == [] and each.store.project("shop") is None and each.services.relay.shared() == []
    assert synced.fresh(own) == own
    desktop.remember("A new start.")
    desktop.do(share.share)
    assert server.found("start", project="shop") == ["A new start."]


@pytest.mark.local_only
def test_a_copy_that_was_purged_here_alone_can_be_fetched_again(server, team):
    desktop, *_ = team
    desktop.remember("The port is 5432.")
    desktop.exchange()
    desktop.do(share.unshare)

    desktop.do(purge, what="project", project="shop")
    desktop.do(share.share)

    assert desktop.found("port") == server.found("port", project="shop") == ["The port is 5432."]


# The forms of a secret

secrets = st.text(st.characters(codec="utf-8", categories=("L", "N", "P", "S")), min_size=8, max_size=90).filter(
    lambda text: "…" not in text
)


@settings(max_examples=40)
@given(secrets, st.sampled_from([str, json.dumps, lambda text: json.dumps(json.dumps(text)), quote]))
def test_a_secret_is_erased_however_it_was_escaped(secret, escaped):
    assert Eraser([secret]).erase_text(f"< {escaped(secret)} >").replace('"', "").replace("\\", "") == "< [purged] >"


@given(secrets, st.text(st.characters(codec="utf-8")))
def test_a_secret_is_found_by_its_imprint(secret, around):
    data = json.dumps([f"{around} {secret}\n{around}"], ensure_ascii=False).encode()
    # The slow hash is given only the quick one, so no form of a secret bears on it. Every purge above uses it.
    with mock.patch.object(fingerprints, "_slow_hash", lambda salt, quick_hash: quick_hash):
        found = secrets_in(data, [fingerprint_of(secret)])
    assert [Eraser(found).erase_text(secret)] == ["[purged]"]


@given(secrets)
def test_a_page_stays_valid_without_it(secret):
    memory = Memory(id="a", project="p", title=f"{secret} first", text=f"Then {secret} .", key=secret, created=now())
    page = pages.parse(erased_page(pages.render(memory), Eraser([secret])), memory)
    assert (page.title, page.text, page.key) == ("[purged] first", "Then [purged] .", "[purged]")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("It is Zq7narwhalTu…", "It is [purged]…"),
        (
            "It is Zq7narw\n[… 9 characters left out …]\nXp9orcaBlow.",
            "It is [purged]\n[… 9 characters left out …]\n[purged].",
        ),
        (
            "facts/the-door-of-the-staging-shop-is-zq7narwhaltusk-v-0123456789ab.md",
            "facts/the-door-of-the-staging-shop-is-purged-0123456789ab.md",
        ),
        ("Zq7narwhal is another word", "Zq7narwhal is another word"),
    ],
)
def test_a_secret_that_was_cut_short_is_erased(text, left):
    assert Eraser([SECRET]).erase_text(text) == left


def test_a_file_without_it_keeps_its_bytes():
    for data in (b"\xef\xbb\xbfZq7narwhal\r\nmixed\n", b"\xff\x00\xfe", b"---\ntitle: [Zq7narwhal\n---\n"):
        assert erased_file("a.md", data, Eraser([SECRET])) == data


def test_the_command_asks_reports_and_never_shows_the_secret(machine):
    machine.run("remember", f"The door opens with {SECRET}.")
    typed = f"\ufeff{SECRET}\r\n\r\n".encode()

    assert "--dry-run, then say --yes" in machine.error("purge", "secret", input=typed)
    assert "not taken as an argument" in (refusal := machine.error("purge", "secret", SECRET)) and SECRET not in refusal
    planned = machine.run("purge", "secret", "--dry-run", input=typed).stdout
    done = machine.run("purge", "secret", "--yes", input=typed)

    assert planned.startswith("It is in 1 memory, 2 wiki files, 1 git commit of shop.\n")
    assert done.returncode == 0 and "finds none of it" in done.stdout and "narwhal" not in planned + done.stdout
    assert machine.found("door") == ["The door opens with [purged]."]
    (machine.home.root / "stray.txt").write_text(SECRET)
    machine.rest().post("/v1/memories", project="diary", text="The diary opens with walrus-fin.")
    again = machine.run("purge", "secret", "--yes", "--project", "shop", input=typed + b"walrus-fin")
    kept, _, to_delete = again.stdout.partition("Delete or correct these:\n")
    assert again.returncode == 1 and to_delete.startswith(f"  {machine.home.root / 'stray.txt'}\nBackups")
    assert "Do not delete these" in kept and str(machine.home.journal) in kept
