"""The `serve`, `stop` and `ui` commands."""

import gc
import os
import sys

from afterword.cli.arguments import Arguments, JsonArguments, option, switch
from afterword.cli.client import call, stop_server
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.cli.server_lock import take_server_lock
from afterword.support.data_dir import DataDir, data_dir_error, find_data_dir

commands = Commands()


class ServeArguments(Arguments):
    host: str | None = option("--host", "ADDRESS", "listen here, such as 0.0.0.0, and not only on loopback")
    port: str | None = option("--port", "N", "listen on this port")


@commands.add("serve", ServeArguments)
def serve(arguments: ServeArguments) -> None:
    """Run the server in this process until it is stopped."""
    data_dir = find_data_dir()
    given = {"AFTERWORD_HOST": arguments.host, "AFTERWORD_PORT": arguments.port}
    os.environ.update({name: value for name, value in given.items() if value})
    try:
        lock = take_server_lock(data_dir)
        _load_and_run(data_dir, lock)
    except OSError as error:
        raise data_dir_error(data_dir, error) from error


def _load_and_run(data_dir: DataDir, lock: int) -> None:
    """Import the server while the model loads on another thread, and run it."""
    os.umask(0o077)
    gc.disable()  # Collecting during the imports, and again at exit, finds next to nothing.
    # Or numpy starts a thread for each core, and they spin. Our matrices are too small to gain from them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from afterword.embeddings.loader import EmbedderLoader
    from afterword.server.heap import Heap
    from afterword.support.settings import load_settings

    settings, heap = load_settings(data_dir), Heap()
    loader = EmbedderLoader(data_dir, settings)
    loader.start()
    from afterword.server.run import run

    gc.freeze()
    gc.enable()

    def announce(url: str) -> None:
        print(f"Serving {data_dir} at {url}", flush=True)

    run(data_dir, settings, lock, heap=heap, loader=loader, announce=announce)
    gc.freeze()


@commands.add("stop", JsonArguments)
def stop(arguments: JsonArguments) -> None:
    """Stop the server, if one is running."""
    stopped = stop_server(find_data_dir())
    print_result(arguments, {"stopped": stopped}, "Stopped." if stopped else "No server was running.")


class UiArguments(JsonArguments):
    no_open: bool = switch("--no-open", help="only print the sign-in link")


@commands.add("ui", UiArguments)
def open_viewer(arguments: UiArguments) -> None:
    """Print a sign-in link for the viewer, and open it in a browser."""
    import webbrowser  # `serve` and `stop` start without it.

    link = call("POST", "/local/sign-in")
    # Without a display, Python would start a text browser in this terminal and use the link up.
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if not arguments.no_open and has_display and webbrowser.open(link["url"]):
        lead = "The viewer is opening in your browser, by this link."
    else:
        lead = "Open this link. It works once, for five minutes."
    print_result(arguments, link, f"{lead}\n{link['url']}")
