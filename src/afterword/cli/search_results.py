"""Formats the results of a search."""

from afterword.cli.attribution import attribution
from afterword.cli.output import display_id
from afterword.cli.replies import Result
from afterword.cli.terminal import abridge, bold, cyan, dim, yellow

# On a terminal, more would push the best result far off the screen.
_RESULTS_IN_FULL = 2
_LINES_OF_THE_REST = 3


def format_results(results: list[Result], *, with_project: bool = False) -> str:
    """Return the results, the best first. On a terminal, long texts further down are abridged."""
    parts, is_abridged = [], False
    for place, result in enumerate(results):
        text = result["text"]
        if place >= _RESULTS_IN_FULL:
            text = abridge(text, lines=_LINES_OF_THE_REST, indent=4)
            is_abridged |= text.split() != result["text"].split()
        parts.append(_format_result(result, text, with_project=with_project))
    if is_abridged:
        parts.append(dim("The best is at the top. `afterword show ID` prints one in full."))
    return "\n\n".join(parts)


def is_title_in_text(title: str, text: str) -> bool:
    """Return whether the text has the title's first words, so that printing both would repeat them."""
    return title.removeprefix("$ ")[:20] in " ".join(text.split())


def _format_result(result: Result, text: str, *, with_project: bool) -> str:
    is_in_text = is_title_in_text(result["title"], result["text"])
    lines = [*([] if is_in_text else [bold(result["title"])]), *text.splitlines(), *map(yellow, result["warnings"])]
    if episode := result.get("episode"):
        lines.append(dim(f"Episode {display_id(episode['id'])}: {episode['title']}"))
    if explanation := result.get("explanation"):
        parts = ", ".join(f"{name} {value:+.3f}" for name, value in explanation["parts"].items())
        via = f" (via {explanation['via']})" if "via" in explanation else ""
        lines.append(f"score {result['score']:.3f}: {parts}{via}")
    facts = [
        cyan(result["id"]),
        result["type"],
        result["time"][:10],
        *filter(None, [result.get("agent")]),
        *([result["project_name"]] if with_project else []),
        *attribution(result),
    ]
    return "\n    ".join(["  ".join(facts), *filter(None, lines)])
