"""What arrives over a socket or a pipe."""

import json
import socket
from unittest import mock

import msgspec

from afterword.capture.delivery import HookCall
from afterword.hook.bridge import Bridge
from afterword.hook.transport import to_hex
from afterword.model.memory import AGENT, PERSON
from afterword.search import ops as search_ops
from afterword.server.hook_endpoint import read_frame
from afterword.server.http import parse_object
from afterword.server.mcp.catalog import TOOLS
from afterword.server.operations import OPERATIONS
from afterword.server.sign_in import Credentials, SignIn
from afterword.sharing.ops import upstream
from afterword.sharing.protocol import Proposal, SyncBatch

from fuzz.trial import accepted, target, text_of

_THEN = "2026-01-31T09:00:00Z"


@target(
    [
        json.dumps({"query": 'cents "cart.py" NEAR(a b) OR * last week', "explain": True, "limit": 5, "now": _THEN}),
        json.dumps({"query": "", "type": "fact,tool", "agent": "claude", "file": "cart.py", "since": _THEN}),
        json.dumps({"query": "export", "as_of": _THEN, "until": _THEN, "status": "stale", "per_session": 1}),
    ],
    longest=10_000,
)
def searches(place, data):
    inside = place.inside
    results = search_ops.search.run(
        inside.services, inside.services.context(PERSON, str(inside.repo)), parse_object(data)
    )
    assert len(results.results) <= 100
    msgspec.json.encode(results)


def _tool_calls(place):
    memory = place.inside.learned("fact")[0].id
    values = {
        "id": memory,
        "files": ["cart.py"],
        "links": [{"type": "fixes", "to": memory}],
        "limit": 3,
        "project": "shop",
    }
    for name, tool in TOOLS.items():
        wanted = {"id", "files", "links", "limit", "project", "query", "text", "path", "name", "title", "resource"}
        given = {key: values.get(key, "cart.py") for key in tool.arguments if key in wanted}
        yield json.dumps({"name": name, "arguments": given})
        yield json.dumps({"name": name, "arguments": dict.fromkeys(tool.arguments) | given})


@target(_tool_calls)
def mcp_tools(place, data):
    call, inside = parse_object(data), place.inside
    if (tool := TOOLS.get(str(call.get("name")))) and isinstance(call.get("arguments"), dict):
        tool.call(
            inside.services, inside.services.context(AGENT, str(inside.repo), holder="a1"), call["arguments"]
        ).encode()
        with accepted():
            inside.brief()


_PUBLIC = {f"{each.method} {each.path}": each for each in OPERATIONS if each.is_public}


def _requests(place):
    """For each route, one with the fields that it needs and one with all."""
    inside = place.inside
    memory = inside.learned("fact")[0].id
    known = {"project": "shop", "id": memory, "rival": memory, "session": "earlier", "ttl": "1h", "type": "fact"}
    known |= {"steps": [{"key": "a", "title": "A"}], "links": [{"type": "fixes", "to": memory}], "passed": True}
    known |= {"events": [{"id": "e", "project": "shop", "session": "s", "kind": "prompt", "text": "Always use uv."}]}
    for route, operation in _PUBLIC.items():
        fields = msgspec.structs.fields(operation.request)
        least = {each.name: known.get(each.name, "first") for each in fields if each.required or each.name == "project"}
        defaults = {each.name: [] if each.default is msgspec.NODEFAULT else each.default for each in fields}
        yield msgspec.json.encode({"route": route, "body": least})
        yield msgspec.json.encode({"route": route, "body": defaults | least})


@target(_requests)
def operations(place, data):
    """With coverage to guide it, this gets further behind the API's checks than schemathesis does."""
    inside = place.inside
    for call in map(parse_object, data.split(b"\n")[:5]):
        if operation := _PUBLIC.get(str(call.get("route"))):
            msgspec.json.encode(operation.run(inside.services, inside.services.context(PERSON), call.get("body")))


def _parcels(place):
    memory, events = place.inside.learned("fact")[0], place.inside.events("earlier")
    fresh = [msgspec.structs.replace(each, id=f"x{each.id}", session="theirs") for each in events]
    proposals = [Proposal(msgspec.structs.replace(memory, id=id, text="New."), PERSON) for id in (memory.id, "abc")]
    claim = {"project": "p", "session": "theirs", "offer": {"session": "earlier", "claims": 0}}
    for parcel in (SyncBatch(events=fresh), SyncBatch(memories=proposals), SyncBatch(used={memory.id: memory.created})):
        yield msgspec.json.encode({"cursor": "", "parcel": parcel})
    yield msgspec.json.encode({"cursor": "a:1:2", "parcel": {"events": fresh, "claims": [claim], "gifts": {"a": "b"}}})


@target(_parcels)
def parcels(place, data):
    """What a home takes from a relay must not stop it from answering, consolidating or searching."""
    inside = place.inside
    request = parse_object(data) | {"project": inside.store.project("shop").id}
    msgspec.json.encode(upstream.sync.run(inside.services, inside.services.context(PERSON), request))
    with accepted():
        inside.consolidate()
        inside.search("cents export"), inside.brief()


@target(
    [f"0+1 2 {' '.join(map(to_hex, ['codex', 'Stop', 'id', '1.5', '/a', 'qa', 'isolated', 'on', 'on']))}\n{{}}"],
    longest=8000,
)
def hook_frames(place, data):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(data)
        theirs.shutdown(socket.SHUT_WR)
        if frame := read_frame(ours):
            assert isinstance(frame[0], HookCall)


@target(
    [
        '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}',
        '{"id": "a", "method": "tools/call", "params": {"name": "é", '
        '"_meta": {"io.modelcontextprotocol/protocolVersion": "1"}}}',
        '{"method": "notifications/initialized"}',
    ]
)
def mcp_bridge(place, data):
    """The line also stands for the server's reply."""

    def post(body, headers):
        assert all(value.isascii() and value.isprintable() for value in headers.values())
        return 200, data

    bridge = Bridge(str(place.folder), str(place.folder))
    with mock.patch.object(bridge, "_post", post):
        reply = bridge.answer(data)
    assert reply is None or ("id" in reply and "\n" not in json.dumps(reply))


@target([" ".join(SignIn("another key").issue(token)) for token in ("", "3f9a61c07b2e")])
def cookies(place, data):
    cookie, _, key = text_of(data).partition(" ")
    assert SignIn("our key").verify(Credentials(cookie, key)) is None
