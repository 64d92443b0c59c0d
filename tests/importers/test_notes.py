"""Imported notes keep their meaning: their status, their code, their links and their front matter."""

import base64
import os
import shutil

import pytest

from afterword.agents.payload import Payload
from afterword.importers.documents import parse_document
from afterword.importers.note_status import status_of_note
from afterword.importers.ops import bootstrap
from afterword.importers.peers import PEERS
from afterword.importers.upsert import Draft, Upserter
from afterword.memories.ops import edit
from afterword.model.memory import MAX_TEXT, Status

from tests.helpers.peer_data import agentmemory, build, imported, note, reasons, write
from tests.helpers.transcripts import take

DATA = base64.b64encode(b"a picture of a walrus, " * 60).decode()
CODE = [
    "```toml\n[[servers]]\n```",
    "````md\n```\n[[servers]]\n```\n[our racks](servers.md)\n````",
    "~~~\n[[servers]]\n~~~",
    "    [[servers]]\n    name = 1",
    "\t[[servers]]",
    "1. Add:\n\n   ```\n   [[servers]]\n   ```",
    "> ```\n> [[servers]]\n> ```",
    "<details>\n```\n[[servers]]\n\n```\n</details>",
    "<pre>\n[[servers]]\n</pre>",
    "Add `[[servers]]`, or ``a ` and [[servers]]``.",
    "| Key | Use |\n|---|---|\n| `[[servers]]` | Racks |",
    f"```\n{DATA}\n```",
    f"Use `{DATA}`.",
    "```\n[[servers]]",
]


@pytest.fixture
def vault(inside, tmp_path):
    """Imports these files as a folder, and returns the memories by file."""

    def load(files):
        for name, text in files.items():
            write(tmp_path / "vault" / name, text)
        take(inside, tmp_path / "vault")
        return {each.imported_from.partition("/vault/")[2]: each for each in imported(inside)}

    return load


def targets(inside, memory):
    edges = [edge for edge in inside.store.edges([memory.id]) if edge.source == memory.id]
    return {inside.store.memory(edge.target).imported_from.partition("/vault/")[2] for edge in edges}


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("---\nStatus: REJECTED\n---\n", "rejected"),
        ("---\nstatus: [accepted, deprecated]\n---\n", "deprecated"),
        ("---\nstate: 🚧 Draft\n---\n", "draft"),
        ("---\nadr-status: in_review\n---\n", "in review"),
        ("---\nmetadata:\n  status: superseded-by-0012\n---\n", "superseded"),
        ("---\nstatus: accepted\nsupersededBy: [[0012]]\n---\n", "superseded"),
        ("---\ndraft: true\n---\n", "draft"),
        ("---\ntags: [db, status/rejected]\n---\n", "rejected"),
        ("---\nsummary: Plan: not YAML\nstatus:\n  - rejected\n---\n", "rejected"),
        ("+++\ndraft = true\n+++\n", "draft"),
        ("## Status\n\nAccepted\n\nSuperseded by [12. Other](0012.md)\n\n## Context\n", "superseded"),
        ("## 2. Status\n\nThis record was withdrawn.\n\n## Context\n", "withdrawn"),
        ("## Status: Proposed\n\n## Context\n", "proposed"),
        ("Status\n------\n\n~~Accepted~~ Deprecated in 2024\n\nContext\n-------\n", "deprecated"),
        ("* **Status:** `rejected`\n\n", "rejected"),
        ("**Status**\n\nNot accepted\n\n", "not accepted"),
        ("status:: obsolete\n\n", "obsolete"),
        ("| Date | 2024 |\n|---|---|\n| Status | Rejected |\n\n", "rejected"),
        ("| Status | Date |\n|---|---|\n| Rejected | 2024 |\n\n", "rejected"),
        ("---\nstatus: accepted\ndraft: false\nsuperseded_by:\nrejected: MySQL\nsupersedes: 3\n---\n", ""),
        ("## Status\n\nProposed 2024-01-02\nAccepted 2024-02-01\n\n## Context\n", ""),
        ("## Status\n\nAccepted. Supersedes the deprecated 3; rejected options are below.\n\n## Context\n", ""),
        ("## Status\n\n- [x] Accepted\n- [ ] Rejected\n\n## Context\n", ""),
        ("```yaml\nstatus: rejected\n```\n", ""),
        ("Status: 409 means that the order was rejected.\n", ""),
        ("# Webhooks\nThe payload has these fields.\n\n- id: 7\n- status: expired\n\n", ""),
        ("# Webhooks\n- status: active\n- status: expired\n\n", ""),
        ("# Webhooks\nThe API answers:\n\nStatus: rejected\n\n", ""),
        ("# Orders\nWe keep them.\n## Refunds\nStatus: rejected\n\n", ""),
        ("# Orders\n## Fields\n### Status\nExpired\n## More\n", ""),
        ("# Orders\nAn example.\n\n| Id | Status |\n|---|---|\n| 1 | Expired |\n\n", ""),
        ("Status: cancelled means that the buyer withdrew\n\n", ""),
        ("Status: `expired` is set by the nightly job\n\n", ""),
        ("Status: draft orders are hidden\n\n", ""),
        ("## Status\nAccepted\n\nDeprecated in 2023\n\nReinstated in 2024\n## Context\n", ""),
        ("## Status\n- 2024-06-01 Accepted\n- 2023-01-01 Deprecated\n## Context\n", ""),
        ("Status: deprecated in May and then reinstated\n\n", ""),
        ("Status: Deprecated → Accepted\n\n", ""),
        ("# Db\nStatus: deprecated\n## Update\nStatus: reinstated\n\n", ""),
        ("Status: accepted\nStatus: deprecated\n\n", "deprecated"),
        ("Status: Deprecated, reinstated, then withdrawn\n\n", "withdrawn"),
        ("Status: Superseded by 12, accepted in May\n\n", "superseded"),
        ("Status: Rejected because it is slow\n\n", "rejected"),
        ("## Status\nDeprecated\n\nCurrent practice is in 12.\n## Context\n", "deprecated"),
        ("## Status\n- 2024-06-01 Deprecated\n- 2023-01-01 Accepted\n## Context\n", "deprecated"),
        ("# Db\n## Context\nSlow.\n## Decision\nMove.\n## Status\nRejected\n## Consequences\n", "rejected"),
        ("# Db\n- Date: 2024\n- Status: rejected\n## Reply\nStatus: 200\n\n", "rejected"),
        ("## State\nStale data is dropped.\n", ""),
        ("## One\nStatus: rejected\n## Two\nStatus: accepted\n", ""),
        ("| Record | Status |\n|---|---|\n| 1 | Rejected |\n| 2 | Accepted |\n\n", ""),
    ],
)
def test_a_status_as_people_write_it(text, status):
    fields, body = parse_document(f"{text}We use MongoDB.")

    assert status_of_note(fields, "Use MongoDB", body) == status


def test_a_status_in_a_title_or_a_folders_name():
    assert status_of_note(Payload(None), "[DEPRECATED] Use Redis", "") == "deprecated"
    assert status_of_note(Payload(None), "Use Redis", "", ("adr", "Rejected")) == "rejected"
    assert status_of_note(Payload(None), "Why we rejected Redis", "Status: accepted", ("drafts",)) == ""


@pytest.mark.parametrize("name", PEERS)
def test_from_every_tool_a_rejected_record_says_so_and_code_stays(inside, tmp_path, name):
    code = f"```\n[[café]]\n{DATA}\n```"
    take(
        inside,
        build(name, tmp_path / "home", inside.repo, f"The café uses MongoDB.\n\n**Status**: Rejected\n\n{code}")[0],
    )

    [memory] = imported(inside)
    assert memory.status is Status.STALE and memory.title.endswith("(rejected)")
    assert memory.text.startswith("Status: rejected\n") and memory.text.endswith(code)
    assert memory.all_links() == []


def test_a_status_in_a_tools_own_fields_and_what_has_expired(inside, tmp_path):
    rows = [
        {"id": "a", "memory": "We use MySQL.", "metadata": {"status": "Superseded"}},
        {"id": "b", "memory": "The freeze holds.", "expiration_date": "2020-01-01"},
    ]
    result = take(inside, write(tmp_path / "mem0.json", {"results": rows}))
    take(inside, agentmemory(tmp_path / "a.json", inside.repo, note("c", "We use Redis.", status="deprecated")))

    assert [each.text for each in imported(inside)] == [
        "Status: deprecated\n\nWe use Redis.",
        "Status: superseded\n\nWe use MySQL.",
    ]
    assert reasons(result) == {("memories", 1): "They have expired at their source."}


@pytest.mark.contract
def test_a_record_follows_its_status_at_the_source(inside, vault):
    for status, expected in [("accepted", "active"), ("proposed", "stale"), ("rejected", "stale"), ("final", "active")]:
        memory = vault({"1.md": f"---\nstatus: {status}\n---\n# Use MongoDB\nWe use MongoDB."})["1.md"]
        inside.upkeep()

        assert inside.fresh(memory).status == expected
        assert inside.found("MongoDB")[0].startswith(f"status: {status}")


@pytest.mark.contract
def test_code_is_unchanged_and_makes_no_link(inside, vault):
    memories = vault({"servers.md": "# Our machines\nTwo racks.", **{f"{n}.md": code for n, code in enumerate(CODE)}})

    for number, code in enumerate(CODE):
        assert memories[f"{number}.md"].text.endswith(code)
    assert inside.store.edges([memories["servers.md"].id]) == []
    assert inside.store.broken_links(memories["servers.md"].project) == []


def test_a_saved_memorys_code_makes_no_link_either(inside):
    memory = inside.remember("Test with `[[ -f x ]]`.\n\n- A list\n    - with [[Nested]]\n\nA stray ` and [[Prose]].")

    assert [link.to for link in memory.all_links()] == ["Nested", "Prose"]


def test_secrets_in_code_and_front_matter_go_and_so_does_binary_data_in_prose(vault):
    secret = "postgres://app:Zq7fake91Xw@db/x"
    text = vault({"a.md": f"---\ndatabase: {secret}\n---\n![](data:,{DATA})\n\n```\n{secret}\n{DATA}\n```"})[
        "a.md"
    ].text

    assert "Zq7fake91Xw" not in text and text.count(DATA) == 1 and "[binary data" in text


def test_each_part_of_a_long_note_keeps_its_status_and_its_code(inside, vault):
    lines = "  [[servers]] = 1\n" * (MAX_TEXT // 15)
    parts = vault({"long.md": f"---\nstatus: draft\n---\n# Long\n```toml\n{lines}```\nThe end."}).values()

    assert len(parts) == 2 and sum(part.text.count("\n  [[servers]] = 1") for part in parts) == MAX_TEXT // 15
    assert all("status: draft" in part.text[:20].lower() and not part.all_links() for part in parts)
    assert vault({"long.md": "# Long\nShort now."})["long.md#2"].status is Status.SUPERSEDED


@pytest.mark.contract
def test_links_lead_where_they_led(inside, vault, tmp_path):
    links = {
        "[[setup]]": "api/setup.md",
        "[[web/setup#Ports|the ports]]": "web/setup.md",
        "![[../web/Setup.md]]": "web/setup.md",
        "[[Coins]]": "money.md",
        "| A |\n|---|\n| [[money\\|cash]] |": "money.md",
        "[the money](../money.md#rounding)": "money.md",
        "[`ci.yml`](<../CI notes.md>)": "CI notes.md",
        '[builds](/CI%20notes.md "Builds")': "CI notes.md",
        "[builds][ci]\n\n[ci]: ../CI%20notes.md": "CI notes.md",
        "[[cafe\u0301]]": "café.md",
        "[[old]]": "old.md",
        "[[empty]] ![[money.png]] [site](https://example.com/money.md) \\[[money]]": None,
    }
    files = {
        "api/setup.md": "# Setup\nRun the API.",
        "web/setup.md": "# Setup\nRun the site.",
        "money.md": "---\naliases: [Coins]\n---\n# Money in cents",
        "CI notes.md": "# CI/CD",
        "cd.md": "# CD",
        "café.md": "# The menu",
        "old.md": "---\nstatus: deprecated\n---\n# Old ways",
        "api/empty.md": "",
        "web/empty.md": "Not that one.",
        **{f"api/{number}.md": link for number, link in enumerate(links)},
    }
    inside.remember("Money in cents")

    memories = vault(files)

    for number, target in enumerate(links.values()):
        assert targets(inside, memories[f"api/{number}.md"]) == {target} - {None}
    assert memories["api/1.md"].text.endswith(f"[[{memories['web/setup.md'].id}#Ports|the ports]]")
    assert vault({}) == memories


def test_a_folder_that_has_moved_adds_nothing(inside, vault, tmp_path):
    vault(
        {"a/x.md": "One, and [[b/x]].", "b/x.md": "Two, and [it](../a/x.md).", "c.md": "# Sea\n[[d]]", "d.md": "[[c]]"}
    )

    assert take(inside, shutil.move(tmp_path / "vault", tmp_path / "moved")).memories == 0


def test_other_front_matter_is_kept_as_text(inside, vault):
    front = "owner: [[team]]\nsource: https://example.com/a\nports:\n  http: 8443\nvalid until: spring\ncssclass: wide"
    memories = vault({"Billing.md": f"---\n{front}\n---\n", "team.md": "# Plover team"})

    assert memories["Billing.md"].text.split("\n")[2:] == [
        "owner: [[Plover team|team]]",
        "source: https://example.com/a",
        "ports.http: 8443",
        "valid until: spring",
    ]


def test_importing_again_puts_right_what_came_wrongly_unless_a_person_changed_it(inside, vault, tmp_path):
    project = inside.remember("The shop is open.").project
    upserter = Upserter(inside.store, project, "markdown")
    for name in "ab":
        path = write(tmp_path / f"vault/{name}.md", f"---\nstatus: rejected\n---\n# Use {name}\n`[[servers]]`")
        upserter.upsert(Draft(id=str(path), title=f"Use {name}", text=f"# Use {name}\n`[[Our machines|servers]]`"))
    upserter.commit()
    edited = inside.do(edit.edit, id=imported(inside)[1].id, text="We do use b.")
    for path in (tmp_path / "vault").iterdir():
        os.utime(path)

    memories = vault({})

    assert (memories["a.md"].status, memories["a.md"].text) == ("stale", "status: rejected\n\n# Use a\n`[[servers]]`")
    assert memories["b.md"] == edited


def test_bootstrap_takes_only_records_in_force_and_leaves_code_alone(inside):
    heads = ["---\nStatus: [Rejected]\n---\n", "---\nsuperseded_by: 9\n---\n", "---\ndraft: yes\n---\n", ""]
    for number, head in enumerate(heads):
        write(inside.repo / f"docs/adr/{number}.md", f"{head}# Globs\n## Decision\n**Lint** `**/*.py` and `a[0](x)`.")
    rule = "Mark it:\n\n```html\n<!-- generated -->\n```"
    write(inside.repo / ".claude/rules/html.md", f"---\npaths:\n  - web/**\n---\n{rule}\n<!-- not this -->")

    texts = {each.type: each.text for each in inside.do(bootstrap.bootstrap).memories if each.files}

    assert texts["decision"] == "Globs (docs/adr/3.md): Lint `**/*.py` and `a[0](x)`."
    assert texts["note"].endswith(f"For web/**:\n\n{rule}") and len(inside.learned("decision")) == 1
