"""Drafts memories of the toolchains and the everyday commands that the repository's manifests declare."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from afterword.agents.payload import Payload
from afterword.importers.bootstrap.repository import Repository
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.memory import MemoryType
from afterword.support.settings import parse_toml

_TITLE = "How to build and test"
_EVERYDAY_COMMANDS = (
    "test",
    "tests",
    "check",
    "lint",
    "typecheck",
    "type-check",
    "format",
    "fmt",
    "build",
    "dev",
    "start",
)
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "Poetry", "pdm.lock": "PDM", "Pipfile.lock": "Pipenv"}
_PYTHON_TOOLS = {
    "pytest": ("pytest.ini", "conftest.py", "tests/conftest.py"),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "black": (),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini",),
    "pyright": ("pyrightconfig.json",),
    "pre-commit": (".pre-commit-config.yaml",),
}
_SCRIPTS = [(folder, end) for folder in ("scripts", "script", "bin") for end in ("", ".sh")]
_TARGET = re.compile(r"^@?([\w-]+)(?: [^:\n]*)?:(?!=)", re.MULTILINE)
_MAX_SUBFOLDERS = 20
_NOT_SOURCE = re.compile(r"(?:^|/)(?:\.[^/]*|build|dist|out|target)/")
# Below another of its name, such a file describes a module of that build.
_MODULE_MANIFESTS = ("Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts")


class _Folder(NamedTuple):
    """The repository's root, or a folder in it."""

    repository: Repository
    # From the root, which is "".
    path: str

    def has(self, file: str) -> bool:
        return self.repository.has(posixpath.join(self.path, file))

    def above(self) -> list["_Folder"]:
        """Return the folders above this one, nearest first."""
        parent = _Folder(self.repository, posixpath.dirname(self.path))
        return [parent, *parent.above()] if self.path else []


# Takes a manifest's folder and text, and returns sentences about it. Empty ones are dropped.
Reader = Callable[[_Folder, str], Iterable[str]]


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield a draft on how to build and test for the root, and for each folder up to two below it that has its own."""
    yield from _folder_drafts(_Folder(repository, ""), repository.find(*_READERS))
    files_by_folder: dict[str, list[str]] = {}
    for file in repository.find(*(f"{depth}{name}" for depth in ("*/", "*/*/") for name in _READERS)):
        path, name = posixpath.split(file)
        folder = _Folder(repository, path)
        is_module = name in _MODULE_MANIFESTS and any(each.has(name) for each in folder.above())
        is_other_repository = any(
            os.path.exists(f"{repository.root}/{each.path}/.git") for each in [folder, *folder.above()[:-1]]
        )
        if not (is_module or is_other_repository or _NOT_SOURCE.search(file)):
            files_by_folder.setdefault(path, []).append(file)
    below = (_folder_drafts(_Folder(repository, path), files) for path, files in files_by_folder.items())
    yield from itertools.islice(itertools.chain.from_iterable(below), _MAX_SUBFOLDERS)


def _folder_drafts(folder: _Folder, manifests: list[str]) -> Iterator[Draft]:
    """Yield one draft for the folder, if a manifest or a script says anything on how to build and test."""
    repository = folder.repository
    file_by_facts: dict[str, str] = {}
    for file in manifests:
        try:
            text = repository.text(file)
            facts = " ".join(filter(None, _READERS[posixpath.basename(file)](folder, text))) if text else ""
            if facts:
                file_by_facts.setdefault(facts, file)
        except Invalid as error:
            repository.skip(file, str(error))
    lines = [f"- {file}: {facts}" for facts, file in file_by_facts.items()]
    names = (f"{place}/{name}{end}" for name in _EVERYDAY_COMMANDS for place, end in _SCRIPTS)
    if not folder.path and (scripts := repository.find(*names)):
        lines.append(f"- Scripts: {', '.join(f'`{script}`' for script in scripts)}.")
    if lines:
        id, title = (
            (f"manifests/{folder.path}", f"{_TITLE} in {folder.path}/") if folder.path else ("manifests", _TITLE)
        )
        text = "\n".join([f"{title}:", *lines])
        anchors = repository.anchors(*file_by_facts.values())
        yield Draft(id=id, title=title, text=text, type=MemoryType.WORKFLOW, anchors=anchors)


def _parse_toml(text: str) -> Payload:
    try:
        return Payload(parse_toml(text))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"It is not valid TOML: {error}.") from error


def _parse_json(text: str) -> Payload:
    if (data := Payload.parse(text)).value is None:
        raise Invalid("It is not valid JSON.")
    return data


def _keys(table: Payload) -> list[str]:
    return list(table.value) if isinstance(table.value, dict) else []


def _commands_sentence(runner: str, names: Iterable[str]) -> str:
    declared = set(names)
    commands = ", ".join(f"`{runner} {name}`" for name in _EVERYDAY_COMMANDS if name in declared)
    return f"{commands}." if commands else ""


def _language_sentence(name: str, version: str) -> str:
    return f"{name} {version[:40]}".strip() + "."


def _tool_by_lock_file(folder: _Folder, locks: dict[str, str]) -> str:
    return next((tool for lock, tool in locks.items() if folder.has(lock)), "")


def _describe_node(folder: _Folder, text: str) -> Iterator[str]:
    package = _parse_json(text)
    declared = package.text("packageManager").partition("@")[0]
    # A workspace's lock file is at its top.
    locked = filter(None, (_tool_by_lock_file(each, _NODE_LOCKS) for each in (folder, *folder.above())))
    manager = declared if declared in _NODE_LOCKS.values() else next(locked, "")
    if version := package["engines"].text("node"):
        yield _language_sentence("Node", version)
    if manager:
        yield f"The package manager is {manager}."
    if package["workspaces"] or folder.has("pnpm-workspace.yaml"):
        yield "It has workspaces."
    scripts = [name for name in _keys(package["scripts"]) if "no test specified" not in package["scripts"].text(name)]
    yield _commands_sentence(f"{manager or 'npm'} run", scripts)


def _describe_python(folder: _Folder, text: str) -> Iterator[str]:
    project = _parse_toml(text)
    yield _language_sentence("Python", project["project"].text("requires-python"))
    if manager := _tool_by_lock_file(folder, _PYTHON_LOCKS):
        yield f"Dependencies are managed with {manager}."
    configured = _keys(project["tool"])
    tools = [tool for tool, files in _PYTHON_TOOLS.items() if tool in configured or any(map(folder.has, files))]
    yield f"It is set up for {', '.join(tools)}." if tools else ""


def _describe_rust(_: _Folder, text: str) -> Iterator[str]:
    manifest = _parse_toml(text)
    package = manifest["workspace"]["package"] or manifest["package"]
    yield _language_sentence("Rust", package.text("rust-version"))
    yield "`cargo test --workspace`." if manifest["workspace"]["members"] else "`cargo test`."


def _describe_go(_: _Folder, text: str) -> Iterator[str]:
    yield _language_sentence("Go", next(iter(re.findall(r"(?m)^go +([\d.]+)", text)), ""))
    yield "`go test ./...`."


def _wrapper_reader(wrapper: str, program: str) -> Reader:
    """Return a reader that names the test command, by the wrapper script if the folder has one."""
    return lambda folder, _: [f"`{f'./{wrapper}' if folder.has(wrapper) else program} test`."]


def _targets_reader(runner: str) -> Reader:
    """Return a reader that names the everyday targets of a Makefile or a justfile."""
    return lambda _, text: [_commands_sentence(runner, _TARGET.findall(text))]


_READERS: dict[str, Reader] = {
    "pyproject.toml": _describe_python,
    "package.json": _describe_node,
    "Cargo.toml": _describe_rust,
    "go.mod": _describe_go,
    "pom.xml": _wrapper_reader("mvnw", "mvn"),
    **dict.fromkeys(("build.gradle", "build.gradle.kts"), _wrapper_reader("gradlew", "gradle")),
    "composer.json": lambda _, text: [_commands_sentence("composer run", _keys(_parse_json(text)["scripts"]))],
    **dict.fromkeys(("Makefile", "GNUmakefile"), _targets_reader("make")),
    **dict.fromkeys(("justfile", "Justfile"), _targets_reader("just")),
}
