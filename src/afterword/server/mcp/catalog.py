"""Lists the MCP tools of all features."""

from afterword.api.tool import Tool
from afterword.board.tools import BOARD_TOOLS
from afterword.brief.tools import BRIEF_TOOLS
from afterword.episodes.tools import EPISODE_TOOLS
from afterword.episodes.why.tools import WHY_TOOLS
from afterword.memories.tools import MEMORY_TOOLS
from afterword.search.tools import SEARCH_TOOLS
from afterword.sessions.tools import SESSION_TOOLS

# In the order in which agents see them.
_ORDER = (
    "search",
    "remember",
    "read",
    "forget",
    "handoff",
    "episodes",
    "timeline",
    "file_history",
    "edit",
    "slots",
    "write_slot",
    "history",
    "why",
    "graph",
    "snapshots",
    "take_snapshot",
    "diff_snapshot",
    "board",
    "next_task",
    "task",
    "lease",
    "checkpoint",
    "signal",
)
_ALL = (*SEARCH_TOOLS, *MEMORY_TOOLS, *SESSION_TOOLS, *EPISODE_TOOLS, *WHY_TOOLS, *BRIEF_TOOLS, *BOARD_TOOLS)
_DECLARED = {tool.name: tool for tool in _ALL}
TOOLS = {name: _DECLARED[name] for name in sorted(_DECLARED, key=_ORDER.index)}


def offered_tools(toolsets: str) -> dict[str, Tool]:
    """Return the tools that the `mcp_toolsets` setting turns on, by name."""
    return {name: tool for name, tool in TOOLS.items() if tool.toolset in toolsets}
