import json
import subprocess

import pytest

from afterword.importers.ops.bootstrap import bootstrap
from afterword.memories.ops import edit
from afterword.model.errors import Invalid
from afterword.model.memory import Origin, Status

from tests.helpers.inside import section
from tests.helpers.machine import GIT_ENV, git, stored_bytes
from tests.helpers.peer_data import SECRET, write

README = """<p align="center"><img src="logo.png"></p>

# Shop

[![Build](https://example.com/b.svg)](https://example.com) [Documentation and guides](https://example.com/docs)

**Shop** sells coffee to [cafés](https://example.com) over a REST API – in euros. It looks like this:

## Usage

    npm install shop

## Development

```sh
# Comments are no headings
$ pnpm test --run  # all of them
```

- Before a release,
  make sure that it builds
"""
RULES = "# Rules\n\n## Money\nNever use floats for prices.\n\n## Style\n" + "Keep functions short. " * 40
ADR = "# {}\n\nDate: 2024-01-02\n\n## Status\n\n{}\n\n## Context\n\nIt is slow.\n\n## Decision\n\n{}\n"
FILES = {
    "README.md": README,
    "package.json": json.dumps({"scripts": {"test": "vitest", "postinstall": "x", "lint": "eslint"}}),
    "pnpm-lock.yaml": "",
    "Makefile": "build := out\n.PHONY: check\ncheck: lint\n\ttrue\n",
    "AGENTS.md": RULES,
    "GEMINI.md": RULES,
    "CLAUDE.md": "# Claude\n@AGENTS.md\n",
    ".cursor/rules/api.mdc": "---\nglobs: *.ts\n---\nValidate every request.",
    "docs/adr/0001-redis.md": ADR.format("1. Use Redis", "Superseded by 2", "Sessions go to Redis."),
    "docs/adr/0002-postgres.md": ADR.format("2. Use Postgres", "Accepted\n\nSupersedes 1", "Sessions go to Postgres."),
    "docs/adr/0003-queue.md": "---\nstatus: accepted\n---\n# Queue\n## Decision Drivers\nX\n## Decision Outcome\nSQS.",
    "docs/adr/0004-rust.md": "# Rust\n\n* Status: proposed\n\nRewrite it all.",
    "docs/adr/template.md": ADR.format("Title", "", "What was decided"),
}
EXPECTED = [
    "What this project is, from README.md: Shop sells coffee to cafés over a REST API – in euros.",
    "Commands that README.md gives for development and tests: `pnpm test --run`.",
    "How to build and test:\n- package.json: The package manager is pnpm. `pnpm run test`, `pnpm run lint`.\n"
    "- Makefile: `make check`.",
    f"Rules for agents in AGENTS.md: Rules, Money, Style\n\n{RULES.strip()}",
    "Rules for agents in .cursor/rules/\n\n## .cursor/rules/api.mdc\n\nFor *.ts:\n\nValidate every request.",
    "2. Use Postgres (docs/adr/0002-postgres.md): Sessions go to Postgres.",
    "Queue (docs/adr/0003-queue.md): SQS.",
]


def furnish(folder, files=FILES):
    return [write(folder / name, text) for name, text in files.items()]


def texts(inside):
    return [each.text for each in inside.do(bootstrap, dry_run=True).memories]


def changes(inside):
    return {each.files[0]: each.fate for each in inside.do(bootstrap).memories if each.fate != "unchanged"}


def commit_all(folder, commits):
    stream = "".join(
        f"commit refs/heads/made\ncommitter t <t@localhost> {1_700_000_000 + at} +0000\ndata <<END\n{message}\nEND\n"
        + "".join(f"M 644 inline {file}\ndata <<END\n{at}\nEND\n" for file in files)
        for at, (message, *files) in enumerate(commits)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, env=GIT_ENV, input=stream.encode(), check=True)
    git(folder, "checkout", "-q", "made")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_dry_run_shows_a_few_memories_and_writes_nothing(inside, encoding):
    for path in furnish(inside.repo):
        path.write_text(path.read_text("utf-8"), encoding, newline="\n" if encoding == "utf-8" else "\r\n")

    assert texts(inside) == EXPECTED
    assert inside.store.projects() == []


def test_they_are_searchable_and_come_after_the_users_own_in_a_brief(inside):
    furnish(inside.repo)
    inside.remember("Staging is on port 5433.")

    made = [inside.store.memory(each.id) for each in inside.do(bootstrap).memories]

    assert {(each.origin, each.pinned, bool(each.anchors[0].hash)) for each in made} == {(Origin.TOOL, False, True)}
    assert "Never use floats" in inside.found("floats")[0]
    brief = section(inside.brief(), "Memories")
    assert brief.startswith("- Staging") and "Money, Style [read it by its id]" in brief and "floats" not in brief


def test_they_take_a_tenth_of_a_brief_at_most_with_the_commands_first(inside):
    records = {f"docs/adr/00{n}-x.md": ADR.format(f"Choice {n}", "Accepted", "It is so. " * 20) for n in range(10, 20)}
    furnish(inside.repo, {**FILES, **records})
    inside.do(bootstrap)

    brief = section(inside.brief(), "Memories")

    assert "`pnpm run test`" in brief
    assert len("".join(item for item in brief.split("\n- ") if "Rules for agents" not in item)) <= 800


def test_each_subfolder_with_a_manifest_gets_its_own_commands(inside):
    package = json.dumps({"scripts": {"test": "vitest"}})
    unwanted = ("node_modules/x", "web/dist", "web/.next", "examples/a", "submodule")
    furnish(inside.repo, {f"{folder}/package.json": package for folder in ("apps/web", *unwanted)})
    furnish(
        inside.repo, {"pnpm-lock.yaml": "", "api/pyproject.toml": "", "api/Makefile": "test:", "submodule/.git": ""}
    )
    furnish(inside.repo, {"Cargo.toml": '[workspace]\nmembers = ["core"]', "core/Cargo.toml": "[package]"})

    assert [each.text for each in inside.do(bootstrap).memories] == [
        "How to build and test:\n- Cargo.toml: Rust. `cargo test --workspace`.",
        "How to build and test in api/:\n- api/Makefile: `make test`.",
        "How to build and test in apps/web/:\n- apps/web/package.json: The package manager is pnpm. `pnpm run test`.",
    ]
    brief = inside.session("one", folder=inside.repo / "api").start()
    assert "`make test`" in brief and "cargo" in brief and "pnpm" not in brief


def test_a_second_run_follows_the_files_but_leaves_what_the_user_changed(inside):
    furnish(inside.repo)
    ids = {each.files[0]: each.id for each in inside.do(bootstrap).memories}
    assert changes(inside) == {}
    inside.do(edit.forget, id=ids["AGENTS.md"])
    inside.do(edit.edit, id=ids[".cursor/rules/api.mdc"], text="Mine")
    furnish(inside.repo, {"AGENTS.md": "New", "GEMINI.md": "New", ".cursor/rules/api.mdc": "Own", "Makefile": "dev:"})
    (inside.repo / (record := "docs/adr/0003-queue.md")).unlink()
    assert "Makefile has changed since." in inside.brief()

    assert changes(inside) == {
        "package.json": "updated",
        "AGENTS.md": "left",
        ".cursor/rules/api.mdc": "left",
        record: "retired",
    }
    assert "`make dev`" in inside.brief() and "Makefile has changed" not in inside.brief() and not inside.found("SQS")
    furnish(inside.repo, {record: FILES[record]})
    assert changes(inside)[record] == "updated" and inside.store.memory(ids[record]).status is Status.ACTIVE


def test_what_the_history_tells(inside):
    write(inside.repo / ".afterword.toml", '[capture]\nexclude = ["private/"]')
    commit_all(
        inside.repo,
        [
            *((f"feat(api): add field {n}", "api.proto", "client é.py", "CHANGELOG.md") for n in range(20)),
            (
                'Revert "Cache prices"\n\nThis reverts commit 1a2b3c4.\n\nIt served stale prices after a sale.',
                "cart.py",
            ),
            ('Revert "Add logs"\n\nThis reverts commit 1a2b3c4.\n\nSigned-off-by: test of the tests <t@t>', "log.py"),
            ('Revert "Batch writes"\n\nIt lost the last batch on exit.', "db.py"),
            ('Reapply "Batch writes"', "db.py"),
            ("fix: replace cron with timers\n\nCron dropped jobs because the host sleeps.", "jobs.py"),
            ('Revert "Raise pay"\n\nThe board did not agree to it.', "private/pay.txt"),
        ],
    )
    revert, choice = (git(inside.repo, "rev-parse", name)[:8] for name in ("HEAD~5", "HEAD~1"))

    assert texts(inside) == [
        "Commit messages here follow Conventional Commits, as in “feat(api): add field 0”.",
        "The files that change most often: `api.proto`, `client é.py`.",
        "These files nearly always change in the same commit: `api.proto`, `client é.py`.",
        f"Tried and reverted: Cache prices (commit {revert}). It served stale prices after a sale.",
        f"fix: replace cron with timers (commit {choice}). Cron dropped jobs because the host sleeps.",
    ]
    inside.do(bootstrap)
    assert "Tried and reverted" in inside.session("s").edit("cart.py")
    assert changes(inside) == {}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"pyproject.toml": '[project]\nrequires-python = ">=3.11"\n[tool.ruff]', "uv.lock": "", "tox.ini": ""},
            "pyproject.toml: Python >=3.11. Dependencies are managed with uv. It is set up for tox, ruff.",
        ),
        ({"Cargo.toml": '[workspace]\nmembers = ["a"]'}, "Cargo.toml: Rust. `cargo test --workspace`."),
        ({"go.mod": "module a\n\ngo 1.22\n"}, "go.mod: Go 1.22. `go test ./...`."),
        ({"build.gradle.kts": "plugins {}", "gradlew": ""}, "build.gradle.kts: `./gradlew test`."),
        ({"justfile": "test *args: build\n  true"}, "justfile: `just test`."),
        ({"scripts/test": "", "scripts/deploy": ""}, "Scripts: `scripts/test`."),
    ],
)
def test_manifests(inside, files, said):
    furnish(inside.repo, files)

    assert texts(inside) == [f"How to build and test:\n- {said}"]


def test_rules_secrets_and_bad_files(inside, tmp_path):
    files = {
        ".afterword.toml": '[capture]\nexclude = ["docs/"]',
        "docs/adr/1.md": "# Hidden",
        "package.json": "{",
        "CLAUDE.md": f"Connect to postgres://app:{SECRET}@db/x",
    }
    furnish(inside.repo, files)
    (inside.repo / "README.md").symlink_to(write(tmp_path / "diary.md", "These are the private words of a diary."))

    done = inside.do(bootstrap)

    assert [each.files for each in done.memories] == [["CLAUDE.md"]]
    assert done.skipped == {
        "README.md": "It links to a file outside the repository.",
        "package.json": "It is not valid JSON.",
        "docs/adr/1.md": "The capture rules keep it out.",
    }
    assert SECRET.encode() not in stored_bytes(inside.home)
    write(inside.repo / ".afterword.toml", "[capture]\nenabled = false")
    with pytest.raises(Invalid, match="switched off"):
        inside.do(bootstrap)


def test_the_command_works_from_a_subfolder_and_leaves_the_repository_alone(machine):
    furnish(machine.repo)
    before = git(machine.repo, "status", "--porcelain", "--ignored", "-uall")

    assert machine.run("bootstrap", "--dry-run").stdout.endswith("7 new. Nothing was written.\n")
    assert machine.run("bootstrap", cwd=machine.repo / "docs").stdout.endswith(": 7 new.\n")
    assert git(machine.repo, "status", "--porcelain", "--ignored", "-uall") == before
