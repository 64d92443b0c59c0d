"""Keeps a copy of the projects, users, tokens and grants, so that checking a request costs one query."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from afterword.model.access import Access, Token, User
from afterword.model.project import Merger, Project, Renaming
from afterword.store.protocol import C, Catalog
from afterword.store.sql.database import Database
from afterword.store.sql.record_rows import decode_record

CatalogRecord = Project | Renaming | Merger | User | Token | Access
# It must be part of each transaction that stores one of those.
NEW_VERSION = "UPDATE head SET catalog = gen_random_uuid()"
_KINDS = (User.kind(), Token.kind(), Access.kind())
# The version, and all else only if that is not the one given.
_READ_IF_CHANGED = f"""
SELECT 'version', catalog, '', NULL::bytea FROM head
UNION ALL SELECT * FROM (
    SELECT 'project', id, name, NULL::bytea FROM projects
    UNION ALL SELECT 'former', name, project, NULL FROM former
    UNION ALL SELECT kind, id, '', data FROM cards WHERE kind IN {_KINDS} AND project = ''
) AS catalog WHERE (SELECT catalog FROM head) != ?
"""


@dataclass
class _Copy:
    """The catalog at one version."""

    version: str = ""
    # By id, name and former name.
    projects: dict[str, Project] = field(default_factory=dict)
    # Encoded, by kind and id.
    records: dict[tuple[str, str], bytes] = field(default_factory=dict)


class CatalogCache:
    """One server's copy of the catalog."""

    def __init__(self, database: Database, live: Catalog) -> None:
        self._database = database
        self.live = live
        self._copy = _Copy()
        # It is replaced whenever this server has changed the catalog.
        self.last_change = object()

    def note_change(self) -> None:
        self.last_change = object()

    def last_known_project(self, name_or_id: str) -> Project | None:
        """Return a project from the copy, which is brought up to date only if it lacks the name."""
        if name_or_id not in self._copy.projects:
            self.current()
        return self._copy.projects.get(name_or_id)

    def has_projects(self, ids_by_name: Mapping[str, str], version: str) -> bool:
        """Return whether the names lead to these projects, in that version of the catalog or a later one."""
        copy = self._copy
        find = copy.projects.get if copy.version == version else self.current().project
        return all((project := find(name)) and project.id == id for name, id in ids_by_name.items())

    def current(self) -> "CachedCatalog":
        """Return the catalog with every change that any server has acknowledged."""
        last_change, copy = self.last_change, self._copy
        rows = self._database.read(_READ_IF_CHANGED, (copy.version,))
        [version] = (key for kind, key, _, _ in rows if kind == "version")
        if version != copy.version:
            by_id = {id: Project(id, name) for kind, id, name, _ in rows if kind == "project"}
            by_name = {project.name: project for project in by_id.values()}
            by_former_name = {name: by_id[id] for kind, name, id, _ in rows if kind == "former" and id in by_id}
            records = {(kind, id): data for kind, id, _, data in rows if data}
            copy = self._copy = _Copy(version, by_former_name | by_name | by_id, records)
        return CachedCatalog(self, copy, last_change)


class CachedCatalog:
    """A `Catalog` for one request. The database is asked about newer projects, and once this server changes any."""

    def __init__(self, cache: CatalogCache, copy: _Copy, last_change: object) -> None:
        self._cache = cache
        self._copy = copy
        self._last_change = last_change
        self.version = copy.version

    def project(self, name_or_id: str) -> Project | None:
        known = self._copy.projects.get(name_or_id) if self._is_current() else None
        return known or self._cache.live.project(name_or_id)

    def get_record(self, kind: type[C], id: str, project: str = "") -> C | None:
        is_about_newer_project = kind is Access and id not in self._copy.projects
        if kind.kind() not in _KINDS or project or is_about_newer_project or not self._is_current():
            return self._cache.live.get_record(kind, id, project)
        data = self._copy.records.get((kind.kind(), id))
        record = decode_record(data) if data else None
        return record if isinstance(record, kind) else None

    def _is_current(self) -> bool:
        return self._last_change is self._cache.last_change
