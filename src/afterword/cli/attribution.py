"""Describes who saved a memory, and who changed it."""

from afterword.cli.replies import Edit, Memory, Result

_OWN = {"person": "you", "agent": "an agent", "tool": "Afterword"}


def describe_actor(origin: str, user: str, role: str = "") -> str:
    """Return who acted, such as "an agent for ann"."""
    if user == "local":
        who = _OWN[origin]
    elif origin == "person":
        who = user
    else:
        who = f"{_OWN[origin]} for {user}"
    return f"{who} in the role {role}" if role else who


def last_edit(item: Memory | Result) -> Edit | None:
    """Return a memory's or a result's last edit. None if Afterword has only brought its own text up to date."""
    edit = item.get("last_edit")
    if edit and edit["by"] == edit["saved_by"] and edit["by"]["origin"] == "tool":
        return None
    return edit


def attribution(item: Memory | Result) -> list[str]:
    """Return the facts to list about who wrote a memory or a search result."""
    if edit := last_edit(item):
        saved = str(item.get("created") or item.get("time"))
        return [
            f"saved by {describe_actor(**edit['saved_by'])} on {saved[:10]}",
            f"changed by {describe_actor(**edit['by'])} on {edit['at'][:10]}",
        ]
    author, role = item.get("author", "local"), item.get("role")
    return [*([f"by {author}"] if author != "local" else []), *([f"role {role}"] if role else [])]
