"""The index's rows for projects: their names and folders, and the names that they had before."""

from typing import Any

from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.project import Alias, Merger, Project, Renaming
from afterword.store.sql.database import Writer
from afterword.text.strings import slug

_REPLACING = """ON CONFLICT (name) DO UPDATE
                SET project = excluded.project, is_id = excluded.is_id, folder = excluded.folder"""


class ProjectRows:
    def __init__(self, connection: Writer) -> None:
        self._run = connection.execute

    def folder(self, project: str) -> str:
        return str(self._value("SELECT folder FROM projects WHERE id = ?", project) or project)

    def merged(self) -> dict[str, str]:
        rows: list[Any] = self._run("SELECT name, project FROM former WHERE is_id").fetchall()
        return dict(rows)

    def add(self, project: Project) -> None:
        if self._value("SELECT 1 FROM projects WHERE name = ? OR id = ? LIMIT 1", project.name, project.id):
            raise Conflict(f"There is a project named {project.name} already.")
        self._run("INSERT INTO projects VALUES (NULL, ?, ?, ?)", (project.id, project.name, self._free_folder(project)))

    def point(self, alias: Alias) -> None:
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
        if self._value("SELECT count(*) FROM projects WHERE id IN (?, ?)", merger.project, merger.into) != 2:
            raise NotFound("One of the two projects is gone.")
        self._retire_name(merger.project, merger.into)
        self._run(f"INSERT INTO former VALUES (?, ?, TRUE, NULL) {_REPLACING}", (merger.project, merger.into))
        for table in ("former", "aliases"):
            self._run(f"UPDATE {table} SET project = ? WHERE project = ?", (merger.into, merger.project))

    def remove(self, project: str) -> None:
        self._run("DELETE FROM projects WHERE id = ?", (project,))

    def _retire_name(self, project: str, heir: str) -> None:
        self._run(
            f"INSERT INTO former SELECT name, ?, FALSE, folder FROM projects WHERE id = ? {_REPLACING}", (heir, project)
        )

    def _free_folder(self, project: Project) -> str:
        is_taken = self._value("SELECT 1 FROM projects WHERE folder = ? AND id != ?", slug(project.name), project.id)
        return f"{slug(project.name)}-{project.id}" if is_taken else slug(project.name)

    def _value(self, sql: str, *values: Any) -> Any:
        return self._run(sql, values).get
