"""Small clients for HTTP and MCP, the same for every system. Each raises on any error, so none counts as work done."""

import http.client
import json

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Http:
    """One client, with a connection of its own."""

    def __init__(self, port, **headers):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.headers = {"Content-Type": "application/json", **headers}

    def send(self, method, path, body=None):
        for tries_left in reversed(range(10)):
            try:
                self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
                response = self.connection.getresponse()
                break
            except ConnectionError:  # Servers hang up on idle connections, and on more than they have room to queue.
                self.connection.close()
                if not tries_left:
                    raise
        data = response.read()
        assert response.status in (200, 202), (response.status, data[:500])
        return response, data

    def get(self, path):
        return json.loads(self.send("GET", path)[1])

    def post(self, path, **body):
        return json.loads(self.send("POST", path, body)[1])


class Mcp:
    def greet(self):
        self.calls = 0
        self.ask("initialize", HELLO)
        self.tell({"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.ask("tools/list", {})

    def ask(self, method, params):
        self.calls += 1
        lines = self.tell({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params})
        messages = (json.loads(line) for line in lines if line.startswith(b"{"))
        reply = next(message for message in messages if message.get("id") == self.calls)
        assert "result" in reply and not reply["result"].get("isError"), reply
        return reply["result"]

    def call(self, tool, **arguments):
        """The tool's answer, as an agent reads it."""
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})
        return "\n".join(part["text"] for part in result["content"])


class McpOverStdio(Mcp):
    def __init__(self, process):
        self.process = process
        self.greet()

    def tell(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return self.process.stdout


class McpOverHttp(Mcp):
    def __init__(self, port):
        self.http = Http(port, Accept="application/json, text/event-stream")
        self.greet()

    def tell(self, message):
        response, data = self.http.send("POST", "/mcp", message)
        if session := response.getheader("Mcp-Session-Id"):
            self.http.headers["Mcp-Session-Id"] = session
        return [line.removeprefix(b"data: ") for line in data.splitlines()]
