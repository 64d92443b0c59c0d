"""basic-memory: one process, which speaks MCP over HTTP or stdio."""

from systems.calling import McpOverHttp
from systems.installing import install_from_pypi, lend_model
from systems.system import RESULTS, System, count_rows


class BasicMemory(System):
    name, version = "basic-memory", "0.24.1"
    acknowledges = "Before any fsync (SQLite's `synchronous = NORMAL`). The file and the vector follow"
    differences = "With MiniLM in place of bge-small, and so without its floor on similarity"
    stands_alone = True

    @classmethod
    def install(cls, folder):
        install_from_pypi(folder, f"{cls.name}=={cls.version}")

    def prepare(self):
        lend_model(self.installed, self.home / "models/fast-all-MiniLM-L6-v2")
        self.env |= {
            "HF_HUB_OFFLINE": "1",
            "FASTEMBED_CACHE_PATH": str(self.home / "models"),
            "BASIC_MEMORY_NO_PROMOS": "1",
            "BASIC_MEMORY_AUTO_UPDATE": "false",
            "BASIC_MEMORY_SEMANTIC_EMBEDDING_MODEL": "sentence-transformers/all-MiniLM-L6-v2",
            "BASIC_MEMORY_SEMANTIC_MIN_SIMILARITY": "0",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        self.mcp_command = [self.installed / "bin/basic-memory", "mcp"]
        self.server_command = [*self.mcp_command, "--transport", "streamable-http", "--port", str(self.port)]

    def writer(self):
        mcp = McpOverHttp(self.port)
        return lambda number, text: self.save(mcp, number, text)

    def count(self):
        """Those that have a vector."""
        chunks = "(SELECT DISTINCT entity_id FROM search_vector_chunks)"
        return count_rows(self.home / ".basic-memory/memory.db", chunks)

    def save(self, mcp, number, text):
        reply = mcp.call("write_note", title=text.split()[0], content=text, directory="shop", overwrite=True)
        assert "Created note" in reply or "Updated note" in reply, reply

    def search(self, mcp, query):
        return mcp.call("search_notes", query=query, page_size=RESULTS)
