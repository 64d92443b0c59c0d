"""Tells whether this process was started by an agent's shell, from the variables that agents set there."""

import posix

# `afterword run` sets the first, for agents that set none of their own.
_AGENT_VARIABLES = (
    *(b"AFTERWORD_AGENT", b"AI_AGENT", b"CLAUDE_CODE_CHILD_SESSION", b"CODEX_THREAD_ID", b"CODEX_SANDBOX", b"CODEX_CI"),
    *(b"GEMINI_CLI", b"COPILOT_CLI", b"COPILOT_AGENT", b"COPILOT_AGENT_SESSION_ID", b"OPENCODE", b"KILO", b"QWEN_CODE"),
    *(b"CURSOR_AGENT", b"CLINE_ACTIVE", b"ROO_ACTIVE", b"GOOSE_TERMINAL", b"CRUSH", b"PI_CODING_AGENT"),
    *(b"OPENCLAW_SHELL", b"AMP_CURRENT_THREAD_ID", b"AUGMENT_AGENT", b"ANTIGRAVITY_AGENT", b"HERMES_SESSION_ID"),
)
# Editors and unrelated programs set these in a person's terminal too. Those agents give their commands no terminal.
_AMBIGUOUS_VARIABLES = (b"CLAUDECODE", b"AGENT")
VARIABLES = tuple(name.decode() for name in (*_AGENT_VARIABLES, *_AMBIGUOUS_VARIABLES))


def agent_variable() -> str:
    """Return the name of the variable that shows an agent's shell, or an empty text for a person's."""
    has_terminal = any(map(posix.isatty, (0, 1, 2)))
    names = _AGENT_VARIABLES if has_terminal else (*_AGENT_VARIABLES, *_AMBIGUOUS_VARIABLES)
    return next((name.decode() for name in names if posix.environ.get(name, b"") not in (b"", b"0")), "")
