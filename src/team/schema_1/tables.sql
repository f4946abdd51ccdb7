-- Money is billionths of a US dollar. Members have no right to any table.

CREATE TABLE team (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    -- Roles are shared by all of a server's databases, so their names begin with this.
    id text NOT NULL,
    version integer NOT NULL,
    -- The oldest version that a Bursar may expect and still work here.
    oldest_client integer NOT NULL,
    time_zone text NOT NULL CHECK (timezone(time_zone, timestamptz 'epoch') IS NOT NULL),
    members_see_all boolean NOT NULL,
    -- Grows with each change to the budgets.
    revision bigint NOT NULL DEFAULT 1
);

-- A member who is removed keeps their row, so that their name is nobody else's by accident.
CREATE TABLE members (
    name text PRIMARY KEY,
    -- NULL once removed.
    role name UNIQUE,
    kind text NOT NULL CHECK (kind IN ('administrator', 'member', 'reader')),
    added_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz
);
CREATE UNIQUE INDEX members_by_folded_name ON members (lower(name COLLATE "C"));

-- Small enough that no sum overflows.
CREATE DOMAIN quantity AS bigint CHECK (VALUE BETWEEN 0 AND 1e15);
CREATE DOMAIN saving AS bigint CHECK (VALUE BETWEEN -1e15 AND 1e15);

CREATE TABLE calls (
    -- The same however often a call is sent.
    id uuid PRIMARY KEY,
    at timestamptz NOT NULL,
    -- In the team's time zone.
    day date NOT NULL,
    -- What budgets count.
    charge quantity NOT NULL,
    input quantity NOT NULL, cache_read quantity NOT NULL, cache_write quantity NOT NULL, output quantity NOT NULL,
    -- The cost is 0 if it is unknown. Its equivalent is the part that a subscription covered.
    cost quantity NOT NULL, equivalent quantity NOT NULL,
    trimming saving NOT NULL, repeats saving NOT NULL, clearing saving NOT NULL, summaries saving NOT NULL,
    markers saving NOT NULL, lifetimes saving NOT NULL, renewals saving NOT NULL, look_backs saving NOT NULL,
    retrieval saving NOT NULL, flex saving NOT NULL,
    -- Each is 0 or 1, so that they add up.
    requests smallint NOT NULL, unpriced smallint NOT NULL, estimated smallint NOT NULL, failed smallint NOT NULL,
    own smallint NOT NULL, prompts smallint NOT NULL, imported smallint NOT NULL,
    -- The savings are those that Bursar would have made.
    observed boolean NOT NULL,
    member text NOT NULL, project text NOT NULL, session text NOT NULL, agent text NOT NULL,
    model text NOT NULL, branch text NOT NULL, tags text[] NOT NULL,
    CHECK (requests = 1 AND ARRAY[unpriced, estimated, failed, own, prompts, imported] <@ '{0,1}'),
    CHECK (greatest(octet_length(project), octet_length(session), octet_length(agent),
        octet_length(model), octet_length(branch)) <= 1000)
);
CREATE INDEX calls_by_time ON calls (at);

-- The calls' sums by day, from which reports are made. Triggers keep them.
CREATE TABLE totals (
    day date NOT NULL,
    -- Of the columns from `observed` to `tags`, which may be too long for an index.
    digest bigint NOT NULL,
    input bigint, cache_read bigint, cache_write bigint, output bigint, cost bigint, equivalent bigint,
    trimming bigint, repeats bigint, clearing bigint, summaries bigint, markers bigint,
    lifetimes bigint, renewals bigint, look_backs bigint, retrieval bigint, flex bigint,
    requests integer, unpriced integer, estimated integer, failed integer, own integer, prompts integer, imported integer,
    observed boolean,
    member text, project text, session text, agent text, model text, branch text, tags text[],
    PRIMARY KEY (day, digest)
);

-- What a budget can count. Names are in lower case, and the team's is empty.
CREATE TABLE accounts (
    kind text NOT NULL CHECK (kind IN ('team', 'project', 'member')),
    name text NOT NULL,
    PRIMARY KEY (kind, name)
);
INSERT INTO accounts VALUES ('team', ''), ('project', '');

CREATE TABLE spending (
    kind text NOT NULL,
    name text NOT NULL,
    day date NOT NULL,
    charge bigint NOT NULL,
    tokens bigint NOT NULL,
    PRIMARY KEY (kind, name, day)
);

CREATE TABLE budgets (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope text NOT NULL CHECK (scope IN ('all', 'project', 'each', 'unattributed', 'member', 'each_member')),
    -- Of a project or a member, in lower case. Otherwise it is empty.
    name text NOT NULL,
    per text NOT NULL CHECK (per IN ('day', 'week', 'month', 'total')),
    unit text NOT NULL CHECK (unit IN ('usd', 'tokens')),
    size bigint NOT NULL CHECK (size >= 0),
    warn_only boolean NOT NULL,
    strict boolean NOT NULL,
    allow_offline boolean NOT NULL,
    -- Of the accounts that it counts.
    kind text GENERATED ALWAYS AS (
        CASE WHEN scope = 'all' THEN 'team' WHEN scope IN ('member', 'each_member') THEN 'member' ELSE 'project' END
    ) STORED,
    UNIQUE (scope, name, per, unit, warn_only)
);

-- What has been added to a budget for one account, in the window that ends at `ends_at`.
CREATE TABLE extensions (
    budget integer NOT NULL REFERENCES budgets ON DELETE CASCADE,
    name text NOT NULL,
    ends_at timestamptz NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (budget, name, ends_at)
);

-- The proxies that take leases. A request of an earlier round has been overtaken, and changes none.
CREATE TABLE holders (
    member text NOT NULL REFERENCES members,
    id bigint NOT NULL,
    round bigint NOT NULL,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (member, id)
);

-- What a proxy may spend of an account's budget, beyond the calls that it has sent.
CREATE TABLE leases (
    member text NOT NULL,
    holder bigint NOT NULL,
    budget integer NOT NULL REFERENCES budgets ON DELETE CASCADE,
    name text NOT NULL,
    ends_at timestamptz NOT NULL,
    size bigint NOT NULL CHECK (size >= 0),
    -- A call waits there for more.
    is_waiting boolean NOT NULL,
    renewed_at timestamptz NOT NULL,
    PRIMARY KEY (member, holder, budget, name),
    FOREIGN KEY (member, holder) REFERENCES holders
);
CREATE INDEX leases_by_account ON leases (budget, name);

-- Adds the changed calls to the sums. Its argument is 1, or -1 to take them out.
CREATE FUNCTION add_to_sums() RETURNS trigger LANGUAGE plpgsql SET search_path = bursar, pg_temp AS $$
DECLARE
    sign CONSTANT integer := TG_ARGV[0];
BEGIN
    INSERT INTO totals AS t
    SELECT day, hashtextextended(ROW(observed, member, project, session, agent, model, branch, tags)::text, 0),
        sign * sum(input), sign * sum(cache_read), sign * sum(cache_write), sign * sum(output),
        sign * sum(cost), sign * sum(equivalent),
        sign * sum(trimming), sign * sum(repeats), sign * sum(clearing), sign * sum(summaries), sign * sum(markers),
        sign * sum(lifetimes), sign * sum(renewals), sign * sum(look_backs), sign * sum(retrieval), sign * sum(flex),
        sign * sum(requests), sign * sum(unpriced), sign * sum(estimated), sign * sum(failed),
        sign * sum(own), sign * sum(prompts), sign * sum(imported),
        observed, member, project, session, agent, model, branch, tags
    FROM changed GROUP BY day, observed, member, project, session, agent, model, branch, tags
    -- Rows are always locked in one order, so that no two proxies wait for each other.
    ORDER BY 1, 2
    ON CONFLICT (day, digest) DO UPDATE SET
        input = t.input + excluded.input, cache_read = t.cache_read + excluded.cache_read,
        cache_write = t.cache_write + excluded.cache_write, output = t.output + excluded.output,
        cost = t.cost + excluded.cost, equivalent = t.equivalent + excluded.equivalent,
        trimming = t.trimming + excluded.trimming, repeats = t.repeats + excluded.repeats,
        clearing = t.clearing + excluded.clearing, summaries = t.summaries + excluded.summaries,
        markers = t.markers + excluded.markers, lifetimes = t.lifetimes + excluded.lifetimes,
        renewals = t.renewals + excluded.renewals, look_backs = t.look_backs + excluded.look_backs,
        retrieval = t.retrieval + excluded.retrieval, flex = t.flex + excluded.flex,
        requests = t.requests + excluded.requests, unpriced = t.unpriced + excluded.unpriced,
        estimated = t.estimated + excluded.estimated, failed = t.failed + excluded.failed,
        own = t.own + excluded.own, prompts = t.prompts + excluded.prompts, imported = t.imported + excluded.imported;

    WITH charged AS (
        INSERT INTO spending AS s
        SELECT kind, lower(name COLLATE "C"), day,
            sign * sum(charge), sign * sum(input + cache_read + cache_write + output)
        FROM changed, LATERAL (VALUES ('member', member), ('project', project), ('team', '')) AS account (kind, name)
        WHERE imported = 0 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (kind, name, day) DO UPDATE
        SET charge = s.charge + excluded.charge, tokens = s.tokens + excluded.tokens
        RETURNING kind, name
    )
    INSERT INTO accounts SELECT DISTINCT kind, name FROM charged ORDER BY 1, 2 ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER add_inserted AFTER INSERT ON calls REFERENCING NEW TABLE AS changed EXECUTE FUNCTION add_to_sums('1');
CREATE TRIGGER remove_deleted AFTER DELETE ON calls REFERENCING OLD TABLE AS changed EXECUTE FUNCTION add_to_sums('-1');
CREATE TRIGGER add_updated AFTER UPDATE ON calls REFERENCING NEW TABLE AS changed EXECUTE FUNCTION add_to_sums('1');
CREATE TRIGGER remove_updated AFTER UPDATE ON calls REFERENCING OLD TABLE AS changed EXECUTE FUNCTION add_to_sums('-1');

-- Has the proxies ask again before their next call.
CREATE FUNCTION announce_change() RETURNS trigger LANGUAGE plpgsql SET search_path = bursar, pg_temp AS $$
BEGIN
    UPDATE team SET revision = revision + 1;
    NOTIFY bursar;
    RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON budgets EXECUTE FUNCTION announce_change();
CREATE TRIGGER announce AFTER INSERT OR UPDATE ON extensions EXECUTE FUNCTION announce_change();
CREATE TRIGGER announce AFTER UPDATE OF time_zone ON team EXECUTE FUNCTION announce_change();
