"""The message that a command line commits with."""

import pytest

from afterword.capture.commits import commits_made
from afterword.model.event import Action, Kind, Outcome, RawEvent
from afterword.text.commit_messages import commit_messages

MESSAGE = 'Round refunds up\n\nThe bank\'s "total" rounds up; `floor` lost a cent.'
SIGNED = f"{MESSAGE}\n\n🤖 Generated with [An Agent](https://example.com)\n\nCo-Authored-By: An Agent <a@example.com>"


@pytest.mark.parametrize(
    "command",
    [
        f"git add -A && git commit -m \"$(cat <<'EOF'\n{SIGNED}\nEOF\n)\" && git push",
        f"git -C shop commit -F - <<'END'\n{SIGNED}\nEND",
        f"cat <<'EOF' | git commit --file=-\n{MESSAGE}\nEOF",
        f"cat > /tmp/message <<'EOF'\n{MESSAGE}\nEOF\ngit commit -F /tmp/message",
        'git commit -am "Round refunds up" -m "The bank\'s \\"total\\" rounds up; \\`floor\\` lost a cent."',
        "git commit -m $'Round refunds up\\n\\nThe bank\\'s \"total\" rounds up; `floor` lost a cent.'",
    ],
)
def test_a_message_is_read_however_it_is_given(command):
    assert [message.text for message in commit_messages(command)] == [MESSAGE]


@pytest.mark.parametrize(
    "command",
    [
        "git commit --dry-run -m 'Round up'",
        "echo git commit -m 'Round up'",
        'git commit -m "$MESSAGE"',
        'git commit -m "$(head -1 notes)"',
        "git commit -F notes.txt",
        "cat > release.sh <<'EOF'\ngit commit -m 'Round up'\nEOF",
    ],
)
def test_no_message_is_made_up(command):
    assert commit_messages(command) == []


COMMIT = "git commit -m 'Round up' -m 'Why.'"
WHOLE = "Round up\n\nWhy."


@pytest.mark.parametrize(
    ("command", "output", "code", "made"),
    [
        (COMMIT, "[main 1a2b3c4] Round up\n 1 file changed", 0, [("1a2b3c4 Round up", WHOLE)]),
        (f"{COMMIT} && git push", "[main 1a2b3c4] Round up\nfatal: no remote", 128, [("1a2b3c4 Round up", WHOLE)]),
        (COMMIT, "[main 1a2b3c4] SHOP-7 Round up", 0, [("1a2b3c4 SHOP-7 Round up", WHOLE)]),
        (f"git commit -m A; {COMMIT}", "nothing to commit\n[main 1a2b3c4] Round up", 0, [("1a2b3c4 Round up", WHOLE)]),
        ("git commit -F notes.txt", "[main 1a2b3c4] Round up", 0, [("1a2b3c4 Round up", "Round up")]),
        (f"{COMMIT} -q && git status", "", 0, [("", WHOLE)]),
        (f"{COMMIT} -q; git log --oneline -1", "1a2b3c4 Round up", 0, [("1a2b3c4 Round up", WHOLE)]),
        (f"{COMMIT} -q | tail -1", "", 0, []),
        (f"rtk {COMMIT}", "FAILED: git commit", 0, []),
        (COMMIT, "pre-commit refused", 1, []),
        (COMMIT, "", None, []),
        ("cat build.log", "[main 1a2b3c4] Round up", 0, []),
    ],
)
def test_only_a_commit_that_was_made_counts(command, output, code, made):
    outcome = Outcome.FAILED if code else Outcome.OK
    call = RawEvent(
        kind=Kind.TOOL, action=Action.COMMAND, subject=command, text=output, exit_code=code, outcome=outcome
    )
    assert list(commits_made(call)) == made
