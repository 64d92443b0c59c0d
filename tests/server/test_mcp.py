"""MCP, through the official SDK's client."""

import json
import re
import subprocess

import pytest
from mcp import MCPError

from afterword.hook.bridge import Bridge
from afterword.hook.transport import exchange

from tests.helpers.mcp_client import talk, text_of


def leave_a_task(machine):
    machine.hook("SessionStart", source="startup")
    machine.hook("UserPromptSubmit", prompt="Finish the CSV export")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "export.py", "new_string": "quoting = True"})


def bridge(machine, *lines, launcher=None):
    feed = b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)
    done = subprocess.run(
        [launcher or machine.home.mcp_launcher], input=feed, env=machine.env, capture_output=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("over", ["stdio", "http"])
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_every_tool_resource_and_prompt(machine, over, mode):
    leave_a_task(machine)
    where = {"project": "shop"} if over == "http" else {}
    query = "?project=shop" if where else ""

    async def conversation(client):
        assert client.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
        saved = await text_of(
            client, "remember", text="The walrus audits 東京.", type="decision", files=["a.py"], **where
        )
        [id] = re.findall("[0-9a-f]{12}", saved)
        assert f"id {id}" in await text_of(client, "search", query="walrus", limit=None, **where)
        await text_of(client, "remember", text="Seals too.", links=[{"type": "relates-to", "to": id}], **where)
        assert "Seals too." in await text_of(client, "search", query="walrus", type="decision,fact", **where)
        assert "project shop" in await text_of(client, "search", query="walrus", all_projects=True)
        assert "session one" in await text_of(client, "timeline", since="1d", **where)
        assert "Nothing is recorded" in await text_of(client, "timeline", until="1d", **where)
        assert "decision from an agent" in await text_of(client, "read", id=id)
        assert "## Goal\nFinish the CSV export" in await text_of(client, "handoff", **where)
        assert "Finish the CSV export (session one)" in await text_of(client, "timeline", **where)
        [edit] = re.findall(r"id (\w+): Edit export.py", await text_of(client, "timeline", session="one", **where))
        assert "Finish the CSV" in await text_of(client, "timeline", around=edit, **where)
        assert "quoting = True" in await text_of(client, "read", id=edit)
        assert edit in await text_of(client, "file_history", path="export.py", **where)

        views = {
            "status": '"events":3',
            "sessions": "session one",
            "handoff": "## Goal",
            "recall": "walrus audits 東京",
        }
        assert [each.name for each in (await client.list_prompts()).prompts] == list(views)
        assert len((await client.list_resources()).resources) == 3
        assert "recall/{query}" in (await client.list_resource_templates()).resource_templates[0].uri_template
        for name, expected in views.items():
            uri = f"afterword://{name}{'/東京' if name == 'recall' else ''}{query}"
            assert expected in (await client.read_resource(uri)).contents[0].text
            assert expected in (await client.get_prompt(name, {"query": "walrus", **where})).messages[0].content.text

        await text_of(client, "forget", id=id)
        assert "Nothing matches" in await text_of(client, "search", query="walrus", **where)

    talk(machine, conversation, over=over, mode=mode)


def test_the_curation_toolset_is_there_only_when_asked_for(machine):
    async def without(client):
        assert "slots" not in [tool.name for tool in (await client.list_tools()).tools]
        with pytest.raises(MCPError, match="There is no tool 'slots'"):
            await client.call_tool("slots", {})

    async def with_it(client):
        tools = [tool.model_dump(by_alias=True) for tool in (await client.list_tools()).tools]
        assert len(tools) == 17 and not re.search(r'"(anyOf|oneOf|allOf|\$ref)"', json.dumps(tools))
        await text_of(client, "take_snapshot", name="start")
        assert "start" in await text_of(client, "snapshots")
        await text_of(client, "write_slot", name="focus", text="Then test.", append=True)
        assert "focus: Ship.\n  Then test." in await text_of(client, "slots")
        [old] = re.findall(
            "[0-9a-f]{12}", await text_of(client, "remember", text="Port 1.", key="port", confidence=0.5)
        )
        assert f"It supersedes {old}." in await text_of(client, "remember", text="Port 2.", key="port")
        assert "Port 2. (active" in await text_of(client, "history", id=old)
        assert f"supersedes {old}" in await text_of(client, "graph", id=old)
        assert "Strength 1.00" in await text_of(client, "why", id=old)
        assert "3 memories differ." in await text_of(client, "diff_snapshot", name="start")

    machine.json("slot", "focus", "Ship.")
    machine.home.config.write_text('mcp_toolsets = "curation"\n')
    talk(machine, without)  # The server that runs has not read it.
    machine.json("stop")
    machine.json("status")
    talk(machine, with_it)


def test_the_tools_are_few_small_and_plain(machine):
    async def conversation(client):
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]

        assert len(tools) <= 10
        assert len(json.dumps(tools)) / 4 <= 1500
        assert not re.search(r'"(anyOf|oneOf|allOf|\$ref)"|"type": \[', json.dumps(tools))
        assert not re.search("(?i)always|before finishing", json.dumps(tools) + client.instructions)
        for tool in tools:
            assert re.fullmatch("[a-z_]{1,20}", tool["name"])
            assert tool["inputSchema"]["type"] == "object"
            assert len(tool["annotations"]) == 4
            assert tool["annotations"]["readOnlyHint"] is (tool["name"] not in ("remember", "forget"))

    talk(machine, conversation)


def test_mistakes_get_advice_and_an_agent_cannot_act_as_the_user(machine):
    pinned = machine.json("remember", "Never push to main.", "--pin")

    async def conversation(client):
        assert "Give `project`, a name or an id (shop)" in await text_of(client, "search", True, query="a")
        assert "Missing argument: query. It takes query, type," in await text_of(client, "search", True, project="shop")
        assert "Unknown argument: pinned" in await text_of(client, "remember", True, text="a", pinned=True)
        assert "The user pinned" in await text_of(client, "forget", True, id=pinned["id"])
        await text_of(client, "remember", text="Never push to main.", type="belief", project="shop")
        with pytest.raises(MCPError) as refusal:
            await client.call_tool("nothing", {})
        assert refusal.value.code == -32602

    talk(machine, conversation, over="http")
    assert machine.json("show", pinned["id"]) == pinned


def test_the_bridge_answers_every_request_and_nothing_else(machine):
    request = {"jsonrpc": "2.0", "method": "ping"}
    lines = [b"{", b"[]", b"", request, request | {"id": 1}, request | {"id": "b", "method": "no\r\nsuch"}, {"id": 3}]

    replies = bridge(machine, *lines)

    assert [(reply["id"], "result" in reply) for reply in replies] == [
        (None, False),
        (None, False),
        (1, True),
        ("b", False),
        (3, False),
    ]


def test_the_bridge_says_why_the_server_cannot_start(machine):
    machine.home.format.write_text("99")

    [reply] = bridge(machine, {"jsonrpc": "2.0", "method": "ping", "id": 1})

    assert "has format 99" in reply["error"]["message"]


def test_stray_output_cannot_corrupt_the_protocol(machine):
    noisy = machine.folder / "noisy"
    patch = "import os, json; loads = json.loads; "
    patch += 'json.loads = lambda *a, **k: os.write(1, b"hi\\n") and loads(*a, **k); main()'
    noisy.write_text(machine.home.mcp_launcher.read_text().replace("main()", patch))
    noisy.chmod(0o700)

    assert bridge(machine, {"jsonrpc": "2.0", "method": "ping", "id": 1}, launcher=noisy) == [
        {"jsonrpc": "2.0", "id": 1, "result": {}}
    ]


def test_after_setup_the_tools_are_listed_without_a_server(machine):
    machine.json("setup", "--agent=codex", "--yes")
    machine.json("stop")

    async def conversation(client):
        assert "search" in [tool.name for tool in (await client.list_tools()).tools]
        assert machine.json("stop") == {"stopped": False}
        assert "Nothing matches" in await text_of(client, "search", query="walrus")

    talk(machine, conversation)


def short_cuts_taken(machine, version):
    meta = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
    is_self_contained = version and version > "2026"
    relay = Bridge(str(machine.home), str(machine.repo))
    relay.protocol_version = None if is_self_contained else version
    calls = [{"query": "東京", "project": "shop"}, {}, None, [], {"query": 1}]
    answered = 0
    for method, params in [
        *(("tools/call", {"name": "search", "arguments": arguments}) for arguments in calls),
        ("tools/call", {"name": "board"}),
        ("ping", {}),
    ]:
        params |= {"_meta": meta} if is_self_contained else {}
        message = {"jsonrpc": "2.0", "id": "a", "method": method, "params": params}
        (status, short), (_, usual) = (
            exchange(relay.data_dir, "POST", path, json.dumps(message).encode(), relay._headers(message), 60)
            for path in ("/local/tool-call", "/mcp")
        )
        assert status == 404 or json.loads(short) == json.loads(usual)
        answered += status == 200
    return answered


def test_the_short_cut_answers_as_the_sdk_does(machine):
    machine.json("remember", "A walrus in 東京.")
    expected = {"2024-11-05": 5, "2025-11-25": 5, "2026-07-28": 4, "2099-01-01": 0, None: 0}

    assert {version: short_cuts_taken(machine, version) for version in expected} == expected
