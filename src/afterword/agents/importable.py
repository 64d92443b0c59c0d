"""Where an agent keeps its past sessions, and how they are recognised."""

from collections.abc import Callable
from dataclasses import dataclass

from afterword.agents.payload import Payload


@dataclass(frozen=True)
class Importable:
    # Where the agent keeps its transcripts, below its config folder.
    folder: str
    recognises: Callable[[Payload], bool]
