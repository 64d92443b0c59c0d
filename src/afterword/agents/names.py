"""Finds an agent by a name as people type it."""

from afterword.agents import AGENTS
from afterword.text.keys import plain_key


def agent_name(typed: str) -> str:
    """Return the name of the agent that has this name, printed name or program, in any letter case.

    The text comes back as it is if it stands for no agent, or for several.
    """
    wanted = plain_key(typed)
    for spellings in (
        {name: [name] for name in AGENTS},
        {name: [agent.label, f"{name} CLI", f"GitHub {name}"] for name, agent in AGENTS.items()},
        {name: [agent.program] for name, agent in AGENTS.items()},
    ):
        if found := [name for name, own in spellings.items() if wanted in map(plain_key, own)]:
            return found[0] if len(found) == 1 else typed
    return typed
