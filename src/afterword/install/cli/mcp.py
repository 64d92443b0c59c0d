"""The `mcp` command, which runs the MCP bridge."""

import os

from afterword.cli.arguments import Arguments
from afterword.cli.command import Commands
from afterword.support.data_dir import find_data_dir

commands = Commands()


@commands.add("mcp", Arguments)
def serve_mcp(arguments: Arguments) -> None:
    """Replace this process with the MCP bridge."""
    data_dir = find_data_dir()
    # A plugin can be installed without `setup`, and its hooks need the launchers too.
    if not (data_dir.hook_launcher.exists() and data_dir.mcp_launcher.exists()):
        from afterword.agents.config.launchers import write_launchers

        write_launchers(data_dir)
    os.execv(data_dir.mcp_launcher, [str(data_dir.mcp_launcher)])
