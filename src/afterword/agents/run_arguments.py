"""The arguments that `run` and `continue` give to agents' programs, by the agent's name."""

# These let an agent read the history file without asking. The value is joined by `=`, or the option would take the
# user's arguments too.
HISTORY_ARGUMENTS = {
    "claude-code": ("--add-dir={folder}",),
    "gemini": ("--include-directories={folder}",),
    "copilot": ("--add-dir={folder}",),
    "aider": ("--read={file}",),
}
RESUME_ARGUMENTS = {
    "claude-code": ("--resume={session}",),
    "codex": ("resume", "{session}"),
    "gemini": ("--resume={session}",),
    "copilot": ("--resume={session}",),
    "opencode": ("--session={session}",),
}
