"""From a line or a commit to the episode that wrote it, in real repositories."""

import subprocess
from datetime import timedelta

import pytest

from afterword.episodes.ops import files, why
from afterword.episodes.why.places import Place, readings
from afterword.memories.ops import edit
from afterword.model.access import User, UserRole
from afterword.model.errors import Invalid, NotFound, Unavailable
from afterword.model.event import now
from afterword.model.memory import AGENT, PERSON, Actor, Origin
from afterword.projects import git_history
from afterword.server.mcp.catalog import TOOLS

from tests.helpers.machine import GIT_ENV, git

OLD = "import decimal\n\n\ndef total(items):\n    return sum(item.price for item in items)\n"
LINE = "    return amount.quantize(CENT, rounding=decimal.ROUND_CEILING)"
NEW = f"\n\ndef refund(amount):\n{LINE}\n"
REQUEST = "Refunds come out one cent short"
CAUSE = "The cause is that `quantize` rounds half to even, so refund() in cart.py now uses ROUND_CEILING."
MESSAGE = "Round refunds up\n\nThe bank rejects a refund that is less than the charge."
# The start of a long edit, which is all that is stored of it.
LONG = "".join(f"# Remark number {number} about something else entirely.\n" for number in range(30))


def commit(repo, message, days, *options):
    date = (now() - timedelta(days=days)).isoformat()
    git(repo, "add", "-A")
    env = {**GIT_ENV, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    command = ["git", "-c", "user.name=Dana", "-c", "user.email=d@localhost", "commit", "-m", message, *options]
    return subprocess.run(command, cwd=repo, env=env, check=True, capture_output=True, text=True).stdout


def agent(inside, days, id="one"):
    return inside.session(id, ago=timedelta(days=days))


def write_refund(inside, stored=NEW):
    session = agent(inside, 10.1)
    session.prompt(REQUEST)
    (inside.repo / "cart.py").write_text(OLD + NEW)
    session.edit("cart.py", stored)
    session.reply(CAUSE)


def commit_as_agent(inside, message=MESSAGE, days=10, id="one"):
    printed = commit(inside.repo, message, days)
    agent(inside, days, id).passes(f"git commit -m '{message}'", printed)


def ask(inside, name="cart.py:9", **options):
    return inside.do(why.why_anything, id=name, **options)


def verdicts(inside, name="cart.py:9", **options):
    episodes = [each for origin in ask(inside, name, **options).origins for each in origin.episodes]
    return [(each.session, " ".join(each.evidence), each.is_guess) for each in episodes]


def move_main_on(inside):
    git(inside.repo, "checkout", "-q", "main")
    (inside.repo / "cart.py").write_text(OLD.replace("import decimal", "import decimal, math"))
    commit(inside.repo, "Import math", 8)


@pytest.fixture(autouse=True)
def cart(inside):
    (path := inside.repo / "cart.py").write_text(OLD)
    commit(inside.repo, "Add the cart", 30, "--amend", "--reset-author")
    git(inside.repo, "checkout", "-qb", "refunds")
    return path


@pytest.mark.contract
def test_a_line_leads_to_its_episode_and_reasons(inside):
    plan = (
        "# Refunds\n\nIn cart.py, round each refund up, since the bank compares it with the charge. "
        "Where the two differ by a single cent, it sends the whole batch back to us on the next day.\n\n"
        "Later the settings page should get a darker colour for its headings, which several people find hard "
        "to make out in daylight, and a larger font for the small print at its foot."
    )
    planner = agent(inside, 10.2)
    planner.prompt(REQUEST)
    planner.tool("ExitPlanMode", "User has approved your plan.", plan=plan)
    write_refund(inside)
    commit_as_agent(inside)

    found = ask(inside)

    [origin] = found.origins
    [episode] = origin.episodes
    assert (origin.commit.subject, episode.evidence, episode.is_guess) == ("Round refunds up", ["hash", "text"], False)
    assert [each.kind for each in episode.quotations] == ["request", "approved plan", "finding"]
    assert all(inside.store.events_by_id(each.id) for each in episode.quotations)
    for words in (f"Episode {episode.id}: ", REQUEST, "half to even", "bank compares", "The bank rejects a refund"):
        assert words in found.text
    assert "darker colour" not in found.text


@pytest.mark.parametrize("stored", [NEW, LONG])
@pytest.mark.parametrize(
    ("how", "evidence"),
    [("rebase", "rebased"), ("squash", "squashed"), ("listed", "squashed"), ("pull request", "subject")],
)
def test_it_survives_a_rebase_and_a_squash(inside, how, evidence, stored):
    write_refund(inside, stored)
    commit_as_agent(inside)
    move_main_on(inside)
    if how == "rebase":
        git(inside.repo, "rebase", "-q", "main", "refunds")
    else:
        git(inside.repo, "merge", "-q", "--squash", "refunds")
        messages = {"listed": "Billing (#7)\n\n* Round refunds up\n* Tidy", "pull request": "Round refunds up (#7)"}
        commit(inside.repo, messages.get(how) or (inside.repo / ".git/SQUASH_MSG").read_text(), 5)

    is_guess = evidence == "subject"
    expected = ("one", f"{evidence} text", False) if stored == NEW else ("one", f"{evidence} file", is_guess)
    assert verdicts(inside) == [expected]
    assert verdicts(inside, "HEAD") == [("one", evidence, is_guess)]
    assert "The bank rejects a refund" in ask(inside).text
    assert ask(inside, "HEAD").memory.session == "one"


def test_a_squash_that_names_nothing_is_traced_by_the_text_as_a_guess(inside):
    write_refund(inside)
    commit_as_agent(inside)
    move_main_on(inside)
    git(inside.repo, "merge", "-q", "--squash", "refunds")
    commit(inside.repo, "Billing", 5)

    assert verdicts(inside) == verdicts(inside, "HEAD") == [("one", "older-text", True)]
    assert "A guess: episode" in ask(inside).text


@pytest.mark.parametrize(("stored", "verdict"), [(NEW, ("one", "text", False)), (LONG, ("one", "time", True))])
def test_lines_that_are_uncommitted_or_were_committed_by_hand(inside, stored, verdict):
    write_refund(inside, stored)
    assert verdicts(inside) == [verdict]
    assert "cart.py:9 (not committed)" in ask(inside).text

    commit(inside.repo, "wip", 9)
    assert verdicts(inside) == verdicts(inside, "HEAD") == [verdict]


def test_the_writer_is_told_from_a_later_session_that_repeated_the_line_and_committed_it(inside):
    write_refund(inside)
    later = agent(inside, 10.05, "two")
    later.prompt("Give the settings page a dark theme")
    later.edit("cart.py", f"{NEW}THEME = 'dark'")
    commit_as_agent(inside, id="two")

    assert [(session, is_guess) for session, _, is_guess in verdicts(inside)] == [("one", False)]


@pytest.mark.parametrize("next_request", ["Give the settings page a dark theme", REQUEST])
@pytest.mark.parametrize(("repeated", "evidence"), [(LINE, "text rivals"), (LONG, "time rivals")])
def test_an_earlier_write_of_the_whole_file_makes_the_answer_a_guess(inside, cart, repeated, evidence, next_request):
    first = agent(inside, 11)
    first.prompt(REQUEST)
    first.tool("Write", file_path=str(cart), content=LONG + NEW)
    first.reply(CAUSE)
    later = agent(inside, 2, "two")
    later.prompt(next_request)
    later.edit("theme.css")
    later.edit("cart.py", repeated)
    cart.write_text(OLD + NEW)

    assert verdicts(inside) == [("two" if repeated == LINE else "one", evidence, True)]


def test_a_line_that_a_person_wrote_is_not_given_to_an_agent(inside, cart):
    write_refund(inside, "# Money is decimal.")
    assert verdicts(inside) == []

    commit_as_agent(inside)
    assert verdicts(inside) == [("one", "hash other-text", True)]

    # The same subject again, while the session's commit is still in the history.
    cart.write_text(f"{OLD}{NEW}LIMIT_OF_A_REFUND = 100_000\n")
    commit(inside.repo, MESSAGE, 3)
    assert verdicts(inside, "cart.py:10") == []
    with pytest.raises(NotFound, match=r"(?s)by Dana: Round refunds up.*None of your recorded sessions"):
        ask(inside, "HEAD")


def test_a_session_whose_page_it_wrote_is_still_learned_from(inside):
    write_refund(inside)
    agent(inside, 10.05).prompt("From now on, always use tabs for indentation.")
    commit_as_agent(inside)

    ask(inside, "HEAD")
    assert inside.learned("session")
    inside.consolidate()

    assert inside.learned("preference")


def test_without_evidence_it_gives_the_commit(inside):
    assert "by Dana: Add the cart\nNone of your recorded sessions" in ask(inside, "cart.py:5").text
    write_refund(inside)
    commit_as_agent(inside)

    origins = ask(inside, "cart.py:4-99").origins
    assert [(each.lines, len(each.episodes)) for each in origins] == [([4, 5], 0), ([6, 7, 8, 9], 1)]


@pytest.mark.parametrize("how", ["staged", "renamed", "moved"])
def test_it_follows_renames_and_moves(inside, cart, how):
    write_refund(inside)
    commit_as_agent(inside)
    name = 'ré "funds":2.py'
    if how == "moved":
        cart.write_text(OLD)
        (inside.repo / name).write_text("#\n" * 5 + NEW.replace("    ", "\t"))
    else:
        git(inside.repo, "mv", "cart.py", name)
    if how != "staged":
        commit(inside.repo, "Move", 2)

    assert verdicts(inside, f"{name}:9") == [("one", "hash text", False)]
    assert ask(inside, f"{name}:9").origins[0].former_path == "cart.py"


@pytest.mark.parametrize(
    ("typed", "last"),
    [
        *((each, 9) for each in (":9", ":9:5", ":9:", ":9:    x = {1:2, 'a': 3}", "#L9", "(9,5)", ":L9")),
        *((each, 12) for each in (":9-12", ":12-9", ":9:5-12:1", "#L9-L12", "#L9C2-L12C7", "#L9-12", ":9,12")),
    ],
)
def test_the_ways_of_writing_a_place(typed, last):
    assert Place("a b:c.py", 9, last) in readings(f"a b:c.py{typed}")


def test_paths_as_people_type_them(inside, cart):
    write_refund(inside)
    (folder := inside.repo / "sub folder").mkdir()
    (folder / "link.py").symlink_to(cart)

    for path in ("../cart.py", "cart.py", "@cart.py", "./link.py", cart, cart.as_uri()):
        assert verdicts(inside, f"{path}:9:5", folder=folder) == [("one", "text", False)]
    assert verdicts(inside, f"{cart}:9", folder=inside.repo.parent) == [("one", "text", False)]


def test_mistakes_get_advice(inside):
    (inside.repo / ".env").write_text("A=1\n")
    (inside.repo / "logo.png").write_bytes(b"\0\1")
    (inside.repo / "long.py").write_text("\n" * 300)
    problems = {
        "cart.py:6": "has 5 lines, so no line 6",
        "cart.py:0": "Lines count from 1",
        "cart.py": "Add a line",
        "carts.py:1:2": "There is no file 'carts.py'",
        "a\0b:1": "There is no file",
        ".env:1": "never captured",
        "logo.png:1": "binary",
        "long.py:1-201": "more than 200 lines",
        "abcdef0123": "no commit",
    }
    for name, problem in problems.items():
        with pytest.raises((Invalid, NotFound), match=problem):
            ask(inside, name)


def test_git_has_a_time_limit(inside, monkeypatch):
    monkeypatch.setattr(git_history, "TIMEOUT_SECONDS", 0)

    with pytest.raises(Unavailable, match="took more than"):
        ask(inside, "cart.py:1")


def test_what_git_says_is_redacted_and_obeys_the_capture_rules(inside, cart):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    (secret := inside.repo / "plans.key").write_text(NEW)
    commit(inside.repo, f"Use {token} <private>for Quentin\n\nand Ursula</private> at last", 9)
    secret.unlink()
    cart.write_text(OLD + NEW)
    commit(inside.repo, "Move", 8)

    found = repr(ask(inside))
    assert "at last" in found
    assert not [word for word in (token, "Quentin", "Ursula", "plans.key", "quantize") if word in found]

    (inside.repo / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    with pytest.raises(NotFound) as refusal:
        ask(inside, "HEAD~")
    assert "at last" not in str(refusal.value)


def test_a_shallow_clone_says_that_the_line_may_be_older(inside):
    write_refund(inside)
    commit_as_agent(inside)
    (inside.repo / ".git/shallow").write_text(git(inside.repo, "rev-parse", "HEAD"))

    assert verdicts(inside, "cart.py:5") == []
    assert "shallow" in ask(inside, "cart.py:5").text


@pytest.mark.contract
def test_only_the_callers_own_sessions_count_and_no_forgotten_one(inside):
    write_refund(inside)
    commit_as_agent(inside)
    page = ask(inside, "HEAD").memory

    inside.store.commit([User(id="bob", role=UserRole.ADMIN)], PERSON)
    assert verdicts(inside, actor=Actor("bob", Origin.PERSON)) == []
    inside.do(edit.forget, id=page.id)
    assert verdicts(inside) == []
    with pytest.raises(NotFound, match="None of your recorded sessions"):
        ask(inside, "HEAD")


def test_a_finding_that_a_person_took_off_the_page_is_not_told(inside):
    write_refund(inside)
    agent(inside, 10.05).reply("Done.")
    commit_as_agent(inside)
    page = ask(inside, "HEAD").memory
    assert "half to even" in ask(inside).text

    inside.do(edit.edit, id=page.id, text=page.text.replace("half to even", "down"))
    assert "half to even" not in ask(inside).text


def test_an_agent_asks_through_the_file_history_tool(inside):
    write_refund(inside)
    context = inside.services.context(AGENT, str(inside.repo))

    for arguments in ({"path": "cart.py", "line": 9}, {"path": "cart.py:8-9"}):
        text = TOOLS["file_history"].call(inside.services, context, arguments)
        assert text.startswith("<afterword-memory>") and "half to even" in text and "has this text" in text

    remote = inside.services.context(AGENT, "")
    assert files.file_history.run(inside.services, remote, {"path": "cart.py", "line": 9, "project": "shop"}).origins
    (outside := inside.repo.parent / "outside.txt").write_text("a\n")
    with pytest.raises(Invalid, match="outside the project's checkout"):
        files.file_history.run(inside.services, remote, {"path": str(outside), "line": 1, "project": "shop"})


def test_a_name_that_git_cannot_be_given_is_not_found(inside):
    with pytest.raises(NotFound):
        ask(inside, "c639\0")
