"""mcp-memory-service: a REST server, or an MCP process that opens the same database itself."""

from systems.calling import Http
from systems.installing import install_from_pypi, lend_model
from systems.system import RESULTS, System, count_rows


class McpMemoryService(System):
    name, version = "mcp-memory-service", "12.4.0"
    acknowledges = "With its vector, before any fsync (SQLite's `synchronous = NORMAL`)"
    differences = "On ONNX Runtime, without torch. No quality scoring, and no refusing of similar notes"
    stands_alone = True

    @classmethod
    def install(cls, folder):
        install_from_pypi(folder, f"{cls.name}=={cls.version}")

    def prepare(self):
        lend_model(self.installed, self.home / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx")
        self.env |= {
            "HF_HUB_OFFLINE": "1",
            "MCP_MEMORY_USE_ONNX": "1",
            "MCP_MEMORY_SQLITE_PATH": str(self.home / "memory.db"),
            "MCP_ALLOW_ANONYMOUS_ACCESS": "true",
            "MCP_ANONYMOUS_SCOPE": "read write",
            "MCP_MDNS_ENABLED": "false",
            "MCP_QUALITY_SYSTEM_ENABLED": "false",
            "MCP_SEMANTIC_DEDUP_ENABLED": "false",
        }
        self.mcp_command = [self.installed / "bin/memory", "server"]
        self.server_command = [*self.mcp_command, "--http", "--http-port", str(self.port)]

    def writer(self):
        http = Http(self.port)

        def write(number, text):
            reply = http.post("/api/memories", content=text)
            assert reply["success"], reply

        return write

    def count(self):
        return count_rows(self.home / "memory.db", "memories")

    def save(self, mcp, number, text):
        reply = mcp.call("memory_store", content=text)
        assert "success" in reply.lower(), reply

    def search(self, mcp, query):
        return mcp.call("memory_search", query=query, limit=RESULTS)
