"""The `run` and `continue` commands.

Each replaces its process with the agent, which so has the terminal, the signals and the exit status.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from argparse import REMAINDER
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import msgspec

from afterword.agents import AGENTS, agent_label
from afterword.agents.agent import Agent
from afterword.agents.config import plan
from afterword.agents.config.launchers import write_launchers
from afterword.agents.names import agent_name
from afterword.agents.run_arguments import HISTORY_ARGUMENTS, RESUME_ARGUMENTS
from afterword.capture.transcripts import starting_folder
from afterword.cli.arguments import Arguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_text
from afterword.model.errors import AfterwordError, Invalid, NotFound
from afterword.model.event import Event
from afterword.model.session import Session
from afterword.projects.checkout import examine_folder
from afterword.redaction.private_values import PrivateValues
from afterword.run.history_text import history_text
from afterword.support import launches
from afterword.support.data_dir import DataDir, find_data_dir

commands = Commands()
# Sessions with their events, newest first.
History = list[tuple[Session, list[Event]]]
# In a session of its own, so that whatever kills the agent leaves it to tidy up.
_CLEANUP_SCRIPT = '(while kill -0 "$1"; do sleep 1; done; rm -rf -- "$2") &'
_SESSION_VARIABLES = ("AFTERWORD_CAPTURE", "AFTERWORD_BRIEF", "AFTERWORD_ROLE")
_NO_DAEMON = "--no-daemon"
_EPISODE_ID = re.compile("[0-9a-f]{4,16}")
_SAFE_ID = re.compile(r"\w[\w.-]*")


class RunArguments(Arguments):
    no_history: bool = switch("--no-history", help="write no history file; it goes before AGENT")
    episode: str = option("--episode", "ID", "hand it this episode; it goes before AGENT", default="")
    # One argument, or a `--` that is meant for the agent would be dropped.
    words: list[str] = positional(
        "AGENT [ARGS]", "its name or its program, such as claude, and arguments", nargs=REMAINDER
    )


@commands.add("run", RunArguments, usage="%(prog)s [--no-history] [--episode ID] AGENT [ARGS ...]")
def run_agent(arguments: RunArguments) -> None:
    """Start an agent, connected, with the history of the recent work in this folder."""
    if not (words := _without_separator(arguments.words)):
        raise Invalid("No agent was named.", fix=f"Choose from {_agent_names()}.")
    agent = _find_agent(words[0])
    program = _find_program(agent)
    history: History = []
    if arguments.episode:
        history, _ = _fetch_work(episode=arguments.episode)
    elif not arguments.no_history:
        with _warn_on_error("There is no history for it"):
            history, _ = _fetch_work()
    _launch(agent, program, words[1:], [] if arguments.no_history else history, arguments.episode)


class ContinueArguments(Arguments):
    agent: str = option("--agent", "NAME", "go on in this agent instead", default="")
    episode: str = option("--episode", "ID", "go on with this episode; its id alone does too", default="")
    words: list[str] = positional("-- ARGS", "for the agent", nargs=REMAINDER)


@commands.add("continue", ContinueArguments, usage="%(prog)s [--agent NAME] [[--episode] ID] [-- ARGS ...]")
def continue_work(arguments: ContinueArguments) -> None:
    """Resume the newest session, or an episode's, in its folder, or give its history to another agent there."""
    _take_episode_id(arguments)
    history, has_moved_on = _fetch_work(anywhere=True, episode=arguments.episode)
    if not history:
        raise NotFound("There is no work to continue.", fix="Start some with `afterword run AGENT`.")
    session, _ = history[0]
    words = _without_separator(arguments.words)
    if not arguments.agent and session.agent not in AGENTS:
        raise Invalid(
            f"The newest work is {agent_label(session.agent)}'s, which has no program.", fix="Add --agent NAME."
        )
    agent = _find_agent(arguments.agent or session.agent)
    program = _find_program(agent)
    resumes = agent.name == session.agent and agent.name in RESUME_ARGUMENTS and _is_resumable(session)
    resumes = resumes and not has_moved_on
    # Agents look for a session under the folder where it began.
    folder = (starting_folder(session) or session.worktree) if resumes else session.worktree
    if not os.path.isdir(folder):
        anew = f"afterword run --episode {arguments.episode} AGENT" if arguments.episode else "afterword run AGENT"
        raise NotFound(f"The work was in {folder}, which is gone.", fix=f"Start anew with `{anew}`.")
    os.chdir(folder)
    os.environ["PWD"] = folder
    last_active = session.last_active.astimezone()
    _print_notice(f"Continuing {agent_label(session.agent)}'s session of {last_active:%d %b %H:%M} in {folder}.")
    if resumes:
        resuming = [word.format(session=session.id) for word in RESUME_ARGUMENTS[agent.name]]
        _launch(agent, program, [*resuming, *words], history=[])
    else:
        _launch(agent, program, words, history, arguments.episode)


def _take_episode_id(arguments: ContinueArguments) -> None:
    """Move an episode's id, and an `--agent` after it, out of the words that would go to the agent."""
    match arguments.words:
        case [id, "--agent", agent, *rest] if _EPISODE_ID.fullmatch(id):
            arguments.episode, arguments.agent, arguments.words = id, agent, rest
        case [id, *rest] if _EPISODE_ID.fullmatch(id):
            arguments.episode, arguments.words = id, rest


def _without_separator(words: list[str]) -> list[str]:
    return words[1:] if words[:1] == ["--"] else words


def _find_agent(name: str) -> Agent:
    """Return the agent with this name, or else with this program."""
    name = agent_name(name)
    found = [AGENTS[name]] if name in AGENTS else [agent for agent in AGENTS.values() if agent.program == name]
    if len(found) > 1:
        raise Invalid(f"`{name}` starts several agents.", fix=f"Name one: {', '.join(each.name for each in found)}.")
    if not found:
        raise Invalid(f"There is no agent named {name!r}.", fix=f"Choose from {_agent_names()}.")
    return found[0]


def _agent_names() -> str:
    return ", ".join(AGENTS)


def _find_program(agent: Agent) -> str:
    if (found := shutil.which(agent.program)) is None:
        raise NotFound(f"`{agent.program}` is not on your PATH.", fix=f"Install {agent.label}, or add its folder.")
    return os.path.abspath(found)


def _is_resumable(session: Session) -> bool:
    """Return whether the agent can still resume the session. Agents delete their old transcripts."""
    return bool(_SAFE_ID.fullmatch(session.id)) and (not session.transcript or os.path.isfile(session.transcript))


def _fetch_work(*, anywhere: bool = False, episode: str = "") -> tuple[History, bool]:
    """Return the sessions of an episode or of the newest work, and whether the last has gone on to other work.

    `anywhere` also looks at any age or project.
    """
    found = call("POST", "/local/recent-work", {"anywhere": anywhere, "episode": episode})
    history = msgspec.convert([(work["session"], work["events"]) for work in found["sessions"]], History)
    return history, found["has_moved_on"]


def _launch(agent: Agent, program: str, words: list[str], history: History, episode: str = "") -> NoReturn:
    """Connect the agent, give it the history and the episode, and replace this process with it."""
    os.environ.pop(launches.VARIABLE, None)
    with _warn_on_error(f"{agent.label} is not fully connected"):
        data_dir = find_data_dir()
        launches.remove_abandoned(data_dir)
        _connect_agent(data_dir, agent)
    with _warn_on_error("There is no history for it"):
        folder = _prepare_launch(agent, episode) if history or episode else None
        if folder and history:
            path = _write_history_file(agent, history, folder)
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


def _connect_agent(data_dir: DataDir, agent: Agent) -> None:
    """Add Afterword to the agent's config if it is missing, and print any step that is left to the user."""
    changes = plan.plan_setup(data_dir, [agent])
    if changes or not (data_dir.hook_launcher.exists() and data_dir.mcp_launcher.exists()):
        write_launchers(data_dir)
    for change in changes:
        plan.apply(data_dir, change)
        _print_notice(f"Connected {agent.label}: {change.edit.purpose}, in {change.edit.path}.")
    if changes:
        from afterword.install.smoke_test import check_mcp

        check_mcp(data_dir)
    if step := agent.remaining_step(agent.config_folder()):
        _print_notice(step)


def _prepare_launch(agent: Agent, episode: str) -> Path:
    """Make the folder for what the agent's session is given, which is deleted when the agent ends, and return it."""
    folder = launches.create(find_data_dir(), agent.name, examine_folder(os.getcwd())[0].root, episode)
    quiet = subprocess.DEVNULL
    cleanup = ["/bin/sh", "-c", _CLEANUP_SCRIPT, "afterword", str(os.getpid()), str(folder)]
    subprocess.run(
        cleanup, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", env={"PATH": os.defpath}, start_new_session=True
    )
    return folder


def _write_history_file(agent: Agent, history: History, folder: Path) -> Path:
    """Write the history to a file in the folder, and return its path."""
    path = launches.write_history(folder, history_text(history, PrivateValues(find_data_dir().private_values)))
    os.environ[launches.VARIABLE] = str(path)
    _print_notice(f"{agent_label(history[0][0].agent)}'s history is in {path} while {agent.label} runs.")
    return path


@contextmanager
def _warn_on_error(consequence: str) -> Iterator[None]:
    """Turn an error into a warning, so that the agent starts all the same."""
    try:
        yield
    except (AfterwordError, OSError) as error:
        _print_notice(f"{consequence}: {error}")


def _print_notice(text: str) -> None:
    print_text(f"afterword: {text}", file=sys.stderr)
