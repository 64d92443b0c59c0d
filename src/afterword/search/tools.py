"""The MCP tool for search."""

from afterword.api.tool import PROJECT_HELP, Tool
from afterword.memories.render import saved_and_changed
from afterword.model.memory import LOCAL_USER
from afterword.search import ops as search_ops
from afterword.text.fence import fenced


def _render_results(found: search_ops.Results) -> str:
    lines = []
    for result in found.results:
        session = f", session {result.session}" if result.session else ""
        session += f", agent {result.agent}" if result.agent else ""
        session += f", episode {result.episode.id} “{result.episode.title}”" if result.episode else ""
        saver = result.saved_by
        dates = saved_and_changed(result.time, result.last_edit, result.origin)
        by = f", by {saver.user}" if saver.user != LOCAL_USER else ""
        by += f", role {saver.role}" if saver.role else ""
        title = "" if result.title.removeprefix("$ ")[:20] in " ".join(result.text.split()) else f"{result.title}: "
        text = f"{title}{result.text} {' '.join(result.warnings)}".strip().replace("\n", "\n  ")
        source = f"{result.type}, project {result.project_name}, origin {saver.origin}{by}, {dates}{session}"
        lines.append(f"- {text}\n  ({source}, id {result.id})")
    return fenced("\n".join(lines)) if lines else "Nothing matches. Try other words, or fewer."


SEARCH_TOOLS = (
    Tool(
        "search",
        "Search this project's memory: saved notes, and what earlier sessions were asked, ran and said.",
        search_ops.search,
        {
            "query": "A question, keywords, an identifier, a path or error text. It may name a date.",
            "type": "Only this memory type, or prompt, reply or tool.",
            "file": "Only about this file or folder.",
            "limit": "Default 10.",
            "all_projects": "Search every project.",
            "project": PROJECT_HELP,
        },
        _render_results,
    ),
)
