-- What the flex tier has saved.
ALTER TABLE calls ADD COLUMN flex INTEGER NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN flex INTEGER DEFAULT 0;

DROP VIEW measures;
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
    stale, trimming, repeats, clearing, summaries, markers, lifetimes, renewals, look_backs, retrieval,
    flex
FROM calls;

DROP VIEW v_calls;
CREATE VIEW v_calls AS
SELECT c.id, strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1000.0, 'unixepoch') AS time,
    s.project, s.name AS session, c.subagent, s.agent, c.upstream, c.model, c.purpose, c.ending,
    c.status, c.input AS input_tokens, c.cache_read AS cache_read_tokens,
    c.cache_write + c.cache_write_long AS cache_write_tokens, c.output AS output_tokens,
    c.cost / 1e9 AS cost_usd, c.fees / 1e9 AS fees_usd, c.estimated, c.subscription,
    c.first_byte_ms, c.duration_ms, c.lowered_output_limit,
    c.miss AS miss_cause, c.miss_cost / 1e9 AS miss_cost_usd,
    (NOT c.observed) * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval + flex) / 1e9 AS net_saved_usd
FROM calls c JOIN sessions s ON s.id = c.session;
