"""Parses a command line into calls, and works out what each does without running it."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from afterword.text.lazy_regex import lazy_regex

MAX_PARSED_CHARS = 8000
_HEREDOC = lazy_regex(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_STREAM_JOIN = lazy_regex(r"\d?>&\d|\d>+\s*/dev/null")
_ASSIGNMENT = lazy_regex(r"\w+=")
_SED_SCRIPT = lazy_regex(r"s([/|#@]).*\1.*\1")
_SEPARATORS = ";&|\n()"
_QUOTING = lazy_regex(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)
_TOKEN = lazy_regex(
    r"""[;&|\n()<>]++|(?:[^;&|\n()<> \t'"\\]++|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)++|['"\\]""", re.DOTALL
)
_WRAPPERS = ("uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "npx", "uvx", "corepack")
# These run what follows `--`.
_RUNS_THE_REST = ("doppler run", "op run", "fnm exec", "mise exec", "mise x", "dotenvx run", "infisical run")
# Python's own options may come first, as in `python3 -B -m unittest`.
_PYTHON_MODULE = lazy_regex(r"python[\d.]*(?: -[bBdEIOPqsSuv]+| -[WX] ?[^\s-]\S*)* -m(?= )")
_SHELLS = ("sh", "bash", "zsh", "dash")
_TIME_LIMITS = ("timeout", "gtimeout")
_PREFIXES = ("sudo", "time", "env", "exec", "nohup", "do", "then", "else", "!", "{")
_INSPECTING = frozenset(
    """[ [[ awk basename cat cd cut date df diff dirname done du echo egrep export fd fgrep fi file find for grep head
    if jq kill less ls lsof nl pgrep pkill printf ps pwd readlink realpath rg sed set sleep sort source . stat tail
    tee test tr tree true type uniq wc which while xargs }""".split()  # noqa: SIM905
)
_GIT_INSPECTING = frozenset(
    ("status", "diff", "log", "show", "branch", "blame", "grep", "rev-parse", "ls-files", "remote")
)
_ONLY_LISTING = frozenset(
    """--version --help --collect-only --collectonly --co --list -list --listTests --list-tests --markers --fixtures
    --setup-plan --setup-only --showConfig --show-only --listenvs""".split()  # noqa: SIM905
)
# These flags mean something else to other programs: `pytest -n 4` runs the tests.
_DRY_RUN = lazy_regex(
    r"g?make .*(?<= )(?:-[Bks]*[nqt][Bksn]*|--(?:just-print|dry-run|recon|question|touch))(?= |$)"
    r"|(?:just|ninja|go|rake|rspec|mocha|turbo) (?:.* )?(?:-n|--dry-run)(?= |$)"
    r"|gradlew? (?:.* )?(?:-m|--dry-run)(?= |$)|ctest (?:.* )?-N\b|(?:tox|nox) (?:.* )?-l\b"
)
_SKIPS_TESTS = lazy_regex(
    r" (?:--no-run|--notest|--install-only|-D(?:skipTests|skipITs|maven\.test\.skip(?:\.exec)?)(?:=true)?)(?= |$)"
    r"|^gradlew? (?:.* )?(?:-x|--exclude-task)[ =]\S*(?:[tT]est|check)|^go test (?:.* )?-c(?= |$)"
)
_DETACHES = lazy_regex(
    r"setsid (?:-f|--fork) (?!-w|--wait)|screen -\w*d|tmux (?:new\S* (?:.* )?-d|send)"
    r"|(?:docker|podman) (?:compose )?exec (?:-d|--detach)\b"
)
_INSTALLING = frozenset(("install", "uninstall", "add", "remove", "i", "show", "pip"))
_CONTROLS = frozenset(("start", "stop", "restart", "kill", "logs", "inspect"))
_CHECK = lazy_regex(
    r"(?:^|[\s/:_-])(?:py)?(?:tests?|spec|check|lint|build|typecheck|vet|clippy|unittest|tox|nox|jest|vitest|mocha|rspec"
    r"|phpunit|ruff|mypy|pyright|tsc|eslint|flake8|make|ctest|mvnw? (?:\S+ )?verify)(?:$|[\s:._-])"
)


class Call(NamedTuple):
    """One program with its arguments, and the files that its output is sent to."""

    words: tuple[str, ...]
    outputs: tuple[str, ...]
    # Where it runs, after any `cd`; empty for the repository's root.
    folder: str = ""
    # What stood before it: variables, `uv run` and the like.
    wrappers: tuple[str, ...] = ()

    def path(self, word: str) -> str:
        """Return the path that a word names, counted from the call's folder."""
        # The folder that an agent reports can be out of date, and `test/test/a.py` is seldom what was meant.
        is_from_the_root = word.startswith(f"{self.folder}/")
        return posixpath.normpath(word if is_from_the_root else posixpath.join(self.folder, word))

    @property
    def program(self) -> str:
        """Return the program's name without its folder."""
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def operands(self) -> tuple[str, ...]:
        """Return the arguments that are not options."""
        return tuple(word for word in self.words[1:] if not word.startswith("-"))

    @property
    def inline_script(self) -> str:
        """Return the command line in `bash -c '…'`, or an empty string."""
        is_given = self.program in _SHELLS and len(self.words) > 2 and re.fullmatch(r"-\w*c", self.words[1])
        return self.words[2] if is_given else ""

    @property
    def has_time_limit(self) -> bool:
        """Return whether it runs under `timeout`."""
        return any(word in _TIME_LIMITS for word in self.wrappers)

    @property
    def detaches(self) -> bool:
        """Return whether it starts a command and returns without waiting for it."""
        return bool(_DETACHES.match(self._line))

    @property
    def skips_tests(self) -> bool:
        """Return whether it builds with an option not to run the tests."""
        if script := self.inline_script:
            return any(call.skips_tests for call in calls(script))
        return bool(_SKIPS_TESTS.search(self._line))

    @property
    def only_inspects(self) -> bool:
        """Return whether it only inspects, lists or is a dry run.

        If it fails, nothing is broken: a file was not there, or a pattern not found.
        """
        if self.program == "git":
            return not _GIT_INSPECTING.isdisjoint(self.operands[:2])
        if script := self.inline_script:
            return all(call.only_inspects for call in calls(script))
        if _DRY_RUN.match(self._line):
            return True
        return not self.words or self.program in _INSPECTING or not _ONLY_LISTING.isdisjoint(self.words)

    @property
    def is_check(self) -> bool:
        """Return whether it runs tests, a linter, a type checker or a build."""
        is_file_tool = self.program in ("git", "rm", "mv", "cp", "mkdir", "touch", "chmod", "gh", "curl")
        is_install = not _INSTALLING.isdisjoint(self.operands[:1])
        is_container_control = self.program in ("docker", "podman") and not _CONTROLS.isdisjoint(self.operands[:1])
        if self.only_inspects or is_file_tool or is_install or is_container_control:
            return False
        return bool(_CHECK.search(" ".join(self.words[:3])[:200]))

    @property
    def written_files(self) -> tuple[str, ...]:
        """Return the files that it edits, creates, moves or removes."""
        names: tuple[str, ...] = ()
        if self.program == "sed" and any(word.startswith("-i") for word in self.words):
            names = tuple(word for word in tuple(filter(None, self.operands))[1:] if not _SED_SCRIPT.match(word))
        elif self.program in ("mv", "tee", "touch") or (self.program == "rm" and not self._is_recursive):
            names = self.operands
        elif self.words[:2] in (("git", "rm"), ("git", "mv")) and "--cached" not in self.words:
            names = self.operands[1:]
        elif self.program in ("cat", "echo", "printf"):
            names = self.outputs
        return tuple(self.path(name) for name in names if name and not name.startswith("~"))

    @property
    def removes_files(self) -> bool:
        """Return whether its `written_files` are deleted by it."""
        return self.program == "rm" or self.words[:2] == ("git", "rm")

    @property
    def read_files(self) -> tuple[str, ...]:
        """Return the files that it prints. Some agents have no other way to read one."""
        is_reading = self.program in ("cat", "sed", "head", "tail", "nl", "bat") and not self.written_files
        return tuple(self.path(name) for name in self.operands if "." in name[1:] and is_reading)

    @property
    def reverted_files(self) -> tuple[str, ...]:
        """Return the files or folders whose changes it discards with git."""
        if self.words[:3] == ("git", "reset", "--hard"):
            return (".",)
        restores = self.words[:2] == ("git", "restore") and "--staged" not in self.words
        checks_out = self.words[:3] in (("git", "checkout", "--"), ("git", "checkout", "."))
        return tuple(map(self.path, self.operands[1:])) if restores or checks_out else ()

    @property
    def _line(self) -> str:
        return " ".join((self.program, *self.words[1:]))

    @property
    def _is_recursive(self) -> bool:
        return any(word.startswith("-") and "r" in word.lower() for word in self.words)


class ShellStep(NamedTuple):
    """A call, and how the command line goes on after it."""

    call: Call
    # What follows it: `&&`, `||`, `|`, `&` or `;`, which also stands for a line's end.
    operator: str
    closes_group: bool


def calls(command: str, folder: str = "") -> list[Call]:
    """Return a command line's calls, without wrappers that do not change what runs: `uv run pytest` is `pytest`."""
    return [step.call for step in steps(command, folder)]


def steps(command: str, folder: str = "") -> tuple[ShellStep, ...]:
    """Return the calls with the operators that join them."""
    return _parse_steps(command[:MAX_PARSED_CHARS], folder)


def tokens(text: str) -> list[str]:
    """Split a line as `shlex` does, several times as fast. With a quote left open, it splits at white space."""
    found = _TOKEN.findall(text)
    if any(token in ("'", '"', "\\") for token in found):
        return text.split()
    return [
        _QUOTING.sub(_unquote, token) if "'" in token or '"' in token or "\\" in token else token for token in found
    ]


def _unquote(match: re.Match[str]) -> str:
    single_quoted, double_quoted, escaped = match.groups("")
    return re.sub(r'\\(["\\])', r"\1", double_quoted) if double_quoted else single_quoted or escaped


@lru_cache(maxsize=1024)  # Capture, summaries and lessons each read the same command.
def _parse_steps(command: str, folder: str) -> tuple[ShellStep, ...]:
    text = _STREAM_JOIN.sub(" ", _HEREDOC.sub(r"\3", command.replace("\\\n", " ")))
    found: list[Call] = []
    separators: list[str] = []
    words: list[str] = []
    outputs: list[str] = []
    previous = ""
    for token in [*tokens(text), ";"]:
        if token and not token.strip(_SEPARATORS):
            if (words or outputs) and not "".join(words[:1]).startswith("#"):
                own = _without_wrappers(words)
                call = Call(own, tuple(outputs), folder, tuple(words[: len(words) - len(own)]))
                folder = _folder_after(call, is_first=not found)
                found.append(call)
                separators.append("")
            if separators:
                separators[-1] += token
            words, outputs = [], []
        elif previous in (">", ">>"):
            outputs.append(token)
        elif token not in (">", ">>"):
            words.append(token)
        previous = token
    return tuple(ShellStep(call, _operator(after), ")" in after) for call, after in zip(found, separators, strict=True))


def _folder_after(call: Call, *, is_first: bool) -> str:
    """Return the folder in which the next call runs."""
    if call.program != "cd" or not call.operands:
        return call.folder
    # Some agents report the folder that a command ended in, rather than the one where it began.
    if is_first and _ends_in(call.folder, call.operands[0]):
        return call.folder
    folder = call.path(call.operands[0])
    return "" if folder == "." else folder


def _operator(separators: str) -> str:
    """Return the one operator that the separators after a call amount to."""
    if separators == "(":  # The line goes on inside, as in `time (make)`.
        return "&&"
    signs = separators.replace("(", "").replace(")", "")
    return next((operator for operator in ("&&", "||", "|", "&") if signs.startswith(operator)), ";")


def _ends_in(folder: str, target: str) -> bool:
    """Return whether `folder` may be where `cd target` ends."""
    return f"/{folder}".endswith(f"/{posixpath.normpath(target)}") or (not folder and target.startswith(".."))


def _without_wrappers(words: list[str]) -> tuple[str, ...]:
    while len(words) > 1:
        if words[0] in _PREFIXES or words[0] in _WRAPPERS or _ASSIGNMENT.match(words[0]):
            words = words[1:]
        elif words[0] in _TIME_LIMITS:
            # Its options come before the duration, and -k takes a duration of its own.
            durations = (
                at for at in range(1, len(words)) if words[at][:1].isdigit() and words[at - 1] not in ("-k", "-s")
            )
            words = words[next(durations, 1) + 1 :]
        elif f"{words[0].rpartition('/')[2]} {words[1]}" in _WRAPPERS:
            words = words[2:]
        elif f"{words[0]} {words[1]}" in _RUNS_THE_REST and "--" in words[:-1]:
            words = words[words.index("--") + 1 :]
        elif module := _PYTHON_MODULE.match(" ".join([words[0].rpartition("/")[2], *words[1:10]])):
            words = words[module[0].count(" ") + 1 :]
        else:
            break
    return tuple(words)
