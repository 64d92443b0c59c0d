"""Every route and every MCP tool, as every kind of caller. A new operation is tried without a change here."""

import asyncio
import itertools
import json
import re
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import msgspec
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from afterword.access.ops import grants, users
from afterword.api.operation import Need
from afterword.model.access import Token, UserRole
from afterword.model.audit import AuditQuery
from afterword.model.event import Action, Event, Kind, now
from afterword.model.memory import Actor, Origin
from afterword.server.mcp.catalog import TOOLS
from afterword.server.operations import OPERATIONS

from tests.helpers.hosted import Hosted
from tests.helpers.machine import Rest

# The first is in all that is personal to alice. The second is in a project that only she and the admins can see.
PERSONAL, RESTRICTED = "narwhal", "axolotl"
ROLES = {"admin": UserRole.ADMIN, "member": UserRole.MEMBER, "reader": UserRole.READER}


@pytest.fixture(scope="module")
def team(tmp_path_factory, request):
    url = request.getfixturevalue("postgres").database() if request.config.getoption("--all-on-postgres") else ""
    server = Hosted(tmp_path_factory.mktemp("team"), url, mcp_toolsets="curation, coordination", rate_limit=0)
    callers = {name: server.user(name, role=role) for name, role in ROLES.items()}
    callers |= {name: server.user(name) for name in ("alice", "revoked", "expired", "removed", "spare")}
    alice = callers["alice"]
    alice.post("/v1/snapshots", name="before")
    shared = alice.post("/v1/memories", project="shop", text="The walrus audits export.py.", key="auditor")
    own = alice.post(
        "/v1/memories",
        project="shop",
        text=f"The walrus and the {PERSONAL} audit export.py: see [[nowhere {PERSONAL}]].",
        scope="personal",
        key="auditor",
        pinned=True,
        files=["export.py"],
        links=[{"type": "relates-to", "to": shared["id"]}],
    )
    vault = alice.post("/v1/memories", project="vault", text=f"The walrus fears the {RESTRICTED}.")
    server.do(grants.access, project="vault", grants={"alice": "member"})
    said = f"Always use {PERSONAL} instead of npm, in all my projects. The walrus export is broken."
    made = {"project": shared["project"], "session": "hers", "agent": "codex", "time": now()}
    events = [
        Event(id="prompt1", kind=Kind.PROMPT, text=said, **made),
        Event(id="edit1", kind=Kind.TOOL, action=Action.EDIT, title=PERSONAL, files=("export.py",), **made),
        Event(
            id="commit1",
            kind=Kind.TOOL,
            action=Action.COMMAND,
            command="git commit",
            commit=f"1a2b3c4 {PERSONAL}",
            **made,
        ),
    ]
    server.store.commit(events, Actor("alice", Origin.AGENT))
    server.settle()
    sent_handoff = alice.post("/v1/handoffs/give", project="shop", to="spare")
    tokens = {token.user: token for token in server.store.list_records(Token)}
    server.do(users.revoke_token, id=tokens["revoked"].id)
    server.do(users.edit_user, name="removed", removed=True)
    server.store.commit(
        [tokens["expired"].revised(expires=now() - timedelta(seconds=1))], Actor("admin", Origin.PERSON)
    )
    page = server.store.session(shared["project"], "hers").page_id
    ids = [own["id"], page, "prompt1", "1a2b3c4", sent_handoff["id"], vault["id"], shared["id"]]
    yield SimpleNamespace(server=server, callers=callers, ids=ids, own=own["id"], page=page)
    server.close()


def requests(team, operation, fields):
    """It aims each field that names something at all that alice has."""
    aimed = {
        "project": ["shop", "vault"],
        "id": team.ids,
        "around": ["", *team.ids[:3], team.ids[-1]],
        "session": ["", "hers", team.page, team.ids[4]],
        "rival": [team.own],
        "name": ["before"],
        "query": ["", "walrus", PERSONAL[:-1]],
        "all_projects": [False, True],
        "type": [None, "session"],
        "path": ["export.py"],
        "events": [
            [{"id": "prompt1", "project": name, "session": "hers", "kind": "prompt", "text": "Mine."}]
            for name in ("shop", "vault")
        ],
        "into": ["nowhere"],
        "to": ["spare"],
        "user": ["spare"],
    }
    required = {field.name: field for field in msgspec.inspect.type_info(operation.request).fields if field.required}
    choices = {
        name: aimed.get(name) or [_any(required[name].type)] for name in fields if name in aimed or name in required
    }
    for values in itertools.product(*choices.values()):
        yield {name: value for name, value in zip(choices, values, strict=True) if value is not None}


def _any(kind):
    kind = getattr(kind, "type", kind)
    samples = {"BoolType": False, "IntType": 60, "ListType": [], "VarTupleType": [], "DictType": {}}
    return next(iter(getattr(kind, "values", ())), samples.get(type(kind).__name__, "other"))


def calls(team, caller, operation):
    for body in requests(team, operation, operation.request.__struct_fields__):
        path = re.sub(r"{(\w+)}", lambda name, body=body: body.pop(name[1]), operation.path)
        status, reply = caller.send(operation.method, path, body if operation.method == "POST" else None)
        yield status, json.dumps(reply)


def personal_state(team):
    store = team.server.store
    session = store.session(store.project("shop").id, "hers")
    return store.memory(team.own), store.memory(team.page), session.events, session.takers


def check_no_leak(name, text):
    assert PERSONAL not in text
    assert name == "admin" or RESTRICTED not in text


def is_below(name, operation):
    return operation.need is Need.OWNER or not ROLES[name].reaches(operation.need.value)


def test_alice_herself_finds_her_own_by_these_requests(team):
    reading = [each for each in OPERATIONS if each.is_public and each.need is Need.READ]
    told = {
        each.path for each in reading if any(PERSONAL in text for _, text in calls(team, team.callers["alice"], each))
    }

    assert len(told) >= 14, told


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: f"{operation.method} {operation.path}")
def test_each_route_as_each_caller(team, operation):
    url, before = team.server.url, personal_state(team)
    for caller in (
        *(team.callers[name] for name in ("revoked", "expired", "removed")),
        Rest(url, ""),
        Rest(url, "aw_" + "0" * 48),
    ):
        assert next(calls(team, caller, operation))[0] == 401

    for name in ("reader", "member", "admin"):
        for status, text in calls(team, team.callers[name], operation):
            check_no_leak(name, text)
            if not operation.is_public:
                assert status == 404
            elif is_below(name, operation):
                assert status == 403
            else:
                assert status < 500 and status != 401 and "this takes the role" not in text, text

    assert personal_state(team) == before
    check_nothing_was_written_out_of_turn(team)


def check_nothing_was_written_out_of_turn(team):
    store = team.server.store
    # A reader may say whether they want a profile.
    assert [each for each in store.audit(AuditQuery(user="reader")) if each.subject != "reader"] == []
    assert store.audit(AuditQuery(user="member", project=store.project("vault").id)) == []


@pytest.mark.parametrize("name", ["reader", "member", "admin", "revoked", "nobody"])
def test_each_tool_as_each_caller(team, name):
    token, before = team.callers[name].token if name != "nobody" else "", personal_state(team)
    if name not in ROLES:
        for tool in TOOLS:
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": {}}}
            assert Rest(team.server.url, token).send("POST", "/mcp", call)[0] == 401
        return

    async def converse():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
        async with http, Client(streamable_http_client(f"{team.server.url}/mcp", http_client=http)) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == TOOLS.keys()
            for tool in TOOLS.values():
                for arguments in requests(team, tool.operation, tool.arguments):
                    text = (await client.call_tool(tool.name, arguments)).content[0].text
                    check_no_leak(name, text)
                    assert ("this takes the role" in text) == is_below(name, tool.operation), (tool.name, text)
                    assert "Afterword failed" not in text
            for view in ("status", "sessions", "handoff", "recall/walrus"):
                check_no_leak(name, (await client.read_resource(f"afterword://{view}?project=shop")).contents[0].text)

    asyncio.run(converse())

    assert personal_state(team) == before
    check_nothing_was_written_out_of_turn(team)


@pytest.mark.parametrize("path", ["/v1/stream", "/openapi.json"])
def test_the_routes_that_are_no_operations_need_a_token_too(team, path):
    assert [Rest(team.server.url, token).send("GET", path)[0] for token in ("", team.callers["revoked"].token)] == [
        401
    ] * 2
