"""The records that background jobs leave."""

from msgspec import Struct

# The outcome of a run that changed nothing.
NOTHING_TO_DO = "nothing to do"


class JobRun(Struct, frozen=True, tag="job", tag_field="record"):
    """One run of a background job, with its outcome."""

    name: str
    outcome: str


class Spending(Struct, frozen=True, tag="spending", tag_field="record"):
    """The tokens that one call of an LLM used."""

    use: str
    tokens: int
