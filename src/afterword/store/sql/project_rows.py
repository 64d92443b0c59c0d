"""Writes the index's rows for projects: their names, folders and aliases, and the names that they had before."""

from typing import Any

from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.project import Alias, Merger, Project, Renaming
from afterword.store.sql.database import Writer
from afterword.text.strings import slug

MERGED_PROJECTS = "SELECT name, project FROM former WHERE is_id"
_REPLACE_ON_CONFLICT = """ON CONFLICT (name) DO UPDATE
                SET project = excluded.project, is_id = excluded.is_id, folder = excluded.folder"""


class ProjectRows:
    """The writer of projects' rows."""

    def __init__(self, connection: Writer) -> None:
        self._run = connection.execute

    def folder(self, project: str) -> str:
        """Return the project's folder in the wiki."""
        return str(self._value("SELECT folder FROM projects WHERE id = ?", project) or project)

    def merged(self) -> dict[str, str]:
        """Return the ids of merged projects, each with the id of the one that it went into."""
        rows: list[Any] = self._run(MERGED_PROJECTS).fetchall()
        return dict(rows)

    def add(self, project: Project) -> None:
        if self._value("SELECT 1 FROM projects WHERE name = ? OR id = ? LIMIT 1", project.name, project.id):
            raise Conflict(f"There is a project named {project.name} already.")
        self._run("INSERT INTO projects VALUES (NULL, ?, ?, ?)", (project.id, project.name, self._free_folder(project)))

    def set_alias(self, alias: Alias) -> None:
        """Point an alias at a project, or delete it. Raise Conflict if it has moved meanwhile."""
        if self._value("SELECT project FROM aliases WHERE key = ?", alias.key) != alias.previous:
            raise Conflict(f"Another project took {alias.key}.")
        self._run("DELETE FROM aliases WHERE key = ?", (alias.key,))
        if alias.project:
            self._run("INSERT INTO aliases VALUES (?, ?)", (alias.key, alias.project))

    def rename(self, renaming: Renaming) -> None:
        project = Project(renaming.project, renaming.name)
        if self._value("SELECT 1 FROM projects WHERE ? IN (name, id) AND id != ?", project.name, project.id):
            raise Invalid(
                f"There is a project named {project.name} already.", fix="Choose another name, or merge them."
            )
        self._retire_name(project.id, project.id)
        sql = "UPDATE projects SET name = ?, folder = ? WHERE id = ?"
        self._run(sql, (project.name, self._free_folder(project), project.id))

    def merge(self, merger: Merger) -> None:
        """Make one project's id, names and aliases lead to the other."""
        if self._value("SELECT count(*) FROM projects WHERE id IN (?, ?)", merger.project, merger.into) != 2:
            raise NotFound("One of the two projects is gone.")
        self._retire_name(merger.project, merger.into)
        self._run(f"INSERT INTO former VALUES (?, ?, TRUE, NULL) {_REPLACE_ON_CONFLICT}", (merger.project, merger.into))
        for table in ("former", "aliases"):
            self._run(f"UPDATE {table} SET project = ? WHERE project = ?", (merger.into, merger.project))

    def remove(self, project: str) -> None:
        self._run("DELETE FROM projects WHERE id = ?", (project,))

    def _retire_name(self, project: str, successor: str) -> None:
        """Keep a project's current name as a former name of `successor`."""
        self._run(
            f"INSERT INTO former SELECT name, ?, FALSE, folder FROM projects WHERE id = ? {_REPLACE_ON_CONFLICT}",
            (successor, project),
        )

    def _free_folder(self, project: Project) -> str:
        is_taken = self._value("SELECT 1 FROM projects WHERE folder = ? AND id != ?", slug(project.name), project.id)
        return f"{slug(project.name)}-{project.id}" if is_taken else slug(project.name)

    def _value(self, sql: str, *values: Any) -> Any:
        return self._run(sql, values).get
