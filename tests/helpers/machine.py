"""A user's machine in a scratch folder: its own HOME and data dir, with the real command, hook and server."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

from afterword.agents.config.launchers import launchers_of, write_launchers
from afterword.cli.client import stop_server
from afterword.hook.spawn import is_listening
from afterword.hook.transport import exchange
from afterword.support.data_dir import DataDir

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA_SETS = Path(os.environ.get("AFTERWORD_DATA_SETS") or Path(__file__).parents[3] / "shared/data")
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# The server's limits on how long a hook waits. A test of what a hook is told lifts them, as the machine may be busy.
HOOK_TIME_LIMITS = (
    "afterword.brief.contributors._START_TIMEOUT_SECONDS",
    "afterword.brief.contributors._PROMPT_TIMEOUT_SECONDS",
    "afterword.brief.quotes._GIT_TIMEOUT_SECONDS",
    "afterword.importers.native.follower._WAIT_SECONDS",
    "afterword.server.hooks._DRAIN_SECONDS",
    "afterword.server.hooks._TOOL_DRAIN_SECONDS",
)
_SERVE_PATIENTLY = f"""
import sys
from unittest import mock
from afterword.main import main

for name in {HOOK_TIME_LIMITS}:
    mock.patch(name, 60).start()
sys.exit(main(["serve"]))
"""


def git(folder, *arguments):
    options = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "maintenance.auto=false"]
    command = ["git", *options, *arguments]
    return subprocess.run(command, cwd=folder, env=GIT_ENV, check=True, capture_output=True, text=True).stdout


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def stored_bytes(home):
    """Every byte under the data dir, git objects unpacked."""
    data = b"".join(path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    if (home.wiki / ".git").exists():
        dump = ["git", "cat-file", "--batch-all-objects", "--batch"]
        data += subprocess.run(dump, cwd=home.wiki, env=GIT_ENV, check=True, capture_output=True).stdout
    return data


class Machine:
    # What puts a command on this machine, if that is a host of its own.
    command_prefix = ()

    def __init__(self, folder):
        self.folder = folder
        self.user_home = folder / "home"
        self.user_home.mkdir(parents=True)
        self.home = DataDir(folder / "data dir")
        self.repo = repository(folder / "shop")
        self.env = {
            "HOME": str(self.user_home),
            "PATH": "/usr/bin:/bin",
            "AFTERWORD_HOME": str(self.home),
            "AFTERWORD_PORT": "0",
            "AFTERWORD_EMBEDDING": "none",
        }
        write_launchers(self.home)

    def run(self, *arguments, cwd=None, env=None, input=b""):
        command = [sys.executable, "-m", "afterword", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=cwd or self.repo, env=self.env | (env or {}), input=input, capture_output=True
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, command, *arguments, **options):
        done = self.run(command, "--json", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def error(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def found(self, query, **options):
        return [result["text"] for result in self.json("search", query, **options)["results"]]

    def hook_command(self, hook, agent="claude-code"):
        return ["sh", "-c", launchers_of(self.home).hook_command(agent, hook)]

    def hook(self, hook, session="one", *, agent="claude-code", env=None, **fields):
        payload = json.dumps({"session_id": session, "cwd": str(self.repo), **fields}).encode()
        done = subprocess.run(
            self.hook_command(hook, agent), input=payload, env=self.env | (env or {}), capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def set_up_patiently(self, *agents):
        """Wire the agents, with a server that has no time limits for hooks, and hooks that wait as long as they may."""
        command = [*self.command_prefix, sys.executable, "-c", _SERVE_PATIENTLY]
        server = subprocess.Popen(command, env=self.env, cwd="/", stdout=subprocess.DEVNULL)
        threading.Thread(target=server.wait, daemon=True).start()
        eventually(lambda: is_listening(str(self.home)))
        self.json("setup", "--yes", *(f"--agent={name}" for name in agents))
        script = self.home.hook_launcher.read_text()
        patient = script.replace("import main;", "import main; sys.modules[main.__module__].DEADLINE = 4.5;")
        assert patient != script
        self.home.hook_launcher.write_text(patient)

    def settle(self):
        def seems_settled():
            try:
                return json.loads(exchange(str(self.home), "GET", "/v1/status", b"", {}, 30)[1]).get("backlog", 0) == 0
            except OSError:
                return True  # The command starts a server, or says why it cannot.

        # Polling with the command alone would keep a core busy starting Python.
        return eventually(lambda: seems_settled() and (status := self.json("status"))["backlog"] == 0 and status)

    def rest(self):
        status = self.json("status")
        return Rest(status["url"], Path(status["token_file"]).read_text())

    def kill_server(self):
        from afterword.hook.spawn import is_locked

        os.kill(int((self.home.root / "run/server.lock").read_text()), 9)
        eventually(lambda: not is_locked(str(self.home)))

    def close(self):
        from afterword.hook.spawn import try_lock

        if (self.home.root / "run").is_dir():
            # Holding it keeps a spooler that is still on its way from starting another server.
            turn = eventually(lambda: try_lock(str(self.home), "run/start.lock"))
            stop_server(self.home)
            os.close(turn)


class Rest:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, method, path, body=None, headers=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        fields = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **(headers or {})}
        try:
            response = DIRECT.open(urllib.request.Request(self.url + path, data, fields, method=method))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            self.headers = response.headers
            return response.status, json.loads(response.read() or "null")

    def post(self, path, /, **body):
        status, reply = self.send("POST", path, body)
        assert status == 200, reply
        return reply
