"""The adapter for Zoo Code, which continues Roo Code under an extension id of its own. It has no hooks."""

from afterword.agents import roo
from afterword.agents.agent import Agent, application_folder

AGENT = Agent(
    name="zoo",
    label="Zoo Code",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User/globalStorage/zoocodeorganization.zoo-code"),
    config_edits=roo.config_edits,
)
