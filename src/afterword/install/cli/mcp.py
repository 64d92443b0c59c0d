"""The `mcp` command."""

import os

from afterword.cli.arguments import Arguments
from afterword.cli.command import Commands
from afterword.support.data_dir import find_home

commands = Commands()


@commands.add("mcp", Arguments)
def serve_mcp(arguments: Arguments) -> None:
    """Replace this process with the MCP bridge."""
    home = find_home()
    # A plugin can be installed without `setup`, and its hooks need the launchers too.
    if not (home.hook_launcher.exists() and home.mcp_launcher.exists()):
        from afterword.agents.config.launchers import write_launchers

        write_launchers(home)
    os.execv(home.mcp_launcher, [str(home.mcp_launcher)])
