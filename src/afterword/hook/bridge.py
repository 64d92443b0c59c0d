"""The MCP bridge: relays each line of stdio to the server's MCP endpoint, with the folder that the agent works in."""

import binascii
import json
import os
import sys
from contextlib import suppress

from afterword.hook.transport import BUILD, ServerAway, caller_headers, exchange, to_hex
from afterword.hook.workspace import project_folder

MAX_MESSAGE_BYTES = 4 * 1024 * 1024
# Up to here, a message that is too large is still read, so that its refusal can bear its id.
_MAX_LINE_BYTES = 8 * MAX_MESSAGE_BYTES
_TOO_LARGE = f"The message is larger than {MAX_MESSAGE_BYTES >> 20} MiB. Send less at a time."
_TIMEOUT = 60.0
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
# The methods whose replies are cached.
_CACHED_METHODS = (
    "initialize",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
)

Message = dict[str, object]


class Bridge:
    """The relay between one agent's MCP client and the server."""

    def __init__(self, data_dir: str, folder: str) -> None:
        self.data_dir = data_dir
        self.folder = folder
        # Each agent runs a bridge of its own, so this tells two agents of one user apart.
        self.holder = os.urandom(4).hex()
        self.protocol_version: object = None

    def answer(self, line: bytes) -> Message | None:
        """Return the reply to one line, or None if it was no request."""
        if len(line) >= _MAX_LINE_BYTES:
            return _error_reply(None, _INVALID_REQUEST, _TOO_LARGE)
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return _error_reply(None, _PARSE_ERROR, "This line is not JSON.")
        if not isinstance(message, dict):
            return _error_reply(None, _INVALID_REQUEST, "Send one JSON-RPC object a line.")
        # The server keeps no session and asks nothing, so notifications and responses have nowhere to go.
        if "id" not in message or "result" in message or "error" in message:
            return None
        if len(line) > MAX_MESSAGE_BYTES:
            return _error_reply(message["id"], _INVALID_REQUEST, _TOO_LARGE)
        headers = self._headers(message)
        cache_path = self._cache_path(message, headers)
        if (reply := _read_cached(cache_path)) is None:
            reply = self._forward(line, headers)
            if cache_path and "result" in reply:
                _write_cached(cache_path, reply)
        if message.get("method") == "initialize":
            self.protocol_version = _as_dict(reply.get("result")).get("protocolVersion")
        return {**reply, "id": message["id"]}

    def _cache_path(self, message: Message, headers: dict[str, str]) -> str:
        """Return the file that caches this request's reply, or an empty string if it is not cached.

        A cached reply depends only on the install, the toolsets and the protocol version.

        Codex gives a server one second to list its tools, and a cold server needs longer to load the SDK.
        """
        if (method := message.get("method")) not in _CACHED_METHODS:
            return ""
        version = _as_dict(message.get("params")).get("protocolVersion", headers.get("MCP-Protocol-Version"))
        toolsets = _toolsets_fingerprint(self.data_dir) if method == "tools/list" else ""
        return f"{self.data_dir}/run/mcp/{BUILD}/{to_hex(f'{method} {version!a}')[:200]}{toolsets}"

    def _forward(self, line: bytes, headers: dict[str, str]) -> Message:
        """Send the line to the server, and return its reply or a JSON-RPC error."""
        try:
            status, body = self._post(line, headers)
        except OSError as error:
            return _error_reply(None, _INTERNAL_ERROR, f"Afterword is not available: {error}")
        try:
            reply = _as_dict(json.loads(body))
        except (ValueError, RecursionError):
            reply = {}
        if "jsonrpc" not in reply:
            return _error_reply(None, _INTERNAL_ERROR, f"HTTP {status}: {body.decode(errors='replace')[:500]}")
        return reply

    def _headers(self, message: Message) -> dict[str, str]:
        params = _as_dict(message.get("params"))
        mirrored = {
            "MCP-Protocol-Version": _as_dict(params.get("_meta")).get(_VERSION_KEY, self.protocol_version),
            "Mcp-Method": message.get("method"),
            "Mcp-Name": params.get("name", params.get("uri")),
        }
        return {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Afterword-Holder": self.holder,
            **caller_headers(self.folder),
            **{name: _header_value(value) for name, value in mirrored.items() if isinstance(value, str)},
        }

    def _post(self, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """Post to the route for tool calls, and to the full MCP endpoint if that does not take the request."""
        status, reply = self._post_to("/local/tool-call", body, headers)
        return self._post_to("/mcp", body, headers) if status == 404 else (status, reply)

    def _post_to(self, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """Post to one route, and start the server if none listens."""
        try:
            return exchange(self.data_dir, "POST", path, body, headers, _TIMEOUT)
        except ServerAway:
            from afterword.hook.spawn import ensure_server

            ensure_server(self.data_dir, _TIMEOUT)
            return exchange(self.data_dir, "POST", path, body, headers, _TIMEOUT)


def _toolsets_fingerprint(data_dir: str) -> str:
    """Return a suffix for a cache file's name that changes when the `mcp_toolsets` setting does."""
    lines = [os.environb.get(b"AFTERWORD_MCP_TOOLSETS", b"")]
    with suppress(OSError), open(f"{data_dir}/config.toml", "rb") as file:
        lines += [line for line in file.read().replace(b"\0", b"").splitlines() if b"toolsets" in line.lower()]
    return f"-{binascii.crc32(b' '.join(lines))}"


def _read_cached(path: str) -> Message | None:
    try:
        with open(path, "rb") as file:
            return _as_dict(json.load(file)) or None
    except (OSError, ValueError):  # A file that is half written counts as none.
        return None


def _write_cached(path: str, reply: Message) -> None:
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="ascii") as file:
            json.dump(reply, file)


def _as_dict(value: object) -> Message:
    return value if isinstance(value, dict) else {}


def _header_value(text: str) -> str:
    """Return the text as a header's value, in base64 unless it is plain ASCII."""
    if text.isascii() and text.isprintable() and text == text.strip():
        return text
    return f"=?base64?{binascii.b2a_base64(text.encode(errors='replace'), newline=False).decode()}?="


def _error_reply(request_id: object, code: int, message: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def main() -> None:
    """Answer each line of standard input until it ends. The argument is the data dir."""
    # Whatever else writes to descriptor 1 from here on goes to stderr, and cannot corrupt the protocol.
    with os.fdopen(os.dup(1), "wb") as protocol:
        os.dup2(2, 1)
        bridge = Bridge(sys.argv[1], project_folder())
        while line := sys.stdin.buffer.readline(_MAX_LINE_BYTES):
            if line.strip() and (reply := bridge.answer(line)) is not None:
                protocol.write(json.dumps(reply).encode() + b"\n")
                protocol.flush()
            while line and not line.endswith(b"\n"):
                line = sys.stdin.buffer.readline(_MAX_LINE_BYTES)
