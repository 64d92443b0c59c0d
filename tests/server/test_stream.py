"""What a stream opens with, and what it says of access."""

import json
import urllib.request
from contextlib import contextmanager

import pytest

from afterword.access.ops import grants, users

from tests.helpers.machine import DIRECT

pytestmark = pytest.mark.contract


@contextmanager
def stream(user, project):
    """Gives a function that reads the messages up to the end of the next batch that has any."""
    headers = {"Authorization": f"Bearer {user.token}"}
    request = urllib.request.Request(f"{user.url}/v1/stream?project={project}", headers=headers)
    with DIRECT.open(request, timeout=30) as response:

        def next_batch():
            found = []
            while True:
                lines = list(iter(response.readline, b"\n"))
                data = [json.loads(line[6:]) for line in lines if line.startswith(b"data: ")]
                if found and not data:
                    return found
                found += data

        yield next_batch


def say(user, project, *texts):
    events = [{"id": text, "project": project, "session": text[0], "kind": "reply", "text": text} for text in texts]
    user.post("/v1/events", events=events)


def test_it_opens_with_the_projects_past_though_another_has_been_busy(server):
    ann, bob = server.user("ann"), server.user("bob")
    say(ann, "shop", "Ann's reply")
    say(bob, "shop", "Bob's reply")
    bob.post("/v1/memories", project="shop", text="Bob's own.", scope="personal")
    bob.post("/v1/memories", project="shop", text="Prices are cents.")
    task = bob.post("/v1/tasks", project="shop", title="Release")["id"]
    bob.post("/v1/signals", project="shop", text="A note to myself", to="user:bob")
    say(bob, "blog", *(f"post {number}" for number in range(250)))
    say(ann, "shop", "And her latest")

    with stream(ann, "shop") as next_batch:
        messages = next_batch()

    assert [(each["user"], (each.get("event") or each.get("memory") or each)["text"]) for each in messages] == [
        ("ann", "Ann's reply"),
        ("bob", "Prices are cents."),
        ("bob", f"Task {task}: open: Release"),
        ("ann", "And her latest"),
    ]


def test_it_says_that_access_has_changed_but_not_whose(server):
    ann, bob = server.user("ann"), server.user("bob")
    bob.post("/v1/memories", project="shop", text="Prices are cents.")

    with stream(ann, "shop") as next_batch:
        next_batch()
        for operation, arguments in (
            (users.edit_user, {"name": "ann", "role": "reader"}),
            (grants.access, {"project": "shop", "grants": {"bob": "member"}}),
        ):
            server.do(operation, **arguments)
            [message] = next_batch()

            assert message["kind"] == "access" and "bob" not in str(message)
