"""Works out what a command runs, so that two spellings of it can be compared."""

import itertools
import re

from msgspec import Struct

from afterword.text import shell

# Programs whose first operand says what they do.
_WITH_SUBCOMMAND = frozenset(
    ("cargo", "docker", "dotnet", "git", "go", "just", "make", "npm", "pnpm", "ruff", "ty", "yarn")
)
_SELECTOR = re.compile(
    r"--?(?:run|k|t|m|grep|filter|testNamePattern|package|test|tests|only|ignore|deselect|exclude|skip)="
)
_HOW_TO_RUN = re.compile(
    r"-[nj] (?:\d+|auto|logical)"
    r"|--(?:numprocesses|jobs|workers|maxWorkers|dist|maxfail|tb|timeout|reporter|color|durations) \S+"
)


class Target(Struct, frozen=True, array_like=True):
    """What a command runs, whichever way it was spelled."""

    program: tuple[str, ...]
    operands: tuple[str, ...]
    is_check: bool
    skips_tests: bool = False

    def covers(self, other: "Target") -> bool:
        """Return whether running this also runs `other`.

        A check of a folder, or of everything, also checks each file in it.
        """
        if self.program != other.program or (self.skips_tests and not other.skips_tests):
            return False
        if not self.is_check:
            return self.operands == other.operands
        if not other.operands or any(word.startswith("-") and word not in other.operands for word in self.operands):
            return not self.operands
        return not self.operands or all(
            any(_contains(ours, theirs) for ours in self.operands) for theirs in other.operands
        )


def target_of(call: shell.Call) -> Target:
    """Return what a call runs, in a form that can be compared."""
    words = [word for word in _operands(call) if word != "run"]
    named = 1 if call.program in _WITH_SUBCOMMAND else 0
    program = "python" if call.program.startswith("python") else call.program
    operands = [call.path(word.removesuffix("...")) for word in words[named:]] or [call.path(".")]
    operands += [word for word in call.words if _SELECTOR.match(word)]
    operands = [word for word in operands if word != "."]
    return Target((program, *words[:named]), tuple(operands), call.is_check, call.skips_tests)


def _operands(call: shell.Call) -> list[str]:
    """Return a call's operands. A check's are without the values of options that only say how to run it."""
    if not call.is_check:
        return list(call.operands)
    pairs = itertools.pairwise(call.words)
    return [
        word for before, word in pairs if not word.startswith("-") and not _HOW_TO_RUN.fullmatch(f"{before} {word}")
    ]


def _contains(wider: str, narrower: str) -> bool:
    """Return whether a path or test id is, or lies inside, a wider one."""
    return wider == narrower or narrower.startswith((f"{wider}/", f"{wider}::"))


def is_alternative(failed: list[Target], worked: list[Target]) -> bool:
    """Return whether one of the targets that worked does the job of one that failed."""
    return any(_does_the_same(old, new) for old in failed for new in worked)


def _does_the_same(failed: Target, worked: Target) -> bool:
    """Return whether `worked` does the job that `failed` was meant to.

    It may have other flags, be another program (npm, pnpm) or run as a module; or it is a check that ran after one
    could not.
    """
    if worked.skips_tests and not failed.skips_tests:
        return False
    if failed.program == worked.program and (
        failed.operands == worked.operands or (failed.is_check and worked.is_check)
    ):
        return True
    words = failed.program[1:] + failed.operands
    if failed.program == ("python",) and words:
        module = words[0].removesuffix(".py").replace("/", ".")
        # `python -m` is taken for a wrapper, which leaves the module as the program.
        as_module = (module, *words[1:])
        is_run_by_python = worked.program == ("python",) and worked.operands == as_module
        if is_run_by_python or worked.program + worked.operands == as_module:
            return True
    return bool(words) and words == worked.program[1:] + worked.operands and not failed.is_check
