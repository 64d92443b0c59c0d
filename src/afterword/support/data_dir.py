"""Finds the data dir, and names the files in it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from afterword.hook.origin import agent_variable
from afterword.model.errors import Invalid, Unavailable

_IN_A_SANDBOX = "An agent's sandbox does that: use Afterword's MCP tools, or run the command outside the sandbox."


class DataDir:
    """The paths in one data dir."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "config.toml"
        self.format = root / "format"
        self.wiki = root / "wiki"
        self.mirror_mark = root / "wiki" / ".mirror"
        self.journal = root / "journal"
        self.index = root / "index"
        self.spool = root / "spool"
        self.backups = root / "backups"
        self.token = root / "secrets" / "token"
        self.embedding_key = root / "secrets" / "embedding-key"
        self.llm_key = root / "secrets" / "llm-key"
        self.database_url = root / "secrets" / "database-url"
        self.remotes = root / "secrets" / "homes.json"
        self.private_values = root / "secrets" / "private-values"
        self.pause = root / "paused"
        self.models = root / "models"
        self.log = root / "logs" / "server.log"
        self.hook_launcher = root / "bin" / "afterword-hook"
        self.mcp_launcher = root / "bin" / "afterword-mcp"

    @contextmanager
    def scratch(self, purpose: str) -> Iterator["DataDir"]:
        """Yield an empty data dir inside this one. Each purpose has a lock, so what a crash left can be cleared."""
        import fcntl
        import shutil

        for folder in (self.root, self.root / "run"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.root / "run" / f"{purpose}.lock", "wb") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            shutil.rmtree(folder := self.root / f".{purpose}", ignore_errors=True)
            folder.mkdir(mode=0o700)
            try:
                yield DataDir(folder)
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def __str__(self) -> str:
        return str(self.root)


def find_data_dir() -> DataDir:
    """Return the data dir that AFTERWORD_HOME names, or else the platform's usual one."""
    if named := os.environ.get("AFTERWORD_HOME"):
        root = Path(named).expanduser()
        if not root.is_absolute():
            raise Invalid(
                f"AFTERWORD_HOME is {named!r}, which would be another store in every folder.",
                fix="Set it to an absolute path.",
            )
        return DataDir(root)
    if sys.platform == "darwin":
        return DataDir(Path.home() / "Library/Application Support/afterword")
    shared = Path(os.environ.get("XDG_DATA_HOME", ""))
    return DataDir((shared if shared.is_absolute() else Path.home() / ".local/share") / "afterword")


def data_dir_error(data_dir: DataDir, error: OSError) -> Unavailable:
    """Return the error for a data dir that cannot be used."""
    return Unavailable(
        f"The data dir {data_dir} cannot be used: {error.strerror or error}.",
        # A second data dir would split the person's memory in two.
        fix=_IN_A_SANDBOX if agent_variable() else "Make it writable, and check that its disk has room.",
    )
