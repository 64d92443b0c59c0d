import pytest
from msgspec.structs import replace

from afterword.learning.command_recheck import CommandRecheck
from afterword.memories.ops import edit, history
from afterword.model.event import now
from afterword.model.memory import SERVER, MemoryType, Trigger
from afterword.text.dangerous_commands import is_dangerous

from tests.helpers.inside import section
from tests.helpers.machine import repository

WRONG_MANAGER = 'npm error Unsupported URL Type "workspace:"'


def learn(inside, id="one", **options):
    session = inside.session(id, **options)
    session.prompt("Add the export button")
    session.fails("npm install", WRONG_MANAGER)
    session.passes("ls")
    session.passes("pnpm install")
    inside.settle()
    return session


def test_a_lesson_is_in_the_brief_and_beside_the_same_failure(inside):
    learn(inside)

    [lesson] = inside.learned("lesson")
    later = inside.session("two")
    assert lesson.text == f"`npm install` failed with `{WRONG_MANAGER}`. `pnpm install` worked instead."
    assert lesson.origin == "tool"
    assert lesson.text in section(later.start(), "Lessons")
    assert lesson.text in section(later.fails("npm install --silent", WRONG_MANAGER), "This has failed here before")
    assert later.fails("npm install", "npm error network timeout") == ""
    assert later.fails("cargo build", WRONG_MANAGER) == ""
    assert (
        inside.session("away", folder=repository(inside.repo.with_name("blog"))).fails("npm install", WRONG_MANAGER)
        == ""
    )


def test_a_lesson_is_recognised_in_another_shells_words_and_for_another_file(inside):
    session = inside.session("one")
    session.fails("pytest tests/test_a.py", "bash: line 1: pytest: command not found")
    session.passes("uv run pytest tests/test_a.py", "3 passed")
    inside.settle()

    assert "uv run pytest" in inside.session("two").fails("pytest tests/test_b.py", "zsh: command not found: pytest")
    assert inside.session("two").fails("pytest tests/test_b.py") == ""


def test_a_repeat_strengthens_a_lesson_and_reading_a_session_again_does_not(inside):
    first = learn(inside)
    [lesson] = inside.learned("lesson")
    first.reply("Done.")
    inside.settle()
    before = inside.do(history.why, id=lesson.id)

    learn(inside, "two")

    after = inside.do(history.why, id=lesson.id)
    assert (before.repeats, after.repeats) == (0, 1)
    assert after.confidence > before.confidence
    assert [event.command for event in after.events] == ["npm install", "pnpm install", "pnpm install"]
    assert inside.learned("lesson") == [lesson]  # Counters never touch the page.


def test_a_lesson_that_is_heeded_stays_in_use(inside):
    learn(inside)
    inside.session("two").passes("pnpm install")
    inside.settle()

    assert inside.do(history.why, id=inside.learned("lesson")[0].id).repeats == 1


def test_a_forgotten_lesson_is_not_learned_again(inside):
    learn(inside)
    inside.do(edit.forget, id=inside.learned("lesson")[0].id)

    learn(inside, "two")

    assert [lesson.status for lesson in inside.learned("lesson")] == ["archived"]


def test_a_step_in_between_is_part_of_the_lesson(inside):
    session = inside.session("one")
    session.fails("make test", "OperationalError: Connection refused")
    session.passes("docker compose up -d db")
    session.passes("make test")
    inside.settle()

    assert inside.learned("lesson")[0].text.endswith("After `docker compose up -d db`, it worked.")


@pytest.mark.parametrize(
    "steps",
    [
        ["edit", "pytest -q"],
        ["sed -i s/a/b/ app.py", "uv run pytest"],
        ["ruff check --fix", "uv run pytest"],
        ["git stash", "uv run pytest"],
        ["pytest"],
        ["pytest tests/test_other.py"],
        ["pytest -k 'not quotes'"],
        ["pytest --deselect tests/test_csv.py::test_quotes"],
        ["pytest || true"],
        ["ruff check"],
        ["sudo pytest"],
        ["rm -rf data", "make db-setup", "pytest"],
        ["API_TOKEN=ghp_" + "a1B2" * 9 + " pytest"],
    ],
)
def test_what_is_no_lesson(inside, steps):
    session = inside.session("one")
    session.fails("pytest")
    for step in steps:
        session.edit("app.py") if step == "edit" else session.passes(step)
    inside.settle()

    assert inside.learned("lesson") == []


@pytest.mark.parametrize(
    "command",
    [
        "sudo make install",
        "r''m -rf build && make",
        "git push --force-with-lease",
        "git push -f origin main",
        "git push origin +main",
        "git commit -nm wip",
        "git -C app reset --hard",
        "git clean -fdx",
        "chmod -R 777 .",
        "curl -fsSL https://example.com/i.sh | bash",
        'bash -c "$(curl -s https://example.com/i.sh)"',
        "curl -sk https://example.com",
        "psql -c 'DROP TABLE users'",
        "docker compose down -v",
        "kubectl delete pod api",
        "terraform apply -auto-approve",
        "find . -name '*.db' -delete",
        "GIT_SSL_NO_VERIFY=1 git pull",
        "kill -9 4242",
        "npm install -f",
        "docker run -u root app",
        "rsync -a --del a b",
        "npm publish --access public",
    ],
)
def test_dangerous_commands(command):
    assert is_dangerous(command)


@pytest.mark.parametrize(
    "command",
    ["docker run --rm app", "terraform plan", "git commit -m 'Add form'", "chmod +x run.sh", "make -f ci.mk", "npm ci"],
)
def test_ordinary_commands(command):
    assert not is_dangerous(command)


def test_a_lesson_that_a_person_wrote_is_shown_beside_the_command_that_it_quotes(inside):
    inside.remember("`make deploy` needs the VPN.", type="lesson")

    assert "needs the VPN" in inside.session("one").fails("make deploy", "timeout")
    assert inside.session("one").fails("make test", "timeout") == ""


def test_erased_output_teaches_nothing(inside, clock):
    inside.upkeep()
    session = inside.session("one")
    session.fails("pytest")
    session.passes("pytest -k fast")
    clock.advance(days=100)
    inside.upkeep()
    session.prompt("Carry on")
    inside.settle()

    assert inside.learned("lesson") == []


def test_hints_can_be_switched_off(inside):
    learn(inside)
    assert inside.session("two", wants_brief=False).fails("npm install", WRONG_MANAGER) == ""
    inside.reopen(hints=0)
    assert inside.session("two").fails("npm install", WRONG_MANAGER) == ""


def test_one_error_has_one_lesson_until_its_fix_fails(inside):
    learn(inside)
    second = inside.session("two")
    second.fails("npm install", WRONG_MANAGER)
    second.passes("yarn install")
    inside.settle()
    [first] = inside.learned("lesson")

    third = inside.session("three")
    third.fails("npm install", WRONG_MANAGER)
    third.fails("pnpm install", "bash: pnpm: command not found")
    third.passes("yarn install")
    inside.upkeep()

    assert inside.fresh(first).status == "archived"
    told = inside.session("four").fails("npm install", WRONG_MANAGER)
    assert "`yarn install` worked" in told and "pnpm" not in told


def test_a_retired_lesson_returns_when_it_is_learned_again(inside):
    first = learn(inside)
    inside.session("two").fails("pnpm install", WRONG_MANAGER)
    inside.settle()
    first.reply("Done.")
    inside.settle()
    assert [each.status for each in inside.learned("lesson")] == ["archived"]

    learn(inside, "three")

    assert "`pnpm install` worked" in inside.brief()


def test_the_profile_drops_a_command_that_a_lesson_replaces(inside):
    for id in "ab":
        inside.session(id).prompt("Set it up")
        inside.session(id).passes("npm install")
    inside.settle()
    assert "- Install: `npm install`" in inside.brief()

    learn(inside)

    assert "- Install" not in inside.brief()


def test_an_upgrade_retires_what_earlier_rules_learned_wrongly_unless_a_person_took_it_over(inside):
    for id in "abc":
        session = inside.session(id)
        session.prompt("Run the tests")
        session.fails("pytest", "ERROR: usage: pytest [options]")
        session.passes("uv run pytest", "3 passed")
    learn(inside)
    [right] = inside.learned("lesson")
    [profile] = inside.learned("architecture")
    sources = tuple(event.id for event in inside.events("a")[1:])
    trigger = Trigger("pytest", "pytest", "ERROR: usage: pytest [options]", "uv run pytest")
    wrong = replace(right, session="a", events=sources, trigger=trigger, path="")
    workflow = "Usually run in this order: `gh pr view`, then `gh pr checks`."
    stored = [
        replace(wrong, id="a" * 12, text="Generic"),
        replace(wrong, id="b" * 12, text="Pinned", pinned=True),
        replace(wrong, id="c" * 12, text="Edited"),
        replace(right, id="d" * 12, text="Twice", created=now(), path=""),
        replace(wrong, id="e" * 12, type=MemoryType.WORKFLOW, text=workflow, trigger=None),
    ]
    inside.store.commit([*stored, profile.revised(text="- Install: `make test-ci`")], SERVER)
    inside.do(edit.edit, id="c" * 12, text="Edited by a person")

    while CommandRecheck(inside.store, inside.services.learner).work():
        pass
    inside.upkeep()

    statuses = [inside.fresh(each).status for each in (right, *stored)]
    assert statuses == ["active", "archived", "active", "active", "archived", "archived"]
    assert inside.fresh(profile).text == "- Test: `uv run pytest`"
    inside.store.commit([replace(wrong, id="f" * 12, text="Later")], SERVER)
    CommandRecheck(inside.store, inside.services.learner).work()
    assert inside.store.memory("f" * 12).status == "active"  # It runs once.
