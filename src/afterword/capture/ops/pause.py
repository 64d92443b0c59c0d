"""The operations that end a pause of capture. Starting one needs no server, and is in `capture.opt_outs`."""

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.operation import Need, NoRequest, operation
from afterword.capture.opt_outs import current_pause, end_pause, store_ended_pause
from afterword.store.protocol import SystemStore


class Resumed(Struct):
    was_paused: bool


@operation("POST", "/local/resume", Need.OWNER)
def resume(context: Context, request: NoRequest, system: SystemStore) -> Resumed:
    """Capture again. The pause is kept in the store, so that no import brings in what happened during it."""
    path = context.data_dir.pause
    was_paused = current_pause(path) is not None
    end_pause(system.unrestricted, path)
    return Resumed(was_paused)


@operation("POST", "/local/store-pause", Need.OWNER, for_agents=True)
def store_pause(context: Context, request: NoRequest, system: SystemStore) -> None:
    """Move a pause that has run out into the store, before a new one takes its file."""
    store_ended_pause(system.unrestricted, context.data_dir.pause)
