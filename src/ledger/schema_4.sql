-- A budget that only warns stands beside its like that stops calls.
ALTER TABLE budgets RENAME TO budgets_1;
CREATE TABLE budgets (
    scope TEXT NOT NULL,
    project TEXT NOT NULL,
    per TEXT NOT NULL,
    unit TEXT NOT NULL,
    size INTEGER NOT NULL,
    warn_only INTEGER NOT NULL,
    strict INTEGER NOT NULL,
    PRIMARY KEY (scope, project, per, unit, warn_only)
) STRICT, WITHOUT ROWID;
INSERT INTO budgets SELECT scope, project, per, unit, size, warn_only, 0 FROM budgets_1;
DROP TABLE budgets_1;

-- What has been added to a budget for one account, in the window that began at `start`.
CREATE TABLE extensions (
    budget TEXT NOT NULL,
    account TEXT NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (budget, account, start)
) STRICT, WITHOUT ROWID;

-- The calls that are first in a proxy's line for an account, or lately were. The lowest ticket came first.
CREATE TABLE waits (
    ticket INTEGER PRIMARY KEY,
    account TEXT NOT NULL,
    seen INTEGER NOT NULL,
    has_ended INTEGER NOT NULL
) STRICT;

-- Requests that Bursar did not let go. `budget` and `account` are set if one had no room, and `needed`
-- if its spending alone left too little.
CREATE TABLE refusals (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    session INTEGER NOT NULL,
    subagent TEXT NOT NULL,
    model TEXT NOT NULL,
    cause TEXT NOT NULL,
    budget TEXT,
    account TEXT,
    needed INTEGER,
    message TEXT NOT NULL
) STRICT;
CREATE INDEX refusals_by_session ON refusals (session);
CREATE INDEX refusals_by_budget ON refusals (budget, account, at, needed);

-- The checkouts whose .bursar.toml has held a project's calls.
CREATE TABLE checkouts (
    project TEXT NOT NULL,
    root TEXT NOT NULL,
    PRIMARY KEY (project, root)
) STRICT, WITHOUT ROWID;

CREATE VIEW v_refusals AS
SELECT r.id, strftime('%Y-%m-%dT%H:%M:%fZ', r.at / 1000.0, 'unixepoch') AS time,
    s.project, s.name AS session, r.subagent, s.agent, r.model, r.cause, r.message
FROM refusals r JOIN sessions s ON s.id = r.session;

-- Money that is unknown is NULL.
DROP VIEW v_calls;
CREATE VIEW v_calls AS
SELECT c.id, strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1000.0, 'unixepoch') AS time,
    s.project, s.name AS session, c.subagent, s.agent, c.upstream, c.model, c.purpose, c.ending,
    c.status, c.input AS input_tokens, c.cache_read AS cache_read_tokens,
    c.cache_write + c.cache_write_long AS cache_write_tokens, c.output AS output_tokens,
    c.cost / 1e9 AS cost_usd, iif(c.cost IS NULL, NULL, c.fees / 1e9) AS fees_usd,
    c.estimated, c.subscription,
    c.first_byte_ms, c.duration_ms, c.lowered_output_limit,
    c.miss AS miss_cause, c.miss_cost / 1e9 AS miss_cost_usd,
    iif(c.cost IS NULL, NULL, NOT c.observed)
        * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval + flex) / 1e9 AS net_saved_usd
FROM calls c JOIN sessions s ON s.id = c.session;

DROP VIEW v_sessions;
CREATE VIEW v_sessions AS
SELECT s.project, s.name AS session, s.agent,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.started / 1000.0, 'unixepoch') AS started,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.ended / 1000.0, 'unixepoch') AS ended,
    sum(requests) AS requests, sum(prompts) AS prompts, sum(unpriced) AS unpriced_requests,
    iif(sum(unpriced) > 0 AND sum(cost) = 0, NULL, sum(cost) / 1e9) AS cost_usd
FROM sessions s JOIN totals t ON t.session = s.id GROUP BY s.id;

DROP VIEW v_sources;
CREATE VIEW v_sources AS
SELECT s.project, s.name AS session, date(h.day / 1000, 'unixepoch', 'localtime') AS day,
    l.source, l.name, l.subject, h.requests,
    iif(h.cost = 0 AND EXISTS (SELECT 1 FROM totals t WHERE t.session = h.session AND t.unpriced > 0),
        NULL, h.cost / 1e9) AS cost_usd
FROM shares h JOIN labels l ON l.id = h.label JOIN sessions s ON s.id = h.session;
