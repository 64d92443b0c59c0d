"""A different secret goes in by each way and each field. None may be in any name or byte of the data dir."""

import hashlib
import json
import re

import msgspec
import pytest

from afterword.server.operations import OPERATIONS

from tests.helpers.machine import Rest, git, stored_bytes
from tests.helpers.mcp_client import talk, text_of
from tests.helpers.mock_llm import REPLIES, answer


class Secrets(dict):
    def __call__(self, door):
        self[body := hashlib.sha256(door.encode()).hexdigest()[:24]] = door
        return f"ghp_{body}"

    def found_in(self, home):
        names = "\n".join(map(str, home.root.rglob("*"))).encode()
        # A slug or a term is in lower case, and has lost the prefix.
        stored = (stored_bytes(home) + names).lower()
        return [door for body, door in self.items() if body[4:16].encode() in stored]


@pytest.fixture
def secret():
    return Secrets()


def each_text_replaced(value, kind, secret, door):
    """Copies of a request, with a secret in one field that takes text."""
    if isinstance(kind, msgspec.inspect.Metadata):
        yield from each_text_replaced(value, kind.type, secret, door)
    elif isinstance(kind, msgspec.inspect.UnionType):
        yield from each_text_replaced(value, kind.types[0], secret, door)
    elif isinstance(kind, msgspec.inspect.StrType):
        yield secret(door)
    elif isinstance(kind, msgspec.inspect.ListType):
        yield from ([each] for each in each_text_replaced(value and value[0], kind.item_type, secret, door))
    elif isinstance(kind, msgspec.inspect.StructType) and value is not None:
        for field in kind.fields:
            for each in each_text_replaced(value.get(field.name), field.type, secret, f"{door} {field.name}"):
                # An event's id is used once.
                yield {**value, **({"id": field.name} if "session" in value else {}), field.name: each}


def test_no_field_of_any_route_keeps_a_secret(server, secret):
    rest = Rest(server.url, server.token)
    server.user("bob")
    server.session("one").leave_a_task()
    made = {"memories": {"text": "A fact."}, "tasks": {"title": "A task"}, "checkpoints": {"title": "A gate"}}
    usual = {
        **dict.fromkeys(("text", "title", "query", "name", "resource", "path"), "plain"),
        "project": "shop", "to": "bob", "user": "bob", "session": "one", "passed": True,
        "events": [{"id": "1", "project": "shop", "session": "two", "kind": "prompt", "text": "plain"}],
        "steps": [{"key": "one", "title": "plain"}],
    }  # fmt: skip
    accepted = set()
    for operation in (each for each in OPERATIONS if each.is_public and each.method == "POST"):
        path, kind = operation.path, msgspec.inspect.type_info(operation.request)
        wanted = [field.name for field in kind.fields if field.required or field.name == "project"]
        valid = {name: usual[name] for name in wanted if name in usual}
        for body in each_text_replaced(valid, kind, secret, path):
            if "id" in wanted and (topic := path.split("/")[2]) in made:
                body = {"id": rest.post(f"/v1/{topic}", project="shop", **made[topic])["id"], **body}
            address = re.sub(r"\{(\w+)\}", lambda name, body=body: body.pop(name[1], "none"), path)
            if rest.send("POST", address, body)[0] == 200:
                accepted.add(path)
    headers = {name: secret(name) for name in ("Afterword-Role", "Afterword-Holder", "User-Agent")}
    for path in ("/v1/memories", "/v1/signals"):
        assert rest.send("POST", path, {"project": "shop", "text": "With headers."}, headers)[0] == 200
    server.settle()

    assert {
        "/v1/memories", "/v1/memories/{id}/edit", "/v1/events", "/v1/slots", "/v1/tasks", "/v1/tasks/edit",
        "/v1/tasks/finish", "/v1/checkpoints/resolve", "/v1/leases", "/v1/routines", "/v1/signals", "/v1/tokens",
        "/v1/handoffs/give", "/v1/sync/join",
    } <= accepted  # fmt: skip
    assert secret.found_in(server.home) == []


def test_no_other_door_keeps_one(machine, mock_server, secret):
    def marked(door):
        return f"The {door} door is opened by {secret(door)} alone."

    machine.env |= {"AFTERWORD_LLM": "openai", "AFTERWORD_LLM_URL": mock_server.url, "AFTERWORD_LLM_MODEL": "small"}
    mock_server.answer = lambda path, body: (200, REPLIES["openai"](answer(marked("model's"), sources=(1,))))
    (machine.repo / "CLAUDE.md").write_text(marked("bootstrap"))
    git(machine.repo, "add", ".")
    git(machine.repo, "commit", "-qm", f"Decide to use {secret('commit')} because it is short")
    git(machine.repo, "switch", "-qc", secret("branch"))
    git(machine.repo, "remote", "add", "origin", f"https://{secret('remote')}@example.com/acme/shop.git")

    # No server runs yet, so this one is spooled.
    machine.hook("UserPromptSubmit", prompt=marked("spool"), env={"AFTERWORD_ROLE": secret("role")})
    assert secret.found_in(machine.home) == []
    machine.settle()
    machine.hook(
        "PostToolUse", tool_name=secret("tool"), tool_input={"a": secret("input")}, tool_response=marked("hook")
    )
    machine.hook(
        "PostToolUse", tool_name="Edit", tool_input={"file_path": secret("file"), "new_string": secret("edit")}
    )
    machine.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": secret("line")}, error=secret("error"))
    machine.hook("Stop", last_assistant_message=marked("reply"))
    machine.hook("SessionEnd", reason=secret("reason"))
    talk(machine, lambda client: text_of(client, "remember", project="shop", text=marked("MCP")), over="http")
    record = {"type": "user", "sessionId": "old", "uuid": "1", "cwd": str(machine.repo), "gitBranch": secret("old")}
    (transcript := machine.folder / "old.jsonl").write_text(
        json.dumps({**record, "message": {"content": marked("import")}})
    )
    machine.json("import", transcript)
    machine.json("bootstrap")
    machine.settle()
    machine.json("upkeep")
    machine.run("stop")

    stored = stored_bytes(machine.home).decode(errors="replace")
    doors = {"spool", "hook", "reply", "MCP", "import", "bootstrap", "model's"}
    assert set(re.findall(r"The (\S+) door is opened by \[redacted github-token\]", stored)) == doors
    assert secret.found_in(machine.home) == []
    assert not [body for body in secret if body in json.dumps([request[2] for request in mock_server.requests])]
