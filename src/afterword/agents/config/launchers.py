"""Writes the launchers: the two scripts that agents' configs name, for the hook and for the MCP bridge.

Their paths never change, so an upgrade needs no new trust in Codex.
"""

import shlex
import sys
from pathlib import Path

import afterword
from afterword.agents.config.edits import SCRIPT_HEADER
from afterword.agents.config.entries import Launchers
from afterword.support.data_dir import DataDir, data_dir_error
from afterword.support.files import write_atomically


def launchers_of(data_dir: DataDir) -> Launchers:
    """Return the paths of a data dir's launchers."""
    return Launchers(data_dir.hook_launcher, data_dir.mcp_launcher)


def write_launchers(data_dir: DataDir) -> None:
    """Write both launchers for this install of Afterword."""
    why = "# Exits 0 even when Afterword is gone: any other status could block an agent."
    hook = f'{why}\n{_module_command("client", data_dir)} "$@" 2>/dev/null\nexit 0'
    choose_site = (
        "# An upgrade to another Python moves the packages. Python then has to find them itself.\n"
        f"if [ -d {shlex.quote(_packages_folder())} ]; then no_site=-S; else no_site=; fi\n"
    )
    try:
        data_dir.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path, script in (
            (data_dir.hook_launcher, hook),
            (data_dir.mcp_launcher, f"exec {_module_command('bridge', data_dir)}"),
        ):
            text = f"{SCRIPT_HEADER}{choose_site}{script}\n"
            write_atomically(path, text.encode(errors="surrogateescape"), mode=0o700)
    except OSError as error:
        raise data_dir_error(data_dir, error) from error


def _module_command(module: str, data_dir: DataDir) -> str:
    """Return the shell command that runs a module of `afterword.hook`.

    -I and -S skip most of Python's start-up, so the package's folder is named outright.
    """
    code = f"import sys; sys.path.append(sys.argv.pop(1)); from afterword.hook.{module} import main; main()"
    arguments = shlex.join(["-c", code, _packages_folder(), str(data_dir)])
    return f"{shlex.quote(sys.executable)} -I $no_site {arguments}"


def _packages_folder() -> str:
    return str(Path(afterword.__file__).parent.parent)
