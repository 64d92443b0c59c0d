"""What can be told from a command line without running it."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

MAX_READ = 8000
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_STREAM_JOIN = re.compile(r"\d?>&\d|\d>+\s*/dev/null")
_ASSIGNMENT = re.compile(r"\w+=")
_SED_SCRIPT = re.compile(r"s([/|#@]).*\1.*\1")
_SEPARATORS = ";&|\n()"
_QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)
_TOKEN = re.compile(
    r"""[;&|\n()<>]++|(?:[^;&|\n()<> \t'"\\]++|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)++|['"\\]""", re.DOTALL
)
_WRAPPERS = ("uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "python -m", "python3 -m", "npx", "uvx")
_SHELLS = ("sh", "bash", "zsh", "dash")
_TIME_LIMITS = ("timeout", "gtimeout")
_PREFIXES = ("sudo", "time", "env", "exec", "nohup", "do", "then", "else", "!", "{")
_LOOKING = frozenset(
    """[ [[ awk basename cat cd cut date df diff dirname done du echo egrep export fd fgrep fi file find for grep head
    if jq kill less ls lsof nl pgrep pkill printf ps pwd readlink realpath rg sed set sleep sort source . stat tail
    tee test tr tree true type uniq wc which while xargs }""".split()  # noqa: SIM905
)
_GIT_LOOKING = frozenset(
    ("status", "diff", "log", "show", "branch", "blame", "grep", "rev-parse", "ls-files", "remote")
)
_ONLY_LISTING = frozenset(
    """--version --help --collect-only --collectonly --co --list -list --listTests --list-tests --markers --fixtures
    --setup-plan --setup-only --showConfig --show-only --listenvs""".split()  # noqa: SIM905
)
# These flags mean something else to other programs: `pytest -n 4` runs the tests.
_DRY_RUN = re.compile(
    r"g?make .*(?<= )(?:-[Bks]*[nqt][Bksn]*|--(?:just-print|dry-run|recon|question|touch))(?= |$)"
    r"|(?:just|ninja|go|rake|rspec|mocha|turbo) (?:.* )?(?:-n|--dry-run)(?= |$)"
    r"|gradlew? (?:.* )?(?:-m|--dry-run)(?= |$)|ctest (?:.* )?-N\b|(?:tox|nox) (?:.* )?-l\b"
)
_SKIPS_TESTS = re.compile(
    r" (?:--no-run|--notest|--install-only|-D(?:skipTests|skipITs|maven\.test\.skip(?:\.exec)?)(?:=true)?)(?= |$)"
    r"|^gradlew? (?:.* )?(?:-x|--exclude-task)[ =]\S*(?:[tT]est|check)|^go test (?:.* )?-c(?= |$)"
)
_DETACHES = re.compile(
    r"setsid (?:-f|--fork) (?!-w|--wait)|screen -\w*d|tmux (?:new\S* (?:.* )?-d|send)"
    r"|(?:docker|podman) (?:compose )?exec (?:-d|--detach)\b"
)
_INSTALLING = frozenset(("install", "uninstall", "add", "remove", "i", "show", "pip"))
_CHECK = re.compile(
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
        # The folder that an agent reports can be out of date, and `test/test/a.py` is seldom what was meant.
        is_from_the_root = word.startswith(f"{self.folder}/")
        return posixpath.normpath(word if is_from_the_root else posixpath.join(self.folder, word))

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(word for word in self.words[1:] if not word.startswith("-"))

    @property
    def inline_script(self) -> str:
        """The command line in `bash -c '…'`."""
        is_given = self.program in _SHELLS and len(self.words) > 2 and re.fullmatch(r"-\w*c", self.words[1])
        return self.words[2] if is_given else ""

    @property
    def has_time_limit(self) -> bool:
        return any(word in _TIME_LIMITS for word in self.wrappers)

    @property
    def detaches(self) -> bool:
        """It starts a command and returns without waiting for it."""
        return bool(_DETACHES.match(self._line))

    @property
    def skips_tests(self) -> bool:
        """It builds, but is told not to run the tests."""
        if script := self.inline_script:
            return any(call.skips_tests for call in calls(script))
        return bool(_SKIPS_TESTS.search(self._line))

    @property
    def only_looks(self) -> bool:
        """If it fails, nothing is broken: a file was not there, or a pattern not found."""
        if self.program == "git":
            return not _GIT_LOOKING.isdisjoint(self.operands[:2])
        if script := self.inline_script:
            return all(call.only_looks for call in calls(script))
        if _DRY_RUN.match(self._line):
            return True
        return not self.words or self.program in _LOOKING or not _ONLY_LISTING.isdisjoint(self.words)

    @property
    def is_check(self) -> bool:
        is_file_tool = self.program in ("git", "rm", "mv", "cp", "mkdir", "touch", "chmod", "gh", "curl")
        is_install = not _INSTALLING.isdisjoint(self.operands[:1])
        return not (self.only_looks or is_file_tool or is_install) and bool(
            _CHECK.search(" ".join(self.words[:3])[:200])
        )

    @property
    def written_files(self) -> tuple[str, ...]:
        names: tuple[str, ...] = ()
        if self.program == "sed" and any(word.startswith("-i") for word in self.words):
            names = tuple(word for word in tuple(filter(None, self.operands))[1:] if not _SED_SCRIPT.match(word))
        elif self.program in ("mv", "tee", "touch") or (self.program == "rm" and not self._is_recursive):
            names = self.operands
        elif self.words[:2] in (("git", "rm"), ("git", "mv")):
            names = self.operands[1:]
        elif self.program in ("cat", "echo", "printf"):
            names = self.outputs
        return tuple(self.path(name) for name in names if name and not name.startswith("~"))

    @property
    def read_files(self) -> tuple[str, ...]:
        """Some agents have no other way to read one."""
        is_reading = self.program in ("cat", "sed", "head", "tail", "nl", "bat") and not self.written_files
        return tuple(self.path(name) for name in self.operands if "." in name[1:] and is_reading)

    @property
    def reverted_files(self) -> tuple[str, ...]:
        restores = self.words[:2] == ("git", "restore") and "--staged" not in self.words
        return (
            tuple(map(self.path, self.operands[1:])) if restores or self.words[:3] == ("git", "checkout", "--") else ()
        )

    @property
    def _line(self) -> str:
        return " ".join((self.program, *self.words[1:]))

    @property
    def _is_recursive(self) -> bool:
        return any(word.startswith("-") and "r" in word.lower() for word in self.words)


class ShellStep(NamedTuple):
    call: Call
    # What follows it: `&&`, `||`, `|`, `&` or `;`, which also stands for a line's end.
    operator: str
    closes_group: bool


def calls(command: str, folder: str = "") -> list[Call]:
    """Without the wrappers that do not change what runs: `uv run pytest` is `pytest`."""
    return [step.call for step in steps(command, folder)]


def steps(command: str, folder: str = "") -> tuple[ShellStep, ...]:
    """Return the calls with the operators that join them."""
    return _steps(command[:MAX_READ], folder)


def tokens(text: str) -> list[str]:
    """As `shlex` splits a line, several times as fast. With a quote left open, at white space."""
    found = _TOKEN.findall(text)
    if any(token in ("'", '"', "\\") for token in found):
        return text.split()
    return [
        _QUOTING.sub(_unquoted, token) if "'" in token or '"' in token or "\\" in token else token for token in found
    ]


def _unquoted(match: re.Match[str]) -> str:
    return re.sub(r'\\(["\\])', r"\1", match[2]) if match[2] else match[1] or match[3] or ""


@lru_cache(maxsize=1024)  # Capture, summaries and lessons each read the same command.
def _steps(command: str, folder: str) -> tuple[ShellStep, ...]:
    text = _STREAM_JOIN.sub(" ", _HEREDOC.sub(r"\3", command.replace("\\\n", " ")))
    found: list[Call] = []
    separators: list[str] = []
    words: list[str] = []
    outputs: list[str] = []
    previous = ""
    for token in [*tokens(text), ";"]:
        if token and not token.strip(_SEPARATORS):
            if (words or outputs) and not "".join(words[:1]).startswith("#"):
                own = _unwrapped(words)
                found.append(call := Call(own, tuple(outputs), folder, tuple(words[: len(words) - len(own)])))
                separators.append("")
                # Some agents report the folder that a command ended in, rather than the one where it began.
                if (
                    call.program == "cd"
                    and call.operands
                    and not (len(found) == 1 and _ends_in(folder, call.operands[0]))
                ):
                    folder = "" if (moved := call.path(call.operands[0])) == "." else moved
            if separators:
                separators[-1] += token
            words, outputs = [], []
        elif previous in (">", ">>"):
            outputs.append(token)
        elif token not in (">", ">>"):
            words.append(token)
        previous = token
    return tuple(ShellStep(call, _operator(after), ")" in after) for call, after in zip(found, separators, strict=True))


def _operator(separators: str) -> str:
    if separators == "(":  # The line goes on inside, as in `time (make)`.
        return "&&"
    signs = separators.replace("(", "").replace(")", "")
    return next((operator for operator in ("&&", "||", "|", "&") if signs.startswith(operator)), ";")


def _ends_in(folder: str, target: str) -> bool:
    return f"/{folder}".endswith(f"/{posixpath.normpath(target)}") or (not folder and target.startswith(".."))


def _unwrapped(words: list[str]) -> tuple[str, ...]:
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
        else:
            break
    return tuple(words)
