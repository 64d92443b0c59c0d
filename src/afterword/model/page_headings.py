"""The headings of a session's page, and of an episode's."""

from enum import StrEnum


class Heading(StrEnum):
    """The sections of a session's page. Stored pages are parsed by these words, so they cannot change."""

    HANDOFF = "Handoff"
    SUMMARY = "Summary"
    GOAL = "Goal"
    LATEST_REQUEST = "The latest request"
    USER_SENT = "The user sent"
    USER_SAID = "The user then said"
    FILES_CHANGED = "Files changed"
    FILES_READ = "Files read"
    COMMITS = "Commits"
    DEAD_ENDS = "What did not work"
    FAILING = "Still failing"
    PASSING = "Passing since the last edit"
    WRITTEN_PLAN = "The written plan"
    PLAN = "Its plan"
    FINDINGS = "What was found earlier, newest first"
    QUESTIONS = "Open questions"
    NEXT_STEP = "Next step"
    LAST_WORDS = "The agent's last words"
    LAST_CALLS = "Its last tool calls"


class EpisodeHeading(StrEnum):
    """The sections that an episode's page has under other names. Those of a `Heading` of the same name are alike."""

    GOAL = "Why"
    WRITTEN_PLAN = "The plan"
    FINDINGS = "What was found and decided"
    LAST_WORDS = "Outcome"
    PLAN = "Steps left"
