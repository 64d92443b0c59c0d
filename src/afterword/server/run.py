"""Runs the server process, from opening the store to closing it."""

import asyncio
import contextlib
import gc
import logging
import os
import shutil
import signal
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.types import ASGIApp

from afterword import __version__
from afterword.access.tokens import new_secret
from afterword.hook.spawn import SERVER_LOCK
from afterword.hook.transport import HOOK_SOCKET, SOCKET, connect_or_bind
from afterword.learning.command_recheck import CommandRecheck
from afterword.learning.consolidation import SLICE_SECONDS, consolidate
from afterword.model.errors import Invalid, Unavailable
from afterword.redaction.cleaning import clean
from afterword.server import port
from afterword.server.app import build_app
from afterword.server.auth import AuthMiddleware
from afterword.server.connections import OpenConnections
from afterword.server.heap import Heap
from afterword.server.hook_endpoint import HookEndpoint
from afterword.server.http import socket_middleware
from afterword.server.logs import log_to
from afterword.server.mcp.lazy import LazyMcp
from afterword.server.services import Services
from afterword.server.sign_in import SignIn
from afterword.server.workers import BackgroundWorker, Job
from afterword.store.open import open_store
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically
from afterword.support.settings import load_settings

# How long the first request waits for hand edits made while no server ran.
_FIRST_ROUND_SECONDS = 1.5
# And for what came to a shared project's upstream server meanwhile.
_FIRST_EXCHANGE_SECONDS = 0.5
_EMBEDDING_SLICE_SECONDS = 0.5
_THREADS = 32
# How long requests in flight may take to finish. On the socket, a newer install may be waiting to take over.
_SOCKET_GRACE_SECONDS = 5
_PORT_GRACE_SECONDS = 20
_MIN_TOKEN_CHARS = 16
log = logging.getLogger(__name__)


def run(data_dir: DataDir, lock: int, announce: Callable[[str], None]) -> None:
    """Serve until stopped, and call `announce` with the URL once ready.

    `lock` is the descriptor of the data dir's lock, which the caller holds.
    """
    os.umask(0o077)
    settings = load_settings(data_dir)
    log_to(data_dir.log, settings)
    _drop_answers_for_other_toolsets(data_dir, settings.mcp_toolsets)
    with contextlib.ExitStack() as cleanup:
        system = cleanup.enter_context(contextlib.closing(open_store(data_dir, settings, clean)))
        have_workers_ended = asyncio.run(
            _serve(Services(data_dir, settings, system, token=_load_or_create_token(data_dir)), lock, announce)
        )
        if not have_workers_ended:
            # The store is not closed under them. Every commit is on disk, and they end with the process.
            log.info("Background work is still under way, and is left for the next start")
            cleanup.pop_all()
            with contextlib.suppress(Unavailable):
                system.unrestricted.ingest_wiki_edits()


async def _serve(services: Services, lock: int, announce: Callable[[str], None]) -> bool:
    """Serve until told to stop. Return whether all background threads have ended."""
    data_dir, system = services.data_dir, services.system
    loop = asyncio.get_running_loop()
    heap = Heap()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    stopping = asyncio.Event()

    def stop() -> None:
        # At once, so that a client that was told to try again does not find this server still listening.
        if _still_holds_lock(data_dir, lock):
            for name in (SOCKET, HOOK_SOCKET):
                (data_dir.root / name).unlink(missing_ok=True)
        loop.call_soon_threadsafe(stopping.set)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, stop)

    def stop_if_orphaned() -> None:
        if not _still_holds_lock(data_dir, lock):
            stop()

    def if_leader(name: str, job: Job) -> Job:
        """Wrap a job so that it runs only on the server that leads that work."""
        return lambda: system.leads(name) and job()

    tls = port.tls_context(services)
    sock = port.listen(services)
    sign_in = SignIn(services.info.token, system.signing_key())
    upkeep = BackgroundWorker(
        stop_if_orphaned,
        lambda: services.hooks.drain_spool(SLICE_SECONDS),
        if_leader(
            "consolidation",
            lambda: not services.imports.is_importing and consolidate(system, services.turn_logs, services.learner),
        ),
        if_leader("consolidation", CommandRecheck(system, services.learner).work),
        services.native_memory.work,
        services.reads.commit_repeats,
        system.maintain,
        heap.trim,
    )
    embedding = BackgroundWorker(lambda: not stopping.is_set() and services.embedding.work(_EMBEDDING_SLICE_SECONDS))
    slow = BackgroundWorker(
        if_leader("daily", services.schedule.work),
        if_leader("llm", lambda: services.llm_jobs.work(is_stopping=stopping.is_set)),
    )
    relay = BackgroundWorker(lambda: services.relay.work(stopping.is_set))
    with contextlib.suppress(OSError):
        services.private_values.forget()
    upkeep.start()
    relay.start()
    try:
        deadline = time.monotonic() + _FIRST_EXCHANGE_SECONDS
        upkeep.first_round_done.wait(_FIRST_ROUND_SECONDS)
        relay.first_round_done.wait(deadline - time.monotonic())
        hooks = HookEndpoint(services, _listen_on_socket(data_dir, HOOK_SOCKET), stop)
        app = build_app(services, LazyMcp(services), sign_in, stop, stopping.is_set)
        connections = OpenConnections()
        listeners = {
            _Listener(socket_middleware(app, stop), connections, _SOCKET_GRACE_SECONDS): _listen_on_socket(
                data_dir, SOCKET
            ),
            _Listener(AuthMiddleware(app, services, sign_in), connections, _PORT_GRACE_SECONDS, tls): sock,
        }
        serving = [asyncio.create_task(listener.serve([sock])) for listener, sock in listeners.items()]
        log.info("Afterword %s serves %s at %s", __version__, data_dir, services.info.url)
        for warning in services.info.warnings:
            log.warning("%s", warning)
        gc.freeze()  # What is loaded by now lasts, and the collector need not go through it again and again.
        announce(services.info.url)
        embedding.start()
        slow.start()
        await asyncio.wait([asyncio.create_task(stopping.wait()), *serving], return_when=asyncio.FIRST_COMPLETED)
        log.info("Afterword is stopping")
        services.llm_jobs.close()
        # Not ready, and still serving, until a balancer has noticed.
        await asyncio.sleep(services.settings.drain_seconds)
        hooks.close()
        for listener in listeners:
            listener.closing.set()
        await asyncio.gather(*serving)
    finally:
        stopping.set()
        with contextlib.suppress(Unavailable):
            services.reads.commit_repeats(at_once=True)
        upkeep.stop()
        relay.stop(timeout=2)  # What it has not sent goes with the next start.
        for worker in (embedding, slow):
            worker.stop(timeout=5)  # A provider may be slow to answer, and its work is simply done again.
    return not (services.relay.is_syncing() or any(worker.is_running() for worker in (relay, embedding, slow)))


class _Listener(uvicorn.Server):
    """A uvicorn server for one socket, which stops when `closing` is set."""

    def __init__(
        self, app: ASGIApp, connections: OpenConnections, grace_seconds: int, tls: ssl.SSLContext | None = None
    ) -> None:
        config = uvicorn.Config(
            app,
            http=connections.protocol(),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=grace_seconds,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)
        self.closing = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # There are two listeners, and the process has one set of signals.

    async def main_loop(self) -> None:
        await self.closing.wait()  # Uvicorn's own wakes ten times a second.
        for server in self.servers:
            server.close()
        if self.server_state.connections:
            # Uvicorn hangs up on one whose request it has not read yet, and a balancer cannot send a POST again.
            await asyncio.sleep(0.1)


def _listen_on_socket(data_dir: DataDir, name: str) -> socket.socket:
    (data_dir.root / name).unlink(missing_ok=True)
    sock = socket.socket(socket.AF_UNIX)
    connect_or_bind(sock, str(data_dir), name, bind=True)
    sock.listen(512)
    return sock


def _drop_answers_for_other_toolsets(data_dir: DataDir, toolsets: str) -> None:
    """Delete the bridge's cached list of tools if the last server ran with other toolsets."""
    last = data_dir.root / "run/toolsets"
    if (last.read_text() if last.exists() else "") != toolsets:
        shutil.rmtree(data_dir.root / "run/mcp", ignore_errors=True)
        last.write_text(toolsets)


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


def _still_holds_lock(data_dir: DataDir, lock: int) -> bool:
    """Return whether the lock is still on the data dir's lock file.

    If the data dir was deleted or moved, another server could start beside this one.
    """
    try:
        return os.path.samestat(os.fstat(lock), os.stat(data_dir.root / SERVER_LOCK))
    except OSError:
        return False
