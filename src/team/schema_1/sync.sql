-- All that a member can write goes through `sync`.

CREATE FUNCTION millis(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN isfinite(moment) THEN (extract(epoch FROM moment) * 1000)::bigint END
$$;

-- A call's time is moved from its machine's clock to ours, and is never in the future.
CREATE FUNCTION add_calls(sender text, sent jsonb, skew_ms bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO calls
    SELECT c.id, at, timezone(time_zone, at)::date, charge, input, cache_read, cache_write, output, cost, equivalent,
        trimming, repeats, clearing, summaries, markers, lifetimes, renewals, look_backs, retrieval, flex,
        requests, unpriced, estimated, failed, own, prompts, imported,
        observed, sender, project, session, agent, model, branch, tags
    FROM team, jsonb_array_elements(sent) AS call,
        jsonb_populate_record(NULL::calls, call || jsonb_build_object('at',
            least(to_timestamp(((call->>'at_ms')::bigint + skew_ms) / 1000.0), clock()))) AS c
    ORDER BY c.id
    ON CONFLICT (id) DO NOTHING;
END $$;

-- What a proxy asks of one budget. `owed` is what its calls hold, or have cost and not yet reported.
-- It goes on admitting calls up to `kept`. `needed` is for calls that wait, and `wanted` for those to come.
CREATE TYPE ask AS (
    budget integer, project text, owed bigint, kept bigint, needed bigint, wanted bigint, is_waiting boolean
);

-- Sets one lease, whose account the caller has locked. Returns NULL if the budget does not hold that account.
CREATE FUNCTION renew_lease(sender text, holder_id bigint, asked ask, account_name text, skew_ms bigint)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    earlier current_leases;
    standing standings;
    had bigint;
    others bigint;
    available bigint;
    is_contended boolean;
    slice bigint;
    granted bigint;
    waits boolean;
BEGIN
    SELECT * INTO earlier FROM current_leases
    WHERE (member, holder, budget, name) = (sender, holder_id, asked.budget, account_name);
    SELECT * INTO standing FROM standings WHERE (id, account) = (asked.budget, account_name);
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    had := coalesce(earlier.size, 0);
    others := standing.leased - had;
    available := greatest(standing.size + standing.extended - standing.spent - standing.unsettled - others, 0);
    waits := asked.is_waiting OR asked.needed > 0 AND asked.owed + asked.needed > available;
    is_contended := waits OR standing.waiting > coalesce(earlier.is_waiting, false)::integer;
    -- All proxies together leave at least half of what is free, and take nothing ahead while a call waits.
    slice := CASE WHEN is_contended THEN 0
        ELSE greatest(available - asked.owed, 0) / (2 * (standing.holders + 1 + (earlier.size IS NULL)::integer)) END;
    granted := CASE WHEN standing.warn_only THEN 0
        ELSE greatest(least(asked.kept, had), least(asked.owed + asked.needed + least(asked.wanted, slice), available), 0) END;

    INSERT INTO leases VALUES (sender, holder_id, asked.budget, account_name, standing.ends_at, granted, waits, clock())
    ON CONFLICT (member, holder, budget, name) DO UPDATE
    SET ends_at = excluded.ends_at, size = excluded.size, is_waiting = excluded.is_waiting;
    IF waits AND standing.waiting = 0 AND others > 0 THEN
        PERFORM pg_notify('bursar', asked.budget::text);
    END IF;
    RETURN jsonb_build_object(
        'budget', asked.budget, 'project', asked.project, 'size', granted, 'slice', slice,
        'extended', standing.extended, 'spent', standing.spent, 'unsettled', standing.unsettled, 'others', others,
        'starts_ms', millis(standing.starts_at), 'ends_ms', millis(standing.ends_at) - skew_ms);
END $$;

-- Sets a proxy's leases, and gives back those that it does not ask for.
CREATE FUNCTION renew_leases(sender text, holder_id bigint, its_round bigint, asks jsonb, skew_ms bigint)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    one record;
    renewed jsonb := '[]';
BEGIN
    INSERT INTO holders AS h VALUES (sender, holder_id, its_round, clock())
    ON CONFLICT (member, id) DO UPDATE SET round = excluded.round, seen_at = excluded.seen_at WHERE h.round < excluded.round;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    UPDATE leases SET renewed_at = clock() WHERE (member, holder) = (sender, holder_id);
    FOR one IN
        SELECT asked, b.kind, CASE b.kind WHEN 'team' THEN '' WHEN 'member' THEN lower(sender COLLATE "C") ELSE asked.project END AS name
        FROM jsonb_populate_recordset(NULL::ask, asks) AS asked JOIN budgets b ON b.id = asked.budget
        ORDER BY 2, 3
    LOOP
        INSERT INTO accounts VALUES (one.kind, one.name) ON CONFLICT DO NOTHING;
        PERFORM FROM accounts WHERE (kind, name) = (one.kind, one.name) FOR NO KEY UPDATE;
        renewed := renewed || coalesce(renew_lease(sender, holder_id, one.asked, one.name, skew_ms), '[]');
    END LOOP;
    DELETE FROM leases l USING budgets b
    WHERE (l.member, l.holder, l.budget) = (sender, holder_id, b.id) AND NOT renewed @> jsonb_build_array(
        jsonb_build_object('budget', b.id, 'project', CASE b.kind WHEN 'project' THEN l.name ELSE '' END));
    RETURN renewed;
END $$;

-- Gives back the leases of proxies that have ended. A late request of theirs can take no new one.
CREATE FUNCTION release_holders(sender text, ended jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    last_round CONSTANT bigint := 9223372036854775807;
BEGIN
    INSERT INTO holders SELECT sender, id::bigint, last_round, clock() FROM jsonb_array_elements_text(ended) AS id ORDER BY 2
    ON CONFLICT (member, id) DO UPDATE SET round = excluded.round;
    DELETE FROM leases l USING holders h WHERE (l.member, l.holder) = (h.member, h.id) AND (h.member, h.round) = (sender, last_round);
END $$;

CREATE FUNCTION forget_old_holders(sender text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM leases WHERE member = sender AND greatest(ends_at, renewed_at) < clock() - interval '7 days';
    DELETE FROM holders h WHERE member = sender AND seen_at < clock() - interval '7 days'
        AND NOT EXISTS (SELECT FROM leases l WHERE (l.member, l.holder) = (h.member, h.id));
END $$;

-- One transaction adds a batch of calls and renews the leases that those were made under.
CREATE FUNCTION sync(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = bursar, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    sender members;
    skew_ms bigint := millis(clock()) - (request->>'now_ms')::bigint;
    renewed jsonb := '[]';
BEGIN
    SELECT * INTO sender FROM members WHERE role = session_user AND kind <> 'reader';
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'this role is not a member of the team, or may only read';
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'a lease must see the latest sums; set default_transaction_isolation to read committed for this role';
    END IF;
    -- A home deletes what it has sent, so the answer must wait for the disk.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
    -- So little may be the request's time on the way.
    IF abs(skew_ms) < 5000 THEN
        skew_ms := 0;
    END IF;

    IF sender.seen_at IS NULL OR sender.seen_at < clock() - interval '1 minute' THEN
        UPDATE members SET seen_at = clock() WHERE name = sender.name;
        PERFORM forget_old_holders(sender.name);
    END IF;
    IF jsonb_array_length(request->'calls') > 0 THEN
        PERFORM add_calls(sender.name, request->'calls', skew_ms);
    END IF;
    IF jsonb_array_length(request->'ended') > 0 THEN
        PERFORM release_holders(sender.name, request->'ended');
    END IF;
    IF request->>'leases' IS NOT NULL THEN
        renewed := renew_leases(sender.name, (request#>>'{leases,holder}')::bigint, (request#>>'{leases,round}')::bigint,
            request#>'{leases,asks}', skew_ms);
    END IF;

    RETURN (
        SELECT jsonb_build_object('oldest_client', oldest_client, 'leases', renewed, 'terms',
            CASE WHEN revision IS DISTINCT FROM (request->>'revision')::bigint THEN jsonb_build_object(
                'revision', revision,
                'budgets', (
                    SELECT coalesce(jsonb_agg(to_jsonb(b) || CASE b.kind
                        WHEN 'member' THEN jsonb_build_object('scope', 'member', 'name', sender.name) ELSE '{}' END ORDER BY b.id), '[]')
                    FROM budgets b
                    WHERE b.kind <> 'member' OR (b.id, lower(sender.name COLLATE "C")) IN (SELECT budget, name FROM covered)
                )
            ) END)
        FROM team
    );
END $$;
