"""The MCP tool that takes something out of briefs and hints."""

from afterword.api.tool import Tool
from afterword.brief import ops
from afterword.episodes.ops.episodes import EpisodeInfo
from afterword.model.event import Event
from afterword.model.memory import Memory


def _render_forgotten(item: Memory | Event | EpisodeInfo) -> str:
    if isinstance(item, EpisodeInfo):
        return f"Episode {item.id} is {item.status}."
    return f"Archived {item.id}." if isinstance(item, Memory) else f"No brief or hint will quote {item.id} again."


BRIEF_TOOLS = (
    Tool(
        "forget",
        "Archive a wrong or outdated memory, or keep a wrong hint from coming back.",
        ops.forget_item,
        {"id": "", "status": "done or dropped, to close an episode when the user says so."},
        _render_forgotten,
        writes=True,
    ),
)
