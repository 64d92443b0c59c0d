"""One function for each parser. It asserts what must hold; `fuzz.trial` adds what holds for all."""

from fuzz.targets import agents, files, histories, requests, texts  # noqa: F401
from fuzz.trial import TARGETS

__all__ = ["TARGETS"]
