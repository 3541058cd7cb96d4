-- Format 1. A change to it needs a new version, and a migration from this one.

-- Where each pipeline stands, as JSON.
CREATE TABLE pipeline (
    packet   TEXT PRIMARY KEY,
    progress TEXT NOT NULL
) STRICT;

-- What ticks saw and decided. One that repeats, as a wait does, updates its row.
CREATE TABLE pipeline_tick (
    packet      TEXT NOT NULL,
    key         TEXT NOT NULL,
    at_ms       INTEGER NOT NULL,
    phase       TEXT NOT NULL,
    observation TEXT NOT NULL,
    state       TEXT NOT NULL,
    action      TEXT NOT NULL,
    UNIQUE (packet, key)
) STRICT;

CREATE TABLE pipeline_gate (
    packet  TEXT NOT NULL,
    phase   TEXT NOT NULL,
    command TEXT NOT NULL,
    failure TEXT NOT NULL,
    output  TEXT NOT NULL
) STRICT;
