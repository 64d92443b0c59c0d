"""mempalace: one process on Chroma, which speaks MCP over HTTP or stdio."""

import json

from systems.calling import McpOverHttp
from systems.installing import install_from_pypi, lend_model
from systems.system import RESULTS, System, count_rows


class MemPalace(System):
    name, version = "mempalace", "3.11.0"
    acknowledges = "With its vector, after Chroma's commit"
    stands_alone = True

    @classmethod
    def install(cls, folder):
        install_from_pypi(folder, f"{cls.name}=={cls.version}")

    def prepare(self):
        lend_model(self.installed, self.home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx")
        self.env |= {"HF_HUB_OFFLINE": "1", "ANONYMIZED_TELEMETRY": "False"}
        self.mcp_command = [self.installed / "bin/mempalace-mcp", "--palace", self.home / "palace"]
        self.server_command = [*self.mcp_command, "--transport", "http", "--port", str(self.port)]

    def writer(self):
        mcp = McpOverHttp(self.port)
        return lambda number, text: self.save(mcp, number, text)

    def count(self):
        return count_rows(self.home / "palace/chroma.sqlite3", "embeddings")

    def save(self, mcp, number, text):
        reply = json.loads(mcp.call("mempalace_add_drawer", wing="shop", room="notes", content=text))
        assert reply["success"], reply

    def search(self, mcp, query):
        return mcp.call("mempalace_search", query=query, limit=RESULTS)
