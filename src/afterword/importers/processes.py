"""Runs functions in worker processes, at low priority. As a program, this module is one such process.

Unlike those of `multiprocessing`, the processes end as soon as their parent does, and leave no helper process behind.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

# The server could not store what more than these would read.
MAX_WORKERS = 4
# After this many calls in a row have lost their worker, no more are started: memory is short, or the install is broken.
MAX_FAILURES = 3
_NICENESS = 10
# By default the collector goes through a transcript's records again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class WorkerFailed(Exception):
    """The worker could not be started or has ended, as it does when its function raises."""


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
        self._failures = 0
        self._is_closed = False

    def submit(self, function: Callable[..., object], *arguments: object) -> Future[Any]:
        """Have a worker call a module's function. The future holds its result, or raises WorkerFailed."""
        return self._threads.submit(self._call, pickle.dumps((function, arguments)))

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
            with self._lock:
                self._started.remove(process)
                self._failures += 1
            _end(process)
            raise WorkerFailed from error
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
            if self._failures >= MAX_FAILURES:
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


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process, close its pipes, and collect its status."""
    process.kill()
    with suppress(OSError), process:
        pass
    process.wait()


def _serve() -> None:
    """Answer the parent's calls until its pipe closes."""
    os.nice(_NICENESS)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # In the middle of a call too.

    threading.Thread(target=receive, daemon=True).start()
    try:
        while True:
            function, arguments = pickle.loads(calls.get())
            pickle.dump(function(*arguments), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    finally:
        os._exit(1)  # A normal exit would wait for the lock that `receive` has on stdin.


if __name__ == "__main__":
    _serve()
