"""The index's tables."""

import re

# Raise it with any change to the schema or to how rows are derived. An index of another version is rebuilt.
VERSION = 20

_TABLES = """
-- `build` tells this index from the one that it replaced, and `epoch` rises when passages change in place.
-- Then the last passage's number, and the last event that is known to hold no raw output.
CREATE TABLE state (build TEXT NOT NULL, epoch BIGINT NOT NULL, passages BIGINT NOT NULL, pruned BIGINT NOT NULL);
CREATE TABLE jobs (name TEXT PRIMARY KEY, first FLOAT NOT NULL, last FLOAT NOT NULL, outcome TEXT NOT NULL);
-- Here and below, `owner` is the one user who sees the row, or empty; `role` is the agent role that wrote it.
-- A bucket is a day, or a status.
CREATE TABLE tallies (
    project TEXT, owner TEXT, measure TEXT, bucket TEXT, label TEXT, amount BIGINT NOT NULL,
    PRIMARY KEY (project, measure, bucket, label, owner)
) CLUSTERED;

CREATE TABLE projects (
    number SERIAL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL UNIQUE
);
-- The names of renamed projects, and the names and ids of merged ones.
CREATE TABLE former (name TEXT PRIMARY KEY, project TEXT NOT NULL, is_id BOOLEAN NOT NULL, folder TEXT);
CREATE TABLE aliases (key TEXT PRIMARY KEY, project TEXT NOT NULL);

-- `derived` counts the events that the session's row in `turn_logs` reflects. `continues` is a turn or a session.
CREATE TABLE sessions (
    id TEXT NOT NULL, project TEXT NOT NULL, agent TEXT NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL,
    last_active FLOAT NOT NULL, prompted BOOLEAN NOT NULL, unconsolidated BOOLEAN NOT NULL, worked BOOLEAN NOT NULL,
    events BIGINT NOT NULL, derived BIGINT NOT NULL, continues TEXT NOT NULL,
    data BYTEA NOT NULL, PRIMARY KEY (id, project)
);
CREATE INDEX sessions_with_work ON sessions (project, owner, last_active, id) WHERE worked;
CREATE INDEX sessions_recent ON sessions (project, owner, last_active) WHERE prompted;
CREATE INDEX sessions_active ON sessions (last_active) WHERE prompted;
CREATE INDEX sessions_unconsolidated ON sessions (project) WHERE unconsolidated;
CREATE INDEX sessions_underived ON sessions (last_active) WHERE events != derived;
CREATE INDEX sessions_with_roles ON sessions (project, role) WHERE role != '';
-- Made from a session's events in the background, and not journaled.
CREATE TABLE turn_logs (
    project TEXT, session TEXT, segments BYTEA NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (project, session)
);
-- Those whose output was erased in this epoch. Servers may hold turn logs that quote it, so none is stored meanwhile.
CREATE TABLE pruned_sessions (project TEXT, session TEXT, PRIMARY KEY (project, session)) CLUSTERED;
-- `data` is a telling without its `parts`, which retention erases.
CREATE TABLE tellings (
    number SERIAL, project TEXT NOT NULL, session TEXT NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL,
    hook_call TEXT NOT NULL, time FLOAT NOT NULL, kind TEXT NOT NULL, tokens BIGINT NOT NULL,
    has_text BOOLEAN NOT NULL, data BYTEA NOT NULL, parts BYTEA NOT NULL
);
CREATE INDEX tellings_in_session ON tellings (project, session, time, number);
CREATE INDEX tellings_recent ON tellings (project, owner, time);
CREATE INDEX tellings_with_text ON tellings (number) WHERE has_text;
CREATE TABLE claims (
    number SERIAL, project TEXT NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL,
    data BYTEA NOT NULL
);
CREATE INDEX claims_by_owner ON claims (owner, project, number);

CREATE TABLE events (
    number SERIAL, id TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, time FLOAT NOT NULL, stored FLOAT NOT NULL, fingerprint TEXT,
    data BYTEA NOT NULL, UNIQUE (id, project)
);
CREATE INDEX events_by_owner ON events (owner, project, number);
CREATE INDEX events_in_session ON events (project, session, time);
CREATE INDEX events_by_fingerprint ON events (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE TABLE event_files (
    project TEXT NOT NULL, path TEXT NOT NULL, time FLOAT NOT NULL, event BIGINT NOT NULL,
    PRIMARY KEY (project, path, time, event)
) CLUSTERED;
CREATE TABLE failures (event NUMBER);
-- Those that a merger has numbered anew, until retention has been through them.
CREATE TABLE moved_events (event NUMBER);
CREATE TABLE commits (event NUMBER, prefix TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL);
CREATE INDEX commits_by_prefix ON commits (prefix);
CREATE INDEX commits_in_session ON commits (project, session);
CREATE TABLE dismissals (event NUMBER, project TEXT NOT NULL);
CREATE INDEX dismissals_in_project ON dismissals (project);

CREATE TABLE memories (
    number SERIAL, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, path TEXT NOT NULL,
    expected TEXT NOT NULL, unsynced BOOLEAN NOT NULL, redacted BOOLEAN NOT NULL, live BOOLEAN NOT NULL,
    curated BOOLEAN NOT NULL, fresh BOOLEAN NOT NULL, pinned BOOLEAN NOT NULL, importance FLOAT NOT NULL,
    created FLOAT NOT NULL, expires FLOAT, type TEXT NOT NULL, status TEXT NOT NULL, data BYTEA NOT NULL
);
CREATE INDEX memories_by_change ON memories (project, number);
CREATE INDEX memories_by_age ON memories (project, curated, live, created, id);
CREATE INDEX memories_by_type ON memories (project, type, live, created, id);
CREATE INDEX memories_for_briefs ON memories (project, pinned, fresh, importance, created) WHERE live AND curated;
CREATE INDEX memories_shared_pages ON memories (project, created, id) WHERE live AND NOT curated AND owner = '';
CREATE INDEX memories_pinned ON memories (project, type, live, pinned) WHERE pinned = TRUE;
CREATE INDEX memories_ending ON memories (project, type) WHERE NOT live OR expires IS NOT NULL;
CREATE TABLE activity (
    memory TEXT PRIMARY KEY, touched FLOAT NOT NULL, reads BIGINT NOT NULL, repeats BIGINT NOT NULL,
    has_faded BOOLEAN NOT NULL
) CLUSTERED;
CREATE INDEX activity_of_the_used ON activity (touched) WHERE reads + repeats > 0;
CREATE TABLE repeats (number SERIAL, memory TEXT, occasion TEXT, event TEXT NOT NULL, UNIQUE (memory, occasion));
-- Only live memories, and episodes' pages, have cues.
CREATE TABLE cues (
    cue TEXT, project TEXT, created FLOAT, memory TEXT, PRIMARY KEY (cue, project, created, memory)
) CLUSTERED;

-- What each memory has said, for searches as of an earlier time. Numbers here and in passages are never used again.
CREATE TABLE versions (
    number SERIAL, id TEXT NOT NULL, project BIGINT NOT NULL, since FLOAT NOT NULL,
    expires FLOAT, status TEXT NOT NULL, importance FLOAT NOT NULL, confidence FLOAT NOT NULL,
    is_generated BOOLEAN NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL, actor BYTEA NOT NULL, data BYTEA NOT NULL
);
CREATE INDEX versions_in_project ON versions (project, number);
CREATE INDEX versions_by_id ON versions (id);
-- `version` is the last that there was.
CREATE TABLE snapshots (number SERIAL, name TEXT NOT NULL UNIQUE, time FLOAT NOT NULL, version BIGINT NOT NULL);

-- A link names its target by id, title or file name, and may do so before the target exists.
CREATE TABLE names (project TEXT NOT NULL, name TEXT NOT NULL, memory TEXT NOT NULL);
CREATE INDEX names_by_name ON names (project, name);
CREATE INDEX names_by_memory ON names (memory);
CREATE TABLE links (project TEXT NOT NULL, name TEXT NOT NULL, type TEXT NOT NULL, memory TEXT NOT NULL);
CREATE INDEX links_by_name ON links (project, name);
CREATE INDEX links_by_memory ON links (memory);

CREATE TABLE cards (
    number SERIAL, kind TEXT NOT NULL, project TEXT NOT NULL, id TEXT NOT NULL,
    version BIGINT NOT NULL, ends FLOAT NOT NULL, travels BOOLEAN NOT NULL, data BYTEA NOT NULL,
    UNIQUE (kind, project, id)
);
CREATE INDEX cards_live ON cards (kind, project, ends);
CREATE INDEX cards_by_change ON cards (project, number) WHERE travels;
CREATE TABLE audit (
    number SERIAL, time FLOAT NOT NULL, actor TEXT NOT NULL, origin TEXT NOT NULL, role TEXT NOT NULL,
    project TEXT NOT NULL, action TEXT NOT NULL, subject VARCHAR NOT NULL, detail VARCHAR NOT NULL
);
CREATE INDEX audit_in_project ON audit (project, number);

-- `source` is an event's number, or the negative of a version's. Only passages with a tier get a vector.
CREATE TABLE passages (
    number NUMBER, project BIGINT NOT NULL, source BIGINT NOT NULL,
    start BIGINT NOT NULL, stop BIGINT NOT NULL, session TEXT NOT NULL, type TEXT NOT NULL, agent TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, length BIGINT NOT NULL, time FLOAT NOT NULL, tier BIGINT, hash BIGINT
);
CREATE INDEX passages_in_project ON passages (project, number);
CREATE INDEX passages_by_source ON passages (source);
CREATE INDEX passages_by_tier ON passages (tier, number) WHERE tier IS NOT NULL;

"""


def tables(*, number: str, serial: str, text: str, clustered: str) -> str:
    """Return the schema with one database's own types. Its texts must sort by their bytes."""
    words = {"NUMBER": number, "SERIAL": serial, "TEXT": text, "CLUSTERED": clustered}
    return re.sub(rf"\b({'|'.join(words)})\b", lambda word: words[word[0]], _TABLES)
