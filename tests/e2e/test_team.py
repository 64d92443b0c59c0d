"""A team server with TLS and two people's machines, each a host of its own, with real agents and a link that is cut."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import pytest

from afterword.hook.transport import exchange
from afterword.model.visibility import Visibility
from afterword.sharing.protocol import fingerprint

from tests.helpers.hosted import REMOTE
from tests.helpers.inside import Inside
from tests.helpers.machine import Machine, eventually, git, stored_bytes
from tests.helpers.network import Network, NoNetwork, certificate
from tests.helpers.real_agents import DONE, PREFIX, play

pytestmark = pytest.mark.agents
FAILING, WORKING = ({"do": "shell", "command": f"python3 -B {how}"} for how in ("tools/report.py", "-m tools.report"))


class Host(Machine):
    """Its commands and agents run in its namespace, and so does the server that they start."""

    def __init__(self, folder, network):
        super().__init__(folder)
        self.name, self.command_prefix = folder.name, network.prefix(folder.name)

    def _inside(self, module):
        def run(command, **options):
            return subprocess.run([*self.command_prefix, *command], timeout=150, **options)

        return mock.patch(f"tests.helpers.{module}.subprocess", SimpleNamespace(run=run))

    def run(self, *arguments, **options):
        with self._inside("machine"):
            return super().run(*arguments, **options)

    def hook(self, *arguments):
        with self._inside("machine"):
            return super().hook(*arguments)

    def play(self, agent, prompt, steps):
        with self._inside("real_agents"):
            return play(self, agent, prompt, steps, rig=["--no-isolate"])

    def ask(self, path, **body):
        """By the socket, which costs less than a command."""
        method = "POST" if body else "GET"
        status, reply = exchange(str(self.home), method, path, json.dumps(body).encode(), {}, 60)
        assert status == 200, reply
        return json.loads(reply)

    def status(self):
        return self.ask("/v1/status")

    def waiting(self):
        return sum(each["waiting"] for each in self.status()["shared"])

    def knows(self, text):
        return any(text in each["text"] for each in self.ask("/v1/search", project="shop", query=text)["results"])

    def join(self, team, url, cert, agent):
        (self.repo / "tools").mkdir()
        (self.repo / "app.py").write_text("")
        (self.repo / "tools/report.py").write_text("import app\n")
        git(self.repo, "remote", "add", "origin", REMOTE)
        self.set_up_patiently(agent)
        self.json("connect", url, "--ca", cert, input=team.json("user", "add", self.name)["token"].encode())
        self.json("share")


@pytest.fixture
def hosts(tmp_path):
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network("team", "alice", "bob"))
            cert, key = certificate(tmp_path, address := network.addresses["team"])
        except NoNetwork as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        if not (PREFIX / "node_modules").is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("the agent programs are not installed")
        team, alice, bob = (Host(tmp_path / name, network) for name in network.addresses)
        settings = {"HOST": address, "PORT": "7394", "TLS_CERT": str(cert), "TLS_KEY": str(key)}
        team.env |= {f"AFTERWORD_{name}": value for name, value in settings.items()}
        alice.join(team, f"https://{address}:7394", cert, "claude-code")
        bob.join(team, f"https://{address}:7394", cert, "codex")
        yield network, team, alice, bob


def remember(text):
    return {"do": "mcp", "tool": "remember", "args": {"text": text}}


def holdings(host, user):
    """The events and memories that the user has there. The server must have stopped."""
    store = Inside(host.folder, home=host.home, repo=host.repo).store
    news = store.scoped_to(Visibility(user)).project_changes(store.project("shop").id, "")
    store.close(tidy=False)
    assert not news.is_more
    return news.events, news.memories


def test_a_lesson_reaches_a_teammate_a_handoff_does_not_and_a_cut_link_loses_nothing(hosts):
    network, team, alice, bob = hosts
    closing = {"do": "say", "text": "The report runs. Next I'll count the axolotls."}
    alice.play("claude", "Run the narwhal report", [FAILING, WORKING, closing])
    eventually(lambda: alice.status()["backlog"] == 0)
    assert b"narwhal" in stored_bytes(team.home)  # For her other machines.
    bob.hook("SessionStart", "left open")  # Where no agent has been at work, the relay asks only every 20 s.
    eventually(lambda: bob.knows("tools.report"))

    # She carries on, and the link goes down while her agent waits for a command.
    gate = alice.folder / "gate"
    steps = [
        remember("The otter service signs the reports."),
        {"do": "shell", "command": f"until test -e {gate}; do sleep 0.1; done"},
        {"do": "shell", "command": "echo written while cut off"},
        remember("The walrus service audits the sums."),
        DONE,
    ]
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(alice.play, "claude", "Carry on with the narwhals", steps)
        try:
            eventually(lambda: bob.knows("otter"))
            network.set_link("team", "down")
        finally:
            gate.touch()
        hers = playing.result()
    his = bob.play("codex", "Check the pangolin figures", [FAILING, remember("The heron queue holds the mail."), DONE])

    assert "## Goal\\nRun the narwhal report" in hers[0] and "axolotls" in hers[0]
    assert "The otter service signs the reports. (fact from an agent of alice's" in his[0]
    told = his[1].partition("## This has failed here before\\n")[2][:400]
    assert "`python3 -B -m tools.report` worked instead." in told and "alice" in told
    assert not any(word in request for request in his for word in ("narwhal", "axolotl", "## Handoff"))
    for host in (alice, bob):
        eventually(lambda host=host: any("timed out" in warning for warning in host.status()["warnings"]))
        assert host.waiting() > 0
    assert alice.knows("walrus") and bob.knows("heron")
    assert not any(word in stored_bytes(team.home) for word in (b"while cut off", b"walrus", b"pangolin", b"heron"))

    network.set_link("team", "up")
    eventually(lambda: alice.knows("heron") and bob.knows("walrus"))
    eventually(lambda: all(host.status()["backlog"] == 0 for host in (alice, bob, team)))
    for host in (alice, bob):
        eventually(lambda host=host: host.status()["warnings"] == [])
    for host in (alice, bob, alice):  # So that the last session page has gone both ways.
        host.ask("/local/sync", project="shop")
    counted = team.status()["events"]
    for host in (alice, bob, team):
        host.close()

    for host, prompts in ((alice, 2), (bob, 1)):
        (events, memories), (events_at_home, memories_at_home) = holdings(host, "local"), holdings(team, host.name)
        assert sorted(each.id for each in events) == sorted(each.id for each in events_at_home)
        assert sorted((each.id, fingerprint(each)) for each in memories) == sorted(
            (each.id, fingerprint(each)) for each in memories_at_home
        )
        kinds = [each.kind for each in events_at_home]
        assert kinds.count("prompt") == kinds.count("reply") == prompts
        assert sum("while cut off" in each.text for each in events_at_home) == (host is alice)
        assert sorted(each.text.split()[1] for each in memories if each.type == "fact") == ["heron", "otter", "walrus"]
        assert [each.type for each in memories].count("lesson") == 1
        counted -= len(events)
    assert counted == 0
    assert not any(word in stored_bytes(bob.home) for word in (b"narwhal", b"axolotl", b"while cut off"))
    assert b"pangolin" not in stored_bytes(alice.home)
