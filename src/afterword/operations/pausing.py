"""Ending a pause of capture. Starting one needs no server, and is in `capture.opt_outs`."""

from msgspec import Struct

from afterword.capture.opt_outs import current_pause, end_pause, store_ended_pause
from afterword.operations.context import Context
from afterword.operations.operation import Need, NoRequest, operation


class Resumed(Struct):
    was_paused: bool


@operation("POST", "/local/resume", Need.OWNER)
def resume(context: Context, request: NoRequest) -> Resumed:
    """Capture again. The pause is kept in the store, so that no import brings in what happened during it."""
    path = context.services.home.pause
    was_paused = current_pause(path) is not None
    end_pause(context.services.store.unrestricted, path)
    return Resumed(was_paused)


@operation("POST", "/local/store-pause", Need.OWNER, for_agents=True)
def store_pause(context: Context, request: NoRequest) -> None:
    """Move a pause that has run out into the store, before a new one takes its file."""
    store_ended_pause(context.services.store.unrestricted, context.services.home.pause)
