"""The MCP tools for episodes and their handoffs."""

from afterword.api.tool import PROJECT_HELP, Tool
from afterword.episodes.ops import episodes, handoffs
from afterword.text.fence import fenced


def _render_episodes(found: episodes.Episodes) -> str:
    names_projects = len({each.project for each in found.episodes}) > 1
    lines = []
    for each in found.episodes:
        facts = [each.status, each.project if names_projects else "", each.branch, f"id {each.id}"]
        lines.append(f"- {each.last_active:%Y-%m-%d} {each.title} ({', '.join(filter(None, facts))})")
    if more := found.total - len(lines):
        lines.append(f"There are {more:,} older ones.")
    return fenced("\n".join(lines)) if lines else "There is no such episode."


EPISODE_TOOLS = (
    Tool(
        "handoff",
        "Where work left off: the goal, what the user said, what was found, what failed, and the latest conversation.",
        handoffs.handoff,
        {"session": "An episode's or a session's id. Default: the latest work.", "project": PROJECT_HELP},
        lambda handoff: handoff.context or "There is no work to hand off.",
    ),
    Tool(
        "episodes",
        "List the user's pieces of work, open or done.",
        episodes.list_episodes,
        {"open": "Only open ones.", "since": "Like 7d or 2026-01-31.", "all_projects": "", "project": PROJECT_HELP},
        _render_episodes,
    ),
)
