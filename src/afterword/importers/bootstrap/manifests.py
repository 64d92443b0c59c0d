"""The toolchain and the everyday commands that the manifests at the top of the repository declare."""

import re
from collections.abc import Callable, Iterable, Iterator

from afterword.agents.payload import Payload
from afterword.importers.bootstrap.repository import Repository
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.memory import MemoryType
from afterword.support.settings import parse_toml

_TITLE = "How to build and test"
_EVERYDAY = ("test", "tests", "check", "lint", "typecheck", "type-check", "format", "fmt", "build", "dev", "start")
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
# Each gives sentences.
Reader = Callable[[Repository, str], Iterable[str]]


def drafts(repository: Repository) -> Iterator[Draft]:
    said: dict[str, str] = {}
    for file in repository.find(*_READERS):
        try:
            if (text := repository.text(file)) and (facts := " ".join(filter(None, _READERS[file](repository, text)))):
                said.setdefault(facts, file)
        except Invalid as error:
            repository.skip(file, str(error))
    lines = [f"- {file}: {facts}" for facts, file in said.items()]
    if scripts := repository.find(*(f"{folder}/{name}{end}" for name in _EVERYDAY for folder, end in _SCRIPTS)):
        lines.append(f"- Scripts: {', '.join(f'`{script}`' for script in scripts)}.")
    if lines:
        text = "\n".join([f"{_TITLE}:", *lines])
        anchors = repository.anchors(*said.values())
        yield Draft(id="manifests", title=_TITLE, text=text, type=MemoryType.WORKFLOW, anchors=anchors)


def _toml(text: str) -> Payload:
    try:
        return Payload(parse_toml(text))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"It is not valid TOML: {error}.") from error


def _json(text: str) -> Payload:
    if (data := Payload.parse(text)).value is None:
        raise Invalid("It is not valid JSON.")
    return data


def _keys(table: Payload) -> list[str]:
    return list(table.value) if isinstance(table.value, dict) else []


def _commands(runner: str, names: Iterable[str]) -> str:
    declared = set(names)
    commands = ", ".join(f"`{runner} {name}`" for name in _EVERYDAY if name in declared)
    return commands and f"{commands}."


def _language(name: str, version: str) -> str:
    return f"{name} {version[:40]}".strip() + "."


def _locked(repository: Repository, locks: dict[str, str]) -> str:
    return next((tool for lock, tool in locks.items() if repository.has(lock)), "")


def _node(repository: Repository, text: str) -> Iterator[str]:
    package = _json(text)
    declared = package.text("packageManager").partition("@")[0]
    manager = declared if declared in _NODE_LOCKS.values() else _locked(repository, _NODE_LOCKS)
    yield package["engines"].text("node") and _language("Node", package["engines"].text("node"))
    yield manager and f"The package manager is {manager}."
    yield "It has workspaces." if package["workspaces"] or repository.has("pnpm-workspace.yaml") else ""
    scripts = [name for name in _keys(package["scripts"]) if "no test specified" not in package["scripts"].text(name)]
    yield _commands(f"{manager or 'npm'} run", scripts)


def _python(repository: Repository, text: str) -> Iterator[str]:
    project = _toml(text)
    yield _language("Python", project["project"].text("requires-python"))
    yield (manager := _locked(repository, _PYTHON_LOCKS)) and f"Dependencies are managed with {manager}."
    configured = _keys(project["tool"])
    tools = [tool for tool, files in _PYTHON_TOOLS.items() if tool in configured or any(map(repository.has, files))]
    yield f"It is set up for {', '.join(tools)}." if tools else ""


def _rust(_: Repository, text: str) -> Iterator[str]:
    manifest = _toml(text)
    package = manifest["workspace"]["package"] or manifest["package"]
    yield _language("Rust", package.text("rust-version"))
    yield "`cargo test --workspace`." if manifest["workspace"]["members"] else "`cargo test`."


def _go(_: Repository, text: str) -> Iterator[str]:
    yield _language("Go", next(iter(re.findall(r"(?m)^go +([\d.]+)", text)), ""))
    yield "`go test ./...`."


def _wrapped(wrapper: str, program: str) -> Reader:
    return lambda repository, _: [f"`{f'./{wrapper}' if repository.has(wrapper) else program} test`."]


def _targets(runner: str) -> Reader:
    return lambda _, text: [_commands(runner, _TARGET.findall(text))]


_READERS: dict[str, Reader] = {
    "pyproject.toml": _python,
    "package.json": _node,
    "Cargo.toml": _rust,
    "go.mod": _go,
    "pom.xml": _wrapped("mvnw", "mvn"),
    **dict.fromkeys(("build.gradle", "build.gradle.kts"), _wrapped("gradlew", "gradle")),
    "composer.json": lambda _, text: [_commands("composer run", _keys(_json(text)["scripts"]))],
    **dict.fromkeys(("Makefile", "GNUmakefile"), _targets("make")),
    **dict.fromkeys(("justfile", "Justfile"), _targets("just")),
}
