"""The reasons for which a brief has a memory, as the record of what agents were told gives them."""

from enum import StrEnum


class Why(StrEnum):
    """Why a memory was selected for a brief, in words for the person."""

    SLOT = "It is a slot, and those are in every brief."
    PINNED = "It is pinned."
    NATIVE = "It is among the newest notes in another agent's own memory."
    RELATED = "A search for the handoff's subject and the branch's name found it."
    LEADING = "It has a key, or more than the usual importance."
    STRONG = "There was room, which goes to memories by their importance, confidence and recent use."
    TEAM = "It is among the most important memories of the whole team."
    PROFILE = "It is the project's profile, which every brief has if there is room."
    PERSONAL = (
        "You stated this preference for all projects, or in two others. The setting `personal_profile` brings it here."
    )
