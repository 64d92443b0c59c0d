"""Finds the files and folders that `import` can read."""

from collections.abc import Sequence
from pathlib import Path

from afterword.agents import AGENTS
from afterword.agents.names import agent_name
from afterword.importers.file_search import find_files
from afterword.importers.peers import PEERS
from afterword.importers.peers.markdown import MARKDOWN, page_files
from afterword.importers.transcript_search import find_transcripts
from afterword.model.errors import Invalid
from afterword.text.keys import plain_key

_NAMES = [*(name for name, agent in AGENTS.items() if agent.importable), *PEERS]


def find_importable(place: Path | None, name: str) -> list[Path]:
    """Return the files and folders to try: with no `place`, the usual ones; with no `name`, of any format."""
    if name and name not in _NAMES:
        raise Invalid(f"Nothing can be imported from {name!r}.", fix=f"Choose from {', '.join(_NAMES)}.")
    found = [] if name in PEERS else find_transcripts(place, name)
    # After the transcripts, which have more of the same sessions.
    if not name or name in PEERS:
        found += _find_peer_data(place, name)
    return list(dict.fromkeys(found))


def source_name(typed: str) -> str:
    """Return the format that a name as people type it stands for, or the text itself if it stands for none."""
    return next((name for name in PEERS if plain_key(name) == plain_key(typed)), agent_name(typed))


def has_peers_data() -> bool:
    """Return whether another memory tool has data in its usual place."""
    return bool(_find_peer_data(None, ""))


def _find_peer_data(place: Path | None, name: str) -> list[Path]:
    """Return the files and folders of other memory tools, in `place` or else in their usual places."""
    if place is None:
        usual = [(path, peer.name) for peer in PEERS.values() if name in ("", peer.name) for path in peer.places()]
        return [path for each, own in usual for path in ([each] if each.is_file() else _find_page_folders(each, own))]
    if place.is_file():
        return [place]
    if name and PEERS[name].keeps_pages:
        return _find_page_folders(place, name) or ([place] if has_pages(place) else [])
    patterns = ("**/claude-mem*.db", *(("**/*.json", "**/*.db") if name else ()))
    files = sorted({path for pattern in patterns for path in find_files(place, pattern)})
    return files if name else files + _find_page_folders(place, "")


def _find_page_folders(place: Path, name: str) -> list[Path]:
    """Return the topmost folders that are in another memory tool's format."""
    peers = [PEERS[name]] if name else [peer for peer in PEERS.values() if peer.keeps_pages and peer.name != MARKDOWN]
    folders = {folder for path in page_files(place) for folder in path.parents if folder.is_relative_to(place)}
    found: list[Path] = []
    for folder in sorted(folders):
        if not any(map(folder.is_relative_to, found)) and any(peer.recognises(folder) for peer in peers):
            found.append(folder)
    return found


def has_pages(place: Path, outside: Sequence[Path] = ()) -> bool:
    """Return whether `place` has markdown files that are in none of the folders `outside`."""
    return any(not any(map(path.is_relative_to, outside)) for path in page_files(place))
