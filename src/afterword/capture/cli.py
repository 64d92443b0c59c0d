"""The `pause` and `resume` commands."""

from contextlib import suppress
from datetime import timedelta
from typing import TypedDict

from afterword.capture.opt_outs import current_pause, start_pause
from afterword.cli.arguments import JsonArguments, option
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_result
from afterword.hook.origin import agent_variable
from afterword.model.durations import seconds_in
from afterword.model.errors import AfterwordError, Forbidden, Unavailable
from afterword.model.event import now
from afterword.support.data_dir import find_data_dir

commands = Commands()


class Resumed(TypedDict):
    was_paused: bool


class PauseArguments(JsonArguments):
    duration: str | None = option("--for", "DURATION", "resume by itself after this long, such as 2h")


@commands.add("pause", PauseArguments)
def pause(arguments: PauseArguments) -> None:
    """Stop all capture on this machine. It works without a server."""
    data_dir = find_data_dir()
    end = None if arguments.duration is None else now() + timedelta(seconds=seconds_in(arguments.duration))
    if end and agent_variable() and current_pause(data_dir.pause):
        raise Forbidden("Capture is paused already, and an agent cannot shorten that.", fix="Ask the user.")
    # A server from before an upgrade would know nothing of the pause. Any request makes it stop for the new one.
    with suppress(AfterwordError):
        call("POST", "/local/store-pause")
    try:
        data_dir.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        end = start_pause(data_dir.pause, end).end
    except OSError as error:
        cause = f"Capture is NOT paused: {data_dir.pause} cannot be written ({error.strerror})."
        raise Unavailable(cause, fix="Run this in a terminal of your own, and check that the disk has room.") from error
    until = local_time(end.isoformat()) if end else "`afterword resume`"
    text = f"Paused until {until}. No agent on this machine is captured or briefed, and no import takes what they do."
    print_result(arguments, {"paused": True, "until": end.isoformat() if end else None}, text)


@commands.add("resume", JsonArguments)
def resume(arguments: JsonArguments) -> None:
    """End a pause."""
    done: Resumed = call("POST", "/local/resume")
    text = "Resumed. Each session is captured again from its next prompt on."
    print_result(arguments, done, text if done["was_paused"] else "Capture was not paused.")
