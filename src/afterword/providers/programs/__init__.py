"""The agents' programs that can be the LLM, signed in as they are. Each has a file that says how it is asked."""

from afterword.providers.programs import claude_code, codex, copilot

# By their names in the `llm` setting.
PROGRAMS = {"claude-code": claude_code.PROGRAM, "codex": codex.PROGRAM, "copilot": copilot.PROGRAM}
