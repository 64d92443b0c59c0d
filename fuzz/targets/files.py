"""Files in the data dir and in a repository."""

import json
import logging
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from afterword.board.routine_file import read_steps
from afterword.capture.delivery import Delivery
from afterword.capture.spool import Spool
from afterword.importers.bootstrap import draft_memories
from afterword.importers.bootstrap.repository import Repository
from afterword.memories.ops.lint import lint
from afterword.memories.promoted_rules import Rule, with_rule
from afterword.model.errors import Invalid
from afterword.model.memory import Memory, Status
from afterword.projects.checkout import examine_folder
from afterword.projects.remote_urls import normalise_remote
from afterword.projects.ssh_config import ssh_host_name
from afterword.store import front_matter
from afterword.store import page as pages
from afterword.store.local.journal import Journal, Position
from afterword.support.data_dir import DataDir
from afterword.support.settings import database_in, load_settings
from afterword.support.text_io import read_user_text
from afterword.text.symbols import definition

from fuzz import ROOT
from fuzz.trial import accepted, target, text_of
from tests.helpers.machine import FIXTURES

_BLANK = Memory(id="0123456789ab", project="p", title="Blank", text="", created=datetime(2026, 1, 1, tzinfo=UTC))
_PAGES = [
    *(path.read_text() for path in sorted((FIXTURES / "format-1/wiki").rglob("*.md"))),
    "---\n# mine\ntitle: >\n  Cents\ntags: [a, b]\npinned: yes\nstale_after: 2027-01-31\n"
    "links:\n- {type: fixes, to: x}\n"
    "anchors: [{file: a.py, symbol: f}]\ntrigger: {program: a, command: b}\nslot: s\nmax_length: 9\n...\nText [[x]].\n",
    "---\n{status: stale, importance: 0.5, key: k}\n---\nText",
    "No front matter.",
]


@target(_PAGES, longest=19_000)
def wiki_pages(place, data):
    text = text_of(data).replace("\r\n", "\n").replace("\r", "\n")
    memory = pages.parse(text, _BLANK)
    changed = replace(memory, status=Status.ARCHIVED, pinned=not memory.pinned, importance=0.25, text="New words.")
    try:
        rendered, revised = pages.render(memory), pages.revise(text, memory, changed)
        for page in (rendered, revised):
            assert len(pages.split(page)[0]) <= pages.MAX_FRONT_MATTER or pages.load(pages.split(page)[0])
    except Invalid:
        return
    with accepted():
        assert replace(pages.parse(rendered, _BLANK), title="", key="") == replace(memory, title="", key="")
        assert replace(pages.parse(revised, _BLANK), title="") == replace(changed, title="")


@target(
    [
        "---\ntitle: Plan: phase 2\nStale-After: March 4, 2023\ncreated: {{date}}\ntags:\n\t- a\n---\nText",
        '+++\ntitle = "Cents"\npinned = true\nstale_after = 2027-01-31\n[trigger]\nprogram = "a"\n+++\nText',
    ],
    longest=19_000,
)
def front_matter_by_hand(place, data):
    text = text_of(data).replace("\r\n", "\n").replace("\r", "\n")
    pages.parse(front_matter.normalise(text), _BLANK)


@target(["Preise in Cent, größer als null.".encode(name) for name in ("utf-8-sig", "utf-16", "utf-32-be", "cp1252")])
def encodings(place, data):
    with suppress(UnicodeError):
        read_user_text(data, lenient=True).encode()
    with suppress(UnicodeError):
        read_user_text(data).encode()


@target(_PAGES)
def hand_edits(place, data):
    """Whatever is saved in the wiki, the file stays as it is and all else goes on."""
    inside = place.inside
    (path := inside.home.wiki / "shop/by-hand.md").write_bytes(data)
    with accepted():
        inside.rescan()
        inside.search("cents"), inside.brief(), inside.do(lint)
    assert path.read_bytes() == data


@target((FIXTURES / "format-1/journal/00000001.jsonl").read_bytes().splitlines(keepends=True))
def journal_lines(place, data):
    """A damaged line costs only itself."""
    good = (FIXTURES / "format-1/journal/00000001.jsonl").read_bytes().partition(b"\n")[0]
    journal = Journal(place.write("journal/00000001.jsonl", b"%s\n%s\n" % (data, good)).parent)
    try:
        entries = [entry for entry, _ in journal.read(Position(1, 0))]
        assert len(entries) == data.count(b"\n") + 2 and entries[-1]
        end = journal.end
        journal.append(whole := list(filter(None, entries)))
        assert msgspec.json.encode([entry for entry, _ in journal.read(end)]) == msgspec.json.encode(whole)
    finally:
        journal.close()


def _spooled(place):
    checkout = examine_folder(str(place.inside.repo))[0]
    return [msgspec.json.encode(Delivery(checkout, [event])) for event in place.inside.events("earlier")]


@target(_spooled)
def spool_files(place, data):
    """A file is taken or set aside, and never holds up the rest."""
    inside = place.inside
    inside.home.spool.mkdir(exist_ok=True)
    (inside.home.spool / "1.json").write_bytes(data)
    logging.disable(logging.ERROR)  # Setting one aside is logged.
    try:
        with accepted():
            inside.services.hooks.drain_spool(seconds=60)
    finally:
        logging.disable(logging.NOTSET)
    assert not Spool(inside.home.spool).waiting()
    with accepted():
        inside.consolidate()
        inside.brief()


@target(
    [
        'port = 0\nhost = "::1"\npublic_url = "https://a.example"\nllm_uses = "facts, dream"\nweight_use = 0.5\n',
        'database_url = "postgresql://u:p@h/d"\nllm_url = "http://[::1]:1/v1"\noutput_days = 1\n',
    ]
)
def settings(place, data):
    found = load_settings(DataDir(place.write("config.toml", data).parent))
    assert "@" not in database_in(found) and found.slot_bytes > 0
    assert msgspec.json.decode(msgspec.json.encode(found), type=type(found)) == found


@target(
    ['project = "shop"\n[capture]\nexclude = ["secrets/", "*.[ch]", "!a/**/b", "\\\\#x"]\nallow = ["src/**"]\n'], 2000
)
def capture_rules(place, data):
    rules = examine_folder(str(place.write("repo/.afterword.toml", data).parent))[1]
    with accepted():
        rules.forbids("src/" + "a" * 60 + "/b/c/d/e/f/g/h.py")
        rules.forbids_command("cat secrets/key *.py")
        assert "!" in text_of(data) or "\\" in text_of(data) or rules.forbids(".env")


@target(
    [
        b'ref: refs/heads/main\n\xff..\n\xff[remote "origin"]\n\turl = https://u:p@example.com:8/a/b.git?x\n',
        b'gitdir: ../real\n\xff.\n\xff[remote "a"]\nurl = ../other\n[remote "b"]\nurl = git@example.com:a/b\n',
    ],
    longest=8000,
)
def git_files(place, data):
    """HEAD or a worktree's pointer, commondir and config."""
    first, common, config = [*data.split(b"\xff", 2), b"", b""][:3]
    shutil.rmtree(place.folder / "repo", ignore_errors=True)
    git_dir = "real" if first.startswith(b"gitdir") else "repo/.git"
    place.write("repo/.git" if git_dir == "real" else "repo/.git/HEAD", first)
    place.write(f"{git_dir}/commondir", common)
    place.write(f"{git_dir}/config", config)
    msgspec.json.encode(examine_folder(str(place.folder / "repo"))[0])


@target(
    ["git@example.com:acme/shop.git", "ssh://git@example.com:22/a/b/", "example.com/a/b.git?x#y", "file:///a"], 8000
)
def git_remotes(place, data):
    normalise_remote(url := text_of(data))
    if url.isprintable():
        assert "hunter2" in url.lower() or "hunter2" not in normalise_remote(f"https://me:hunter2@{url}")


@target(['Include conf.d/* config\nHost work !other w*\n  HostName "%h.example.com" # mine\nMatch host a,b\n'], 8000)
def ssh_configs(place, data):
    (folder := Path.home() / ".ssh").mkdir(exist_ok=True)
    # Only the scratch HOME is searched for what it includes.
    (folder / "config").write_bytes(data.replace(b"/", b"_").replace(b"~", b"_"))
    ssh_host_name("work")


@target(["Use pnpm.\xff# Rules\r\n\r\n- Be brief. <!-- afterword:a1 -->\r\n", "@a <b>\n```\n# c\xff```\nopen"], 5000)
def promoted_rules(place, data):
    """A rule, and the rules file that it goes into."""
    text, _, document = text_of(data).partition("\xff")
    if text.strip():
        added = with_rule(document, rule := Rule("0123456789ab", text), [])
        with accepted():
            assert with_rule(added, rule, []) == added


_REPOSITORY_FILES = (
    *("README.md", "CONTRIBUTING.md", "AGENTS.md", "docs/adr/0001-cents.md", ".cursor/rules/a.mdc"),
    *("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "composer.json", "Makefile"),
)


@target(
    [
        (ROOT / "README.md").read_text()[:1500],
        (ROOT / "pyproject.toml").read_text()[:600],
        "---\nglobs: a\n---\n# 1. Cents\n\nStatus: accepted\n\n## Decision\n\n"
        "Use [cents](x) `a <b>`_.\n\nTests\n=====\n\n```sh\nmake test\n```\n",
        '{"packageManager": "pnpm@9", "engines": {"node": "22"}, "scripts": {"test": "vitest"}}',
        "go 1.22\ntest: build\n\tgo test\n",
    ]
)
def repository_files(place, data):
    for name in _REPOSITORY_FILES:
        place.write(f"repo/{name}", data)
    checkout, rules = examine_folder(str(place.folder / "repo"))
    with accepted():
        assert all(draft.is_derived for draft in draft_memories(Repository(checkout.root, rules)))


@target(
    ["Cart.total\nclass Cart:\n    def total(self):\n        return 1\n", "add\npub int add(int a) const {\n}\nadd = 1"]
)
def symbols(place, data):
    symbol, _, source = text_of(data).partition("\n")
    assert set((definition(source, symbol[:200]) or "").splitlines()) <= set(source.splitlines())


@target(["steps:\n- {key: a, title: A, priority: 1}\n- key: b\n  needs: &n [a]\n- needs: *n\n", '[{"key": "a"}]'], 4000)
def routine_files(place, data):
    assert len(json.dumps(read_steps(str(place.write("routine.yaml", data))))) < 2**21
