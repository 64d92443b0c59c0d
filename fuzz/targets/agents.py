"""What agents and other memory tools write: hooks' payloads, transcripts, exports and config files."""

import json
import tomllib
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml

from afterword.admin.ops.export import export
from afterword.agents import AGENTS
from afterword.agents.config import jsonc
from afterword.agents.config.edits import Json5Edit, JsonEdit, TomlEdit, YamlEdit
from afterword.agents.config.entries import HOOK_NAME, Launchers
from afterword.agents.instructions_note import InstructionsNoteEdit
from afterword.agents.payload import Payload
from afterword.capture.delivery import Delivery, HookCall, read_call, read_withheld
from afterword.capture.events import MAX_FILES, MAX_MESSAGE, MAX_STEPS
from afterword.importers.ops.import_ import import_file
from afterword.model.event import now
from afterword.redaction.private_values import PrivateValues
from afterword.support.data_dir import DataDir
from afterword.text.packing import MAX_BYTES
from afterword.text.strings import FENCE

from fuzz.trial import accepted, target, text_of
from tests.helpers.machine import FIXTURES

THEN = "2025-03-04T05:06:07Z"


def _recordings():
    """Lines of `[agent, hook, payload]`."""
    for path in sorted(FIXTURES.glob("*/hooks*.jsonl")):
        agent, calls = AGENTS[path.parent.name], map(json.loads, path.read_text().splitlines())
        lines = [
            json.dumps([agent.name, each["event"], each["payload"]]) for each in calls if each["event"] in agent.hooks
        ]
        yield [line for line in lines if len(line) < 4000]


def _calls(place, data):
    for line in data.split(b"\n")[:20]:
        if isinstance(call := Payload.parse(line).value, list) and len(call) == 3:
            with suppress(RecursionError):
                payload = json.dumps(call[2]).replace("/home/dev/project", str(place.folder / "shop")).encode()
                fields = [str(call[0]), str(call[1]), "minted", repr(now().timestamp()), "", "", ""]
                yield HookCall.parse(fields, payload)


@target(lambda _: [line for lines in _recordings() for line in lines])
def hook_payloads(place, data):
    home = DataDir(place.folder / "hooks")
    for call in _calls(place, data):
        read_withheld(call)
        if delivery := read_call(call, home, PrivateValues(home.private_values)):
            assert msgspec.json.decode(msgspec.json.encode(delivery), type=Delivery) == delivery
            for event in delivery.events:
                assert event.id and event.session and len(event.text) < MAX_MESSAGE + 100
                assert len(event.files) <= MAX_FILES and len(event.plan) <= MAX_STEPS


@target(lambda _: ["\n".join(lines[:10]) for lines in _recordings()])
def sessions(place, data):
    """From hooks to the store, to pages, and to the next session's brief."""
    inside = place.inside
    for call in _calls(place, data):
        inside.hook(call.agent, call.hook, call.payload.value)
    with accepted():
        inside.consolidate()
        brief = inside.session(f"next-{next(inside.numbers)}").start()
    assert len(brief.encode()) <= MAX_BYTES
    assert brief.count(f"</{FENCE}>") == brief.count(f"<{FENCE}>") and (not brief or brief.endswith(f"</{FENCE}>"))


def imported_once(place, path):
    place.inside.do(import_file, path=str(path), again=True)
    with accepted():
        again = place.inside.do(import_file, path=str(path), again=True)
        assert not again.added
        place.inside.consolidate()
        place.inside.search("fix the cart", all_projects=True)


def _transcripts(_):
    for path in sorted(FIXTURES.glob("*/transcript*.jsonl")):
        first, *rest = (line for line in path.read_bytes().splitlines() if len(line) < 4000)
        yield from (b"\n".join([first, *rest[at : at + 8]]) for at in range(0, len(rest), 8))
    yield (FIXTURES / "opencode/transcript.json").read_bytes()


@target(_transcripts)
def transcripts(place, data):
    imported_once(place, place.write("transcript.jsonl", data))


def _peers_exports(_):
    note = {"id": "m1", "title": "Cents", "content": "Prices are cents.", "createdAt": THEN, "project": "shop"}
    note |= {"files": ["cart.py"], "supersedes": ["m0"], "confidence": 0.5, "forgetAfter": THEN, "steps": ["a"]}
    seen = {"id": "o1", "timestamp": THEN, "title": "Bash", "narrative": '{"command":"pytest"} | 1 failed'}
    sessions = [{"id": "s1", "project": "shop", "cwd": "/home/dev/shop"}]
    kinds = dict.fromkeys(("memories", "lessons", "summaries", "routines"), (note,))
    yield json.dumps(
        {"version": "0.9", "exportedAt": THEN, "sessions": sessions, "observations": {"s1": [seen]}} | kinds
    )
    row = {"id": 1, "content_session_id": "s1", "memory_session_id": "m1", "project": "shop", "created_at": THEN}
    tables = {
        "sessions": {"platform_source": "claude"},
        "observations": {"type": "bugfix", "narrative": "Round up.", "facts": '["a"]', "files_modified": '["a.py"]'},
        "summaries": {"request": "Fix the cart", "learned": "Cents."},
        "prompts": {"prompt_text": "Fix the cart"},
        "tool_uses": {
            "tool_use_id": "t1",
            "cwd": "/home/dev/shop",
            "tool_name": "Bash",
            "tool_input": '{"command": "ls"}',
        },
    }
    yield json.dumps({"exportedAt": THEN} | {name: [row | own] for name, own in tables.items()})
    kept = {"id": "u1", "memory": "Use pnpm.", "created_at": THEN, "expiration_date": THEN}
    yield json.dumps({"results": [kept | {"metadata": {"project": "shop", "cwd": "/home/dev/shop", "type": "rule"}}]})


@target(_peers_exports)
def peers_exports(place, data):
    imported_once(place, place.write("export.json", data))


@target(
    [
        "---\nname: cents\ndescription: Plan: phase 2\nmetadata:\n  type: feedback\n---\nUse cents. [[other]]\n",
        "---\ntitle: Cents\ntype: note\npermalink: main/cents\n---\n- [fact] Cents #money\n- relates_to [[Cart]]\n",
        f"---\ngenerated: {{by: 'process:ai-memory/2', at: '{THEN}'}}\nstale_after: 2027-01-31\n---\n# Cents\nYes.",
    ]
)
def peers_pages(place, data):
    page = place.write("notes/0a/1b/gotchas/note.md", data)
    place.write("notes/0a/1b/_meta.md", data)
    for peer in ("markdown", "basic-memory", "claude-code-memory", "ai-memory"):
        place.inside.do(import_file, path=str(page.parents[1]), agent=peer)


def _own_export(place):
    place.inside.consolidate()
    header, *records = Path(place.inside.do(export).path).read_text().replace("shop", "other").splitlines()
    return ["\n".join([header, *records]), *(f"{header}\n{record}" for record in records)]


@target(_own_export)
def own_exports(place, data):
    before = set(place.folder.rglob("*.md"))
    imported_once(place, place.write("own.jsonl", data))
    assert all(path.is_relative_to(place.inside.home.wiki) for path in set(place.folder.rglob("*.md")) - before)


def _edits(place, *kinds):
    launchers = Launchers(Path("/data dir/bin", HOOK_NAME), Path("/data dir/bin/afterword-mcp"))
    edits = [edit for agent in AGENTS.values() for edit in agent.config_edits(place.folder / "config", launchers)]
    return [edit for edit in edits if type(edit) in kinds]


def _check_edit(edits, text, load):
    """Whatever a person has in the file is still there with our entry, and after it."""
    edit = edits[len(text) % len(edits)]
    try:
        added = edit.add(text)
    except (ValueError, RecursionError):  # Setup names the file, and changes none.
        return
    with accepted():
        assert edit.add(added) == added
        removed = edit.remove(added)
        assert edit.remove(removed) == removed
        try:
            own = _leaves(load(text))
        except (ValueError, RecursionError, yaml.YAMLError):
            return
        if "afterword" not in text:
            assert own <= _leaves(load(added)) and own == _leaves(load(removed))
            assert "afterword" not in removed


def _leaves(value, path=()):
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in _leaves(item, (*path, repr(key)))}
    if isinstance(value, list):
        return {leaf for item in value for leaf in _leaves(item, path)}
    return set() if value is None else {(path, repr(value))}


_JSON_CONFIGS = [
    '{\n  // mine\n  "hooks": {"Stop": [{"hooks": [{"command": "say"}]}]}, /* and */\n  "mcpServers": {"a": {},},\n}\n',
    '{"permissions": {"allow": ["Bash"]}, "mcp": null, "plugin": [], "context_servers": {"x": {"args": [1.5]}}}',
    "{plugins: {load: {paths: ['a']}, entries: {}}, n: +1, // json5\n}",
]


@target(_JSON_CONFIGS, longest=8000)
def json_configs(place, data):
    text = text_of(data)
    with suppress(ValueError, RecursionError):
        plain = json.loads(text)
        assert _leaves(jsonc.parse(text).value) == _leaves(plain)
    _check_edit(_edits(place, JsonEdit), text, lambda text: jsonc.parse(text or "{}").value)
    _check_edit(_edits(place, Json5Edit), text, lambda text: jsonc.parse(text or "{}", json5=True).value)


@target(
    [
        "# mine\nmodel: a\nread:\n  - A.md  # why\n  - 'B.md'\nextensions:\n  x: {enabled: true}\nnote: |\n  text\n",
        "---\nread: A.md\nhooks:\n  pre_llm_call:\n  - command: say\nmcp_servers:\nbase: &b [1]\nmore: *b\n",
        "{read: [A.md], extensions: {}, hooks: ~}\n",
    ],
    longest=2000,
)
def yaml_configs(place, data):
    _check_edit(_edits(place, YamlEdit), text_of(data).replace("\r\n", "\n"), yaml.safe_load)


@target(
    ['model = "a" # mine\n[mcp_servers.x]\ncommand = "x"\n[[a]]\nb.c = 1\n', "mcp_servers = {x = {}}\n"], longest=2000
)
def toml_configs(place, data):
    _check_edit(_edits(place, TomlEdit), text_of(data), tomllib.loads)


@target(["# Rules\n\nBe brief.\n", "<!-- afterword: begin -->\nold\n<!-- afterword: end -->\nMine."])
def rules_files(place, data):
    _check_edit([InstructionsNoteEdit(place.folder)], text_of(data), str.split)
