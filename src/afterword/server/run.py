"""Runs the server process, from opening the store to closing it.

A session's start may be waiting, so hooks are answered first. HTTP and the background jobs are imported after that.
"""

import contextlib
import gc
import logging
import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable

from afterword import __version__
from afterword.access.tokens import new_secret
from afterword.embeddings.loader import EmbedderLoader
from afterword.hook.spawn import is_a_hook_waiting
from afterword.hook.transport import HOOK_SOCKET, SOCKET, connect_or_bind
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.redaction.cleaning import clean
from afterword.server import port
from afterword.server.heap import Heap
from afterword.server.hook_endpoint import HookEndpoint
from afterword.server.logs import log_to
from afterword.server.services import Services
from afterword.server.stopping import STOP_SIGNALS, Stopping
from afterword.server.workers import BackgroundWorker, attempt
from afterword.store.open import open_store
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically
from afterword.support.settings import Settings

# How long the first request waits for what happened while no server ran: spooled events, and edits by hand.
_CATCH_UP_SECONDS = 1.5
# And for what came to a shared project's upstream server meanwhile.
_FIRST_EXCHANGE_SECONDS = 0.5
# How long all else waits for the hooks that were waiting for this server.
_FIRST_HOOKS_SECONDS = 3.0
# How long HTTP waits for the first round of upkeep.
_FIRST_ROUND_SECONDS = 1.5
_MIN_TOKEN_CHARS = 16
log = logging.getLogger(__name__)


def run(
    data_dir: DataDir,
    settings: Settings,
    lock: int,
    *,
    heap: Heap,
    loader: EmbedderLoader,
    announce: Callable[[str], None],
) -> None:
    """Serve until stopped, and call `announce` with the URL once ready.

    `lock` is the descriptor of the data dir's lock, which the caller holds.
    """
    log_to(data_dir.log, settings)
    _drop_answers_for_other_toolsets(data_dir, settings.mcp_toolsets)
    with contextlib.ExitStack() as cleanup:
        system = cleanup.enter_context(contextlib.closing(open_store(data_dir, settings, clean)))
        services = Services(data_dir, settings, system, _load_or_create_token(data_dir), loader)
        if not _serve(services, Stopping(data_dir, lock), heap, announce):
            # The store is not closed under them. Every commit is on disk, and they end with the process.
            log.info("Background work is still under way, and is left for the next start")
            cleanup.pop_all()
            with contextlib.suppress(Unavailable):
                system.unrestricted.ingest_wiki_edits()


def _serve(services: Services, stopping: Stopping, heap: Heap, announce: Callable[[str], None]) -> bool:
    """Serve until told to stop. Return whether all background threads have ended."""
    data_dir = services.data_dir
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stopping.request())
    tls = port.tls_context(services)
    tcp_socket = port.listen(services)
    with contextlib.suppress(OSError):
        services.private_values.forget()

    relay = BackgroundWorker(lambda: services.relay.work(stopping.is_requested))
    catching_up = threading.Thread(target=_catch_up, args=[services], name="upkeep", daemon=True)
    deadline = time.monotonic() + _FIRST_EXCHANGE_SECONDS
    catching_up.start()
    relay.start()
    catching_up.join(_CATCH_UP_SECONDS)
    relay.first_round_done.wait(deadline - time.monotonic())
    hooks = HookEndpoint(services, _listen_on_socket(data_dir, HOOK_SOCKET), stopping.request)
    # Clients take this socket as the sign that the server is up. Their requests queue until HTTP is served.
    local_socket = _listen_on_socket(data_dir, SOCKET)
    _let_waiting_hooks_finish(data_dir)

    gc.disable()  # Collecting during the imports finds next to nothing.
    import asyncio

    from afterword.server.jobs import build_workers
    from afterword.server.listeners import serve_http

    gc.freeze()
    gc.enable()
    workers = build_workers(services, stopping, heap, catching_up.join)

    def on_ready() -> None:
        log.info("Afterword %s serves %s at %s", __version__, data_dir, services.info.url)
        for warning in services.info.warnings:
            log.warning("%s", warning)
        gc.freeze()  # What is loaded by now lasts, and the collector need not go through it again and again.
        announce(services.info.url)
        workers.embedding.start()
        workers.slow.start()

    try:
        workers.upkeep.start()
        # It finds what `status` and `doctor` report, such as a wiki that is missing.
        workers.upkeep.first_round_done.wait(_FIRST_ROUND_SECONDS)
        asyncio.run(
            serve_http(services, local_socket, tcp_socket, tls, stopping, on_ready=on_ready, on_closing=hooks.close)
        )
    finally:
        stopping.request()
        with contextlib.suppress(Unavailable):
            services.reads.commit_repeats(at_once=True)
        workers.upkeep.stop()
        relay.stop(timeout=2)  # What it has not sent goes with the next start.
        for worker in (workers.embedding, workers.slow):
            worker.stop(timeout=5)  # A provider may be slow to answer, and its work is simply done again.
    return not (services.relay.is_syncing() or any(worker.is_running() for worker in (relay, *workers)))


def _catch_up(services: Services) -> None:
    """Take in all that a brief must not miss of the time when no server ran."""
    attempt(services.system.catch_up)
    attempt(lambda: services.hooks.drain_unlocked(_CATCH_UP_SECONDS))
    attempt(lambda: _learn_from_last_sessions(services))


def _learn_from_last_sessions(services: Services) -> None:
    """Consolidate the sessions that the last server did not get to. Mostly there are none, and nothing is imported."""
    system = services.system
    is_any_due = any(each.prompts and each.is_page_due(now()) for each in system.unconsolidated())
    if is_any_due and system.leads("consolidation"):
        from afterword.learning.consolidation import consolidate

        consolidate(system, services.turn_logs, services.learner)


def _let_waiting_hooks_finish(data_dir: DataDir) -> None:
    """Wait while the hooks that wait for this server get their replies. Any other work would take the GIL from them."""
    deadline = time.monotonic() + _FIRST_HOOKS_SECONDS
    while is_a_hook_waiting(str(data_dir)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _listen_on_socket(data_dir: DataDir, name: str) -> socket.socket:
    (data_dir.root / name).unlink(missing_ok=True)
    sock = socket.socket(socket.AF_UNIX)
    connect_or_bind(sock, str(data_dir), name, bind=True)
    sock.listen(512)
    return sock


def _drop_answers_for_other_toolsets(data_dir: DataDir, toolsets: str) -> None:
    """Delete the bridge's cached list of tools if the last server ran with other toolsets."""
    last = data_dir.root / "run/toolsets"
    if (last.read_bytes() if last.exists() else b"") != toolsets.encode():
        shutil.rmtree(data_dir.root / "run/mcp", ignore_errors=True)
        last.write_bytes(toolsets.encode())


def _load_or_create_token(data_dir: DataDir) -> str:
    """Return the owner's token: from AFTERWORD_TOKEN, from its file, or a new one. The file is kept up to date."""
    if given := os.environ.get("AFTERWORD_TOKEN", "").strip():
        if len(given) < _MIN_TOKEN_CHARS or not (given.isascii() and given.isprintable()):
            fix = "Make one with `echo aw_$(openssl rand -hex 24)`."
            raise Invalid(f"AFTERWORD_TOKEN must be at least {_MIN_TOKEN_CHARS} characters of ASCII.", fix=fix)
        write_atomically(data_dir.token, given.encode(), mode=0o600)
    with contextlib.suppress(FileNotFoundError, UnicodeError):
        if token := data_dir.token.read_text("utf-8-sig").strip():
            return token
    token = new_secret()
    write_atomically(data_dir.token, token.encode(), mode=0o600)
    return token
