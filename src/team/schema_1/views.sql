-- The database's clock. Tests put another in its place.
CREATE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS 'SELECT pg_catalog.now()';

-- The name of whoever has logged in, or NULL for one who is not in the team. No SET ROLE changes it.
CREATE FUNCTION caller() RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = bursar, pg_temp AS $$
    SELECT name FROM members WHERE role = session_user
$$;

CREATE FUNCTION caller_sees_all() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = bursar, pg_temp AS $$
    SELECT has_table_privilege(session_user, 'calls', 'SELECT')
        OR EXISTS (SELECT FROM members, team WHERE role = session_user AND (kind = 'reader' OR members_see_all))
$$;

-- The present day, week and month, in the team's time zone.
CREATE VIEW windows AS
SELECT per, first::date AS first_day, timezone(time_zone, first) AS starts_at, timezone(time_zone, first + length) AS ends_at
FROM team, (VALUES ('day', interval '1 day'), ('week', '7 days'), ('month', '1 month')) AS period (per, length),
    LATERAL date_trunc(per, timezone(time_zone, clock())) AS first
UNION ALL
SELECT 'total', '-infinity', '-infinity', 'infinity';

-- A proxy renews its leases several times a minute.
CREATE VIEW current_leases AS
SELECT *, renewed_at > clock() - interval '1 minute' AS is_renewed FROM leases WHERE ends_at > clock();

-- Each budget with each account that it holds. A default gives way to an account's own budget,
-- unless that only warns and the default stops calls.
CREATE VIEW covered AS
SELECT b.id AS budget, a.name
FROM budgets b JOIN accounts a ON a.kind = b.kind
WHERE CASE WHEN b.scope NOT IN ('each', 'each_member') THEN a.name = b.name
    ELSE a.name <> '' AND NOT EXISTS (
        SELECT FROM budgets own
        WHERE (own.scope, own.name, own.per, own.unit) = (a.kind, a.name, b.per, b.unit) AND (b.warn_only OR NOT own.warn_only)
    ) END;

-- Where each budget stands, in its own unit. A default also has a row with no `account`.
CREATE VIEW standings AS
SELECT b.*, c.name AS account, w.starts_at, w.ends_at, coalesce(e.size, 0) AS extended, s.spent, l.*
FROM budgets b
JOIN windows w USING (per)
JOIN (TABLE covered UNION ALL SELECT id, NULL FROM budgets WHERE scope IN ('each', 'each_member')) c ON c.budget = b.id
LEFT JOIN extensions e ON (e.budget, e.name, e.ends_at) = (b.id, c.name, w.ends_at),
LATERAL (
    SELECT coalesce(sum(CASE b.unit WHEN 'usd' THEN charge ELSE tokens END), 0)::bigint AS spent
    FROM spending WHERE (kind, name) = (b.kind, c.name) AND day >= w.first_day
) s,
LATERAL (
    SELECT coalesce(sum(size) FILTER (WHERE is_renewed), 0)::bigint AS leased,
        coalesce(sum(size) FILTER (WHERE NOT is_renewed), 0)::bigint AS unsettled,
        count(*) FILTER (WHERE is_renewed) AS holders,
        count(*) FILTER (WHERE is_renewed AND is_waiting) AS waiting
    FROM current_leases WHERE (budget, name) = (b.id, c.name)
) l;

-- What the caller may see. A barrier keeps a query's own functions from the rows that are left out.
CREATE VIEW visible_calls WITH (security_barrier) AS
SELECT * FROM calls WHERE (SELECT caller_sees_all()) OR member = (SELECT caller());

CREATE VIEW visible_totals WITH (security_barrier) AS
SELECT * FROM totals WHERE requests > 0 AND ((SELECT caller_sees_all()) OR member = (SELECT caller()));

-- Under a default, it leaves out the accounts that have not been used in the window.
CREATE VIEW visible_standings WITH (security_barrier) AS
SELECT * FROM standings
WHERE (account IS NULL OR account = name OR spent + leased + unsettled + extended > 0)
    AND CASE WHEN (SELECT caller_sees_all()) THEN true
        WHEN kind = 'member' AND account IS NOT NULL THEN account = lower((SELECT caller()) COLLATE "C")
        ELSE (SELECT caller()) IS NOT NULL END;

-- The views from here on are the interface for other programs; see docs/team.md.
CREATE VIEW v_team WITH (security_barrier) AS
SELECT id, version, oldest_client, time_zone, members_see_all, clock() AS now, m.name AS member, m.kind
FROM team LEFT JOIN members m ON m.role = session_user
WHERE m.name IS NOT NULL OR caller_sees_all();

CREATE VIEW v_members WITH (security_barrier) AS
SELECT name AS member, kind, role IS NULL AS removed, added_at, seen_at
FROM members WHERE (SELECT caller_sees_all()) OR name = (SELECT caller());

CREATE VIEW v_calls AS
SELECT id, at AS time, day, member, project, session, agent, model, branch, tags,
    input::bigint AS input_tokens, cache_read::bigint AS cache_read_tokens,
    cache_write::bigint AS cache_write_tokens, output::bigint AS output_tokens,
    CASE WHEN unpriced = 0 THEN cost / 1e9 END AS cost_usd,
    CASE WHEN unpriced = 0 THEN (NOT observed)::integer
        * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval + flex) / 1e9
    END AS net_saved_usd,
    equivalent > 0 AS subscription, estimated = 1 AS estimated, failed = 1 AS incomplete, imported = 1 AS imported
FROM visible_calls;

CREATE VIEW v_days AS
SELECT day, member, project, session, agent, model, branch, tags, requests, unpriced AS unpriced_requests,
    input AS input_tokens, cache_read AS cache_read_tokens, cache_write AS cache_write_tokens, output AS output_tokens,
    CASE WHEN unpriced < requests THEN cost / 1e9 END AS cost_usd,
    CASE WHEN unpriced < requests THEN (NOT observed)::integer
        * (trimming + repeats + clearing + summaries + markers + lifetimes + renewals + look_backs + retrieval + flex) / 1e9
    END AS net_saved_usd
FROM visible_totals;

CREATE VIEW v_budgets AS
SELECT scope, nullif(account, '') AS name, per, unit, warn_only, strict, allow_offline,
    (size + extended) / scale AS amount, spent / scale AS spent, leased / scale AS leased, unsettled / scale AS unsettled,
    greatest(size + extended - spent - leased - unsettled, 0) / scale AS free,
    nullif(ends_at, 'infinity') AS resets_at
FROM visible_standings, LATERAL (SELECT CASE unit WHEN 'usd' THEN 1e9 ELSE 1 END) AS units (scale);

CREATE VIEW v_leases WITH (security_barrier) AS
SELECT l.member, b.scope, nullif(l.name, '') AS name, b.per, b.unit,
    l.size / CASE b.unit WHEN 'usd' THEN 1e9 ELSE 1 END AS amount, l.renewed_at, NOT l.is_renewed AS unsettled
FROM current_leases l JOIN budgets b ON b.id = l.budget
WHERE l.size > 0 AND ((SELECT caller_sees_all()) OR l.member = (SELECT caller()));
