"""The server's insides without its process, for tests that need no transport. The store is the real one."""

import itertools
import json
from datetime import datetime, timedelta
from unittest import mock

import msgspec
from msgspec.structs import replace

from afterword.admin.ops import status
from afterword.agents.payload import Payload
from afterword.brief import ops as brief_ops
from afterword.capture.delivery import HookCall
from afterword.learning.consolidation import consolidate
from afterword.memories.ops import remember as remember_ops
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.redaction.cleaning import clean
from afterword.search import ops as search_ops
from afterword.server.services import Services
from afterword.store.open import open_store
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

from tests.helpers.machine import repository, stored_bytes


class Clock:
    """Moves the time that the server's code sees."""

    def __init__(self):
        self.ahead = timedelta()

    def __enter__(self):
        self._patch = mock.patch("afterword.model.event.datetime", self)
        self._patch.start()
        return self

    def __exit__(self, *error):
        self._patch.stop()

    def now(self, zone):
        return datetime.now(zone) + self.ahead

    def advance(self, **time):
        self.ahead += timedelta(**time)


class Inside:
    def __init__(self, folder, *, home=None, repo=None, database_url=""):
        self.database_url = database_url
        self.home = home or DataDir(folder / "data")
        self.repo = repo or repository(folder / "shop")
        self.numbers = itertools.count()
        self.home.root.mkdir(parents=True, exist_ok=True)
        self.open()

    def open(self, **settings):
        settings = Settings(**{"embedding": "none", "database_url": self.database_url, **settings})
        self.store = open_store(self.home, settings, clean)
        self.services = Services(self.home, settings, self.store)

    def reopen(self, **settings):
        self.store.close(tidy=False)
        self.open(**settings)

    def do(self, operation, *, folder=None, actor=PERSON, **arguments):
        folder = str(folder or self.repo)
        return operation.run(self.services, self.services.context(replace(actor, folder=folder), folder), arguments)

    def remember(self, text, **arguments):
        return self.do(remember_ops.remember, text=text, **arguments)

    def search(self, query, **arguments):
        return self.do(search_ops.search, query=query, **arguments).results

    def found(self, query, **arguments):
        return [result.text for result in self.search(query, **arguments)]

    def brief(self, **arguments):
        return self.do(brief_ops.recall_context, **arguments).context

    def hook(self, agent, hook, payload, *, ago=timedelta(), id=None, wants_brief=True, **role):
        minted = id or f"minted{next(self.numbers)}"
        call = HookCall(agent=agent, hook=hook, id=minted, time=now() - ago, payload=Payload(payload), **role)
        return self.services.hooks.handle(call, wants_brief=wants_brief)

    def session(self, id, **options):
        return Player(self, id, **options)

    def events(self, session):
        return [event for project in self.store.projects() for event in self.store.events(project.id, session)]

    def consolidate(self):
        while consolidate(self.store, self.services.turn_logs, self.services.learner, at_once=True):
            pass

    def settle(self):
        self.services.native_memory.work()
        self.consolidate()
        self.services.episode_pages.work(at_once=True)
        self.services.embedding.work(seconds=60)
        self.rescan()

    def upkeep(self):
        return self.do(status.upkeep)

    def fresh(self, memory):
        return self.store.memory(memory.id)

    def learned(self, type):
        everything = (memory for project in self.store.projects() for memory in self.store.memories(project.id))
        return sorted((memory for memory in everything if memory.type == type), key=lambda memory: memory.created)

    def rescan(self):
        if self.services.settings.database_url:
            self.store.maintain(at_once=True)
        self.store.ingest_wiki_edits()

    def stored(self):
        """Every byte that is kept."""
        journal = b"".join(map(msgspec.json.encode, self.store.entries()))
        tables = (row for table in ("events", "memories", "cards") for row in self.store.queries.contents(table))
        return stored_bytes(self.home) + journal + b"".join(tables)

    def page(self, memory):
        if self.database_url:
            self.rescan()
        return self.home.root / memory.path


class Player:
    """One session of an agent whose hooks have Claude Code's shape."""

    def __init__(self, inside, id, *, agent="claude-code", folder=None, **options):
        self.inside, self.id, self.agent, self.folder, self.options = inside, id, agent, folder or inside.repo, options

    def send(self, hook, **fields):
        stamp = str(next(self.inside.numbers))
        payload = {"session_id": self.id, "cwd": str(self.folder), "prompt_id": stamp, "tool_use_id": stamp, **fields}
        printed = self.inside.hook(self.agent, hook, payload, **self.options)
        return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self, source="startup"):
        return self.send("SessionStart", source=source)

    def prompt(self, text):
        return self.send("UserPromptSubmit", prompt=text)

    def reply(self, text):
        return self.send("Stop", last_assistant_message=text)

    def tool(self, name, response="", /, **arguments):
        return self.send("PostToolUse", tool_name=name, tool_input=arguments, tool_response=response)

    def edit(self, path, text="changed"):
        return self.tool("Edit", file_path=str(self.folder / path), new_string=text)

    def passes(self, command, output=""):
        return self.tool("Bash", {"stdout": output}, command=command)

    def fails(self, command, output="FAILED tests/test_csv.py::test_quotes - AssertionError\n1 failed, 4 passed"):
        return self.send(
            "PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=f"Exit code 1\n{output}"
        )

    def leave_a_task(self, goal="Finish the CSV export"):
        self.start()
        self.prompt(goal)
        self.edit("export.py")
        self.fails("pytest")
        return self


def section(brief, heading):
    return brief.partition(f"## {heading}\n")[2].partition("\n\n")[0].removesuffix("\n</afterword-memory>")
