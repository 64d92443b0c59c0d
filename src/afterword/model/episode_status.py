"""The states of an episode."""

from enum import StrEnum


class EpisodeStatus(StrEnum):
    """Whether an episode's work is still to be done. Only a person drops one."""

    OPEN = "open"
    DONE = "done"
    DROPPED = "dropped"
