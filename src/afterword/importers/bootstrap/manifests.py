"""Drafts a memory of the toolchain and the everyday commands that the repository's top-level manifests declare."""

import re
from collections.abc import Callable, Iterable, Iterator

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
# Takes a manifest's text, and returns sentences about it. Empty ones are dropped.
Reader = Callable[[Repository, str], Iterable[str]]


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield one draft on how to build and test, if a manifest or a script says anything about that."""
    file_by_facts: dict[str, str] = {}
    for file in repository.find(*_READERS):
        try:
            text = repository.text(file)
            facts = " ".join(filter(None, _READERS[file](repository, text))) if text else ""
            if facts:
                file_by_facts.setdefault(facts, file)
        except Invalid as error:
            repository.skip(file, str(error))
    lines = [f"- {file}: {facts}" for facts, file in file_by_facts.items()]
    if scripts := repository.find(
        *(f"{folder}/{name}{end}" for name in _EVERYDAY_COMMANDS for folder, end in _SCRIPTS)
    ):
        lines.append(f"- Scripts: {', '.join(f'`{script}`' for script in scripts)}.")
    if lines:
        text = "\n".join([f"{_TITLE}:", *lines])
        anchors = repository.anchors(*file_by_facts.values())
        yield Draft(id="manifests", title=_TITLE, text=text, type=MemoryType.WORKFLOW, anchors=anchors)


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


def _tool_by_lock_file(repository: Repository, locks: dict[str, str]) -> str:
    return next((tool for lock, tool in locks.items() if repository.has(lock)), "")


def _describe_node(repository: Repository, text: str) -> Iterator[str]:
    package = _parse_json(text)
    declared = package.text("packageManager").partition("@")[0]
    manager = declared if declared in _NODE_LOCKS.values() else _tool_by_lock_file(repository, _NODE_LOCKS)
    if version := package["engines"].text("node"):
        yield _language_sentence("Node", version)
    if manager:
        yield f"The package manager is {manager}."
    if package["workspaces"] or repository.has("pnpm-workspace.yaml"):
        yield "It has workspaces."
    scripts = [name for name in _keys(package["scripts"]) if "no test specified" not in package["scripts"].text(name)]
    yield _commands_sentence(f"{manager or 'npm'} run", scripts)


def _describe_python(repository: Repository, text: str) -> Iterator[str]:
    project = _parse_toml(text)
    yield _language_sentence("Python", project["project"].text("requires-python"))
    if manager := _tool_by_lock_file(repository, _PYTHON_LOCKS):
        yield f"Dependencies are managed with {manager}."
    configured = _keys(project["tool"])
    tools = [tool for tool, files in _PYTHON_TOOLS.items() if tool in configured or any(map(repository.has, files))]
    yield f"It is set up for {', '.join(tools)}." if tools else ""


def _describe_rust(_: Repository, text: str) -> Iterator[str]:
    manifest = _parse_toml(text)
    package = manifest["workspace"]["package"] or manifest["package"]
    yield _language_sentence("Rust", package.text("rust-version"))
    yield "`cargo test --workspace`." if manifest["workspace"]["members"] else "`cargo test`."


def _describe_go(_: Repository, text: str) -> Iterator[str]:
    yield _language_sentence("Go", next(iter(re.findall(r"(?m)^go +([\d.]+)", text)), ""))
    yield "`go test ./...`."


def _wrapper_reader(wrapper: str, program: str) -> Reader:
    """Return a reader that names the test command, by the wrapper script if the repository has one."""
    return lambda repository, _: [f"`{f'./{wrapper}' if repository.has(wrapper) else program} test`."]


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
