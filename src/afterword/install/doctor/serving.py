"""Checks of the running server, its model and its login service."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from afterword.cli.client import call, server_pid, stop_server
from afterword.embeddings.download import DEFAULT_MODEL, TOTAL_BYTES, download, is_downloaded
from afterword.hook.spawn import SERVER_LOCK, StartFailed, ensure_server, is_listening
from afterword.hook.transport import ServerAway, exchange
from afterword.install import service
from afterword.install.doctor.finding import Finding, Verdict
from afterword.install.local_model import lacks_runtime, uses_default_model
from afterword.model.errors import AfterwordError, ErrorCode, Unavailable
from afterword.support.data_dir import Home, data_dir_error
from afterword.support.settings import database_in, load_settings
from afterword.text.strings import counted

# Seconds for the server to start, and to say that it is well. Other commands wait far longer.
START_TIMEOUT, ANSWER_TIMEOUT = 60.0, 10.0
_RESTART = "Run `afterword stop`. The next call starts it again."


def server(home: Home) -> Iterator[Finding]:
    try:
        try:
            status, reply = exchange(str(home), "GET", "/health", b"", {}, ANSWER_TIMEOUT)
        except ServerAway:
            ensure_server(str(home), START_TIMEOUT)
            status, reply = exchange(str(home), "GET", "/health", b"", {}, ANSWER_TIMEOUT)
    except StartFailed as error:
        said = str(error)
        if said.startswith("Traceback"):
            fix = f"{home.log.with_name('start.log')} says more. If a module is at fault, install Afterword again."
            yield Finding("server", Verdict.PROBLEM, f"It crashes as it starts: {said.splitlines()[-1]}", fix)
        else:
            yield Finding("server", Verdict.PROBLEM, said)
    except (TimeoutError, ConnectionError):
        pid = server_pid(home)
        fix = f"If no import or reindex is under way, end process {pid}; nothing that it acknowledged is lost."
        yield Finding("server", Verdict.PROBLEM, f"It gave no answer within {ANSWER_TIMEOUT:.0f} s.", fix)
    except OSError as error:
        raise data_dir_error(home, error) from error
    else:
        if status == 200:
            pid = server_pid(home)
            yield Finding("server", Verdict.OK, f"Process {pid} answers, and can write to its store.")
        else:
            yield Finding("server", Verdict.PROBLEM, json.loads(reply)["detail"])


def _search(home: Home, mode: str) -> Any:
    return call("POST", "/v1/search", {"query": "test", "mode": mode, "all_projects": True, "limit": 1}, home=home)


def search(home: Home) -> Iterator[Finding]:
    try:
        _search(home, "keyword")
    except AfterwordError as error:
        if load_settings(home).database_url:
            fix = "`afterword reindex` builds the index again. Every server of the database waits meanwhile."
            yield Finding("search", Verdict.PROBLEM, str(error), fix)
            return
        # The index is derived, so building it again loses nothing.
        yield Finding("search", Verdict.PROBLEM, str(error), repair=partial(call, "POST", "/local/reindex", home=home))
    else:
        yield Finding("search", Verdict.OK, "Your own index answers a query.")


def model(home: Home) -> Iterator[Finding]:
    settings = load_settings(home)
    if settings.embedding == "none":
        yield Finding("model", Verdict.OK, "Search is by keyword only, as the settings say.")
        return
    if lacks_runtime(settings):
        fix = 'Set `embedding` to a provider, or to "none". Intel Macs and Python 3.15 have no ONNX Runtime.'
        yield Finding("model", Verdict.WARNING, "ONNX Runtime is not installed, so search is by keyword only.", fix)
        return
    is_default = uses_default_model(settings)
    folder = home.models / DEFAULT_MODEL

    def load() -> None:
        call("POST", "/local/load-model", home=home)

    def fetch() -> None:
        download(folder, lambda _: None)
        load()

    fetching = f"`afterword doctor --fix` fetches it ({TOTAL_BYTES / 1e6:.0f} MB) from the Hugging Face hub."
    if is_default and not is_downloaded(folder):
        message = f"{DEFAULT_MODEL} is missing or incomplete, so search is by keyword only."
        yield Finding("model", Verdict.WARNING, message, fetching, fetch)
        return
    try:
        _search(home, "semantic")
    except AfterwordError as error:
        is_damaged = is_default and error.code is ErrorCode.MODEL_DAMAGED
        yield Finding("model", Verdict.WARNING, str(error), *((fetching, fetch) if is_damaged else ("", load)))
    else:
        name = call("GET", "/v1/status", home=home)["embedding"]["model"]
        yield Finding("model", Verdict.OK, f"{name} embedded a query.")


def store(home: Home) -> Iterator[Finding]:
    status = call("GET", "/v1/status", home=home)
    held = f"{counted(status['memories'], 'memory', 'memories')} and {counted(status['events'], 'event')}"
    database, named = status["database"], database_in(load_settings(home))
    place = f" in the database at {database}" if database else ""
    yield Finding("store", Verdict.OK, f"It holds {held}{place}, and serves them at {status['url']}.")
    if database != named:
        used, meant = (f"the database at {each}" if each else "the local store" for each in (database, named))
        fix = f"Put `database_url` in {home.config}, where every process sees it, then run `afterword stop`."
        yield Finding(
            "store", Verdict.WARNING, f"The server uses {used}, but one started from here would use {meant}.", fix
        )
    for warning in status["warnings"]:
        if not warning.startswith("Search is by keyword only."):  # That one is the model's check.
            yield Finding("store", Verdict.WARNING, warning)
    started = (home.root / SERVER_LOCK).stat().st_mtime
    if home.config.exists() and home.config.stat().st_mtime > started:
        message = f"{home.config} has changed since the server read it."
        yield Finding("store", Verdict.WARNING, message, _RESTART, partial(stop_server, home))


def verify(home: Home) -> Iterator[Finding]:
    verified = call("POST", "/local/verify", home=home)
    yield from (Finding("verify", Verdict.PROBLEM, problem) for problem in verified["problems"])
    if not verified["problems"]:
        read = counted(verified["lines"], "line")
        yield Finding("verify", Verdict.OK, f"The journal's {read} were replayed, and all that is stored agrees.")


def login_service(home: Home) -> Iterator[Finding]:
    system, obstacle = service.manager(), service.obstacle(home)
    if not service.is_installed(home):
        why = f": {obstacle}" if obstacle else ". `afterword setup` installs one."
        yield Finding("service", Verdict.OK, f"Hooks start the server, with no login service{why}")
        return
    # With a server that cannot start, the service would get the blame.
    is_repairable = not obstacle and is_listening(str(home))

    def install() -> None:
        said = service.install(home)
        if not service.is_installed(home):
            raise Unavailable(said)

    if obstacle:
        yield Finding("service", Verdict.WARNING, f"The {system.name} is installed, but {obstacle}")
    elif not system.is_enabled():
        message = f"The {system.name} is switched off."
        yield Finding("service", Verdict.WARNING, message, "If you did not mean that, run `afterword setup`.")
    elif not service.is_current(home):
        message = f"{system.path} is not what this install would write."
        yield Finding("service", Verdict.WARNING, message, "Run `afterword setup`.", install if is_repairable else None)
    elif service.runs_the_server(home):
        yield Finding("service", Verdict.OK, f"The {system.name} runs the server.")
    else:
        fix = f"Run `afterword stop`. If that does not help, `{system.log_command}` says why."
        repair = partial(service.take_over, home) if is_repairable else None
        yield Finding("service", Verdict.WARNING, f"The {system.name} is not running the server.", fix, repair)
