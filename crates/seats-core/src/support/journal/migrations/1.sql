-- Format 1. It is released, so a change goes in a new migration.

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
    at_ms   INTEGER NOT NULL,
    phase   TEXT NOT NULL,
    command TEXT NOT NULL,
    failure TEXT NOT NULL,
    output  TEXT NOT NULL
) STRICT;

-- Who had which role in each pair.
CREATE TABLE pair_member (
    correlation_id TEXT NOT NULL,
    name           TEXT NOT NULL,
    role           TEXT NOT NULL,
    at_ms          INTEGER NOT NULL,
    UNIQUE (correlation_id, name)
) STRICT;

-- Each steer, written before it is sent. A worker's rows are its count.
CREATE TABLE pair_steer (
    correlation_id TEXT NOT NULL,
    observer       TEXT NOT NULL,
    command_id     TEXT NOT NULL,
    worker         TEXT NOT NULL,
    kind           TEXT NOT NULL,
    at_ms          INTEGER NOT NULL,
    UNIQUE (correlation_id, observer, command_id)
) STRICT;

-- Who waits for the supervising agent, in order. A row counts only while its slot's lock is held.
CREATE TABLE supervisor_queue (
    ticket INTEGER PRIMARY KEY AUTOINCREMENT,
    slot   INTEGER NOT NULL
) STRICT;

-- When the latest pass of the supervising agent began, for the cooldown.
CREATE TABLE supervisor_pass (
    id       INTEGER PRIMARY KEY CHECK (id = 1),
    began_ms INTEGER NOT NULL
) STRICT;

-- Each request of a batch that the executor admitted. Any but a skipped one counts towards the
-- daily cap, from when it began or, until then, from when it was admitted.
CREATE TABLE executor_request (
    batch   TEXT NOT NULL,
    number  INTEGER NOT NULL,
    action  TEXT NOT NULL,
    request TEXT NOT NULL,
    at_ms   INTEGER NOT NULL,
    status  TEXT NOT NULL,
    detail  TEXT,
    UNIQUE (batch, number)
) STRICT;

CREATE INDEX executor_spending ON executor_request (action, at_ms);
CREATE INDEX executor_running ON executor_request (batch) WHERE status = 'running';
