"""mcp."""

import os
from argparse import Namespace

from afterword.home import find_home


def mcp(arguments: Namespace) -> None:
    home = find_home()
    # A plugin can be installed without `setup`, and its hooks need the launchers too.
    if not (home.hook_launcher.exists() and home.mcp_launcher.exists()):
        from afterword.install.launchers import write_launchers

        write_launchers(home)
    os.execv(home.mcp_launcher, [str(home.mcp_launcher)])
