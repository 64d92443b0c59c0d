"""Tells from a path alone that it is in a linked worktree, by where agents and their launchers make those."""

import os
import re
from typing import NamedTuple

from afterword.projects.checkout import repository_root

# Each matches a worktree's root. `main` is the checkout that it came from, and `name` that checkout's name.
_TOOLS = (
    r".*/\.codex/worktrees/[^/]+/(?P<name>[^/]+)",
    r".*/(?:conductor/workspaces|\.(?:cursor|superset|windsurf|t3)/worktrees|\.claude-worktrees)/(?P<name>[^/]+)/[^/]+",
    r"(?P<main>.+?)/(?:\.(?:claude|gemini)/worktrees|\.worktrees|\.conductor)/[^/]+",
)
_BY_HAND = (r"(?P<main>.+?)[._-]worktrees/[^/]+", r".*/\.?worktrees/(?P<name>[^/]+)/[^/]+")


class Layout(NamedTuple):
    """What a path says about the worktree that it is in."""

    root: str
    main: str
    name: str
    # The folder of the same repository's other worktrees, if there is one.
    container: str
    # Only a tool makes such a folder, so one without `.git` is what was left of a worktree.
    is_tools: bool


def find_layout(folder: str) -> Layout | None:
    """Return the layout of the worktree that a folder is in, or None if its path shows none."""
    home = os.path.realpath(os.path.expanduser("~"))
    for pattern in (*_TOOLS, *_BY_HAND):
        if not (found := re.match(pattern, folder)):
            continue
        root, main, name = found[0], found.groupdict().get("main", ""), found.groupdict().get("name", "")
        if main == home or (main and pattern in _BY_HAND and repository_root(main) != main):
            continue
        container = os.path.dirname(root) if name and found.end("name") < found.end() else ""
        return Layout(root, main, name, container, is_tools=pattern in _TOOLS)
    return None
