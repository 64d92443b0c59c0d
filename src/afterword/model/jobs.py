"""The records that background jobs leave."""

from msgspec import Struct


class JobRun(Struct, frozen=True, tag="job", tag_field="record"):
    """One run of a background job, with its outcome."""

    name: str
    outcome: str


class Spending(Struct, frozen=True, tag="spending", tag_field="record"):
    """The tokens that one call of an LLM used."""

    use: str
    tokens: int
