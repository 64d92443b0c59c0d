"""Finds the project folder that the MCP bridge serves."""

import os

# An editor that does not start its MCP servers in the workspace can name it in this.
WORKSPACE_VARIABLE = "AFTERWORD_WORKSPACE"
# Editors keep their settings, extensions and remote servers in these, below the home folder.
_EDITORS_FOLDERS = (
    *(".vscode", ".cursor", ".windsurf", ".codeium", ".kiro", ".cline", ".claude", ".codex", ".copilot", ".gemini"),
    *(".config/Code", ".config/Cursor", ".config/Windsurf", ".config/Claude", ".config/zed", ".local/zed"),
    *(".local/share/zed", "Library/Application Support"),
)
# One of these is in the folder where an Electron application, or any on macOS, is installed.
_INSTALL_MARKER_FILES = ("resources/app/product.json", "resources/app.asar", "Contents/Info.plist")


def project_folder() -> str:
    """Return the agent's working folder, or nothing if that says nothing of a project. Then each call must name one."""
    # An editor without a workspace may leave its placeholder in the variable.
    named = os.path.expanduser(os.environ.get(WORKSPACE_VARIABLE, ""))
    try:
        folder = os.path.realpath(named) if os.path.isabs(named) and os.path.isdir(named) else os.getcwd()
    except OSError:  # The folder has been deleted.
        return ""
    home = os.path.realpath(os.path.expanduser("~"))
    is_home_or_above = f"{home}/".startswith(folder.rstrip("/") + "/")
    return "" if is_home_or_above or _belongs_to_an_editor(folder, home) else folder


def _belongs_to_an_editor(folder: str, home: str) -> bool:
    """Return whether the folder lies among an editor's settings, or where one is installed.

    Agents make worktrees among their own files, so a repository on the way up counts first.
    """
    while folder not in ("/", home):
        if os.path.exists(f"{folder}/.git"):
            return False
        # With what follows a dash or a space: .vscode-server, Code - Insiders.
        name = folder.removeprefix(f"{home}/")
        is_in_home = name in _EDITORS_FOLDERS or name.partition("-")[0].strip() in _EDITORS_FOLDERS
        if is_in_home or any(os.path.exists(f"{folder}/{mark}") for mark in _INSTALL_MARKER_FILES):
            return True
        folder = os.path.dirname(folder)
    return False
