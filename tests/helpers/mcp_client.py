"""Talks to the server through the official MCP client."""

import asyncio

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def talk(machine, conversation, *, over="stdio", mode="auto"):
    async def run():
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as http, Client(connect(http), mode=mode) as client:
            await conversation(client)

    def connect(http):
        if over == "stdio":
            # As Codex starts it: in the project's folder, with next to no environment.
            return StdioServerParameters(
                command=str(machine.home.mcp_launcher),
                cwd=machine.repo,
                env={"AFTERWORD_PORT": "0", "AFTERWORD_EMBEDDING": "none"},
            )
        rest = machine.rest()
        http.headers["Authorization"] = f"Bearer {rest.token}"
        return streamable_http_client(f"{rest.url}/mcp", http_client=http)

    asyncio.run(run())


async def text_of(client, tool, is_error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert (result.is_error, result.structured_content) == (is_error, None), result
    return result.content[0].text
