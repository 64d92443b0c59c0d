"""Afterword, from this checkout, with its default settings."""

import sys
import time
from pathlib import Path

from afterword import __version__
from afterword.agents.config.launchers import write_launchers
from afterword.support.data_dir import DataDir
from systems.calling import Http
from systems.system import RESULTS, System

from harness import model_folder

PROJECT = "shop"


class Afterword(System):
    name, version = "Afterword", __version__
    acknowledges = "After the journal's fsync. The vector follows"

    def prepare(self):
        self.data = DataDir(self.home / "data")
        write_launchers(self.data)
        self.data.models.symlink_to(model_folder().parent)
        self.env |= {"AFTERWORD_HOME": str(self.data), "AFTERWORD_PORT": str(self.port)}
        self.program = Path(sys.executable).with_name("afterword")
        self.server_command, self.mcp_command = [self.program, "serve"], [self.data.mcp_launcher]

    def client(self):
        return Http(self.port, Authorization=f"Bearer {self.data.token.read_text()}")

    def start_server(self):
        super().start_server()
        self.client().get("/health")

    def writer(self):
        http = self.client()
        return lambda number, text: http.post("/v1/memories", project=PROJECT, text=text)["id"]

    def event_writer(self, project):
        """As `writer`, for a batch of numbered tool events. Each client is a session."""
        http = self.client()
        shared = {"project": project, "session": f"s{id(http)}", "kind": "tool"}

        def write(*notes):
            events = [{**shared, "id": str(number), "text": text} for number, text in notes]
            assert http.post("/v1/events", events=events)["accepted"] == len(notes)

        return write

    def settle(self):
        while (status := self.client().get("/v1/status"))["backlog"] or status["embedding"]["waiting"]:
            time.sleep(0.5)
        assert status["embedding"]["model"] and not status["warnings"], status

    def count(self):
        return len(list(self.data.wiki.glob(f"{PROJECT}/facts/*.md")))

    def save(self, mcp, number, text):
        mcp.call("remember", project=PROJECT, text=text)

    def search(self, mcp, query):
        return mcp.call("search", project=PROJECT, query=query, limit=RESULTS)
