"""Asks an agent's program as if it were an LLM's API, and says what to do when it fails."""

import os
import re
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from afterword.hook import origin
from afterword.providers.errors import ProviderFailed, RequestRefused
from afterword.providers.llm import Answer, Question
from afterword.providers.programs.process import Finished, run_process
from afterword.providers.programs.program import Call, Command, Program
from afterword.redaction.cleaning import clean
from afterword.text.strings import clip

TIMEOUT = 300
# Seconds until the next try: where a person has to act or a limit has to pass, and after any other failure.
_LONG_PAUSE, _SHORT_PAUSE = 3600, 600
_UNREACHABLE = re.compile(
    r"(?i)network|fetch failed|error sending request|(?:unable|failed) to connect|connection (?:error|refused)"
)
_NOT_SIGNED_IN = re.compile(
    r"(?i)not (?:logged|signed) in|\b(?:log|sign) ?in again|/login|authenticat|unauthorized|invalid api key|\b401\b"
)
_LIMIT_REACHED = re.compile(
    r"(?i)(?:rate|usage|spend)[ _-]?limit|hit your .{0,20}limit|limit reached|quota|credit|\b(?:402|429)\b"
)
_TEXT_REFUSED = re.compile(r"(?i)content[ _](?:filter|policy|management)|usage polic|flagged|prompt is too long")
# An administrator's hooks run whatever the program is told. If ours are among them, they do nothing.
_HOOKS_OFF = {"AFTERWORD_CAPTURE": "off", "AFTERWORD_BRIEF": "off"}


class ProgramModel:
    """The model behind an installed agent's program. It takes one question at a time."""

    def __init__(self, program: Program, model: str, scratch: Path, cancel: threading.Event) -> None:
        """Each call's files go in the folder `scratch`. Setting `cancel` ends a running call."""
        self._program, self._scratch, self._cancel = program, scratch, cancel
        self._model = model or program.default_model
        self.name = f"{program.label} ({self._model})" if self._model else program.label
        self.overhead_tokens = program.overhead_tokens
        shutil.rmtree(scratch, ignore_errors=True)  # A server that was killed left it.

    def ask(self, question: Question) -> Answer:
        """Run the program on the question, and return its answer."""
        label = self._program.label
        try:
            self._working_folder.mkdir(parents=True, exist_ok=True)
            self._scratch.chmod(0o700)
            finished = self._run(self._program.command(Call(question, self._model, self._scratch, self._output_of)))
            output = self._program.read(finished.stdout, self._scratch)
        except OSError as error:
            raise ProviderFailed(f"{label} could not be run: {error}.", pause=_SHORT_PAUSE) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"Afterword cannot read what {label} printed, or its config."
            raise ProviderFailed(
                cause, fix="Check that it runs, and update both.", pause=_LONG_PAUSE, may_be_charged=True
            ) from None
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        if output.error or (finished.status != 0 and not output.stop_reason):
            raise self._failure(finished, output.error, may_be_charged=True)
        return Answer(output.text, output.stop_reason, output.tokens)

    @property
    def _working_folder(self) -> Path:
        return self._scratch / "empty"

    def _output_of(self, arguments: Sequence[str]) -> str:
        finished = self._run(Command(arguments, ""))
        if finished.status != 0:
            raise self._failure(finished, "", may_be_charged=False)
        return finished.stdout

    def _run(self, command: Command) -> Finished:
        return run_process(
            [self._find_executable(), *command.arguments],
            command.stdin,
            folder=self._working_folder,
            environment=self._environment(command.variables),
            timeout=TIMEOUT,
            cancel=self._cancel,
        )

    def _find_executable(self) -> str:
        """Return the program's path. Raise ProviderFailed if it is missing, or must not be run as things are."""
        program = self._program
        fix = "`afterword setup` adapts the login service. Without one, run `afterword stop`."
        path = shutil.which(program.executable)
        if path is None:
            cause = f"`{program.executable}` is not installed, or not on the server's PATH."
            raise ProviderFailed(cause, fix=fix, pause=_LONG_PAUSE)
        # A sign-in that is renewed and then cannot be saved is lost to the person too.
        if program.home().exists() and not os.access(program.home(), os.W_OK):
            cause = f"The server cannot write to {program.home()}, where {program.label} keeps its sign-in."
            raise ProviderFailed(cause, fix=fix, pause=_LONG_PAUSE)
        return os.path.abspath(path)

    def _environment(self, changes: Mapping[str, str]) -> dict[str, str]:
        """Return the server's variables, without its settings and the marks of an agent that started it."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name == "AFTERWORD_HOME" or not (name.startswith("AFTERWORD_") or name in origin.VARIABLES)
        }
        # The data dir may be inside a repository, such as one of dotfiles.
        folders = {"PWD": str(self._working_folder), "GIT_CEILING_DIRECTORIES": str(self._scratch)}
        return {name: value for name, value in {**inherited, **folders, **_HOOKS_OFF, **changes}.items() if value}

    def _failure(self, finished: Finished, error: str, *, may_be_charged: bool) -> ProviderFailed:
        """Return the error for a run that gave no answer."""
        label = self._program.label
        complaints = [line for line in finished.stderr.splitlines() if not line.startswith("WARNING")]
        said = clip(clean(error or " ".join(complaints)), 200) or f"status {finished.status}"
        if _UNREACHABLE.search(said):
            return ProviderFailed(f"{label} cannot reach its provider. It said: “{said}”", pause=_SHORT_PAUSE)
        if _NOT_SIGNED_IN.search(said):
            fix = f"Run `{self._program.sign_in_command}`, then `afterword doctor`."
            return ProviderFailed(f"{label} is not signed in. It said: “{said}”", fix=fix, pause=_LONG_PAUSE)
        if _LIMIT_REACHED.search(said):
            cause = f"{label} has reached a rate or usage limit. It said: “{said}”"
            return ProviderFailed(cause, fix="It is tried again in an hour.", pause=_LONG_PAUSE)
        if finished.status is None:
            when = "before the server stopped" if self._cancel.is_set() else f"within {TIMEOUT} seconds"
            cause = f"{label} gave no answer {when}, and was ended."
            return ProviderFailed(cause, pause=_SHORT_PAUSE, may_be_charged=may_be_charged)
        if _TEXT_REFUSED.search(said):
            return RequestRefused(f"{label} refused the request: “{said}”")
        # What fails before it reports anything, such as an unknown flag, has asked no model.
        is_charged = may_be_charged and bool(error)
        fix = "Check that it is up to date, and that your account has the model. `llm_model` names another."
        return ProviderFailed(f"{self.name} failed: “{said}”", fix=fix, pause=_SHORT_PAUSE, may_be_charged=is_charged)
