"""Clients that keep a server busy. Each knows what it was promised, and checks that against what is stored."""

import http.client
import itertools
import json
import os
import threading
import time
from collections import Counter

from afterword.store.navigation.generated import text_without_links

PROJECT = "shop"
WORDS = ("export", "refund", "invoice", "walrus", "ledger", "quoting", "rounding", "cache", "deploy", "schema", "tax")
_PATIENCE = 180


def same(what, found, promised):
    found, promised = Counter(found), Counter(promised)
    lost, extra = list(promised - found), list(found - promised)
    assert not lost and not extra, f"{what}: {len(lost)} lost {lost[:3]}; {len(extra)} doubled or unasked {extra[:3]}"


class Client:
    """It takes steps until it is told to rest, and asks again whatever got no answer."""

    pause = 0.02
    project = PROJECT

    def __init__(self, server, name, random):
        self.server, self.name, self.random = server, name, random
        self.resting, self.numbers, self.counts = threading.Event(), itertools.count(), Counter()

    def work(self):
        self.step()
        while not self.resting.wait(self.random.uniform(0, 2 * self.pause)):
            self.step()

    def mark(self):
        """A word that is said only once."""
        return f"{self.name}x{next(self.numbers)}"

    def prose(self, mark, words=6):
        return f"{mark} {' '.join(self.random.choices(WORDS, k=words))}"

    def write(self, path, *, done="", **body):
        """`done` is in the refusal that says that an earlier attempt did arrive."""
        status, reply, attempts = self._send(path, body)
        assert status == 200 or (done and attempts > 1 and done in reply["detail"]), reply
        self.counts.update({"acknowledged writes": 1, "requests sent again": attempts > 1})
        return reply

    def read(self, path, **body):
        status, reply, _ = self._send(path, {"project": self.project, **body})
        assert status == 200, reply
        return reply

    def _send(self, path, body):
        deadline, attempts = time.monotonic() + _PATIENCE, 0
        while True:
            attempts += 1
            try:
                status, reply = self.server.rest().send("POST", path, body, {"Afterword-Holder": self.name})
                if status != 503:
                    return status, reply, attempts
            except (OSError, http.client.HTTPException) as error:
                self.server.forget_address()
                reply = error
            assert time.monotonic() < deadline and not self.server.is_given_up, reply
            time.sleep(0.1)

    def events(self, session):
        return self.server.rest().post("/v1/sessions/read", project=self.project, session=session, limit=2000)["events"]


class Sender(Client):
    """Batches of events, and a search for what was just acknowledged."""

    pause = 0.08

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.sent = {}

    def step(self):
        session = f"{self.name}-{len(self.sent) // 400}"
        marks = [self.mark() for _ in range(self.random.choice([1, 1, 5, 30]))]
        events = [
            {"id": mark, "project": self.project, "session": session, "kind": kind, "text": self.prose(mark, 20)}
            for mark in marks
            for kind in self.random.choices(["prompt", "reply", "tool"])
        ]
        accepted = self.write("/v1/events", events=events)["accepted"]
        assert accepted in (0, len(events)), "a part of a batch was stored"
        self.sent |= dict.fromkeys(marks, session)
        if said := [event["id"] for event in events if event["kind"] == "prompt"]:
            assert said[0] in [each["id"] for each in self.read("/v1/search", query=said[0], mode="keyword")["results"]]

    def check(self, records):
        sessions = set(self.sent.values())
        same(
            "journaled events",
            [each["id"] for each in records["event"] if each["session"] in sessions],
            list(self.sent),
        )
        same("indexed events", [each["id"] for session in sessions for each in self.events(session)], list(self.sent))


class BlogSender(Sender):
    """The same in another project, whose writes may overtake those of the first."""

    project = "blog"


class Agent(Client):
    """Sessions through the hook's launcher, each of which claims the handoff of the one before."""

    pause = 0.1

    def __init__(self, *arguments, starts=True):
        """A session's start waits for a server, where any other hook spools."""
        super().__init__(*arguments)
        self.said, self.sessions, self.slowest = [], [], 0.0
        self._calls = (call for call in self._script() if starts or call[0] != "SessionStart")

    def _script(self):
        while True:
            self.sessions.append(f"{self.name}-{len(self.sessions)}")
            yield "SessionStart", "start", {"source": "startup"}
            yield "UserPromptSubmit", (mark := self.mark()), {"prompt": f"Fix {self.prose(mark)}"}
            for _ in range(self.random.randint(1, 3)):
                call = {"tool_name": "Bash", "tool_input": {"command": f"./check {(mark := self.mark())}"}}
                yield "PostToolUse", mark, {**call, "tool_response": {"stdout": self.prose("output", 30)}}
            yield "Stop", (mark := self.mark()), {"last_assistant_message": f"Fixed {self.prose(mark)}"}

    def step(self):
        hook, mark, fields = next(self._calls)
        started = time.monotonic()
        self.server.machine.hook(hook, self.sessions[-1], **fields)
        self.said.append((self.sessions[-1], mark))
        self.counts["hook calls"] += 1
        if mark != "start":
            self.slowest = max(self.slowest, time.monotonic() - started)

    def heard(self, events):
        return [
            (each["session"], "start" if each["kind"] == "start" else (each.get("command") or each["text"]).split()[1])
            for each in events
            if each["session"] in self.sessions
        ]

    def check(self, records):
        same("journaled hook calls", self.heard(records["event"]), self.said)
        same("indexed hook calls", self.heard(each for id in self.sessions for each in self.events(id)), self.said)
        offers = [json.dumps(claim["offer"]) for claim in records["claim"]]
        same("claims of a handoff", offers, set(offers))


class Curator(Client):
    """Saves, revises, replaces and forgets memories."""

    pause = 0.06

    def __init__(self, *arguments):
        super().__init__(*arguments)
        # By id, the text and the status of each version.
        self.versions, self.keyed = {}, None

    def step(self):
        text = self.prose(self.mark())
        active = [id for id, versions in self.versions.items() if versions[-1][1] == "active" and id != self.keyed]
        action = self.random.choice(["save", "replace", "revise", "revise", "forget"]) if active else "save"
        if action == "save":
            self.versions[self.write("/v1/memories", project=PROJECT, text=text)["id"]] = [(text, "active")]
        elif action == "replace":
            saved = self.write("/v1/memories", project=PROJECT, text=text, key=self.name, source="explicit")
            if self.keyed:
                self._becomes(self.keyed, "superseded")
            self.versions[saved["id"]], self.keyed = [(text, "active")], saved["id"]
        elif action == "revise":
            self.write(f"/v1/memories/{(id := self.random.choice(active))}/edit", text=text)
            self.versions[id].append((text, "active"))
        else:
            self.write(f"/v1/memories/{(id := self.random.choice(active))}/forget")
            self._becomes(id, "archived")

    def _becomes(self, id, status):
        self.versions[id].append((self.versions[id][-1][0], status))

    def check(self, records):
        own = [each for each in records["page"] if each["page"].splitlines()[-1].startswith(f"{self.name}x")]
        promised = [(id, text) for id, versions in self.versions.items() for text, _ in versions]
        same("journaled pages", [(each["id"], each["page"].splitlines()[-1]) for each in own], promised)
        listed = [each for each in self.server.memories() if each["text"].startswith(f"{self.name}x")]
        same(
            "indexed memories",
            [(each["id"], each["version"], each["text"], each["status"]) for each in listed],
            [(id, len(versions), *versions[-1]) for id, versions in self.versions.items()],
        )
        for page in {each["id"]: each for each in own}.values():
            assert text_without_links((self.server.home.wiki / page["path"]).read_text()) == page["page"]


class Editor(Client):
    """Writes in the wiki, whether or not a server runs: in its own files, and in pages that it has just saved."""

    pause = 0.15

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.files = {}

    def step(self):
        mark, wiki = self.mark(), self.server.home.wiki
        action = self.random.choice(["save", "create", "add", "add"]) if self.files else "save"
        if action == "save":
            path = self.server.home.root / self.write("/v1/memories", project=PROJECT, text=self.prose(mark))["path"]
            while not path.exists():  # The answer may be to a second attempt, with the page still to come.
                assert not self.server.is_given_up
                time.sleep(0.05)
        else:
            path = wiki / PROJECT / f"{mark}.md" if action == "create" else self.random.choice(list(self.files))
        self.files[path] = f"{path.read_text() if path.exists() else ''}{self.prose(mark)}\n"
        (draft := wiki / f".{self.name}.swp").write_text(self.files[path])
        os.replace(draft, path)
        self.counts["edits by hand"] += 1

    def check(self, records):
        same("edited files", [(path, path.read_text()) for path in self.files], list(self.files.items()))
        listed = [each for each in self.server.memories() if each["text"].startswith(f"{self.name}x")]
        same(
            "edited memories",
            [(self.server.home.root / each["path"], each["text"]) for each in listed],
            [(path, text.rpartition("---\n")[2].strip()) for path, text in self.files.items()],
        )


class Worker(Client):
    """Adds a task, leases it, and finishes the one before."""

    pause = 0.1

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tasks = {}

    def write(self, path, **body):
        return super().write(path, project=PROJECT, **body)

    def step(self):
        task = self.write("/v1/tasks", title=(title := self.mark()))
        self.write("/v1/leases", resource=task["id"], ttl_seconds=86400)
        if self.tasks:
            self.write("/v1/tasks/finish", id=list(self.tasks)[-1], done="done")
        self.tasks[task["id"]] = title

    def check(self, records):
        *finished, last = self.tasks
        same(
            "journaled tasks",
            [(each["id"], bool(each.get("closing"))) for each in records["task"]],
            [(id, False) for id in self.tasks] + [(id, True) for id in finished],
        )
        same(
            "journaled leases",
            [(each["resource"], each.get("ended", "")) for each in records["lease"]],
            [(id, "") for id in self.tasks] + [(id, "released") for id in finished],
        )
        board = self.server.ask("/v1/board")
        same("open tasks", [each["id"] for each in board["tasks"] if each["state"] != "done"], [last])
        same("held leases", [each["resource"] for each in board["leases"]], [last])
