"""run and continue. Each ends by becoming the agent, which so has the terminal, the signals and the exit status."""

import os
import re
import shutil
import signal
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import msgspec

from afterword.agents import AGENTS, label
from afterword.agents.agent import Agent
from afterword.agents.launching import HISTORY_ARGUMENTS, RESUME_ARGUMENTS
from afterword.capture import history_files
from afterword.capture.checkout import examine
from afterword.capture.private_values import PrivateValues
from afterword.capture.transcripts import starting_folder
from afterword.cli.client import call
from afterword.home import Home, find_home
from afterword.install import plan
from afterword.install.launchers import write_launchers
from afterword.model.errors import AfterwordError, Invalid, NotFound
from afterword.model.event import Event
from afterword.model.session import Session
from afterword.run.history_text import history_text

Chain = list[tuple[Session, list[Event]]]
# In a session of its own, so that whatever kills the agent leaves it to tidy up.
_JANITOR = '(while kill -0 "$1"; do sleep 1; done; rm -rf -- "$2") &'
_SESSION_VARIABLES = ("AFTERWORD_CAPTURE", "AFTERWORD_BRIEF", "AFTERWORD_ROLE")
_NO_DAEMON = "--no-daemon"
_SAFE_ID = re.compile(r"\w[\w.-]*")


def run(arguments: Namespace) -> None:
    if not (words := _without_separator(arguments.words)):
        raise Invalid("No agent was named.", fix=f"Choose from {_choices()}.")
    agent = _agent(words[0])
    program = _program(agent)
    chain: Chain = []
    with _optional("There is no history for it"):
        chain = [] if arguments.no_history else _recent_work(anywhere=False)
    _launch(agent, program, words[1:], chain)


def continue_(arguments: Namespace) -> None:
    if not (chain := _recent_work(anywhere=True)):
        raise NotFound("There is no work to continue.", fix="Start some with `afterword run AGENT`.")
    session, words = chain[0][0], _without_separator(arguments.words)
    if not arguments.agent and session.agent not in AGENTS:
        raise Invalid(f"The newest work is {label(session.agent)}'s, which has no program.", fix="Add --agent NAME.")
    agent = _agent(arguments.agent or session.agent)
    program = _program(agent)
    resumes = agent.name == session.agent and agent.name in RESUME_ARGUMENTS and _is_resumable(session)
    # Agents look for a session under the folder where it began.
    folder = (resumes and starting_folder(session)) or session.worktree
    if not os.path.isdir(folder):
        raise NotFound(f"The newest work was in {folder}, which is gone.", fix="Start anew with `afterword run AGENT`.")
    os.chdir(folder)
    os.environ["PWD"] = folder
    _say(f"Continuing {label(session.agent)}'s session of {session.last_active.astimezone():%d %b %H:%M} in {folder}.")
    if resumes:
        resuming = [word.format(session=session.id) for word in RESUME_ARGUMENTS[agent.name]]
        _launch(agent, program, [*resuming, *words], chain=[])
    else:
        _launch(agent, program, words, chain)


def _without_separator(words: list[str]) -> list[str]:
    return words[1:] if words[:1] == ["--"] else words


def _agent(name: str) -> Agent:
    """By its name, or else by its program's."""
    found = [AGENTS[name]] if name in AGENTS else [agent for agent in AGENTS.values() if agent.program == name]
    if len(found) > 1:
        raise Invalid(f"`{name}` starts several agents.", fix=f"Name one: {', '.join(each.name for each in found)}.")
    if not found:
        raise Invalid(f"There is no agent named {name!r}.", fix=f"Choose from {_choices()}.")
    return found[0]


def _choices() -> str:
    return ", ".join(AGENTS)


def _program(agent: Agent) -> str:
    if (found := shutil.which(agent.program)) is None:
        raise NotFound(f"`{agent.program}` is not on your PATH.", fix=f"Install {agent.label}, or add its folder.")
    return os.path.abspath(found)


def _is_resumable(session: Session) -> bool:
    """Agents delete their old transcripts."""
    return bool(_SAFE_ID.fullmatch(session.id)) and (not session.transcript or os.path.isfile(session.transcript))


def _recent_work(*, anywhere: bool) -> Chain:
    chain = call("POST", "/local/recent-work", {"anywhere": anywhere})["chain"]
    return msgspec.convert([(work["session"], work["events"]) for work in chain], Chain)


def _launch(agent: Agent, program: str, words: list[str], chain: Chain) -> NoReturn:
    os.environ.pop(history_files.VARIABLE, None)
    with _optional(f"{agent.label} is not fully connected"):
        history_files.remove_abandoned(home := find_home())
        _wire(home, agent)
    with _optional("There is no history for it"):
        if chain:
            path = _hand_over(agent, chain)
            ours = [word.format(file=path, folder=path.parent) for word in HISTORY_ARGUMENTS.get(agent.name, ())]
            end = words.index("--") if "--" in words else len(words)
            words = [*words[:end], *ours, *words[end:]]
    os.environ["AFTERWORD_AGENT"] = agent.name
    if agent.name == "codex" and any(name in os.environ for name in _SESSION_VARIABLES):
        words = _without_daemon(program, words)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *words])


def _without_daemon(program: str, words: list[str]) -> list[str]:
    """Return Codex's arguments so that it runs its hooks itself. Its background server has another environment."""
    usage = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    return words if _NO_DAEMON in words or _NO_DAEMON.encode() not in usage else [_NO_DAEMON, *words]


def _wire(home: Home, agent: Agent) -> None:
    changes = plan.plan_wiring(home, [agent])
    if changes or not (home.hook_launcher.exists() and home.mcp_launcher.exists()):
        write_launchers(home)
    for change in changes:
        plan.apply(home, change)
        _say(f"Connected {agent.label}: {change.edit.purpose}, in {change.edit.path}.")
    if changes:
        from afterword.install.smoke_test import prove_mcp

        prove_mcp(home)
    if step := agent.remaining_step(agent.config_folder()):
        _say(step)


def _hand_over(agent: Agent, chain: Chain) -> Path:
    home = find_home()
    text = history_text(chain, PrivateValues(home.private_values))
    path = history_files.create(home, agent.name, examine(os.getcwd())[0].root, text)
    quiet = subprocess.DEVNULL
    janitor = ["/bin/sh", "-c", _JANITOR, "afterword", str(os.getpid()), str(path.parent)]
    subprocess.run(
        janitor, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", env={"PATH": os.defpath}, start_new_session=True
    )
    os.environ[history_files.VARIABLE] = str(path)
    _say(f"{label(chain[0][0].agent)}'s history is in {path} while {agent.label} runs.")
    return path


@contextmanager
def _optional(consequence: str) -> Iterator[None]:
    """No trouble of ours keeps a person from their agent."""
    try:
        yield
    except (AfterwordError, OSError) as error:
        _say(f"{consequence}: {error}")


def _say(text: str) -> None:
    print(f"afterword: {text}", file=sys.stderr, flush=True)
