"""Checks of the running server, its models and its login service."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from afterword.cli.client import call, server_pid, stop_server
from afterword.embeddings.download import DEFAULT_MODEL, TOTAL_BYTES, download, is_downloaded
from afterword.hook.spawn import SERVER_LOCK, StartFailed, ensure_server, is_listening
from afterword.hook.transport import ServerAway, exchange
from afterword.install import service
from afterword.install.doctor.result import CheckResult, Severity
from afterword.install.local_model import lacks_runtime, uses_default_model
from afterword.model.errors import AfterwordError, ErrorCode, Unavailable
from afterword.support.data_dir import DataDir, data_dir_error
from afterword.support.settings import database_in, load_settings
from afterword.text.strings import counted

# Seconds for the server to start, and to say that it is well. Other commands wait far longer.
START_TIMEOUT = 60.0
ANSWER_TIMEOUT = 10.0
_RESTART_FIX = "Run `afterword stop`. The next call starts it again."


def check_health(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the server answers and can write, starting it if need be."""
    try:
        try:
            status, reply = exchange(str(data_dir), "GET", "/health", b"", {}, ANSWER_TIMEOUT)
        except ServerAway:
            ensure_server(str(data_dir), START_TIMEOUT)
            status, reply = exchange(str(data_dir), "GET", "/health", b"", {}, ANSWER_TIMEOUT)
    except StartFailed as error:
        message = str(error)
        if message.startswith("Traceback"):
            fix = f"{data_dir.log.with_name('start.log')} says more. If a module is at fault, install Afterword again."
            yield CheckResult("server", Severity.PROBLEM, f"It crashes as it starts: {message.splitlines()[-1]}", fix)
        else:
            yield CheckResult("server", Severity.PROBLEM, message)
    except (TimeoutError, ConnectionError):
        pid = server_pid(data_dir)
        fix = f"If no import or reindex is under way, end process {pid}; nothing that it acknowledged is lost."
        yield CheckResult("server", Severity.PROBLEM, f"It gave no answer within {ANSWER_TIMEOUT:.0f} s.", fix)
    except OSError as error:
        raise data_dir_error(data_dir, error) from error
    else:
        if status == 200:
            pid = server_pid(data_dir)
            yield CheckResult("server", Severity.OK, f"Process {pid} answers, and can write to its store.")
        else:
            yield CheckResult("server", Severity.PROBLEM, json.loads(reply)["detail"])


def _search(data_dir: DataDir, mode: str) -> Any:
    return call(
        "POST", "/v1/search", {"query": "test", "mode": mode, "all_projects": True, "limit": 1}, data_dir=data_dir
    )


def check_search(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the keyword index answers a query."""
    try:
        _search(data_dir, "keyword")
    except AfterwordError as error:
        if load_settings(data_dir).database_url:
            fix = "`afterword reindex` builds the index again. Every server of the database waits meanwhile."
            yield CheckResult("search", Severity.PROBLEM, str(error), fix)
            return
        # The index is derived, so building it again loses nothing.
        yield CheckResult(
            "search", Severity.PROBLEM, str(error), repair=partial(call, "POST", "/local/reindex", data_dir=data_dir)
        )
    else:
        yield CheckResult("search", Severity.OK, "Your own index answers a query.")


def check_model(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the embedding model is there and embeds a query."""
    settings = load_settings(data_dir)
    if settings.embedding == "none":
        yield CheckResult("model", Severity.OK, "Search is by keyword only, as the settings say.")
        return
    if lacks_runtime(settings):
        fix = 'Set `embedding` to a provider, or to "none". Intel Macs and Python 3.15 have no ONNX Runtime.'
        yield CheckResult(
            "model", Severity.WARNING, "ONNX Runtime is not installed, so search is by keyword only.", fix
        )
        return
    is_default = uses_default_model(settings)
    folder = data_dir.models / DEFAULT_MODEL

    def load() -> None:
        call("POST", "/local/load-model", data_dir=data_dir)

    def fetch() -> None:
        download(folder, lambda _: None)
        load()

    fetch_fix = f"`afterword doctor --fix` fetches it ({TOTAL_BYTES / 1e6:.0f} MB) from the Hugging Face hub."
    if is_default and not is_downloaded(folder):
        message = f"{DEFAULT_MODEL} is missing or incomplete, so search is by keyword only."
        yield CheckResult("model", Severity.WARNING, message, fetch_fix, fetch)
        return
    try:
        _search(data_dir, "semantic")
    except AfterwordError as error:
        if is_default and error.code is ErrorCode.MODEL_DAMAGED:
            yield CheckResult("model", Severity.WARNING, str(error), fetch_fix, fetch)
        else:
            yield CheckResult("model", Severity.WARNING, str(error), repair=load)
    else:
        name = call("GET", "/v1/status", data_dir=data_dir)["embedding"]["model"]
        yield CheckResult("model", Severity.OK, f"{name} embedded a query.")


def check_llm(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the LLM, if the settings name one, answers the server. That spends a few tokens."""
    if load_settings(data_dir).llm == "none":
        return
    try:
        model = call("POST", "/local/check-llm", data_dir=data_dir)["model"]
    except AfterwordError as error:
        yield CheckResult("llm", Severity.WARNING, f"The LLM is not being used. {error}")
        return
    if model:
        yield CheckResult("llm", Severity.OK, f"{model} answered a question.")
    else:
        fix = "Check `llm_uses`, and run `afterword stop`."
        yield CheckResult("llm", Severity.WARNING, "The settings name an LLM, but the server uses none.", fix)


def check_store(data_dir: DataDir) -> Iterator[CheckResult]:
    """Report what the store holds, the server's warnings, and settings that the server does not have yet."""
    status = call("GET", "/v1/status", data_dir=data_dir)
    counts = f"{counted(status['memories'], 'memory', 'memories')} and {counted(status['events'], 'event')}"
    database = status["database"]
    configured = database_in(load_settings(data_dir))
    place = f" in the database at {database}" if database else ""
    yield CheckResult("store", Severity.OK, f"It holds {counts}{place}, and serves them at {status['url']}.")
    if database != configured:
        used, meant = (f"the database at {each}" if each else "the local store" for each in (database, configured))
        fix = f"Put `database_url` in {data_dir.config}, where every process sees it, then run `afterword stop`."
        yield CheckResult(
            "store", Severity.WARNING, f"The server uses {used}, but one started from here would use {meant}.", fix
        )
    for warning in status["warnings"]:
        if not warning.startswith("Search is by keyword only."):  # That one is the model's check.
            yield CheckResult("store", Severity.WARNING, warning)
    started = (data_dir.root / SERVER_LOCK).stat().st_mtime
    if data_dir.config.exists() and data_dir.config.stat().st_mtime > started:
        message = f"{data_dir.config} has changed since the server read it."
        yield CheckResult("store", Severity.WARNING, message, _RESTART_FIX, partial(stop_server, data_dir))


def check_journal(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check all that is stored against the journal."""
    verified = call("POST", "/local/verify", data_dir=data_dir)
    yield from (CheckResult("verify", Severity.PROBLEM, problem) for problem in verified["problems"])
    if not verified["problems"]:
        read = counted(verified["lines"], "line")
        yield CheckResult("verify", Severity.OK, f"The journal's {read} were replayed, and all that is stored agrees.")


def check_login_service(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the login service, if there is one, is enabled, up to date and running the server."""
    system = service.manager()
    obstacle = service.find_obstacle(data_dir)
    if not service.is_installed(data_dir):
        why = f": {obstacle}" if obstacle else ". `afterword setup` installs one."
        yield CheckResult("service", Severity.OK, f"Hooks start the server, with no login service{why}")
        return
    # With a server that cannot start, the service would get the blame.
    is_repairable = not obstacle and is_listening(str(data_dir))

    def install() -> None:
        message = service.install(data_dir)
        if not service.is_installed(data_dir):
            raise Unavailable(message)

    if obstacle:
        yield CheckResult("service", Severity.WARNING, f"The {system.name} is installed, but {obstacle}")
    elif not system.is_enabled():
        message = f"The {system.name} is switched off."
        yield CheckResult("service", Severity.WARNING, message, "If you did not mean that, run `afterword setup`.")
    elif not service.is_current(data_dir):
        message = f"{system.path} is not what this install would write."
        yield CheckResult(
            "service", Severity.WARNING, message, "Run `afterword setup`.", install if is_repairable else None
        )
    elif service.runs_the_server(data_dir):
        yield CheckResult("service", Severity.OK, f"The {system.name} runs the server.")
    else:
        fix = f"Run `afterword stop`. If that does not help, `{system.log_command}` says why."
        repair = partial(service.take_over, data_dir) if is_repairable else None
        yield CheckResult("service", Severity.WARNING, f"The {system.name} is not running the server.", fix, repair)
