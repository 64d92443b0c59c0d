"""The rules for lessons, workflows and profiles, on events alone."""

from datetime import timedelta

import pytest

from afterword.learning import habits
from afterword.learning.disproof import disproving_event
from afterword.learning.failures import is_same_failure
from afterword.learning.lessons import find_lessons
from afterword.learning.purposes import purpose
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import Trigger
from afterword.text import shell

NO_MODULE = "ModuleNotFoundError: No module named 'httpx'"
USAGE = "ERROR: usage: pytest [options] [file_or_dir] [file_or_dir] [...]"


def ran(*steps, **fields):
    """A step is a command that passed, or a command with the output of its failure."""
    start = now()
    events = []
    for number, step in enumerate(steps):
        command, text = (step, None) if isinstance(step, str) else step
        own = {"text": text or "", "outcome": Outcome.OK if text is None else Outcome.FAILED, **fields}
        time = start + timedelta(seconds=number)
        place = {"id": str(number), "project": "p", "session": "s", "agent": "a", "time": time}
        events.append(Event(kind=Kind.TOOL, action=Action.COMMAND, command=command, **place, **own))
    return events


def traits(*sessions):
    return [habits.session_traits(ran(*steps)) for steps in sessions]


@pytest.mark.parametrize(
    "steps",
    [
        [("pytest", "<tool_use_error>Cancelled: parallel tool call failed</tool_use_error>"), "uv run pytest"],
        [("pytest", NO_MODULE), "uv run pytest", "pytest"],
        [("pytest", NO_MODULE), "uv run pytest", ("uv run pytest", NO_MODULE)],
        [("pytest", USAGE), "uv run pytest"],
        [("yarn test", "error Command failed with exit code 1."), "yarn build", "yarn test"],
        [("yarn test", "Error: expect(received).toBe(expected)\n1 failed"), "yarn build", "yarn test"],
        [("yarn lint", "error: imports are not sorted"), "yarn lint:fix"],
        [("yarn check", "error: the lockfile is outdated"), "yarn check:links"],
        [("jest src/gone.test.js", "Error: the pattern matched nothing"), "jest"],
        [("yarn test --grep Cart", "Error: the window did not open"), "yarn test"],
        [("npm install", "npm error read ECONNRESET"), "npm install --prefer-offline"],
        [("cd api && make", "bash: cd: api: No such file or directory"), "make"],
        [("cd /srv/other && pytest", NO_MODULE), "cd /srv/other && uv run pytest"],
        [("pytest", NO_MODULE), "python - <<EOF\nrewrite()\nEOF", "uv run pytest"],
        [("npm run db:reset", 'npm error Missing script: "db:reset"'), "npm run db:seed"],
    ],
)
def test_what_teaches_nothing(steps):
    assert list(find_lessons(ran(*steps))) == []


@pytest.mark.parametrize(
    ("steps", "error", "fix"),
    [
        (
            [("pytest --cov", f"{USAGE}\npytest: error: unrecognized arguments: --cov"), "pytest"],
            "pytest: error: unrecognized arguments: --cov",
            "pytest",
        ),
        (
            [("bun run gen:schema", 'error: Script not found "gen:schema"'), "bun run docs:schema"],
            'error: Script not found "gen:schema"',
            "bun run docs:schema",
        ),
        (
            [("pytest", NO_MODULE), "make build", ("pytest", NO_MODULE), "uv sync", "pytest"],
            NO_MODULE,
            "uv sync && pytest",
        ),
        (
            [("pytest", NO_MODULE), "uv run pytest", "source .venv/bin/activate", "pytest"],
            NO_MODULE,
            "uv run pytest",
        ),
    ],
)
def test_a_lesson_has_the_line_that_says_why_and_the_steps_that_helped(steps, error, fix):
    trigger = next(find_lessons(ran(*steps))).trigger

    assert (trigger.error, trigger.fix) == (error, fix)


def test_a_command_that_went_to_the_root_first_is_not_placed_in_the_agents_folder():
    [lesson] = find_lessons(ran(("cd . && pytest", NO_MODULE), "cd . && uv run pytest", folder="web"))

    assert (lesson.trigger.command, lesson.trigger.fix) == ("pytest", "uv run pytest")


def test_a_stored_generic_line_is_recognised_only_for_its_own_command():
    trigger = Trigger("pytest", "pytest --cov", USAGE, "uv run pytest --cov")
    own, other = ran(("pytest --cov", USAGE), ("pytest --fast", USAGE))

    assert (is_same_failure(trigger, own), is_same_failure(trigger, other)) == (True, False)


@pytest.mark.parametrize(
    ("fix", "steps", "is_disproved"),
    [
        ("uv run pytest", [("uv run pytest", NO_MODULE)], True),
        ("uv run pytest", [("uv run pytest", "zsh: command not found: uv")], True),
        ("uv run pytest", ["pytest"], True),
        ("uv run pytest", [("uv run pytest", "FAILED tests/test_a.py::test_a\n1 failed")], False),
        ("uv run pytest", [("uv run pytest", NO_MODULE), "uv sync", "uv run pytest"], False),
        ("uv sync && pytest", ["uv sync", ("pytest", NO_MODULE)], True),
        ("uv sync && pytest", [("pytest", NO_MODULE)], False),
        ("uv sync && pytest", ["pytest"], False),
    ],
)
def test_what_disproves_a_lesson(fix, steps, is_disproved):
    assert bool(disproving_event(Trigger("pytest", "pytest", NO_MODULE, fix), ran(*steps))) is is_disproved


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("mise run test:ci", "Test"),
        ("npm ci", "Install"),
        ("uv sync --frozen", "Install"),
        ("pip install -r requirements.txt", "Install"),
        ("make ci", ""),
        ("npm install eslint", ""),
        ("go install ./cmd/shop", ""),
        ("npx playwright install", ""),
        ("npm run build:test", "Build"),
        ("npm run lint:types", "Check types"),
        ("npm run generate:types", ""),
        ("ruff format", "Format"),
        ("npx prisma migrate dev", "Migrate"),
        ("docker start test-db", ""),
        ("npm run dev:stop", ""),
    ],
)
def test_a_commands_purpose(command, label):
    assert purpose(shell.calls(command)[0]) == label


@pytest.mark.parametrize(
    ("steps", "profile"),
    [
        (["go test -v -run TestCart ./..."], "- Test: `go test ./...`"),
        (["go test ./internal/cart/..."], ""),
        (["tsc -p tsconfig.json"], "- Check types: `tsc -p tsconfig.json`"),
        (["pytest tests/test_a.py", ("pytest", NO_MODULE)], ""),
        (["yarn lint", "cd apps/docs && yarn build"], "- Lint: `yarn lint`"),
        (["ruff check", "cd web && yarn build"], "- Build: `cd web && yarn build`\n- Lint: `ruff check`"),
        (["cd /srv/other && make test"], ""),
    ],
)
def test_a_profile_has_the_commands_for_the_whole_project(steps, profile):
    assert habits.profile_text(traits(steps, steps)) == profile


def test_a_removed_file_is_no_key_file():
    session = habits.session_traits(ran("rm shop.db", files=("shop.db",)))

    assert habits.profile_text([session, session]) == ""


def test_a_workflow_is_the_usual_order_of_the_projects_own_tasks():
    one, other = ["make lint", "make test"], ["make test", "make lint"]

    assert list(habits.workflows(traits(*[one] * 3, other))) == [tuple(one)]
    assert habits.workflows(traits(*[one, other] * 3)) == {}
    assert habits.workflows(traits(*[["gh pr view", "proxy git status", "docker ps"]] * 3)) == {}
    assert list(habits.workflows(traits(*[one, ["make build", "make test"]] * 3))) == [("make build", "make test")]
