"""An operation is given what its signature names, and few name the store that sees everything."""

from afterword.importers import activity
from afterword.server.dependencies import PROVIDED
from afterword.server.operations import OPERATIONS
from afterword.store.protocol import SystemStore

# Each of these must itself keep from its caller what the caller may not see. Think twice before adding one.
SEE_EVERYTHING = {
    *("access", "audit", "me", "revoke_token"),
    *("add_events", "remember", "give", "send_signal"),
    *("join_project", "merge_project", "rename_project", "split_project"),
    *("connect", "disconnect", "join", "share", "sync", "sync_now", "unshare"),
    *("backup", "export", "import_file", "purge", "reindex", "resume", "store_pause", "upkeep", "verify"),
    "import_files",
}


def test_the_server_provides_exactly_what_operations_name():
    assert {kind for operation in OPERATIONS for kind in operation.dependencies} == set(PROVIDED)


def test_only_the_listed_operations_get_the_store_that_sees_everything():
    assert {each.handler.__name__ for each in OPERATIONS if SystemStore in each.dependencies} == SEE_EVERYTHING


def test_an_import_that_ends_does_not_hide_one_that_still_runs(monkeypatch):
    monkeypatch.setattr(activity, "_SECONDS_BETWEEN_FILES", 0)
    imports = activity.ImportActivity()

    with imports.track():
        with imports.track():
            pass
        assert imports.is_importing

    assert not imports.is_importing
