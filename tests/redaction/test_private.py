"""A value in `<private>` is stored nowhere, and code that looks like the tag loses nothing."""

import base64
import json
from urllib.parse import quote

import pytest

from afterword.board.ops import tasks
from afterword.capture.ops import events
from afterword.importers.ops import import_
from afterword.model.memory import AGENT, Actor, Origin
from afterword.purge.ops import purge
from afterword.redaction.cleaning import clean
from afterword.redaction.private_values import PrivateValues

from tests.helpers.machine import eventually, git, stored_bytes

VALUE, PLAIN = "plum&fiddle/73", "plum73fiddle"


@pytest.mark.parametrize(
    "code",
    [
        "let key: PKey<Private> = load(); then sign it",
        "fn new() -> Result<Key<private>, Error> { todo!() }",
        "key.into::<Private>() and on",
        "#include <private>\nint main() {}",
        "<repository><private>true</private><name>shop</name></repository>",
        "usage: keygen <public> <private> [options]",
        "The log shows <private> instead of the name.",
        "cp key <private>/keys and go on",
        "<Private>{children}</Private>",
        "<Private>\n  <Dashboard />\n</Private>",
        "How does the <private> tag work? Explain it.",
        "Wrap it in `<private>` and `</private>`, or `use <private> once`.",
        "```xml\n<private>\n```\nWhy is this not closed?",
    ],
)
def test_code_that_looks_like_the_tag_is_kept_whole(code):
    assert clean(code) == code


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <Private>b</Private> c", "a [private] c"),
        ("a <private >b</ private> c", "a [private] c"),
        ('a <private reason="legal">b</private> c', "a [private] c"),
        ('a <private>{"pin": 4821}</private> c', "a [private] c"),
        ("pw<private>b</private> c", "pw[private] c"),
        ("pw<private>never closed", "pw[private]"),
        ("a <private>b<private> c", "a [private]"),
        ("a <private>Key<Private> b</private> c", "a [private] c"),
        ("Key<Private> and <private>b</private> c", "Key<Private> and [private] c"),
        ("```\nkey = <private>b</private>\n```", "```\nkey = [private]\n```"),
        ("`<private>b</private>` c", "`[private]` c"),
    ],
)
def test_the_tag_is_honoured_as_people_type_it(text, kept):
    assert clean(text) == kept


def test_a_log_that_prints_the_tag_loses_nothing(inside):
    inside.session("one").fails("log show", "error: user <private> cannot open the walrus store")

    assert inside.events("one")[0].text.endswith("cannot open the walrus store")


@pytest.mark.parametrize(
    ("private", "repeated", "gone"),
    [
        (VALUE, f"login -p{VALUE}", "fiddle"),
        (VALUE, f"open https://example.com/?next={quote(VALUE, safe='')}", "fiddle"),
        (VALUE, "login " + VALUE.upper().replace("&", "\\&"), "fiddle"),
        (VALUE, f"echo {base64.b64encode(VALUE.encode()).decode()}", base64.b64encode(b"plum&fiddle").decode()[:12]),
        (VALUE, f"echo {'x' * 145} {VALUE}", "plum"),
        ("the door opens with swordfish", "open swordfish", "swordfish"),
        ("user: quokka\npin: 4821", "enter 4821 for quokka", "quokka"),
        ("user: quokka\npin: 4821", "enter 4821 for quokka", " 4821"),
        ("We are buying Marrowgate next May, and nobody may know.", "mkdir marrowgate", "marrowgate"),
        ("card 4821 7730 1195", "charge 482177301195", "482177301195"),
        ("we will buy marrowgate in the spring of next year", "mkdir marrowgate_deal", "marrowgate"),
        ("合言葉はhakone55です", "enter hakone55", "hakone"),
        ("пароль ёжик", "echo ЁЖИК", "ёжик"),
    ],
)
def test_a_private_value_is_hidden_when_the_agent_repeats_it(inside, private, repeated, gone):
    agent = inside.session("one")
    agent.prompt(f"Log in with <private>{private}</private> and restart the box.")
    inside.reopen()

    agent.fails(repeated, f"error: {repeated} was refused")
    agent.tool("TodoWrite", todos=[{"content": f"Try {repeated}", "status": "pending"}])
    agent.reply(f"I ran {repeated} and restarted the box.")
    inside.remember(f"To restart the box, {repeated}", actor=AGENT)
    inside.do(tasks.add_task, title=f"Then {repeated}"[:190], actor=AGENT)
    inside.settle()

    stored = inside.stored().decode(errors="replace").lower()
    assert gone.lower() not in stored and "and restarted the box" in stored


def test_ordinary_words_are_hidden_only_in_their_session_and_never_inside_others(inside):
    agent = inside.session("one")
    agent.prompt(f"Use staging, where <private>the staging password is cat, or else {VALUE}</private>")

    agent.reply("The staging password, cat, is in the catalogue.")
    inside.session("two").reply(f"A cat knows {VALUE}.")

    assert inside.events("one")[-1].text == "The staging password, [private], is in the catalogue."
    assert inside.events("two")[-1].text == "A cat knows [private]."


def test_it_is_hidden_in_a_key_a_quiet_commit_and_an_agents_own_notes(inside, tmp_path):
    agent = inside.session("one")
    agent.prompt(f"Use <private>{PLAIN}</private>")
    git(inside.repo, "commit", "-q", "--allow-empty", "-m", f"Rotate {PLAIN}")
    (notes := tmp_path / "notes.md").write_text(f"The login is {PLAIN}.")

    agent.passes("git commit -q -F message")
    inside.remember("The box has a login.", key=f"login {PLAIN}", actor=AGENT)
    inside.do(import_.import_file, path=str(notes))

    assert inside.events("one")[-1].commit.endswith("Rotate [private]") and b"fiddle" not in inside.stored()


def test_a_secret_that_was_seen_once_is_known_for_the_rest_of_its_session(inside):
    agent = inside.session("one")
    agent.passes("cat .env", "DB_PASSWORD=maple-otter-lantern")
    agent.reply("It is running. What is the admin password?")

    agent.prompt("quiet harbour bells")
    agent.reply("Both quiet harbour bells and maple-otter-lantern worked. Can you paste the API key?")
    agent.prompt("skip that")
    inside.remember("The box takes maple-otter-lantern.", actor=AGENT)

    assert not [word for word in (b"otter", b"harbour") if word in inside.stored()]
    assert inside.events("one")[-1].text == "skip that"


def test_a_private_name_does_not_lift_an_exclusion(inside):
    (inside.repo / ".afterword.toml").write_text('[capture]\nexclude = ["quokka/"]')
    agent = inside.session("one")
    agent.prompt("Look at <private>quokka</private>")

    agent.passes("cat quokka/list.csv", "A walrus")

    assert b"walrus" not in inside.stored()


def test_one_users_private_value_changes_nothing_of_anothers(server):
    server.user("alice"), server.user("bob")
    for number, (user, text) in enumerate([("alice", f"<private>{VALUE}</private>"), ("alice", VALUE), ("bob", VALUE)]):
        event = {"id": str(number), "project": "shop", "session": user, "kind": "prompt", "text": f"Use {text}"}
        server.do(events.add_events, actor=Actor(user, Origin.PERSON), events=[event])

    assert [server.events(user)[-1].text for user in ("alice", "bob")] == ["Use [private]", f"Use {VALUE}"]


def test_an_import_hides_it_in_a_subagents_file_that_comes_first(inside, tmp_path):
    def write(path, text, **fields):
        record = {"type": "user", "sessionId": "one", "uuid": path.stem, "cwd": str(inside.repo), **fields}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({**record, "message": {"content": text}}))
        return str(path)

    parent = write(tmp_path / "one.jsonl", "Log in as <private>quokka</private>")
    child = write(tmp_path / "one/subagents/agent-1.jsonl", "Log in as quokka, and report", isSidechain=True)

    assert [inside.do(import_.import_file, path=path).added for path in (child, parent)] == [1, 1]
    assert b"quokka" not in inside.stored()


def test_the_hashes_go_with_a_purge_and_with_time(inside, monkeypatch):
    inside.session("one").prompt(f"Use <private>{PLAIN}</private> and <private>quokka</private>")

    inside.do(purge, what="secret", secrets=[PLAIN])
    assert PrivateValues(inside.home.private_values).hide(f"{PLAIN} quokka", "one") == f"{PLAIN} [private]"
    monkeypatch.setattr("afterword.redaction.private_values.KEPT_DAYS", 0)
    inside.services.private_values.forget()

    assert inside.home.private_values.read_bytes() == b""


def test_the_spool_never_holds_it(machine):
    (machine.home.root / "format").write_text("99\n")  # No server starts.

    machine.hook("UserPromptSubmit", prompt=f"Log in with <private>{VALUE}</private>")
    eventually(lambda: len(list(machine.home.spool.glob("*.json"))) == 1)
    machine.hook("Stop", last_assistant_message=f"I used {VALUE} to log in.")
    eventually(lambda: len(list(machine.home.spool.glob("*.json"))) == 2)

    assert b"I used [private] to log in." in (stored := stored_bytes(machine.home)) and b"fiddle" not in stored
