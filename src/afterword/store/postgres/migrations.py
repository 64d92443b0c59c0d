"""Creates and upgrades the tables that are the source of truth. The index is derived, and has its own version."""

from psycopg import errors

from afterword.model.errors import Unavailable
from afterword.store.postgres.pipeline import Pipeline
from afterword.store.postgres.write_locks import WHOLE_STORE
from afterword.store.sql.schema import VERSION
from afterword.store.sql.store import FORMAT_VERSION

MIN_PGVECTOR_VERSION = (0, 8)
# Each runs once, in order. One that has been released is never changed.
MIGRATIONS = (
    """
    -- A writer holds its one row from its first look at the index to its commit. So entries become visible in the
    -- order of their numbers, and a cursor passes none over. `pruned` is the last entry that holds no raw output.
    CREATE TABLE afterword.head (
        entry BIGINT NOT NULL, pruned BIGINT NOT NULL, format INTEGER NOT NULL, index_version INTEGER NOT NULL,
        signing_key TEXT NOT NULL
    );
    INSERT INTO afterword.head VALUES (0, 0, 1, 0, gen_random_uuid()::text || gen_random_uuid()::text);
    CREATE TABLE afterword.journal (number BIGINT PRIMARY KEY, line BYTEA NOT NULL);
    CREATE TABLE afterword.spaces (number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE afterword.vectors (space BIGINT, hash BIGINT, data BYTEA NOT NULL, PRIMARY KEY (space, hash));
    CREATE TABLE afterword.progress (
        space TEXT, build TEXT, tier BIGINT, done BIGINT NOT NULL, PRIMARY KEY (space, build, tier)
    );
    CREATE TABLE afterword.spending (day TEXT PRIMARY KEY, tokens BIGINT NOT NULL);
    """,
    """
    -- Writers now lock their projects, and draw their numbers from sequences.
    LOCK afterword.head;
    CREATE SEQUENCE afterword.entry_numbers MINVALUE 0;
    CREATE SEQUENCE afterword.row_numbers MINVALUE 0;
    SELECT setval('afterword.entry_numbers', entry), setval('afterword.row_numbers', 0) FROM afterword.head;
    -- `catalog` is replaced with each change to a project's name, a user, a token or a grant.
    ALTER TABLE afterword.head DROP entry, ADD catalog TEXT NOT NULL DEFAULT gen_random_uuid();
    UPDATE afterword.head SET index_version = 0;
    """,
)
# A condition on `head`. A newer server may upgrade the database while this one runs.
IS_CURRENT = f"""index_version = {VERSION} AND format <= {FORMAT_VERSION}
                 AND (SELECT count(*) FROM migrations) = {len(MIGRATIONS)}"""


def migrate(db: Pipeline, label: str) -> None:
    """Apply the missing migrations, in the caller's transaction. Of several servers that start at once, one does it."""
    db.execute("SELECT pg_advisory_xact_lock(hashtextextended('afterword migrations', 0))")
    if db.execute("SELECT current_setting('server_encoding')").get != "UTF8":
        raise Unavailable(f"The database at {label} is not in UTF-8.", fix="Create one with `createdb -E UTF8`.")
    _require_pgvector(db, label)
    if not db.execute("SELECT to_regclass('afterword.migrations') IS NOT NULL").get:
        try:
            db.connection.execute(
                """CREATE SCHEMA IF NOT EXISTS afterword;
                   CREATE TABLE afterword.migrations (number INTEGER PRIMARY KEY, applied TIMESTAMPTZ DEFAULT now())"""
            )
        except errors.InsufficientPrivilege as error:
            fix = "Make it the database's owner, or run `GRANT CREATE ON DATABASE name TO user`."
            raise Unavailable(f"The user may not create schemas in the database at {label}.", fix=fix) from error
    applied = db.execute("SELECT count(*) FROM afterword.migrations").get
    if applied > len(MIGRATIONS):
        raise newer_database_error(label)
    for number, statements in enumerate(MIGRATIONS[applied:], applied + 1):
        WHOLE_STORE.take(db, 0)
        db.connection.execute(statements)
        db.execute("INSERT INTO afterword.migrations VALUES (?)", (number,))


def newer_database_error(label: str) -> Unavailable:
    """Return the error for a database that a newer Afterword has upgraded."""
    return Unavailable(f"A newer Afterword has upgraded the database at {label}.", fix="Upgrade this server too.")


def _require_pgvector(db: Pipeline, label: str) -> None:
    """Switch pgvector on if need be. Raise Unavailable if it is missing or too old."""
    sql = "SELECT coalesce(installed_version, ''), default_version FROM pg_available_extensions WHERE name = 'vector'"
    if (versions := db.execute(sql).get) is None:
        fix = "Install pgvector 0.8 or newer on the database's machine, as with `apt install postgresql-17-pgvector`."
        raise Unavailable(f"The PostgreSQL at {label} has no pgvector.", fix=fix)
    installed, available = versions
    if tuple(map(int, (installed or available).split(".")[:2])) < MIN_PGVECTOR_VERSION:
        fix = "Install 0.8 or newer, then run `ALTER EXTENSION vector UPDATE` in that database."
        raise Unavailable(f"The database at {label} has pgvector {installed or available}.", fix=fix)
    if not installed:
        try:
            db.connection.execute("CREATE EXTENSION vector SCHEMA public")
        except errors.InsufficientPrivilege as error:
            fix = "Have a superuser run `CREATE EXTENSION vector` in it."
            raise Unavailable(f"pgvector is not switched on in the database at {label}.", fix=fix) from error
