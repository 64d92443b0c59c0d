"""What a target is, and what holds for all of them: no foreign error, none that is only logged, and bounded time."""

import logging
import shutil
import signal
from collections.abc import Callable, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

from afterword.model.errors import AfterwordError, Unavailable

from tests.helpers.inside import Inside

CPU_SECONDS = 3.0
TARGETS = {}


class TooSlow(BaseException):
    """No `except Exception` of the product's can swallow it."""


class Place:
    """A scratch folder, with a real store and repository for the targets that ask."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if "inside" in vars(self):
            self.inside.store.close(tidy=False)
        shutil.rmtree(self.folder)

    @cached_property
    def inside(self):
        inside = Inside(self.folder)
        inside.remember("Prices are integer cents.", key="money", files=["cart.py"])
        inside.session("earlier").leave_a_task()
        return inside

    def write(self, name, data):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path


@dataclass(frozen=True)
class Target:
    check: Callable[[Place, bytes], None]
    seeds: Callable[[Place], Iterable[bytes | str]]
    # How long a text can be when it reaches this parser, up to what a fuzzer can afford.
    longest: int

    def samples(self, place):
        return [seed.encode() if isinstance(seed, str) else seed for seed in self.seeds(place)]

    def trial(self, place, data):
        with _nothing_logged(), bounded():
            try:
                self.check(place, data)
            except AfterwordError as error:
                if error.status >= Unavailable.status:
                    raise


def target(seeds, longest=32_000):
    def declare(check):
        listed = seeds if callable(seeds) else lambda _: seeds
        TARGETS[check.__name__.replace("_", "-")] = Target(check, listed, longest)
        return check

    return declare


def text_of(data):
    return data.decode(errors="replace")


@contextmanager
def accepted():
    """For what follows once an input has been taken: now not even our own errors are right."""
    try:
        yield
    except (AfterwordError, ValueError) as error:
        raise AssertionError(f"what was accepted fails later: {error}") from error


@contextmanager
def bounded():
    def give_up(*_):
        raise TooSlow(f"more than {CPU_SECONDS} s of CPU time")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        with suppress(TooSlow):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextmanager
def _nothing_logged():
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logging.getLogger("afterword").addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger("afterword").removeHandler(handler)
    for error in (record.exc_info[1] for record in records if record.exc_info):
        raise error
