"""claude-mem: a worker on Bun, and an MCP process on Node that calls it."""

import subprocess
import time
from contextlib import suppress

from systems.calling import Http
from systems.system import RESULTS, System, count_rows

# Bun's own package for this platform. The one called `bun` needs its install script.
_BUN = "@oven/bun-linux-x64"


class ClaudeMem(System):
    name, version = "claude-mem", "13.25.3"
    acknowledges = "Before any fsync (SQLite's `synchronous = NORMAL`)"
    differences = "Without Chroma, so it makes no vectors and searches by phrase"
    by_meaning = False

    @classmethod
    def install(cls, folder):
        packages = [f"{cls.name}@{cls.version}", f"{_BUN}@1.5.0", "zod@4.6.7"]
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *packages], check=True)

    def prepare(self):
        scripts, bun = (self.installed / "node_modules" / path for path in ("claude-mem/plugin/scripts", f"{_BUN}/bin"))
        self.env |= {
            "PATH": f"{bun}:{self.env['PATH']}",
            "CLAUDE_MEM_WORKER_PORT": str(self.port),
            "CLAUDE_MEM_CHROMA_ENABLED": "false",
            "CLAUDE_MEM_TELEMETRY": "0",
        }
        self.server_command = [bun / "bun", scripts / "worker-service.cjs", "--daemon"]
        self.mcp_command = ["node", scripts / "mcp-server.cjs"]

    def start_server(self):
        super().start_server()
        for _ in range(600):
            with suppress(AssertionError, ConnectionError):  # Its port can open and close again as it starts.
                return Http(self.port).get("/api/readiness")
            time.sleep(0.1)
        raise TimeoutError("claude-mem's worker is not ready.")

    def writer(self):
        http = Http(self.port)
        return lambda number, text: http.post("/api/memory/save", project="shop", text=text)["id"]

    def count(self):
        return count_rows(self.home / ".claude-mem/claude-mem.db", "observations")

    def save(self, mcp, number, text):
        self.writer()(number, text)  # Its MCP process saves nothing without a hosted server.

    def search(self, mcp, query):
        return mcp.call("search", project="shop", query=query, limit=RESULTS)
