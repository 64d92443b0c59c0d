"""mcp."""

import os
from argparse import Namespace

from afterword.cli.client import unusable
from afterword.home import find_home


def mcp(arguments: Namespace) -> None:
    home = find_home()
    # A plugin can be installed without `setup`, and its hooks need the launchers too.
    if not (home.hook_launcher.exists() and home.mcp_launcher.exists()):
        from afterword.cli.launchers import write_launchers

        try:
            write_launchers(home)
        except OSError as error:
            raise unusable(home, error) from error
    os.execv(home.mcp_launcher, [str(home.mcp_launcher)])
