"""Runs functions in worker processes, at low priority. As a program, this module is one such process.

Unlike those of `multiprocessing`, the processes end as soon as their parent does, and leave no helper process behind.
"""

import gc
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from afterword.support.out_of_memory import describe_memory_limit, is_out_of_memory

# The server could not store what more than these would read.
MAX_WORKERS = 4
# No more are started after this many have lacked memory, or have ended in a row, as they do if the install is broken.
MAX_FAILURES = 3
_NICENESS = 10
_OUT_OF_MEMORY_STATUS = 3
_SECONDS_TO_END = 1.0
# By default the collector goes through a transcript's records again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
log = logging.getLogger(__name__)


class WorkerFailed(Exception):
    """The worker could not be started or has ended, as it does when its function raises.

    If it was for lack of memory, the message says so, in words that complete "A worker process". Otherwise it is empty.
    """


def worker_count() -> int:
    """Return how many workers to start: one for each core."""
    return min(os.cpu_count() or 1, MAX_WORKERS)


class ProcessPool:
    """Worker processes, started as they are needed. Arguments and results go through pipes, and never to a file."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="import")
        self._lock = threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._started: list[subprocess.Popen[bytes]] = []
        self._failures = self._out_of_memory = 0
        self._is_closed = False

    def submit(self, function: Callable[..., object], *arguments: object) -> Future[Any]:
        """Have a worker call a module's function. The future holds its result, or raises WorkerFailed."""
        try:
            return self._threads.submit(self._call, pickle.dumps((function, arguments)))
        except RuntimeError as error:  # No thread can be started.
            cause = f"had no memory to start {describe_memory_limit()}" if is_out_of_memory(error) else ""
            failed: Future[Any] = Future()
            failed.set_exception(WorkerFailed(cause))
            return failed

    def close(self) -> None:
        """End the workers, whatever they are doing, and wait until they are gone."""
        with self._lock:
            self._is_closed = True
            for process in self._started:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._started:
            _end(process)

    def _call(self, call: bytes) -> Any:
        try:
            process = self._take_process()
        except OSError as error:
            raise WorkerFailed from error
        assert process.stdin and process.stdout
        try:
            pickle.dump(call, process.stdin)
            process.stdin.flush()
            result = pickle.load(process.stdout)
        except Exception as error:  # What is no pickle can raise nearly anything.
            cause = _lack_of_memory(process)
            with self._lock:
                self._started.remove(process)
                self._failures += 1
                self._out_of_memory += bool(cause)
                if cause and not self._is_closed:
                    log.warning("A worker process of the import %s. The server does its work.", cause)
            _end(process)
            raise WorkerFailed(cause) from error
        with self._lock:
            self._failures = 0
            self._idle.append(process)
        return result

    def _take_process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_closed:
                raise WorkerFailed
            if self._idle:
                return self._idle.pop()
            if max(self._failures, self._out_of_memory) >= MAX_FAILURES:
                raise WorkerFailed
            # Its errors could quote a transcript, so they reach no log. The caller meets them again by itself.
            process = subprocess.Popen(
                [sys.executable, "-E", "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            self._started.append(process)
            return process


def _lack_of_memory(process: "subprocess.Popen[bytes]") -> str:
    """Return how a worker that has stopped answering lacked memory, or an empty string if it seems not to have."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_END)
    if process.returncode == _OUT_OF_MEMORY_STATUS:
        return f"ran out of memory {describe_memory_limit()}"
    return "was killed, as the system does when memory runs out" if process.returncode == -signal.SIGKILL else ""


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process, close its pipes, and collect its status."""
    process.kill()
    with suppress(OSError), process:
        pass
    process.wait()


def _serve() -> None:
    """Answer the parent's calls until its pipe closes."""
    os.nice(_NICENESS)
    with suppress(OSError):  # Linux is to kill this process for memory before the server, which is larger.
        Path("/proc/self/oom_score_adj").write_text("1000")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            _exit()  # In the middle of a call too.

    try:
        threading.Thread(target=receive, daemon=True).start()
        while True:
            function, arguments = pickle.loads(calls.get())
            pickle.dump(function(*arguments), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    finally:
        _exit()


def _exit() -> NoReturn:
    """End at once, with a status for the exception at hand. A normal exit would wait for `receive`'s lock on stdin."""
    os._exit(_OUT_OF_MEMORY_STATUS if is_out_of_memory(sys.exception()) else 1)


if __name__ == "__main__":
    _serve()
