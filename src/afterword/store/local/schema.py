"""The index's tables."""

# Raise it with any change to the schema or to how rows are derived. An index of another version is rebuilt.
VERSION = 8

SCHEMA = """
-- `build` tells this index from the one that it replaced.
CREATE TABLE position (segment INTEGER NOT NULL, offset INTEGER NOT NULL, build TEXT NOT NULL);
INSERT INTO position VALUES (0, 0, hex(randomblob(8)));
-- The last segment, and the last event, that are known to hold no raw output.
CREATE TABLE pruned (segment INTEGER NOT NULL, event INTEGER NOT NULL);
INSERT INTO pruned VALUES (0, 0);
CREATE TABLE jobs (name TEXT PRIMARY KEY, first REAL NOT NULL, last REAL NOT NULL, outcome TEXT NOT NULL);
-- Here and below, `owner` is the one user who sees the row, or empty; `role` is the agent role that wrote it.
-- A bucket is a day, or a status.
CREATE TABLE tallies (
    project TEXT, owner TEXT, measure TEXT, bucket TEXT, label TEXT, amount INTEGER NOT NULL,
    PRIMARY KEY (project, measure, bucket, label, owner)
) WITHOUT ROWID;
CREATE TABLE damage (segment INTEGER NOT NULL, offset INTEGER NOT NULL);

CREATE TABLE projects (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL UNIQUE
);
-- The names of renamed projects, and the names and ids of merged ones.
CREATE TABLE former (name TEXT PRIMARY KEY, project TEXT NOT NULL, is_id INTEGER NOT NULL, folder TEXT);
CREATE TABLE aliases (key TEXT PRIMARY KEY, project TEXT NOT NULL);

CREATE TABLE sessions (
    id TEXT NOT NULL, project TEXT NOT NULL, agent TEXT NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL,
    last_active REAL NOT NULL, prompted INTEGER NOT NULL, unconsolidated INTEGER NOT NULL, worked INTEGER NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (id, project)
);
CREATE INDEX sessions_with_work ON sessions (project, owner, last_active, id) WHERE worked;
CREATE INDEX sessions_recent ON sessions (project, owner, last_active) WHERE prompted;
CREATE INDEX sessions_active ON sessions (last_active) WHERE prompted;
CREATE INDEX sessions_unconsolidated ON sessions (project) WHERE unconsolidated;

CREATE INDEX sessions_with_roles ON sessions (project, role) WHERE role != '';
CREATE TABLE claims (
    number INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX claims_by_owner ON claims (owner, project, number);

CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, time REAL NOT NULL, stored REAL NOT NULL, fingerprint TEXT,
    data BLOB NOT NULL, UNIQUE (id, project)
);
CREATE INDEX events_by_owner ON events (owner, project, number);
CREATE INDEX events_in_session ON events (project, session, time);
CREATE INDEX events_by_fingerprint ON events (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE TABLE event_files (
    project TEXT NOT NULL, path TEXT NOT NULL, time REAL NOT NULL, event INTEGER NOT NULL,
    PRIMARY KEY (project, path, time, event)
) WITHOUT ROWID;
CREATE TABLE commits (event INTEGER PRIMARY KEY, prefix TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL);
CREATE INDEX commits_by_prefix ON commits (prefix);
CREATE INDEX commits_in_session ON commits (project, session);

CREATE TABLE memories (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, path TEXT NOT NULL,
    expected TEXT NOT NULL, unsynced INTEGER NOT NULL, redacted INTEGER NOT NULL, live INTEGER NOT NULL,
    curated INTEGER NOT NULL, fresh INTEGER NOT NULL, pinned INTEGER NOT NULL, importance REAL NOT NULL,
    created REAL NOT NULL, expires REAL, type TEXT NOT NULL, status TEXT NOT NULL, data BLOB NOT NULL
);
CREATE INDEX memories_by_change ON memories (project, number);
CREATE INDEX memories_by_age ON memories (project, curated, live, created, id);
CREATE INDEX memories_by_type ON memories (project, type, live, created, id);
CREATE INDEX memories_for_briefs ON memories (project, pinned, fresh, importance, created) WHERE live AND curated;
CREATE INDEX memories_unsynced ON memories (id) WHERE unsynced;
CREATE TABLE activity (
    memory TEXT PRIMARY KEY, touched REAL NOT NULL, reads INTEGER NOT NULL, repeats INTEGER NOT NULL,
    has_faded INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX activity_of_the_used ON activity (touched) WHERE reads + repeats > 0;
CREATE TABLE repeats (memory TEXT, occasion TEXT, event TEXT NOT NULL, UNIQUE (memory, occasion));
-- Only live memories have cues.
CREATE TABLE cues (
    cue TEXT, project TEXT, created REAL, memory TEXT, PRIMARY KEY (cue, project, created, memory)
) WITHOUT ROWID;

-- What each memory has said, for searches as of an earlier time. Numbers here and in passages are never used again.
CREATE TABLE versions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, project INTEGER NOT NULL, since REAL NOT NULL,
    expires REAL, status TEXT NOT NULL, importance REAL NOT NULL, confidence REAL NOT NULL,
    is_generated INTEGER NOT NULL, owner TEXT NOT NULL, role TEXT NOT NULL, actor BLOB NOT NULL, data BLOB NOT NULL
);
CREATE INDEX versions_in_project ON versions (project);
CREATE INDEX versions_by_id ON versions (id);
-- `version` is the last that there was.
CREATE TABLE snapshots (name TEXT PRIMARY KEY, time REAL NOT NULL, version INTEGER NOT NULL);

-- A link names its target by id, title or file name, and may do so before the target exists.
CREATE TABLE names (project TEXT NOT NULL, name TEXT NOT NULL, memory TEXT NOT NULL);
CREATE INDEX names_by_name ON names (project, name);
CREATE INDEX names_by_memory ON names (memory);
CREATE TABLE links (project TEXT NOT NULL, name TEXT NOT NULL, type TEXT NOT NULL, memory TEXT NOT NULL);
CREATE INDEX links_by_name ON links (project, name);
CREATE INDEX links_by_memory ON links (memory);

CREATE TABLE cards (
    number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, project TEXT NOT NULL, id TEXT NOT NULL,
    version INTEGER NOT NULL, ends REAL NOT NULL, travels INTEGER NOT NULL, data BLOB NOT NULL,
    UNIQUE (kind, project, id)
);
CREATE INDEX cards_live ON cards (kind, project, ends);
CREATE INDEX cards_by_change ON cards (project, number) WHERE travels;
CREATE TABLE audit (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, actor TEXT NOT NULL, origin TEXT NOT NULL, role TEXT NOT NULL,
    project TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
);

-- `source` is an event's number, or the negative of a version's. Only passages with a tier get a vector.
CREATE TABLE passages (
    number INTEGER PRIMARY KEY AUTOINCREMENT, project INTEGER NOT NULL, source INTEGER NOT NULL,
    start INTEGER NOT NULL, stop INTEGER NOT NULL, session TEXT NOT NULL, type TEXT NOT NULL, agent TEXT NOT NULL,
    owner TEXT NOT NULL, role TEXT NOT NULL, length INTEGER NOT NULL, time REAL NOT NULL, tier INTEGER, hash INTEGER
);
CREATE INDEX passages_in_project ON passages (project);
CREATE INDEX passages_by_source ON passages (source);
CREATE INDEX passages_by_tier ON passages (tier) WHERE tier IS NOT NULL;

-- It holds finished terms, and is asked only for their postings. No query is ever parsed as FTS5 syntax.
CREATE VIRTUAL TABLE words USING fts5(terms, content='', contentless_delete=1, tokenize='ascii');
CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
"""
