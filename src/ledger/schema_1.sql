-- Times are milliseconds since the Unix epoch. Money is billionths of a US dollar.
-- An empty project is unattributed traffic. A NULL cost is unknown.

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    agent TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    -- NULL outside a holdout experiment.
    held_out INTEGER,
    -- How its main conversation was set up when it began.
    model TEXT,
    tools INTEGER,
    instructions INTEGER,
    UNIQUE (name, project)
) STRICT;
CREATE INDEX sessions_by_end ON sessions (ended);

-- The id is the start time shifted left by 22 bits, then the proxy's slot and a counter.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    at INTEGER AS (id >> 22),
    session INTEGER NOT NULL,
    subagent TEXT NOT NULL,
    conversation INTEGER,
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    ending TEXT NOT NULL,
    status INTEGER,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_long INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    -- The rest of what a price depends on, as JSON, where there is any.
    usage TEXT,
    estimated INTEGER NOT NULL,
    subscription INTEGER NOT NULL,
    cost INTEGER,
    fees INTEGER NOT NULL,
    -- What budgets count: the cost, or else the cost at the requested model's price.
    charge INTEGER NOT NULL,
    first_byte_ms INTEGER,
    duration_ms INTEGER NOT NULL,
    wait_ms INTEGER,
    lowered_output_limit INTEGER,
    starts_prompt INTEGER NOT NULL,
    miss TEXT,
    miss_tokens INTEGER,
    miss_cost INTEGER,
    -- Set when the savings are those that Bursar would have made.
    observed INTEGER NOT NULL,
    trimming INTEGER NOT NULL,
    repeats INTEGER NOT NULL,
    clearing INTEGER NOT NULL,
    summaries INTEGER NOT NULL,
    markers INTEGER NOT NULL,
    lifetimes INTEGER NOT NULL,
    renewals INTEGER NOT NULL,
    look_backs INTEGER NOT NULL,
    retrieval INTEGER NOT NULL,
    stale INTEGER NOT NULL,
    -- The prompt's tokens by source, as a JSON list.
    makeup TEXT
) STRICT;
CREATE INDEX calls_by_session ON calls (session);
CREATE INDEX misses ON calls (miss, id, session, miss_tokens, miss_cost) WHERE miss IS NOT NULL;

CREATE TABLE decisions (
    call INTEGER NOT NULL,
    number INTEGER NOT NULL,
    lever TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (call, number)
) STRICT, WITHOUT ROWID;

-- Each call in the terms that reports add up. `totals` has the same columns.
CREATE VIEW measures AS
SELECT id, at - at % 900000 AS quarter, session, subagent, model, observed,
    purpose <> 'free' AS requests,
    input, cache_read, cache_write + cache_write_long AS cache_write, output,
    coalesce(cost, 0) AS cost,
    coalesce(cost, 0) * subscription AS equivalent,
    cost IS NULL AS unpriced,
    estimated,
    purpose <> 'free' AND ending <> 'complete' AS failed,
    purpose IN ('renewal', 'summary') AS own,
    starts_prompt AS prompts,
    stale, trimming, repeats, clearing, summaries, markers, lifetimes, renewals, look_backs, retrieval
FROM calls;

-- Every time zone's days begin on a quarter of an hour, so these rows serve any of them.
CREATE TABLE totals (
    quarter INTEGER NOT NULL, session INTEGER NOT NULL, subagent TEXT NOT NULL,
    model TEXT NOT NULL, observed INTEGER NOT NULL,
    requests INTEGER, input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
    cost INTEGER, equivalent INTEGER, unpriced INTEGER, estimated INTEGER, failed INTEGER,
    own INTEGER, prompts INTEGER, stale INTEGER,
    trimming INTEGER, repeats INTEGER, clearing INTEGER, summaries INTEGER,
    markers INTEGER, lifetimes INTEGER, renewals INTEGER, look_backs INTEGER, retrieval INTEGER,
    PRIMARY KEY (quarter, session, subagent, model, observed)
) STRICT, WITHOUT ROWID;
CREATE INDEX totals_by_session ON totals (session);

-- Running sums, so that any window's spending is the difference of two rows.
CREATE TABLE spending (
    account TEXT NOT NULL,
    quarter INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (account, quarter)
) STRICT, WITHOUT ROWID;

-- Calls under way: what each holds, and the row to book if its proxy dies.
CREATE TABLE flights (
    id INTEGER PRIMARY KEY,
    project_account TEXT NOT NULL,
    session_account TEXT NOT NULL,
    cost INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    estimate TEXT NOT NULL
) STRICT;

CREATE TABLE budgets (
    scope TEXT NOT NULL,
    project TEXT NOT NULL,
    per TEXT NOT NULL,
    unit TEXT NOT NULL,
    size INTEGER NOT NULL,
    warn_only INTEGER NOT NULL,
    PRIMARY KEY (scope, project, per, unit)
) STRICT, WITHOUT ROWID;

CREATE TABLE quotas (
    upstream TEXT NOT NULL,
    name TEXT NOT NULL,
    used_percent REAL NOT NULL,
    resets INTEGER,
    seen INTEGER NOT NULL,
    PRIMARY KEY (upstream, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    subject TEXT NOT NULL,
    UNIQUE (source, name, subject)
) STRICT;

-- A label's running share of a session on one local day. A re-read adds no row.
CREATE TABLE shares (
    label INTEGER NOT NULL, day INTEGER NOT NULL, session INTEGER NOT NULL,
    requests INTEGER, input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
    cost INTEGER, items INTEGER, size INTEGER, waste INTEGER, uses INTEGER,
    PRIMARY KEY (label, day, session)
) STRICT, WITHOUT ROWID;
CREATE INDEX shares_by_session ON shares (session);

-- The same by project, without the third level of a label.
CREATE TABLE share_totals (
    source TEXT NOT NULL, name TEXT NOT NULL, day INTEGER NOT NULL, project TEXT NOT NULL,
    requests INTEGER, input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
    cost INTEGER, items INTEGER, size INTEGER, waste INTEGER, uses INTEGER,
    PRIMARY KEY (source, name, day, project)
) STRICT, WITHOUT ROWID;

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    scope TEXT NOT NULL,
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    subagent TEXT NOT NULL,
    opening INTEGER NOT NULL,
    used INTEGER NOT NULL,
    -- Changes with its edits.
    revision INTEGER NOT NULL,
    outline TEXT NOT NULL
) STRICT;
CREATE INDEX conversations_by_opening ON conversations (opening, scope, used);
CREATE INDEX conversations_by_session ON conversations (session, used);

CREATE TABLE edits (
    conversation INTEGER NOT NULL,
    place INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    edit TEXT NOT NULL,
    PRIMARY KEY (conversation, place, slot)
) STRICT, WITHOUT ROWID;

-- Where secrets stood in a tool result, by the result's hash. Never the secrets themselves.
CREATE TABLE redactions (
    number INTEGER PRIMARY KEY,
    item INTEGER NOT NULL UNIQUE,
    recipes TEXT NOT NULL
) STRICT;

-- The planner's estimates for a conversation, which may be lost without harm.
CREATE TABLE memories (
    conversation INTEGER PRIMARY KEY,
    saved INTEGER NOT NULL,
    memory TEXT NOT NULL
) STRICT;

CREATE TABLE levers_off (
    upstream TEXT NOT NULL,
    model TEXT NOT NULL,
    lever TEXT NOT NULL,
    reason TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (upstream, model, lever)
) STRICT, WITHOUT ROWID;

CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- These views are the interface for other programs; see docs/ledger.md.
CREATE VIEW v_calls AS
SELECT c.id, strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1000.0, 'unixepoch') AS time,
    s.project, s.name AS session, c.subagent, s.agent, c.upstream, c.model, c.purpose, c.ending,
    c.status, c.input AS input_tokens, c.cache_read AS cache_read_tokens,
    c.cache_write + c.cache_write_long AS cache_write_tokens, c.output AS output_tokens,
    c.cost / 1e9 AS cost_usd, c.fees / 1e9 AS fees_usd, c.estimated, c.subscription,
    c.first_byte_ms, c.duration_ms, c.lowered_output_limit,
    c.miss AS miss_cause, c.miss_cost / 1e9 AS miss_cost_usd,
    (NOT c.observed) * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval) / 1e9 AS net_saved_usd
FROM calls c JOIN sessions s ON s.id = c.session;

CREATE VIEW v_sessions AS
SELECT s.project, s.name AS session, s.agent,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.started / 1000.0, 'unixepoch') AS started,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.ended / 1000.0, 'unixepoch') AS ended,
    sum(requests) AS requests, sum(prompts) AS prompts, sum(unpriced) AS unpriced_requests,
    sum(cost) / 1e9 AS cost_usd
FROM sessions s JOIN totals t ON t.session = s.id GROUP BY s.id;

CREATE VIEW v_sources AS
SELECT s.project, s.name AS session, date(h.day / 1000, 'unixepoch', 'localtime') AS day,
    l.source, l.name, l.subject, h.requests, h.cost / 1e9 AS cost_usd
FROM shares h JOIN labels l ON l.id = h.label JOIN sessions s ON s.id = h.session;

CREATE VIEW v_decisions AS SELECT call, lever, reason FROM decisions;
