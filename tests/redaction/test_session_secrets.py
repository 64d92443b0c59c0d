"""An answer to the agent's request for a password is a secret for the rest of the session. Other replies are not."""

import pytest

from afterword.model.event import Kind, RawEvent
from afterword.redaction.session_secrets import SessionSecrets

QUESTIONS = [
    "What is the database password?",
    "Please enter the passphrase for the deploy key:",
    "The login failed. Could you paste your API key here?",
    "I need the sudo password to go on.",
    "Which password did you set?",
    "The card asks for its PIN. What is it?",
]
STATEMENTS = [
    "Next I need to hash the password before saving.",
    "You'll need to set the API key in your dashboard.",
    "Users now enter their password twice.",
    "The form sends the password over TLS.",
    "What is left is the password reset page.",
]


def learned(reply, answer):
    secrets = SessionSecrets()
    for kind, text in ((Kind.REPLY, reply), (Kind.PROMPT, answer)):
        secrets.learn(RawEvent(kind=kind, session="one", text=text), None)
    return secrets.find(answer, "one")


@pytest.mark.parametrize("reply", QUESTIONS + STATEMENTS)
def test_an_ordinary_reply_is_kept(reply):
    answers = [
        *("continue", "sure", "run tests", "commit and push", "Now add pagination to orders", "Thanks!", "proceed"),
        *("nevermind", "fix lint errors first", "config/db.yml", "$DB_PASSWORD", "deploy staging", "later", "cancel"),
        *("fix flaky snapshots", "Please paginate invoices"),
    ]

    assert [answer for answer in answers if learned(reply, answer)] == []


@pytest.mark.parametrize("reply", STATEMENTS)
def test_a_statement_asks_for_nothing(reply):
    assert not learned(reply, "swordfish")


@pytest.mark.parametrize("reply", QUESTIONS)
def test_an_answer_that_looks_like_a_secret_is_learned(reply):
    for secret in ("swordfish", "hunter2", "4821", "482 913", "gravel otter sings twice", "Windows11", "go-otter-go"):
        assert learned(reply, secret) == {secret}
    assert learned(reply, "it's hunter2") == {"hunter2"}
