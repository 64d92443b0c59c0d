"""A purge takes a secret as it was pasted and all that a session saved, and it holds wherever the data goes."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import msgspec
import pytest

from afterword.admin.ops import export
from afterword.admin.ops.backup import verify
from afterword.board.ops import signals, tasks
from afterword.importers.ops import import_
from afterword.memories.ops import edit, slots
from afterword.memories.ops.remember import remember
from afterword.model.board import Signal, Task
from afterword.model.errors import Invalid, Unavailable
from afterword.model.memory import AGENT
from afterword.model.purge import SLOW, Purge
from afterword.purge.ops import purge
from afterword.purge.pasted_secrets import secrets_in_lines
from afterword.redaction.cleaning import clean
from afterword.store import migrate
from afterword.store.purge.fingerprints import fingerprint_of, secrets_in
from afterword.support.data_dir import DataDir
from afterword.text.checksums import checksum

from tests.helpers.inside import Inside
from tests.helpers.machine import FIXTURES, git

SECRET = "heliotrope9083x"


@pytest.fixture
def other(tmp_path):
    yield (other := Inside(tmp_path / "other"))
    other.store.close(tidy=False)


def purge_secret(machine, secret=SECRET, **arguments):
    return machine.do(purge, what="secret", secrets=[secret], **arguments)


def exported(machine, name, **arguments):
    return str(Path(machine.do(export.export, **arguments).path).rename(machine.repo.with_name(name)))


@pytest.mark.parametrize(
    "form",
    [
        *(
            '"{}"',
            "'{}',",
            "{},",
            "- {}",
            "* `{}`",
            "2. {}",
            "“{}”",
            "{};",
            "{}.",
            "\u200b{}\u00a0",
            "**{}**",
            '["{}"]',
            "{}!",
            "({}).",
            "{}\\n",
            "\x1b[32m{}\x1b[0m",
        ),
        *("DB_PASSWORD={}", 'export KEY="{}"', '  "password": "{}",', "password: {} # old", "--token={}", "--token {}"),
        *(
            "Authorization: Bearer {}",
            "postgres://app:{}@db.example/x",
            "admin:{}",
            "<password>{}</password>",
            "| {} |",
        ),
        *('{{"token": "{}"}}', 'const key = "{}";', '"{}', "{} \\"),
    ],
)
def test_a_secret_is_read_as_people_paste_it(form):
    assert min(secrets_in_lines((form.format(SECRET),), exact=False), key=len) == SECRET


@pytest.mark.parametrize("secret", ["pin=1234", "blue moon rising", "dGhpcyBpcw==", "Xy7=abcdef", "p@ss;w0rd!"])
def test_a_secret_that_only_looks_wrapped_is_taken_whole(secret):
    assert secrets_in_lines((secret,), exact=False)[0] == secret


@pytest.mark.parametrize(
    "line", [f"admin,{SECRET},prod", f"the password is {SECRET}", f'["{SECRET}", "other1234"]', "password=postgres"]
)
def test_an_unclear_line_is_refused_unless_it_is_meant_as_it_is(line):
    with pytest.raises(Invalid, match="--exact") as refusal:
        secrets_in_lines((line,), exact=False)

    assert SECRET not in str(refusal.value) and secrets_in_lines((line,), exact=True) == [line]


@pytest.mark.contract
def test_a_secret_goes_in_base64_broken_over_lines_and_in_either_unicode_form(inside):
    encoded = [base64.b64encode(f"{user}:{SECRET}".encode()).decode() for user in ("a", "ab", "abc")]
    texts = [*encoded, f"{SECRET[:7]}\n  {SECRET[7:]}", f"{SECRET[:9]}\\\n{SECRET[9:]}", "cafe\u0301-walrus"]
    saved = [inside.remember(f"A note.\nIt is {text} now.") for text in texts]
    inside.settle()

    assert inside.do(purge, what="secret", secrets=[f'"{SECRET}",', "caf\u00e9-walrus"]).left == []

    assert all("[purged]" in inside.fresh(each).text for each in saved)
    assert not any(part in inside.stored() for part in (b"heliotr", b"9083x", b"walrus"))


def test_a_weak_password_cannot_be_tried_against_a_quick_hash_or_a_whole_checksum():
    stored = fingerprint_of("hunter22")

    assert hashlib.sha256(f"{stored.salt}hunter22".encode()).hexdigest()[:32].encode() not in msgspec.json.encode(
        stored
    )
    assert stored.checksum - SLOW == checksum(b"hunter22") % 32


@pytest.mark.parametrize(
    "text", ["hunter22", "pw=HUNTER22&x", "a\nhunter22", "mysql -phunter22", "%20hunter22", "是hunter22。"]
)
def test_a_weak_password_is_still_known_again(text):
    assert secrets_in(msgspec.json.encode([text]), [fingerprint_of("hunter22")]) == {"hunter22"}


@pytest.mark.contract
def test_format_1_tombstones_lose_their_quick_hashes_and_still_work(tmp_path, database_url):
    shutil.copytree(FIXTURES / "format-1-full", (home := DataDir(tmp_path / "data")).root)
    lines = [json.loads(line)["data"] for path in home.journal.iterdir() for line in path.read_text().splitlines()]
    [quick] = {each["hash"] for line in lines for each in line.get("imprints", ())}
    if database_url:
        migrate.to_postgres(home, database_url, clean)
        shutil.rmtree(home.backups)
    inside = Inside(tmp_path, home=home, database_url=database_url)

    inside.store.maintain()

    assert quick.encode() not in inside.stored() and inside.do(verify).problems == []
    assert inside.remember("Again: narwhal-tusk.", project="shop").text == "Again: [purged]."
    inside.store.close(tidy=False)


def save(agent, operation, tool, **arguments):
    """As an agent's call of one of our tools, which its hook then reports."""
    reply = agent.inside.do(operation, actor=AGENT, **arguments)
    agent.tool(f"mcp__afterword__{tool}", f"Saved as {getattr(reply, 'id', '')}.", **arguments)
    return reply


@pytest.mark.contract
def test_a_session_goes_with_all_that_it_saved_and_its_neighbour_keeps_its_own(inside):
    inside.do(slots.write_slot, name="focus", text="Ship the export.")
    gone, kept = inside.session("gone"), inside.session("kept")
    gone.prompt("Look into the deal")
    kept.prompt("Look into the prices")
    save(gone, remember, "remember", text="We are buying the walrus company.")
    own = save(kept, remember, "remember", text="Prices are integer cents.")
    gone.tool("mcp__afterword__search", f"{own.id} {own.text}", query="prices")
    save(gone, remember, "remember", text="The walrus deal closes in May.", project="diary")
    save(gone, slots.write_slot, "slot", name="focus", text="Ship the export.\nCall the narwhal bank.")
    save(gone, tasks.add_task, "task", title="Value the orca fleet")
    save(gone, signals.send_signal, "signal", text="The orca fleet is large.")
    inside.settle()

    done = inside.do(purge, what="session", session="gone")

    assert (done.left, done.doubtful) == ([], {})
    assert not [word for word in (b"walrus", b"narwhal", b"orca") if word in inside.stored()]
    assert inside.fresh(own) == own and "Ship the export." in inside.brief()
    assert inside.remember("We are buying the walrus company.").text == "We are buying the walrus company."
    inside.settle()
    assert inside.do(verify).problems == []


def test_without_a_hook_it_goes_by_who_was_at_work_and_says_where_that_is_unclear(inside):
    before = inside.remember("Saved before.", actor=AGENT)
    gone = inside.session("gone")
    gone.prompt("Look into the deal")
    inside.remember("We are buying the walrus company.", actor=AGENT)
    by_hand = inside.remember("Saved by the person.")
    inside.session("other").prompt("Look into the prices")
    unclear = inside.remember("Saved by either.", actor=AGENT)
    gone.reply("Done.")
    after = inside.remember("Saved afterwards.", actor=AGENT)

    done = inside.do(purge, what="session", session="gone")

    assert b"walrus" not in inside.stored() and list(done.doubtful) == [unclear.id]
    assert all(map(inside.fresh, (before, by_hand, unclear, after)))


@pytest.mark.contract
def test_an_export_has_the_board_and_the_tombstones(inside, other):
    inside.remember(f"The door opens with {SECRET}.")
    inside.session("gone").leave_a_task("Find the walrus")
    first = inside.do(tasks.add_task, title="Feed the orca")
    inside.do(signals.send_signal, text="The orca is fed.")
    inside.settle()
    old = exported(inside, "old.jsonl")
    other.do(import_.import_file, path=old)
    purge_secret(inside)
    inside.do(purge, what="session", session="gone")
    inside.do(tasks.finish_task, id=first.id, result="Done.")

    done = other.do(import_.import_file, path=exported(inside, "new.jsonl", project="shop"))
    other.do(import_.import_file, path=old)
    other.session("later", folder=inside.repo).prompt(f"Try {SECRET}")

    assert (done.purges, done.board_entries) == (2, 1)
    assert SECRET.encode() not in other.stored() and b"walrus" not in other.stored()
    shop = inside.store.project("shop").id
    for kind in (Task, Signal):
        assert other.store.list_records(kind, shop) == inside.store.list_records(kind, shop) != []


def test_one_projects_export_has_no_imprint_of_anothers_secret(inside, other):
    inside.remember("A note.")
    inside.remember(f"The diary opens with {SECRET}.", project="diary")
    purge_secret(inside)

    other.do(import_.import_file, path=exported(inside, "shop.jsonl", project="shop"))

    assert other.store.list_records(Purge) == []


def exchange(server, *machines):
    for machine in (*machines, *machines):
        machine.exchange()
        machine.settle()
    server.settle()


@pytest.mark.contract
def test_a_member_purges_a_common_word_only_from_what_they_wrote(server):
    alice, bob = (server.machine(server.user(name)) for name in ("alice", "bob"))
    hers, his = alice.remember("My code word is approval."), bob.remember(f"Deploys need approval and {SECRET}.")
    exchange(server, alice, bob)

    done = alice.do(purge, what="secret", secrets=["approval", SECRET])
    exchange(server, alice, bob)
    later = bob.remember("Refunds need approval too.")
    exchange(server, bob, alice)
    alice.do(edit.edit, id=later.id, text="Refunds need approval by two.")
    exchange(server, alice, bob)

    assert done.only_own and done.left
    for each in (server, alice, bob):
        assert [each.fresh(memory).text for memory in (hers, his, later)] == [
            "My code word is [purged].",
            "Deploys need approval and [purged].",
            "Refunds need approval by two.",
        ]


def test_an_admin_can_purge_a_common_word_from_all(server):
    carol, bob = server.machine(server.user("carol", role="admin")), server.machine(server.user("bob"))
    bob.remember("The code word is swordfish.")
    exchange(server, bob, carol)

    assert purge_secret(carol, "swordfish").left == []
    exchange(server, carol, bob)

    assert not any(b"swordfish" in each.stored() for each in (server, carol, bob))


@pytest.mark.parametrize("what", ["secret", "session", "project"])
@pytest.mark.parametrize("how", ["sync", "sync with a copy", "git"])
def test_a_purged_page_that_comes_back_is_taken_out_again(inside, tmp_path, what, how):
    kept = inside.remember("Prices are integer cents.", project="diary")
    agent = inside.session("one")
    agent.prompt(f"Open the door with {SECRET}")
    memory = save(agent, remember, "remember", text=f"The door opens with {SECRET}.")
    inside.settle()
    old = shutil.copytree(inside.home.wiki, tmp_path / "other machine")
    arguments = {"secret": {"secrets": [SECRET]}, "session": {"session": "one"}, "project": {"project": "shop"}}
    inside.do(purge, what=what, **arguments[what])
    facts = [each.text for each in inside.learned("fact")]

    if how == "git":
        git(inside.home.wiki, "pull", "-q", "--no-rebase", "--allow-unrelated-histories", "-X", "theirs", old, "main")
    else:
        shutil.copytree(old / "shop", inside.home.wiki / "shop", dirs_exist_ok=True)
    if how == "sync with a copy":
        page = inside.home.root / memory.path
        page.rename(page.with_suffix(".sync-conflict-20260101-101500-ABCDEFG.md"))
    inside.rescan()
    inside.store.maintain()

    assert b"heliotrope" not in inside.stored() and not list(inside.home.wiki.rglob("*heliotrope*"))
    assert [each.text for each in inside.learned("fact")] == facts and inside.page(kept).exists()


def test_a_purge_leaves_a_merge_to_the_person_and_finishes_after_it(inside):
    inside.remember(f"The door opens with {SECRET}.")
    inside.settle()
    (merging := inside.home.wiki / ".git/MERGE_HEAD").write_text(git(inside.home.wiki, "rev-parse", "HEAD"))

    with pytest.raises(Unavailable, match=r"not finished.*git merge --abort"):
        purge_secret(inside)
    merging.unlink()
    inside.reopen()
    inside.store.maintain()

    assert b"heliotrope" not in inside.stored()


def test_no_scan_is_clean_while_a_part_of_the_line_is_stored_as_a_secret(inside):
    inside.remember(f"The walrus door takes {SECRET}.")

    assert purge_secret(inside, f"admin/{SECRET}").is_part_left
    assert not purge_secret(inside).is_part_left and SECRET.encode() not in inside.stored()


def test_a_pin_of_the_persons_stays_when_a_session_that_repeated_it_is_purged(inside):
    (agent := inside.session("gone")).prompt("Look at the prices")
    pin = inside.remember("Prices are integer cents.", pinned=True)
    save(agent, remember, "remember", text=pin.text)

    inside.do(purge, what="session", session="gone")

    assert inside.fresh(pin).text == pin.text


def test_what_a_purged_session_had_superseded_is_active_again(inside):
    old = inside.remember("The port is 1.", actor=AGENT)
    (agent := inside.session("gone")).prompt("Move the port")
    save(agent, remember, "remember", text="The port is 2.", links=[{"type": "supersedes", "to": old.id}])

    inside.do(purge, what="session", session="gone")

    assert inside.found("port") == [old.text]


def test_a_task_that_no_hook_saw_goes_with_the_session_that_was_at_work(inside):
    (agent := inside.session("gone")).prompt("Plan the work")
    inside.do(tasks.add_task, title="Count the walrus stock", actor=AGENT)
    agent.reply("Planned.")

    inside.do(purge, what="session", session="gone")

    assert b"walrus" not in inside.stored()


def test_a_slot_goes_with_the_session_that_wrote_it_while_another_was_at_work(inside):
    inside.do(slots.write_slot, name="focus", text="")
    inside.session("kept").prompt("Look around")
    (agent := inside.session("gone")).prompt("Note the focus")
    save(agent, slots.write_slot, "write_slot", name="focus", text="Count the walrus stock.")

    assert inside.do(purge, what="session", session="gone").doubtful == {}
    assert b"walrus" not in inside.stored()
