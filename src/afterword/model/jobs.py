"""The records that background jobs and snapshots leave."""

from msgspec import Struct


class JobRun(Struct, frozen=True, tag="job", tag_field="record"):
    name: str
    outcome: str


class Spending(Struct, frozen=True, tag="spending", tag_field="record"):
    """One call of an LLM."""

    use: str
    tokens: int
