-- Ids commit out of order, so a floor may rise only to where no running transaction can still insert.
-- This must be the first write of its transaction: the mark is our own transaction id, drawn after the sequence is read.
CREATE FUNCTION duologue.raise_floor(p_queue int) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off AS $$
DECLARE
    v_next_id bigint := (SELECT last_value + is_called::int FROM duologue.queuing_order);
    v_xid xid8 := pg_current_xact_id();
    v_floor duologue.floor;
BEGIN
    -- A floor that is lost in a crash is merely lower.
    SET LOCAL synchronous_commit = off;
    LOCK TABLE duologue.message IN ACCESS SHARE MODE;  -- before the floor, as one who moves a service takes them
    IF NOT EXISTS (SELECT FROM duologue.floor f WHERE f.queue_id = p_queue) THEN
        INSERT INTO duologue.floor (queue_id) VALUES (p_queue) ON CONFLICT DO NOTHING;
    END IF;
    -- Whoever brings old messages back holds this row until they are visible.
    SELECT * INTO v_floor FROM duologue.floor f WHERE f.queue_id = p_queue FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF v_floor.mark_xid > v_xid THEN  -- a dump from another cluster
        v_floor.mark_id := v_floor.settled_id;
        v_floor.mark_xid := '0';
    END IF;
    IF pg_snapshot_xmin(pg_current_snapshot()) >= v_xid THEN  -- nothing older is running, so a new mark has settled already
        v_floor.mark_id := v_next_id;
        v_floor.mark_xid := '0';
    END IF;
    -- A long transaction matters only if it has written to the table of messages, whose lock it then holds.
    -- Listing the locks is not free, so it waits until there is something to gain.
    IF v_floor.mark_xid < pg_snapshot_xmin(pg_current_snapshot()) OR v_next_id - v_floor.settled_id > 1000 AND NOT EXISTS (
        SELECT FROM pg_locks l GROUP BY l.virtualtransaction
        HAVING bool_or(l.relation = 'duologue.message'::regclass AND l.mode <> 'AccessShareLock')
           AND bool_or(l.transactionid = ANY(ARRAY(
               SELECT xid(x) FROM pg_snapshot_xip(pg_current_snapshot()) x WHERE x <= v_floor.mark_xid)))
    ) THEN
        v_floor.settled_id := v_floor.mark_id;
        v_floor.mark_id := v_next_id;
        v_floor.mark_xid := v_xid;
    END IF;
    UPDATE duologue.floor f
    SET settled_id = v_floor.settled_id, mark_id = v_floor.mark_id, mark_xid = v_floor.mark_xid,
        id = least(v_floor.settled_id, (
            SELECT min(m.id) FROM generate_series(1, 10) level, LATERAL (
                SELECT m.id FROM duologue.message m WHERE m.queue_id = p_queue AND m.priority = level AND m.id >= v_floor.id
                ORDER BY m.id LIMIT 1) m))
    WHERE f.queue_id = p_queue;
END $$;

-- Senders never wait for an END, MOVE or DROP, so their messages can land just after one. Each call looks at a sample of
-- the dialogs, from a random place, and at every queue.
CREATE FUNCTION duologue.audit() RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    v_start uuid;
    v_handle uuid;
    v_group uuid;
    v_home uuid;
    v_queue int := -2147483648;
    v_lowest bigint;
BEGIN
    FOREACH v_start IN ARRAY ARRAY['00000000-0000-0000-0000-000000000000', gen_random_uuid()] LOOP
        v_handle := v_start;
        FOR i IN 1 .. 200 LOOP
            SELECT m.handle, m.group_id INTO v_handle, v_group FROM duologue.message m
            WHERE m.handle > v_handle ORDER BY m.handle LIMIT 1;
            EXIT WHEN NOT FOUND;
            SELECT e.group_id INTO v_home FROM duologue.endpoint e WHERE e.handle = v_handle AND e.own_state IN ('SO', 'CO');
            IF NOT FOUND THEN
                PERFORM duologue.refuse_late(v_handle);
            ELSIF v_home <> v_group AND pg_try_advisory_xact_lock(duologue.group_lock(v_home)) THEN
                UPDATE duologue.message m SET group_id = v_home, queue_id = abs(m.queue_id)
                WHERE m.handle = v_handle AND m.group_id <> v_home
                  AND v_home = (SELECT e.group_id FROM duologue.endpoint e WHERE e.handle = v_handle);
            END IF;
        END LOOP;
        DELETE FROM duologue.ending x WHERE x.ctid = ANY(ARRAY(
            SELECT s.ctid FROM (SELECT ctid, handle FROM duologue.ending WHERE handle > v_start ORDER BY handle LIMIT 1000) s
            WHERE NOT EXISTS (SELECT FROM duologue.endpoint e WHERE e.handle = s.handle)));
    END LOOP;

    LOOP
        SELECT m.queue_id INTO v_queue FROM duologue.message m WHERE m.queue_id > v_queue ORDER BY m.queue_id LIMIT 1;
        EXIT WHEN NOT FOUND;
        IF NOT EXISTS (SELECT FROM duologue.service s WHERE s.queue_id = abs(v_queue)) THEN
            -- A sender whose snapshot is older than the move of a service still writes to the old queue.
            UPDATE duologue.message m SET queue_id = s.queue_id FROM duologue.service s
            WHERE m.queue_id = v_queue AND s.id = m.service_id AND s.queue_id <> abs(v_queue);
            WITH gone AS (
                DELETE FROM duologue.message WHERE ctid = ANY(ARRAY(
                    SELECT m.ctid FROM duologue.message m WHERE m.queue_id = v_queue
                      AND NOT EXISTS (SELECT FROM duologue.service s WHERE s.id = m.service_id)
                    LIMIT 1000 FOR UPDATE SKIP LOCKED)) RETURNING *)
            INSERT INTO duologue.refusal (message_id, handle, type, key, headers, body, number, reason)
            SELECT message_id, handle, type, key, headers, body, 8470, 'the service had been dropped when the message arrived'
            FROM gone ORDER BY id;
        END IF;
        -- Nothing should lie beneath a floor, but rows that were restored or edited by hand might.
        SELECT min(m.id) INTO v_lowest FROM duologue.floor f, generate_series(1, 10) level, LATERAL (
            SELECT m.id FROM duologue.message m WHERE m.queue_id = v_queue AND m.priority = level AND m.id < f.id
            ORDER BY m.id LIMIT 1) m
        WHERE f.queue_id = v_queue;
        UPDATE duologue.floor f SET id = v_lowest WHERE f.queue_id = v_queue AND f.id > v_lowest;
    END LOOP;
    DELETE FROM duologue.floor f WHERE NOT EXISTS (SELECT FROM duologue.queue q WHERE q.id = f.queue_id);
END $$;
