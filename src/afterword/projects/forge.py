"""Makes the web addresses of a project's commits and files, where its remote is on a forge whose layout is known."""

import re
from typing import NamedTuple
from urllib.parse import quote

from afterword.model.project import KnownCheckout
from afterword.projects.identity import alias_values
from afterword.projects.remote_urls import canonical_form
from afterword.store.protocol import ScopedStore

# A stored remote is `host/owner/name`, without credentials or a port.
_REMOTE = re.compile(r"(?P<host>[a-z0-9.-]+)(?:/[\w.~-]+){2,}", re.ASCII)
# By host: what comes between the repository and a commit, and between it and a file's revision.
_LAYOUTS = (
    (re.compile(r"github\.[\w.-]+\.\w+|github\.com|[\w-]+\.ghe\.com"), "commit", "blob"),
    (re.compile(r"gitlab\.[\w.-]+\.\w+|gitlab\.com"), "-/commit", "-/blob"),
    (re.compile(r"bitbucket\.org"), "commits", "src"),
    (re.compile(r"codeberg\.org|gitea\.com"), "commit", "src/commit"),
)


class Forge(NamedTuple):
    """The addresses under which a forge shows one repository's commits and files."""

    commits: str
    files: str

    def commit_url(self, hash: str) -> str:
        return f"{self.commits}/{quote(hash, safe='')}"

    def file_url(self, path: str, revision: str) -> str:
        return f"{self.files}/{quote(revision, safe='')}/{quote(path, errors='replace')}"


def forge_of(store: ScopedStore, project: str, worktree: str) -> Forge | None:
    """Return the forge of a project's remote, or None. Of several remotes, it is that of the checkout at `worktree`."""
    remotes = set(alias_values(store, project, "remote"))
    if len(remotes) > 1:
        remotes = {each.remote for each in store.list_records(KnownCheckout, project) if each.path == worktree}
    remote = _REMOTE.fullmatch(canonical_form(remotes.pop())) if len(remotes) == 1 else None
    for hosts, commits, files in _LAYOUTS:
        if remote and hosts.fullmatch(remote["host"]):
            return Forge(f"https://{remote[0]}/{commits}", f"https://{remote[0]}/{files}")
    return None
