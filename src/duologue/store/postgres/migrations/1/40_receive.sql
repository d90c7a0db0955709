-- The way out. Groups are locked in one statement and read in the next, whose snapshot is later than the lock.
-- `take` pins the plans of all that it calls: a queue's statistics are always stale.

CREATE TYPE duologue.taken AS (
    id bigint, group_id text, rank int, priority int, message_id text, service_id int, handle text, contract_id int,
    sequence bigint, type text, key text, headers text, origin text, enqueued_at float8, attempts int, body bytea
);

-- A row of `take` that is news and not a message: it has no id, and the kind of news in place of a type.
CREATE FUNCTION duologue.notice(p_found text, p_group uuid) RETURNS duologue.taken LANGUAGE plpgsql AS $$
DECLARE
    v_row duologue.taken;
BEGIN
    v_row.type := p_found;
    v_row.group_id := p_group;
    RETURN v_row;
END $$;

-- A group's first message. A row that has an xmax and is still here was taken by a transaction that did not commit.
CREATE FUNCTION duologue.head(p_queue int, p_group uuid, p_top_rank int, p_floor bigint, p_now float8)
RETURNS TABLE (id bigint, priority int, handle uuid, attempts int, was_taken boolean) LANGUAGE sql STABLE AS $$
    SELECT m.id, m.priority, m.handle, m.attempts, NOT m.xmax = '0'::xid
    FROM duologue.message m
    WHERE m.queue_id = p_queue AND m.group_id = p_group AND (m.rank, m.id) >= (p_top_rank, p_floor)
      AND coalesce(m.expires_at > p_now, true)
    ORDER BY m.rank, m.id LIMIT 1
$$;

-- Lock up to `p_want` groups that are neither held nor in `p_seen`.
CREATE FUNCTION duologue.lock_free_groups(
    p_queue int, p_levels int, p_top_rank int, p_floor bigint, p_now float8, p_window int, p_want int, p_seen uuid[]
) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    v_locked uuid[] := '{}';
    v_group uuid;
    v_is_free boolean;
    v_scanned int := 0;
    v_start uuid;
    v_cursor uuid;
    v_page uuid[];
    v_wrapped boolean := false;
BEGIN
    FOR v_level IN REVERSE 10 .. 1 LOOP
        CONTINUE WHEN p_levels & (1 << v_level) = 0;
        v_scanned := 0;
        FOR v_group, v_is_free IN
            SELECT m.group_id, coalesce(m.expires_at > p_now, true)
                   AND (SELECT 1 FROM duologue.hold h WHERE h.group_id = m.group_id AND h.queue_id = p_queue) IS NULL
            FROM duologue.message m WHERE m.queue_id = p_queue AND m.priority = v_level AND m.id >= p_floor
            ORDER BY m.id LIMIT p_window
        LOOP
            v_scanned := v_scanned + 1;
            IF v_is_free AND v_group <> ALL(p_seen) AND v_group <> ALL(v_locked)
               AND pg_try_advisory_xact_lock(duologue.group_lock(v_group)) THEN
                v_locked := v_locked || v_group;
                IF cardinality(v_locked) = p_want THEN
                    RETURN v_locked;
                END IF;
            END IF;
        END LOOP;
        EXIT WHEN v_scanned = p_window;
    END LOOP;
    IF v_scanned < p_window THEN
        RETURN v_locked;
    END IF;

    -- Deep groups fill the window. Hop from group to group instead, from a random place and once around.
    v_start := gen_random_uuid();
    v_cursor := v_start;
    LOOP
        v_page := '{}';
        WHILE v_cursor IS NOT NULL AND cardinality(v_page) < greatest(6, p_want) LOOP
            SELECT m.group_id INTO v_cursor FROM duologue.message m
            WHERE m.queue_id = p_queue AND m.group_id > v_cursor ORDER BY m.group_id LIMIT 1;
            IF v_cursor IS NULL AND NOT v_wrapped THEN
                v_wrapped := true;
                SELECT m.group_id INTO v_cursor FROM duologue.message m
                WHERE m.queue_id = p_queue ORDER BY m.group_id LIMIT 1;
            END IF;
            IF v_wrapped AND v_cursor > v_start THEN
                v_cursor := NULL;
            ELSIF v_cursor <> ALL(p_seen) AND v_cursor <> ALL(v_locked) THEN
                v_page := v_page || v_cursor;
            END IF;
        END LOOP;
        FOR v_group IN
            SELECT g FROM unnest(v_page) g, duologue.head(p_queue, g, p_top_rank, p_floor, p_now) f
            WHERE (SELECT 1 FROM duologue.hold h WHERE h.group_id = g AND h.queue_id = p_queue) IS NULL
            ORDER BY f.priority DESC, f.id
        LOOP
            IF pg_try_advisory_xact_lock(duologue.group_lock(v_group)) THEN
                v_locked := v_locked || v_group;
                IF cardinality(v_locked) = p_want THEN
                    RETURN v_locked;
                END IF;
            END IF;
        END LOOP;
        IF v_cursor IS NULL THEN
            RETURN v_locked;
        END IF;
    END LOOP;
END $$;

-- A dialog's first messages: a timer, then an error, then the rest. They are found by handle and not by group, since
-- one that was sent while the dialog moved still names the old group.
CREATE FUNCTION duologue.dialog_front(p_handle uuid, p_floor bigint, p_limit int)
RETURNS TABLE (row_id tid, attempts int, was_taken boolean) LANGUAGE sql STABLE AS $$
    SELECT p.* FROM unnest('{-2,-1,0}'::bigint[]) precedence, LATERAL (
        SELECT m.ctid, m.attempts, NOT m.xmax = '0'::xid FROM duologue.message m
        WHERE m.handle = p_handle AND least(m.sequence, 0) = precedence AND m.id >= p_floor
        ORDER BY m.id LIMIT p_limit) p
    LIMIT p_limit
$$;

-- Keep what reached a dialog while it was being ended.
CREATE FUNCTION duologue.refuse_late(p_handle uuid) RETURNS void LANGUAGE sql AS $$
    WITH gone AS (
        DELETE FROM duologue.message WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM duologue.message WHERE handle = p_handle FOR UPDATE SKIP LOCKED)) RETURNING *)
    INSERT INTO duologue.refusal (message_id, service, handle, type, headers, body, number, reason)
    SELECT m.message_id, (SELECT s.name FROM duologue.service s WHERE s.id = m.service_id), m.handle, m.type, m.headers,
           m.body, 11212, 'the dialog had been ended when the message arrived'
    FROM gone m WHERE m.type NOT IN ('http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog',
                                     'http://schemas.microsoft.com/SQL/ServiceBroker/DialogTimer')
    ORDER BY m.id
$$;

-- `p_limit` 0 locks a group and takes nothing. `p_group` is locked already. With `p_careful`, a message that has
-- failed before comes alone, and one whose last taker left no word is reported instead of taken.
CREATE FUNCTION duologue.take(
    p_version bigint, p_queue int, p_limit int, p_groups int, p_group uuid, p_handle uuid, p_careful boolean, p_slots int
) RETURNS SETOF duologue.taken LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off AS $$
DECLARE
    v_now float8 := duologue.now();
    v_levels int;
    v_top_rank int := -5;
    v_floor bigint;
    v_left int := p_limit;
    v_want int := 1;
    v_served int := 0;
    v_count int;
    v_locked uuid[];
    v_seen uuid[] := '{}';
    v_posts uuid[];
    v_head record;
    v_home uuid;
    v_rows tid[];
    v_is_served boolean;
BEGIN
    IF NOT duologue.sees_commits() THEN
        RETURN NEXT duologue.notice('i', NULL);
        RETURN;
    END IF;
    SELECT b.levels, coalesce((SELECT f.id FROM duologue.floor f WHERE f.queue_id = p_queue), 0) INTO v_levels, v_floor
    FROM duologue.broker b WHERE b.id = 1 AND b.version = p_version;
    IF NOT FOUND THEN
        RETURN NEXT duologue.notice('s', NULL);
        RETURN;
    END IF;
    -- A lost connection costs no attempt, so a handler that the server cut off for thinking would run again for ever.
    IF p_careful AND current_setting('idle_in_transaction_session_timeout') <> '0' THEN
        SET LOCAL idle_in_transaction_session_timeout = 0;
    END IF;
    IF p_slots IS NOT NULL THEN
        IF NOT duologue.lock_slot(p_queue, p_slots, false) THEN
            RETURN;
        END IF;
    END IF;
    WHILE v_levels & (1 << (5 - v_top_rank)) = 0 LOOP
        v_top_rank := v_top_rank + 1;
    END LOOP;

    LOOP
        IF p_group IS NULL THEN
            v_locked := duologue.lock_free_groups(p_queue, v_levels, v_top_rank, v_floor, v_now, 24 + 8 * p_groups, v_want, v_seen);
            EXIT WHEN cardinality(v_locked) = 0;
        ELSE
            v_locked := ARRAY[p_group];
        END IF;
        v_seen := v_seen || v_locked;
        v_posts := '{}';

        -- The floor and the hold are read again: a group may have been held or released just before we locked it.
        FOR v_head IN
            SELECT g AS group_id, l.floor, f.*
            FROM (SELECT coalesce((SELECT f.id FROM duologue.floor f WHERE f.queue_id = p_queue), 0) AS floor OFFSET 0) l
            CROSS JOIN unnest(v_locked) g
            LEFT JOIN LATERAL duologue.head(p_queue, g, v_top_rank, l.floor, v_now) f ON true
            WHERE (SELECT 1 FROM duologue.hold h WHERE h.group_id = g AND h.queue_id = p_queue) IS NULL
        LOOP
            v_floor := v_head.floor;
            v_is_served := false;
            v_head.handle := coalesce(p_handle, v_head.handle);
            WHILE v_head.id IS NOT NULL OR p_handle IS NOT NULL LOOP
                v_rows := NULL;
                IF v_head.handle IS NOT NULL THEN
                    SELECT e.group_id INTO v_home FROM duologue.endpoint e
                    WHERE e.handle = v_head.handle AND e.own_state IN ('SO', 'CO');
                    IF v_home IS NULL THEN
                        PERFORM duologue.refuse_late(v_head.handle);
                    ELSIF v_home <> v_head.group_id THEN
                        EXIT WHEN NOT pg_try_advisory_xact_lock(duologue.group_lock(v_home));
                        UPDATE duologue.message m SET group_id = v_home
                        WHERE m.handle = v_head.handle AND m.group_id = v_head.group_id;
                        v_seen := array_remove(v_seen, v_home);
                    ELSE
                        SELECT array_agg(d.row_id), (array_agg(d.attempts))[1], (array_agg(d.was_taken))[1]
                        INTO v_rows, v_head.attempts, v_head.was_taken
                        FROM duologue.dialog_front(v_head.handle, v_floor, greatest(v_left, 1)) d;
                        EXIT WHEN v_rows IS NULL;
                    END IF;
                END IF;

                IF v_head.handle IS NULL OR v_rows IS NOT NULL THEN
                    IF p_limit = 0 THEN
                        RETURN NEXT duologue.notice('g', v_head.group_id);
                        RETURN;
                    END IF;
                    IF p_careful AND (v_head.was_taken OR v_head.attempts IS NOT NULL) THEN
                        EXIT WHEN v_left < p_limit OR cardinality(v_posts) > 0;
                        IF v_head.was_taken THEN
                            RETURN NEXT duologue.notice('u', v_head.group_id);
                            RETURN;
                        END IF;
                        v_left := 1;
                        v_rows := v_rows[1:1];
                    END IF;
                    v_served := v_served + (NOT v_is_served)::int;
                    v_is_served := true;
                    IF v_head.handle IS NULL THEN
                        v_posts := v_posts || v_head.group_id;
                        EXIT;
                    END IF;
                    RETURN QUERY
                    WITH gone AS (DELETE FROM duologue.message m WHERE m.ctid = ANY(v_rows) RETURNING m.*)
                    SELECT m.id, v_home::text, m.rank, m.priority, m.message_id::text, m.service_id, m.handle::text,
                           m.contract_id, m.sequence, m.type, m.key, m.headers, m.origin, m.enqueued_at, m.attempts, m.body
                    FROM gone m ORDER BY least(m.sequence, 0), m.id;
                    v_left := v_left - cardinality(v_rows);
                END IF;

                EXIT WHEN v_left = 0 OR p_handle IS NOT NULL;
                SELECT f.id, f.handle, f.attempts, f.was_taken
                INTO v_head.id, v_head.handle, v_head.attempts, v_head.was_taken
                FROM duologue.head(p_queue, v_head.group_id, v_top_rank, v_floor, v_now) f;
            END LOOP;
            EXIT WHEN p_limit > 0 AND v_left <= cardinality(v_posts);
        END LOOP;

        IF cardinality(v_posts) > 0 THEN
            RETURN QUERY
            WITH gone AS (
                DELETE FROM duologue.message m WHERE m.ctid = ANY(ARRAY(
                    SELECT p.ctid FROM unnest(v_posts) g, LATERAL (
                        SELECT m.ctid FROM duologue.message m
                        WHERE m.queue_id = p_queue AND m.group_id = g AND m.rank = 0 AND m.id >= v_floor
                          AND m.handle IS NULL AND coalesce(m.expires_at > v_now, true)
                        ORDER BY m.id LIMIT v_left) p
                    LIMIT v_left))
                RETURNING m.*)
            SELECT m.id, m.group_id::text, m.rank, m.priority, m.message_id::text, m.service_id, NULL::text, m.contract_id,
                   m.sequence, m.type, m.key, m.headers, m.origin, m.enqueued_at, m.attempts, m.body
            FROM gone m ORDER BY array_position(v_posts, m.group_id), m.id;
            GET DIAGNOSTICS v_count = ROW_COUNT;
            v_left := v_left - v_count;
        END IF;
        EXIT WHEN (p_limit > 0 AND v_left = 0) OR v_served >= p_groups OR p_group IS NOT NULL
                  OR cardinality(v_seen) > p_groups + 200;
        -- Lock only as many more groups as should fill the batch, if they are as deep as those so far.
        IF v_served > 0 THEN
            v_want := least(p_groups - v_served, ceil(v_left::float8 * v_served / greatest(p_limit - v_left, 1)));
        END IF;
    END LOOP;
END $$;
