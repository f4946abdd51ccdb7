-- The git branch and the `bursar run` that a call was made in, or empty.
ALTER TABLE calls ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN run TEXT NOT NULL DEFAULT '';
-- How many turns of the model its prompt had.
ALTER TABLE calls ADD COLUMN turn INTEGER;
-- What the provider called its error.
ALTER TABLE calls ADD COLUMN error TEXT;
-- The digest of the provider's id for the answer.
ALTER TABLE calls ADD COLUMN answer INTEGER;
-- An imported call is known from a log alone. A logged one has been met in a log, whatever its origin.
ALTER TABLE calls ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN logged INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unlogged_calls ON calls (input + cache_read + cache_write + cache_write_long) WHERE NOT logged;

-- The branch is that of the latest call on one.
ALTER TABLE sessions ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN title TEXT;
ALTER TABLE sessions ADD COLUMN title_origin INTEGER NOT NULL DEFAULT 0;

-- When the edit was made, and of what, as JSON. It is for showing, and is never replayed.
ALTER TABLE edits ADD COLUMN origin TEXT;

-- The sessions of each `bursar run`, and when it had calls in them.
CREATE TABLE runs (
    run TEXT NOT NULL,
    session INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    PRIMARY KEY (run, session)
) STRICT, WITHOUT ROWID;
CREATE INDEX runs_by_session ON runs (session);

CREATE TABLE tags (run TEXT NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (run, tag)) STRICT, WITHOUT ROWID;

-- The logs that have been imported to their end, by the digest of their path.
CREATE TABLE logs (log INTEGER PRIMARY KEY, stamp INTEGER NOT NULL) STRICT;

-- The digests by which a logged call is known again.
CREATE TABLE call_keys (key INTEGER PRIMARY KEY, call INTEGER NOT NULL) STRICT;

DROP VIEW measures;
DROP VIEW v_calls;
DROP VIEW v_sessions;
DROP VIEW v_sources;

ALTER TABLE totals RENAME TO totals_4;
CREATE TABLE totals (
    quarter INTEGER NOT NULL, session INTEGER NOT NULL, subagent TEXT NOT NULL,
    model TEXT NOT NULL, observed INTEGER NOT NULL, branch TEXT NOT NULL, run TEXT NOT NULL,
    requests INTEGER, input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER,
    cost INTEGER, equivalent INTEGER, unpriced INTEGER, estimated INTEGER, failed INTEGER,
    own INTEGER, prompts INTEGER, stale INTEGER, imported INTEGER,
    trimming INTEGER, repeats INTEGER, clearing INTEGER, summaries INTEGER,
    markers INTEGER, lifetimes INTEGER, renewals INTEGER, look_backs INTEGER, retrieval INTEGER, flex INTEGER,
    PRIMARY KEY (quarter, session, subagent, model, observed, branch, run)
) STRICT, WITHOUT ROWID;
INSERT INTO totals
SELECT quarter, session, subagent, model, observed, '', '',
    requests, input, cache_read, cache_write, output, cost, equivalent, unpriced, estimated, failed,
    own, prompts, stale, 0,
    trimming, repeats, clearing, summaries, markers, lifetimes, renewals, look_backs, retrieval, flex
FROM totals_4;
DROP TABLE totals_4;
CREATE INDEX totals_by_session ON totals (session);

CREATE VIEW measures AS
SELECT id, at - at % 900000 AS quarter, session, subagent, model, observed, branch, run,
    purpose <> 'free' AS requests,
    input, cache_read, cache_write + cache_write_long AS cache_write, output,
    coalesce(cost, 0) AS cost,
    coalesce(cost, 0) * subscription AS equivalent,
    cost IS NULL AS unpriced,
    estimated,
    purpose <> 'free' AND ending <> 'complete' AS failed,
    purpose IN ('renewal', 'summary') AS own,
    starts_prompt AS prompts,
    stale, imported,
    trimming, repeats, clearing, summaries, markers, lifetimes, renewals, look_backs, retrieval, flex
FROM calls;

CREATE VIEW v_calls AS
SELECT c.id, strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1000.0, 'unixepoch') AS time,
    s.project, s.name AS session, c.subagent, s.agent, c.upstream, c.model, c.purpose, c.ending,
    c.status, c.input AS input_tokens, c.cache_read AS cache_read_tokens,
    c.cache_write + c.cache_write_long AS cache_write_tokens, c.output AS output_tokens,
    c.cost / 1e9 AS cost_usd, iif(c.cost IS NULL, NULL, c.fees / 1e9) AS fees_usd,
    c.estimated, c.subscription,
    c.first_byte_ms, iif(c.imported, NULL, c.duration_ms) AS duration_ms, c.lowered_output_limit,
    c.miss AS miss_cause, c.miss_cost / 1e9 AS miss_cost_usd,
    iif(c.cost IS NULL, NULL, NOT c.observed)
        * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval + flex) / 1e9 AS net_saved_usd,
    c.imported, c.branch, c.run, c.error AS error_type
FROM calls c JOIN sessions s ON s.id = c.session;

CREATE VIEW v_sessions AS
SELECT s.project, s.name AS session, s.agent,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.started / 1000.0, 'unixepoch') AS started,
    strftime('%Y-%m-%dT%H:%M:%fZ', s.ended / 1000.0, 'unixepoch') AS ended,
    sum(requests) AS requests, sum(prompts) AS prompts, sum(unpriced) AS unpriced_requests,
    iif(sum(unpriced) > 0 AND sum(cost) = 0, NULL, sum(cost) / 1e9) AS cost_usd,
    s.title, s.branch, sum(imported) AS imported_requests
FROM sessions s JOIN totals t ON t.session = s.id GROUP BY s.id;

CREATE VIEW v_sources AS
SELECT s.project, s.name AS session, date(h.day / 1000, 'unixepoch', 'localtime') AS day,
    l.source, l.name, l.subject, h.requests,
    iif(h.cost = 0 AND EXISTS (SELECT 1 FROM totals t WHERE t.session = h.session AND t.unpriced > 0),
        NULL, h.cost / 1e9) AS cost_usd
FROM shares h JOIN labels l ON l.id = h.label JOIN sessions s ON s.id = h.session;

CREATE VIEW v_tags AS SELECT run, tag FROM tags;
