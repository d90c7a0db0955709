--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: duologue; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA duologue;


--
-- Name: taken; Type: TYPE; Schema: duologue; Owner: -
--

CREATE TYPE duologue.taken AS (
	id bigint,
	group_id text,
	rank integer,
	priority integer,
	message_id text,
	service_id integer,
	handle text,
	contract_id integer,
	sequence bigint,
	type text,
	key text,
	headers text,
	origin text,
	enqueued_at double precision,
	attempts integer,
	body bytea
);


--
-- Name: audit(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.audit() RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: message_type; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.message_type (
    id integer NOT NULL,
    name text NOT NULL,
    validation text NOT NULL,
    schemas text
);


--
-- Name: check_message(bytea, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.check_message(p_body bytea, p_type text, p_headers jsonb) RETURNS duologue.message_type
    LANGUAGE plpgsql
    AS $_$
DECLARE
    v_type duologue.message_type;
BEGIN
    SELECT * INTO v_type FROM duologue.message_type t WHERE t.name = p_type;
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('there is no message type %L; make it with create_message_type', p_type);
    ELSIF v_type.id IN (1, 2, 5) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('message type %L is the broker''s own', p_type);
    ELSIF p_body IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'a body cannot be null; use '''' for an empty one';
    ELSIF octet_length(p_body) > 128 << 20 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the body is over the limit of 128 MiB; send a reference to it';
    ELSIF jsonb_typeof(p_headers) <> 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'headers must be a JSON object';
    ELSIF octet_length(p_headers::text) > 65536 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the headers are over the limit of 65,536 bytes; use the body';
    ELSIF p_headers @? 'strict $.**{32} ? (@.type() == "object" || @.type() == "array")' THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the headers nest more than 32 deep; use the body';
    ELSIF p_headers @? 'strict $.** ? (@ > 1e308 || @ < -1e308)' THEN
        RAISE numeric_value_out_of_range USING MESSAGE = 'the headers have a number beyond 1e308; give it as a string';
    END IF;
    RETURN v_type;
END $_$;


--
-- Name: check_room(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.check_room() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    v_cap bigint := (SELECT n.max_transmission FROM duologue.network n);
BEGIN
    IF (SELECT max(t.id) - min(t.id) + 1 >= v_cap FROM duologue.transmission t WHERE v_cap IS NOT NULL) THEN
        IF EXISTS (SELECT FROM duologue.transmission OFFSET v_cap - 1) THEN
            RAISE program_limit_exceeded USING MESSAGE = 'the transmission queue is full; let it drain, or raise max_transmission';
        END IF;
    END IF;
END $$;


--
-- Name: dialog_front(uuid, bigint, integer); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.dialog_front(p_handle uuid, p_floor bigint, p_limit integer) RETURNS TABLE(row_id tid, attempts integer, was_taken boolean)
    LANGUAGE sql STABLE
    AS $$
    SELECT p.* FROM unnest('{-2,-1,0}'::bigint[]) precedence, LATERAL (
        SELECT m.ctid, m.attempts, NOT m.xmax = '0'::xid FROM duologue.message m
        WHERE m.handle = p_handle AND least(m.sequence, 0) = precedence AND m.id >= p_floor
        ORDER BY m.id LIMIT p_limit) p
    LIMIT p_limit
$$;


--
-- Name: enqueue_post(bigint, integer, integer, text, integer, text, text, double precision, uuid, uuid, text, bytea); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.enqueue_post(p_version bigint, p_queue integer, p_service_id integer, p_service text, p_priority integer, p_type text, p_headers text, p_expires_in double precision, p_id uuid, p_group uuid, p_key text, p_body bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    INSERT INTO duologue.message (queue_id, service_id, group_id, message_id, rank, priority, expires_at, type, key, headers, body)
    SELECT p_queue, p_service_id, p_group, p_id, 0, p_priority, duologue.now() + p_expires_in, p_type, p_key, p_headers, p_body
    FROM duologue.broker b
    WHERE b.id = 1 AND b.version = p_version AND (p_key IS NULL OR duologue.sees_commits() AND NOT EXISTS (
        SELECT FROM duologue.transmission t WHERE t.lane = duologue.key_lane(p_service, p_key)));
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    RETURN duologue.wake(p_queue);
END $$;


--
-- Name: enqueue_posts(bigint, integer, integer, text, integer, text, text, double precision, uuid[], uuid[], json, integer[], integer[], bytea); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.enqueue_posts(p_version bigint, p_queue integer, p_service_id integer, p_service text, p_priority integer, p_type text, p_headers text, p_expires_in double precision, p_ids uuid[], p_groups uuid[], p_keys json, p_starts integer[], p_lengths integer[], p_bodies bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    v_now float8 := duologue.now();
BEGIN
    INSERT INTO duologue.message (
        queue_id, service_id, group_id, message_id, rank, priority, enqueued_at, expires_at, type, key, headers, body)
    SELECT p_queue, p_service_id, coalesce(p.group_id, p.id), p.id, 0, p_priority, v_now, v_now + p_expires_in, p_type, p.key,
           p_headers, substr(p_bodies, p.start, p.length)
    FROM (SELECT unnest(p_ids), unnest(p_groups), json_array_elements_text(p_keys), unnest(p_starts), unnest(p_lengths))
         p(id, group_id, key, start, length)
    WHERE (SELECT b.version FROM duologue.broker b WHERE b.id = 1) = p_version AND (
        p_keys IS NULL OR duologue.sees_commits() AND (
            (SELECT t.lane FROM duologue.transmission t WHERE t.lane >= '' ORDER BY t.lane LIMIT 1) IS NULL OR NOT EXISTS (
                SELECT FROM json_array_elements_text(p_keys) k, LATERAL (
                    SELECT FROM duologue.transmission t WHERE t.lane = duologue.key_lane(p_service, k) LIMIT 1) t)));
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    RETURN duologue.wake(p_queue);
END $$;


--
-- Name: enqueue_sends(uuid, text, text, uuid[], integer[], integer[], bytea); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.enqueue_sends(p_handle uuid, p_type text, p_headers text, p_ids uuid[], p_starts integer[], p_lengths integer[], p_bodies bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET join_collapse_limit TO '1'
    AS $$
DECLARE
    v_group uuid;
    v_lane duologue.open_lane;
    v_last text := current_setting('duologue.last_send', true);
    v_row tid;
BEGIN
    IF starts_with(v_last, p_handle::text) THEN
        SELECT * INTO v_lane FROM duologue.open_lane l WHERE l.row_id = substr(v_last, 37)::tid AND l.type = p_type;
    END IF;
    IF v_lane.handle IS DISTINCT FROM p_handle THEN
        SELECT e.group_id, CASE WHEN e.made_at = now() AND e.made_in = pg_current_xact_id_if_assigned() THEN NULL
                                ELSE pg_advisory_xact_lock(duologue.group_lock(e.group_id)) END
        INTO v_group FROM duologue.endpoint e WHERE e.handle = p_handle;
        LOCK TABLE duologue.message IN ROW EXCLUSIVE MODE;  -- now, so that the service cannot move after we have looked
        -- A statement of its own, because the one above took its snapshot before it had the lock.
        SELECT * INTO v_lane FROM duologue.open_lane l
        WHERE l.handle = p_handle AND l.type = p_type AND (l.own_group = v_group) IS TRUE;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END IF;
    UPDATE duologue.endpoint e SET send_sequence = e.send_sequence + cardinality(p_ids)
    WHERE e.ctid = v_lane.row_id RETURNING e.ctid INTO v_row;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    v_last := set_config('duologue.last_send', p_handle::text || v_row::text, true);
    INSERT INTO duologue.message (queue_id, service_id, group_id, message_id, rank, priority, sequence, handle, contract_id, type, headers, body)
    SELECT v_lane.queue_id, v_lane.service_id, v_lane.group_id, p.id, 5 - v_lane.priority, v_lane.priority,
           v_lane.send_sequence + p.position, v_lane.far_handle, v_lane.contract_id, p_type, p_headers,
           substr(p_bodies, p.start, p.length)
    FROM (SELECT unnest(p_ids), unnest(p_starts), unnest(p_lengths), generate_series(0, cardinality(p_ids) - 1))
         p(id, start, length, position);
    RETURN duologue.wake(v_lane.queue_id);
END $$;


--
-- Name: forget_dialogs(uuid[], uuid[]); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.forget_dialogs(p_ended uuid[], p_gone uuid[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    DELETE FROM duologue.timer WHERE handle = ANY(p_ended);
    IF cardinality(p_gone) > 0 THEN
        DELETE FROM duologue.ending WHERE handle = ANY(p_gone);
        DELETE FROM duologue.endpoint WHERE handle = ANY(p_gone);
    END IF;
END $$;


--
-- Name: group_lock(uuid); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.group_lock(p_group uuid) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN uuid_hash_extended(p_group, (1685417825)::bigint);


--
-- Name: head(integer, uuid, integer, bigint, double precision); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.head(p_queue integer, p_group uuid, p_top_rank integer, p_floor bigint, p_now double precision) RETURNS TABLE(id bigint, priority integer, handle uuid, attempts integer, was_taken boolean)
    LANGUAGE sql STABLE
    AS $$
    SELECT m.id, m.priority, m.handle, m.attempts, NOT m.xmax = '0'::xid
    FROM duologue.message m
    WHERE m.queue_id = p_queue AND m.group_id = p_group AND (m.rank, m.id) >= (p_top_rank, p_floor)
      AND coalesce(m.expires_at > p_now, true)
    ORDER BY m.rank, m.id LIMIT 1
$$;


--
-- Name: key_lane(text, text); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.key_lane(p_service text, p_key text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN ((((length(p_service))::text || ':'::text) || p_service) || p_key);


--
-- Name: key_group(text, text); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.key_group(p_service text, p_key text) RETURNS uuid
    LANGUAGE sql STABLE
    RETURN (OVERLAY(OVERLAY("left"(encode(sha256(convert_to(duologue.key_lane(p_service, p_key), 'UTF8'::name)), 'hex'::text), 32) PLACING '8'::text FROM 13) PLACING '8'::text FROM 17))::uuid;


--
-- Name: lane_lock(text); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.lane_lock(p_lane text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended(p_lane, (1685417825)::bigint);


--
-- Name: lock_dialogs(uuid[], uuid[], uuid); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.lock_dialogs(p_handles uuid[], p_groups uuid[], p_lent uuid) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    v_held uuid[] := array_remove(ARRAY[p_lent], NULL);
    v_group uuid;
BEGIN
    LOOP
        FOR v_group IN
            (SELECT e.group_id FROM duologue.endpoint e
             WHERE e.handle = ANY(p_handles)
               -- Nobody else can see an endpoint that this transaction made, and locks are few.
               AND NOT (e.made_at = now() AND e.made_in IS NOT DISTINCT FROM pg_current_xact_id_if_assigned())
             UNION SELECT unnest(p_groups))
            EXCEPT SELECT unnest(v_held) ORDER BY 1
        LOOP
            PERFORM pg_advisory_xact_lock(duologue.group_lock(v_group));
            v_held := v_held || v_group;
        END LOOP;
        EXIT WHEN NOT FOUND;
    END LOOP;
END $$;


--
-- Name: lock_free_groups(integer, integer, integer, bigint, double precision, integer, integer, uuid[]); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.lock_free_groups(p_queue integer, p_levels integer, p_top_rank integer, p_floor bigint, p_now double precision, p_window integer, p_want integer, p_seen uuid[]) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: lock_messages(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.lock_messages() RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '0'
    AS $$
DECLARE
    v_spell text;
BEGIN
    FOREACH v_spell IN ARRAY '{100ms,250ms,500ms,1500ms,3s,5s}'::text[] LOOP
        BEGIN
            PERFORM set_config('lock_timeout', v_spell, true);
            LOCK TABLE duologue.message IN ACCESS EXCLUSIVE MODE;
            RETURN true;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    RETURN false;
END $$;


--
-- Name: lock_slot(integer, integer, boolean); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.lock_slot(p_queue integer, p_slots integer, p_past_transaction boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    FOR v_slot IN 1 .. p_slots LOOP
        IF (CASE WHEN p_past_transaction THEN pg_try_advisory_lock(p_queue + 1685500000, v_slot)
                 ELSE pg_try_advisory_xact_lock(p_queue + 1685500000, v_slot) END) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;


--
-- Name: notice(text, uuid); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.notice(p_found text, p_group uuid) RETURNS duologue.taken
    LANGUAGE plpgsql
    AS $$
DECLARE
    v_row duologue.taken;
BEGIN
    v_row.type := p_found;
    v_row.group_id := p_group;
    RETURN v_row;
END $$;


--
-- Name: now(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.now() RETURNS double precision
    LANGUAGE sql
    RETURN date_part('epoch'::text, clock_timestamp());


--
-- Name: numbers(text); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.numbers(p_json text) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT (json_array_elements_text((p_json)::json))::bigint AS json_array_elements_text;
END;


--
-- Name: post(text, bytea, text, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.post(service text, body bytea, key text DEFAULT NULL::text, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_id uuid := gen_random_uuid();
    v_type duologue.message_type := duologue.check_message(post.body, post.type, post.headers);
BEGIN
    IF post.service IS NULL OR length(post.service) NOT BETWEEN 1 AND 256 OR post.service = 'duologue/replies' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%L cannot be the service of a post', left(post.service, 80));
    ELSIF octet_length(post.key) > 1024 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the key is over the limit of 1,024 bytes; use a hash of it';
    END IF;
    IF v_type.validation = 'none' AND (
        SELECT duologue.enqueue_post(b.version, s.queue_id, s.id, s.name, s.post_priority, post.type, post.headers::text,
                                     NULL, v_id, coalesce(duologue.key_group(s.name, post.key), v_id), post.key, post.body)
        FROM duologue.service s, duologue.broker b WHERE s.name = post.service AND s.is_direct AND b.id = 1
    ) THEN
        RETURN v_id;
    END IF;
    PERFORM duologue.check_room();
    INSERT INTO duologue.transmission (message_id, to_service, type, headers, key, body, lane)
    VALUES (v_id, post.service, post.type, post.headers::text, post.key, post.body,
            coalesce(duologue.key_lane(post.service, post.key), v_id::text));
    PERFORM duologue.wake(0);
    RETURN v_id;
END $$;


--
-- Name: post(text, text, text, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.post(service text, body text, key text DEFAULT NULL::text, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.post(service, convert_to(body, 'UTF8'::name), key, type, headers);


--
-- Name: post(text, json, text, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.post(service text, body json, key text DEFAULT NULL::text, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.post(service, (body)::text, key, type, headers);


--
-- Name: post(text, jsonb, text, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.post(service text, body jsonb, key text DEFAULT NULL::text, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.post(service, (body)::text, key, type, headers);


--
-- Name: raise_floor(integer); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.raise_floor(p_queue integer) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: read_agenda(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.read_agenda() RETURNS TABLE(version bigint, now double precision, timers double precision, delayed double precision, expiries double precision, back_offs double precision, transmissions integer, holds integer)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$ BEGIN RETURN QUERY
SELECT b.version, duologue.now() AS now,
       (SELECT due_at FROM duologue.timer ORDER BY due_at LIMIT 1) AS timers,
       (SELECT due_at FROM duologue.delayed WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1) AS delayed,
       (SELECT expires_at FROM duologue.message WHERE expires_at IS NOT NULL ORDER BY expires_at LIMIT 1) AS expiries,
       (SELECT due_at FROM duologue.hold ORDER BY due_at LIMIT 1) AS back_offs,
       coalesce((SELECT 0 FROM duologue.transmission WHERE tried < b.version ORDER BY tried LIMIT 1),
                (SELECT 0 FROM duologue.transmission WHERE tried > b.version ORDER BY tried LIMIT 1)) AS transmissions,
       (SELECT 1 FROM duologue.hold LIMIT 1) AS holds
FROM duologue.broker b WHERE b.id = 1;
END $$;


--
-- Name: ending; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.ending (
    handle uuid NOT NULL,
    id bigint NOT NULL,
    code integer,
    description text,
    ended_at double precision DEFAULT duologue.now() NOT NULL
);


--
-- Name: endpoint; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.endpoint (
    handle uuid NOT NULL,
    conversation_id uuid NOT NULL,
    is_initiator boolean NOT NULL,
    group_id uuid NOT NULL,
    service_id integer NOT NULL,
    contract_id integer NOT NULL,
    far_service text NOT NULL,
    far_broker text,
    priority integer NOT NULL,
    lifetime double precision,
    own_state text NOT NULL,
    send_sequence bigint NOT NULL,
    purge_at double precision,
    made_in xid8 DEFAULT pg_current_xact_id() NOT NULL,
    made_at timestamp with time zone DEFAULT now() NOT NULL,
    security text,
    far_user text
)
WITH (fillfactor='80');


--
-- Name: read_dialogs(uuid[], uuid[], uuid); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.read_dialogs(p_handles uuid[], p_groups uuid[], p_lent uuid) RETURNS TABLE(version bigint, now double precision, is_bare boolean, far_broker text, own duologue.endpoint, fact duologue.ending)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    IF p_groups IS NOT NULL THEN
        PERFORM duologue.lock_dialogs(p_handles, p_groups, p_lent);
    END IF;
    LOCK TABLE duologue.message IN ACCESS SHARE MODE;  -- so that no service moves after we have read where it is
    RETURN QUERY
    SELECT (SELECT b.version FROM duologue.broker b WHERE b.id = 1), duologue.now(),
           s.handle = h AND coalesce(
               (SELECT 1 FROM duologue.message m WHERE m.handle = h LIMIT 1),
               (SELECT 1 FROM duologue.transmission t WHERE t.lane = h::text LIMIT 1),
               (SELECT 1 FROM duologue.retained r WHERE r.handle = h LIMIT 1),
               (SELECT 1 FROM duologue.hold o WHERE o.handle = h LIMIT 1)) IS NULL,
           coalesce((s.e).far_broker, (SELECT r.broker FROM duologue.far_side r WHERE r.handle = s.handle)), s.e,
           (SELECT x FROM duologue.ending x WHERE x.handle = s.handle ORDER BY x.code IS NULL, x.id LIMIT 1)
    FROM unnest(p_handles) h, LATERAL (
        SELECT e.handle, e FROM duologue.endpoint e
        WHERE e.conversation_id = (SELECT n.conversation_id FROM duologue.endpoint n WHERE n.handle = h) OFFSET 0) s;
END $$;


--
-- Name: receive(text, integer); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.receive(queue text, max_messages integer DEFAULT NULL::integer) RETURNS TABLE(id uuid, service text, type text, key text, handle uuid, group_id uuid, sequence bigint, headers json, enqueued_at timestamp with time zone, body bytea)
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_queue duologue.queue;
    v_version bigint;
    v_rows duologue.taken[];
BEGIN
    IF max_messages < 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'max_messages must be at least 1';
    END IF;
    LOOP
        SELECT b.version INTO v_version FROM duologue.broker b;
        SELECT * INTO v_queue FROM duologue.queue q WHERE lower(q.name) = lower(receive.queue) ORDER BY q.name <> receive.queue;
        IF NOT FOUND THEN
            RAISE undefined_object USING MESSAGE = format('there is no queue %L; make it with create_queue', receive.queue);
        ELSIF NOT v_queue.status THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = format('queue %L is disabled (9617)', v_queue.name);
        ELSIF v_queue.is_paused THEN
            RETURN;
        END IF;
        v_rows := ARRAY(SELECT t FROM duologue.take(v_version, v_queue.id, coalesce(max_messages, 2147483647), 1, NULL, NULL, false, NULL) t);
        EXIT WHEN cardinality(v_rows) = 0 OR v_rows[1].id IS NOT NULL;
        IF v_rows[1].type = 'i' THEN
            RAISE invalid_transaction_state USING MESSAGE = 'receiving needs the READ COMMITTED isolation level';
        END IF;
    END LOOP;
    IF v_queue.retention THEN
        INSERT INTO duologue.retained (id, enqueued_at, queue_id, service_id, group_id, message_id, rank, priority, sequence,
                                       handle, contract_id, attempts, type, key, headers, origin, body, status)
        SELECT t.id, t.enqueued_at, v_queue.id, t.service_id, t.group_id::uuid, t.message_id::uuid, t.rank, t.priority,
               t.sequence, t.handle::uuid, t.contract_id, t.attempts, t.type, t.key, t.headers, t.origin, t.body, 0
        FROM unnest(v_rows) t;
    END IF;
    IF v_queue.poison = 'disable' AND cardinality(v_rows) > 0 THEN
        DELETE FROM duologue.rollback r
        WHERE r.id IN (SELECT o.id FROM duologue.rollback o WHERE o.queue_id = v_queue.id FOR UPDATE SKIP LOCKED);
    END IF;
    INSERT INTO duologue.tally AS y (step, arrival_step, queue_id, writer, count)
    SELECT s.step, CASE WHEN t.enqueued_at / 5 < s.step - 180 THEN 0 ELSE floor(t.enqueued_at / 5) END, v_queue.id,
           pg_backend_pid(), count(*)
    FROM unnest(v_rows) t, floor(duologue.now() / 5) s(step) GROUP BY 1, 2
    ON CONFLICT ON CONSTRAINT tally_pkey DO UPDATE SET count = y.count + excluded.count;
    RETURN QUERY
    SELECT t.message_id::uuid, (SELECT s.name FROM duologue.service s WHERE s.id = t.service_id), t.type, t.key,
           t.handle::uuid, t.group_id::uuid, t.sequence, coalesce(t.headers, '{}')::json, to_timestamp(t.enqueued_at), t.body
    FROM unnest(v_rows) t;
END $$;


--
-- Name: refuse_late(uuid); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.refuse_late(p_handle uuid) RETURNS void
    LANGUAGE sql
    AS $$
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


--
-- Name: refuse_write(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.refuse_write() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE 'duologue.% can only be read; use Duologue''s verbs to change what it shows', TG_TABLE_NAME
    USING ERRCODE = 'wrong_object_type';
END $$;


--
-- Name: sees_commits(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.sees_commits() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (current_setting('transaction_isolation'::text) = ANY (ARRAY['read committed'::text, 'read uncommitted'::text]));


--
-- Name: send(uuid, bytea, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.send(handle uuid, body bytea, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_id uuid := gen_random_uuid();
    v_type duologue.message_type := duologue.check_message(send.body, send.type, send.headers);
    v_side duologue.endpoint;
BEGIN
    IF duologue.enqueue_sends(send.handle, send.type, send.headers::text, ARRAY[v_id], '{1}', ARRAY[length(send.body)], send.body) THEN
        RETURN v_id;
    END IF;
    PERFORM duologue.lock_dialogs(ARRAY[send.handle], '{}', NULL);
    SELECT * INTO v_side FROM duologue.endpoint e WHERE e.handle = send.handle AND e.own_state <> 'CD';
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('there is no conversation handle %L in this broker (8426)', send.handle);
    ELSIF v_side.own_state = 'DO' OR v_side.lifetime <= duologue.now()
          OR EXISTS (SELECT FROM duologue.ending x WHERE x.handle = send.handle) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('dialog %s has ended or failed (8429)', send.handle);
    ELSIF NOT EXISTS (SELECT FROM duologue.contract_usage u WHERE u.contract_id = v_side.contract_id AND u.type_id = v_type.id
                      AND CASE WHEN v_side.is_initiator THEN u.by_initiator ELSE u.by_target END) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('the contract does not let this side send %L (8431)', send.type);
    END IF;
    PERFORM duologue.check_room();
    UPDATE duologue.endpoint e SET own_state = 'CO', send_sequence = e.send_sequence + 1 WHERE e.handle = send.handle;
    INSERT INTO duologue.transmission (message_id, to_service, type, headers, body, expires_at, priority, handle,
                                       conversation_id, from_initiator, from_service, to_broker, contract, sequence, lane)
    VALUES (v_id, v_side.far_service, send.type, send.headers::text, send.body, v_side.lifetime, v_side.priority, send.handle,
            v_side.conversation_id, v_side.is_initiator, (SELECT s.name FROM duologue.service s WHERE s.id = v_side.service_id),
            v_side.far_broker, (SELECT c.name FROM duologue.contract c WHERE c.id = v_side.contract_id),
            v_side.send_sequence, send.handle::text);
    INSERT INTO duologue.retained (id, enqueued_at, queue_id, service_id, group_id, message_id, rank, priority, sequence,
                                   handle, contract_id, type, headers, body, status)
    SELECT 0, duologue.now(), q.id, s.id, v_side.group_id, v_id, 5 - v_side.priority, v_side.priority, v_side.send_sequence,
           send.handle, v_side.contract_id, send.type, send.headers::text, send.body, 3
    FROM duologue.service s JOIN duologue.queue q ON q.id = s.queue_id WHERE s.id = v_side.service_id AND q.retention;
    PERFORM duologue.wake(0);
    RETURN v_id;
END $$;


--
-- Name: send(uuid, text, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.send(handle uuid, body text, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.send(handle, convert_to(body, 'UTF8'::name), type, headers);


--
-- Name: send(uuid, json, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.send(handle uuid, body json, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.send(handle, (body)::text, type, headers);


--
-- Name: send(uuid, jsonb, text, jsonb); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.send(handle uuid, body jsonb, type text DEFAULT 'DEFAULT'::text, headers jsonb DEFAULT NULL::jsonb) RETURNS uuid
    LANGUAGE sql
    RETURN duologue.send(handle, (body)::text, type, headers);


--
-- Name: take(bigint, integer, integer, integer, uuid, uuid, boolean, integer); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.take(p_version bigint, p_queue integer, p_limit integer, p_groups integer, p_group uuid, p_handle uuid, p_careful boolean, p_slots integer) RETURNS SETOF duologue.taken
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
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


--
-- Name: tsql_guard(); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.tsql_guard() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('duologue.tsql_writing', true) IS DISTINCT FROM 'on' THEN
        RAISE EXCEPTION 'table % has a T-SQL trigger, which this write would bypass; write it through T-SQL', TG_TABLE_NAME;
    END IF;
    RETURN NULL;
END $$;


--
-- Name: wake(integer); Type: FUNCTION; Schema: duologue; Owner: -
--

CREATE FUNCTION duologue.wake(p_queue integer) RETURNS boolean
    LANGUAGE sql
    RETURN CASE WHEN pg_try_advisory_xact_lock_shared(1685417825, (p_queue % 64)) THEN true ELSE (pg_notify('duologue'::text, (p_queue)::text) IS NOT NULL) END;


--
-- Name: agenda; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.agenda AS
 SELECT read_agenda.version,
    read_agenda.now,
    read_agenda.timers,
    read_agenda.delayed,
    read_agenda.expiries,
    read_agenda.back_offs,
    read_agenda.transmissions,
    read_agenda.holds
   FROM duologue.read_agenda() read_agenda(version, now, timers, delayed, expiries, back_offs, transmissions, holds);


--
-- Name: beacon; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.beacon AS
 SELECT (pg_locks.objid)::text AS lock
   FROM pg_locks
  WHERE ((pg_locks.locktype = 'advisory'::text) AND (pg_locks.classid = (1685417827)::oid) AND (pg_locks.objsubid = 2) AND pg_locks.granted AND (pg_locks.database = ( SELECT pg_database.oid
           FROM pg_database
          WHERE (pg_database.datname = current_database()))));


--
-- Name: binding; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.binding (
    id integer NOT NULL,
    name text NOT NULL,
    service text NOT NULL,
    owner text NOT NULL,
    is_anonymous boolean NOT NULL
);


--
-- Name: broker; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.broker (
    id integer NOT NULL,
    version bigint NOT NULL,
    broker_id uuid NOT NULL,
    is_enabled boolean NOT NULL,
    next_object_id integer NOT NULL,
    levels integer NOT NULL,
    CONSTRAINT broker_id_check CHECK ((id = 1))
);


--
-- Name: certificate; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.certificate (
    id integer NOT NULL,
    name text NOT NULL,
    owner text NOT NULL,
    certificate bytea NOT NULL,
    private_key bytea,
    subject text NOT NULL,
    fingerprint text NOT NULL,
    starts_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    is_active boolean NOT NULL
);


--
-- Name: certificates; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.certificates AS
 SELECT certificate.name,
    certificate.id AS certificate_id,
    certificate.owner AS principal_name,
        CASE
            WHEN (certificate.private_key IS NULL) THEN 'NO_PRIVATE_KEY'::text
            ELSE 'ENCRYPTED_BY_MASTER_KEY'::text
        END AS pvt_key_encryption_type_desc,
    certificate.is_active AS is_active_for_begin_dialog,
    certificate.subject,
    to_timestamp(certificate.starts_at) AS start_date,
    to_timestamp(certificate.expires_at) AS expiry_date,
    certificate.fingerprint
   FROM duologue.certificate;


--
-- Name: connection; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.connection (
    node text NOT NULL,
    id integer NOT NULL,
    peer text,
    address text NOT NULL,
    is_accept boolean NOT NULL,
    state text NOT NULL,
    status text NOT NULL,
    cipher text,
    connected_at double precision NOT NULL,
    active_at double precision NOT NULL,
    bytes_sent bigint NOT NULL,
    bytes_received bigint NOT NULL,
    frames_sent bigint NOT NULL,
    frames_received bigint NOT NULL
);


--
-- Name: transport; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.transport (
    node text NOT NULL,
    host text NOT NULL,
    process_id integer NOT NULL,
    listen text,
    key_fault text,
    seen_at double precision NOT NULL
);


--
-- Name: transports; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.transports AS
 SELECT transport.node,
    transport.host,
    transport.process_id,
    transport.listen AS listener_address,
    transport.key_fault,
    to_timestamp(transport.seen_at) AS last_seen_time
   FROM duologue.transport
  WHERE (transport.seen_at > (duologue.now() - (15)::double precision));


--
-- Name: connections; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.connections AS
 SELECT c.node,
    c.id AS connection_id,
    c.peer AS principal_name,
    c.address,
    c.is_accept,
    c.state AS state_desc,
    c.status,
    c.cipher AS encryption_algorithm_desc,
    to_timestamp(c.connected_at) AS connect_time,
    to_timestamp(c.active_at) AS last_activity_time,
    c.bytes_sent AS total_bytes_sent,
    c.bytes_received AS total_bytes_received,
    c.frames_sent AS total_fragments_sent,
    c.frames_received AS total_fragments_received
   FROM (duologue.connection c
     JOIN duologue.transports t ON ((t.node = c.node)));


--
-- Name: contract; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.contract (
    id integer NOT NULL,
    name text NOT NULL
);


--
-- Name: contract_usage; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.contract_usage (
    contract_id integer NOT NULL,
    type_id integer NOT NULL,
    by_initiator boolean NOT NULL,
    by_target boolean NOT NULL
);


--
-- Name: endpoint_state; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.endpoint_state AS
 SELECT e.handle,
    e.conversation_id,
    e.is_initiator,
    e.group_id,
    e.service_id,
    e.contract_id,
    e.far_service,
    e.far_broker,
    e.priority,
    e.lifetime,
    e.own_state,
    e.send_sequence,
    e.purge_at,
    e.made_in,
    e.made_at,
    e.security,
    e.far_user,
    x.code,
    x.description,
        CASE
            WHEN (e.own_state <> ALL (ARRAY['SO'::text, 'CO'::text])) THEN e.own_state
            WHEN (x.code IS NOT NULL) THEN 'ER'::text
            WHEN (x.id IS NOT NULL) THEN 'DI'::text
            WHEN (e.lifetime <= duologue.now()) THEN 'ER'::text
            ELSE e.own_state
        END AS state
   FROM (duologue.endpoint e
     LEFT JOIN duologue.ending x ON (((x.handle = e.handle) AND (x.id = ( SELECT y.id
           FROM duologue.ending y
          WHERE (y.handle = e.handle)
          ORDER BY (y.code IS NULL), y.id
         LIMIT 1)))));


--
-- Name: far_side; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.far_side (
    handle uuid NOT NULL,
    broker text NOT NULL,
    receive_sequence bigint NOT NULL,
    inbound uuid
)
WITH (fillfactor='80');


--
-- Name: service; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.service (
    id integer NOT NULL,
    name text NOT NULL,
    queue_id integer NOT NULL,
    is_direct boolean NOT NULL,
    post_priority integer NOT NULL
);


--
-- Name: timer; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.timer (
    handle uuid NOT NULL,
    is_lifetime boolean NOT NULL,
    due_at double precision NOT NULL
);


--
-- Name: transmission; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.transmission (
    id bigint NOT NULL,
    enqueued_at double precision DEFAULT duologue.now() NOT NULL,
    due_at double precision,
    message_id uuid NOT NULL,
    to_service text NOT NULL,
    type text NOT NULL,
    headers text,
    key text,
    expires_at double precision,
    priority integer DEFAULT 5 NOT NULL,
    handle uuid,
    conversation_id uuid,
    from_initiator boolean,
    from_service text,
    to_broker text,
    contract text,
    sequence bigint,
    body bytea NOT NULL,
    lane text NOT NULL COLLATE pg_catalog."C",
    status text DEFAULT ''::text NOT NULL,
    tried bigint DEFAULT 0,
    stream text COLLATE pg_catalog."C"
)
WITH (vacuum_truncate='false', toast_tuple_target='8160');


--
-- Name: conversation_endpoints; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.conversation_endpoints AS
 SELECT e.handle AS conversation_handle,
    e.conversation_id,
    e.is_initiator,
    e.contract_id AS service_contract_id,
    e.group_id AS conversation_group_id,
    e.service_id,
    to_timestamp(e.lifetime) AS lifetime,
    e.state,
        CASE e.state
            WHEN 'SO'::text THEN 'STARTED_OUTBOUND'::text
            WHEN 'CO'::text THEN 'CONVERSING'::text
            WHEN 'DI'::text THEN 'DISCONNECTED_INBOUND'::text
            WHEN 'DO'::text THEN 'DISCONNECTED_OUTBOUND'::text
            WHEN 'ER'::text THEN 'ERROR'::text
            ELSE 'CLOSED'::text
        END AS state_desc,
    e.far_service,
    COALESCE(r.broker, e.far_broker, f.far_broker) AS far_broker_instance,
    NULL::integer AS principal_id,
    NULL::integer AS far_principal_id,
    NULL::uuid AS outbound_session_key_identifier,
    NULL::uuid AS inbound_session_key_identifier,
    to_timestamp(e.purge_at) AS security_timestamp,
    ( SELECT to_timestamp(t.due_at) AS to_timestamp
           FROM duologue.timer t
          WHERE ((t.handle = e.handle) AND (NOT t.is_lifetime))) AS dialog_timer,
    e.send_sequence,
    NULL::bytea AS last_send_tran_id,
        CASE
            WHEN (e.state = 'DO'::text) THEN e.send_sequence
            ELSE ('-1'::integer)::bigint
        END AS end_dialog_sequence,
    COALESCE(( SELECT w.sequence
           FROM duologue.transmission w
          WHERE (w.lane = (f.handle)::text)
          ORDER BY w.id
         LIMIT 1), f.send_sequence, r.receive_sequence, (
        CASE
            WHEN (e.state = 'SO'::text) THEN 0
            ELSE NULL::integer
        END)::bigint) AS receive_sequence,
    NULL::integer AS receive_sequence_frag,
    NULL::bigint AS system_sequence,
    NULL::bigint AS first_out_of_order_sequence,
    NULL::bigint AS last_out_of_order_sequence,
    NULL::integer AS last_out_of_order_frag,
    (e.service_id = 1) AS is_system,
    e.priority,
    s.name AS service_name,
    c.name AS service_contract_name,
    e.code AS error_code,
    e.description AS error_description
   FROM ((((duologue.endpoint_state e
     LEFT JOIN duologue.endpoint f ON (((f.conversation_id = e.conversation_id) AND (f.is_initiator = (NOT e.is_initiator)))))
     LEFT JOIN duologue.far_side r ON ((r.handle = e.handle)))
     LEFT JOIN duologue.service s ON ((s.id = e.service_id)))
     LEFT JOIN duologue.contract c ON ((c.id = e.contract_id)));


--
-- Name: conversation_groups; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.conversation_groups AS
 SELECT DISTINCT endpoint.group_id AS conversation_group_id,
    endpoint.service_id,
    (endpoint.service_id = 1) AS is_system
   FROM duologue.endpoint
  WHERE (endpoint.own_state <> 'CD'::text);


--
-- Name: priority; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.priority (
    id integer NOT NULL,
    name text NOT NULL,
    contract_id integer,
    service_id integer,
    remote_service text,
    level integer NOT NULL
);


--
-- Name: conversation_priorities; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.conversation_priorities AS
 SELECT priority.id AS priority_id,
    priority.name,
    priority.contract_id AS service_contract_id,
    priority.service_id AS local_service_id,
    priority.remote_service AS remote_service_name,
    priority.level AS priority
   FROM duologue.priority;


--
-- Name: credential; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.credential (
    name text NOT NULL,
    certificate bytea NOT NULL,
    private_key bytea NOT NULL
);


--
-- Name: databases; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.databases AS
 SELECT (current_database())::text AS name,
    broker.broker_id AS service_broker_guid,
    broker.is_enabled AS is_broker_enabled,
    false AS is_honor_broker_priority_on
   FROM duologue.broker
  WHERE (broker.id = 1);


--
-- Name: dedupe; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.dedupe (
    service text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    message_id uuid NOT NULL,
    purge_at double precision NOT NULL
);


--
-- Name: delayed; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.delayed (
    id bigint NOT NULL,
    enqueued_at double precision DEFAULT duologue.now() NOT NULL,
    due_at double precision,
    message_id uuid NOT NULL,
    to_service text NOT NULL,
    type text NOT NULL,
    headers text,
    key text,
    expires_at double precision,
    priority integer DEFAULT 5 NOT NULL,
    handle uuid,
    conversation_id uuid,
    from_initiator boolean,
    from_service text,
    to_broker text,
    contract text,
    sequence bigint,
    body bytea NOT NULL
);


--
-- Name: delayed_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.delayed ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.delayed_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: delayed_messages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.delayed_messages AS
 SELECT delayed.message_id,
    delayed.to_service AS to_service_name,
    delayed.type AS message_type_name,
    delayed.key AS message_key,
    delayed.headers,
    delayed.body AS message_body,
    to_timestamp(delayed.enqueued_at) AS enqueue_time,
    to_timestamp(delayed.due_at) AS due_time,
    to_timestamp(delayed.expires_at) AS expiry_time
   FROM duologue.delayed;


--
-- Name: delivered; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.delivered (
    id bigint NOT NULL
);


--
-- Name: divergence; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.divergence (
    stream uuid NOT NULL,
    service text NOT NULL,
    broker text NOT NULL,
    is_sender boolean NOT NULL,
    is_own boolean,
    noticed_at double precision NOT NULL,
    is_accepted boolean NOT NULL,
    origin text,
    compared_to text,
    purge_at double precision
);


--
-- Name: node; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.node (
    id uuid NOT NULL,
    host text NOT NULL,
    process_id bigint NOT NULL,
    started_at double precision NOT NULL,
    lock text,
    alive_until double precision
)
WITH (fillfactor='20');


--
-- Name: nodes; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.nodes AS
 SELECT node.id AS node_id,
    node.host,
    node.process_id,
    to_timestamp(node.started_at) AS start_time
   FROM duologue.node
  WHERE ((node.lock IN ( SELECT beacon.lock
           FROM duologue.beacon)) OR (node.alive_until > duologue.now()));


--
-- Name: queue; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.queue (
    id integer NOT NULL,
    name text NOT NULL,
    status boolean NOT NULL,
    retention boolean NOT NULL,
    poison text NOT NULL,
    max_readers integer,
    is_paused boolean NOT NULL
);


--
-- Name: reader; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.reader (
    node_id uuid NOT NULL,
    queue_id integer NOT NULL,
    name text NOT NULL,
    concurrency integer NOT NULL,
    busy integer NOT NULL,
    waiting integer NOT NULL,
    activated_at double precision,
    empty_at double precision,
    failure text,
    failed_at double precision
)
WITH (fillfactor='20');


--
-- Name: queue_readers; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.queue_readers AS
 SELECT r.queue_id,
    q.name AS queue_name,
    r.name AS procedure_name,
    n.node_id,
    n.host,
    n.process_id,
    r.concurrency,
    r.busy AS tasks,
    r.waiting AS tasks_waiting,
    to_timestamp(r.activated_at) AS last_activated_time,
    to_timestamp(r.empty_at) AS last_empty_rowset_time,
    r.failure,
    to_timestamp(r.failed_at) AS failure_time
   FROM ((duologue.reader r
     JOIN duologue.nodes n USING (node_id))
     JOIN duologue.queue q ON ((q.id = r.queue_id)));


--
-- Name: dm_broker_activated_tasks; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.dm_broker_activated_tasks AS
 SELECT r.process_id AS spid,
    1 AS database_id,
    r.queue_id,
    r.procedure_name,
    NULL::integer AS execute_as,
    r.queue_name,
    r.node_id,
    r.host
   FROM duologue.queue_readers r,
    LATERAL generate_series(1, r.tasks) generate_series(generate_series);


--
-- Name: floor; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.floor (
    queue_id integer NOT NULL,
    id bigint DEFAULT 0 NOT NULL,
    settled_id bigint DEFAULT 0 NOT NULL,
    mark_id bigint DEFAULT 0 NOT NULL,
    mark_xid xid8 DEFAULT '0'::xid8 NOT NULL
)
WITH (fillfactor='20');


--
-- Name: queuing_order; Type: SEQUENCE; Schema: duologue; Owner: -
--

CREATE SEQUENCE duologue.queuing_order
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: message; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.message (
    id bigint DEFAULT 
CASE
    WHEN (pg_current_xact_id() IS NOT NULL) THEN nextval('duologue.queuing_order'::regclass)
    ELSE NULL::bigint
END NOT NULL,
    enqueued_at double precision DEFAULT duologue.now() NOT NULL,
    queue_id integer NOT NULL,
    service_id integer NOT NULL,
    group_id uuid NOT NULL,
    message_id uuid NOT NULL,
    rank integer NOT NULL,
    priority integer NOT NULL,
    sequence bigint,
    expires_at double precision,
    handle uuid,
    contract_id integer,
    attempts integer,
    type text NOT NULL,
    key text,
    headers text,
    origin text,
    body bytea NOT NULL
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0.05', toast_tuple_target='8160');


--
-- Name: notice; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.notice (
    notification_id integer NOT NULL,
    handle uuid,
    notified_at double precision,
    priority integer,
    message bigint
);


--
-- Name: notification; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.notification (
    id integer NOT NULL,
    name text NOT NULL,
    queue_id integer NOT NULL,
    on_activation boolean NOT NULL,
    on_disabled boolean NOT NULL,
    service text NOT NULL,
    broker uuid,
    created_at double precision NOT NULL
);


--
-- Name: ready_queue; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.ready_queue AS
 SELECT q.id
   FROM duologue.queue q
  WHERE (q.status AND (NOT q.is_paused) AND (( SELECT 1
           FROM generate_series(1, 10) level(level),
            LATERAL ( SELECT
                   FROM duologue.message m_1
                  WHERE ((m_1.queue_id = q.id) AND (m_1.priority = level.level) AND (m_1.id >= COALESCE(( SELECT f.id
                           FROM duologue.floor f
                          WHERE (f.queue_id = q.id)), (0)::bigint)))
                  ORDER BY m_1.id DESC
                 LIMIT 1) m
         LIMIT 1) IS NOT NULL));


--
-- Name: dm_broker_queue_monitors; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.dm_broker_queue_monitors AS
 SELECT 1 AS database_id,
    q.id AS queue_id,
        CASE
            WHEN (r.failure IS NOT NULL) THEN 'NOTIFIED'::text
            WHEN (r.tasks > 0) THEN 'RECEIVES_OCCURRING'::text
            WHEN e.is_unread THEN 'NOTIFIED'::text
            WHEN ((e.notified_at IS NOT NULL) AND (q.id IN ( SELECT ready_queue.id
               FROM duologue.ready_queue))) THEN 'RECEIVES_OCCURRING'::text
            ELSE 'INACTIVE'::text
        END AS state,
    r.last_empty_rowset_time,
    GREATEST(r.last_activated_time, to_timestamp(e.notified_at)) AS last_activated_time,
    COALESCE(r.tasks_waiting, 0) AS tasks_waiting,
    q.name AS queue_name,
    COALESCE(r.nodes, 0) AS nodes,
    COALESCE(r.tasks, 0) AS tasks,
    r.failure
   FROM ((duologue.queue q
     LEFT JOIN ( SELECT queue_readers.queue_id,
            (count(*))::integer AS nodes,
            (sum(queue_readers.tasks))::integer AS tasks,
            (sum(queue_readers.tasks_waiting))::integer AS tasks_waiting,
            max(queue_readers.last_activated_time) AS last_activated_time,
            max(queue_readers.last_empty_rowset_time) AS last_empty_rowset_time,
            max(queue_readers.failure) AS failure
           FROM duologue.queue_readers
          GROUP BY queue_readers.queue_id) r ON ((r.queue_id = q.id)))
     LEFT JOIN ( SELECT n.queue_id,
            max(s.notified_at) AS notified_at,
            bool_or((EXISTS ( SELECT
                   FROM duologue.message m
                  WHERE ((m.queue_id = n.queue_id) AND (m.priority = s.priority) AND (m.id = s.message))))) AS is_unread
           FROM (duologue.notification n
             LEFT JOIN duologue.notice s ON ((s.notification_id = n.id)))
          WHERE n.on_activation
          GROUP BY n.queue_id) e ON ((e.queue_id = q.id)))
  WHERE ((r.queue_id IS NOT NULL) OR (e.queue_id IS NOT NULL));


--
-- Name: ending_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.ending ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.ending_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: event; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.event (
    id bigint NOT NULL,
    happened_at double precision DEFAULT duologue.now() NOT NULL,
    class_id integer NOT NULL,
    class_name text NOT NULL,
    subclass text NOT NULL,
    is_fault boolean NOT NULL,
    detail text NOT NULL,
    number integer,
    service text,
    peer text,
    conversation_id uuid,
    sequence bigint
);


--
-- Name: event_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.event ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.event_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: event_notifications; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.event_notifications AS
 SELECT n.name,
    n.id AS object_id,
    1 AS parent_class,
    'OBJECT_OR_COLUMN'::text AS parent_class_desc,
    n.queue_id AS parent_id,
    to_timestamp(n.created_at) AS create_date,
    to_timestamp(n.created_at) AS modify_date,
    n.service AS service_name,
    (COALESCE(n.broker, b.broker_id))::text AS broker_instance,
    NULL::integer AS principal_id,
    NULL::bytea AS creator_sid,
    q.name AS queue_name,
    n.on_activation AS is_for_queue_activation,
    n.on_disabled AS is_for_queue_disabled
   FROM ((duologue.notification n
     JOIN duologue.queue q ON ((q.id = n.queue_id)))
     CROSS JOIN duologue.broker b);


--
-- Name: events; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.events AS
 SELECT event.id AS event_sequence,
    to_timestamp(event.happened_at) AS start_time,
    event.class_id AS event_class,
    event.class_name AS event_name,
    event.subclass AS event_subclass,
    event.is_fault,
    event.detail AS text_data,
    event.number AS error,
    event.service AS service_name,
    event.peer,
    event.conversation_id,
    event.sequence AS message_sequence_number
   FROM duologue.event;


--
-- Name: format; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.format (
    id integer NOT NULL,
    version integer NOT NULL,
    CONSTRAINT format_id_check CHECK ((id = 1))
);


--
-- Name: forwarded; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.forwarded (
    node text NOT NULL,
    id integer NOT NULL,
    to_service text,
    to_broker text,
    from_service text,
    from_broker text,
    is_initiator boolean,
    hop text NOT NULL,
    hops integer NOT NULL,
    time_to_live double precision NOT NULL,
    time_consumed double precision NOT NULL,
    size integer NOT NULL
);


--
-- Name: forwarded_messages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.forwarded_messages AS
 SELECT f.node,
    f.to_service AS to_service_name,
    f.to_broker AS to_broker_instance,
    f.from_service AS from_service_name,
    f.from_broker AS from_broker_instance,
    f.is_initiator,
    f.hop AS adjacent_broker_address,
    f.hops AS hops_remaining,
    f.time_to_live,
    f.time_consumed,
    f.size
   FROM (duologue.forwarded f
     JOIN duologue.transports t ON ((t.node = f.node)));


--
-- Name: hold; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.hold (
    queue_id integer NOT NULL,
    group_id uuid NOT NULL,
    rank integer NOT NULL,
    message bigint NOT NULL,
    service_id integer NOT NULL,
    handle uuid,
    due_at double precision,
    held_at double precision NOT NULL,
    error text NOT NULL
);


--
-- Name: inbound; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.inbound (
    id uuid NOT NULL,
    received bigint NOT NULL,
    last_parcel text NOT NULL,
    cut text,
    origin text NOT NULL,
    from_broker text NOT NULL,
    to_service text NOT NULL,
    status text NOT NULL,
    stray_of text,
    purge_at double precision
)
WITH (fillfactor='20');


--
-- Name: last_reader; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.last_reader (
    queue_id integer NOT NULL,
    name text NOT NULL
);


--
-- Name: lineage; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.lineage (
    id integer NOT NULL,
    place text NOT NULL,
    step bigint NOT NULL,
    seed uuid,
    held text,
    promoted_at double precision,
    replayed_to double precision,
    accepts_until double precision,
    CONSTRAINT lineage_id_check CHECK ((id = 1))
);


--
-- Name: master_key; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.master_key (
    id integer NOT NULL,
    guid uuid NOT NULL,
    created_at double precision NOT NULL,
    has_password boolean NOT NULL,
    locks text NOT NULL,
    CONSTRAINT master_key_id_check CHECK ((id = 1))
);


--
-- Name: member; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.member (
    id integer NOT NULL,
    name text NOT NULL,
    place text NOT NULL,
    broker text NOT NULL,
    is_ours boolean NOT NULL
);


--
-- Name: message_type_xml_schema_collection_usages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.message_type_xml_schema_collection_usages AS
 SELECT message_type.id AS message_type_id,
    message_type.id AS xml_collection_id
   FROM duologue.message_type
  WHERE (message_type.schemas IS NOT NULL);


--
-- Name: network; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.network (
    id integer NOT NULL,
    database_name text,
    msdb text,
    listen text,
    forwarding boolean NOT NULL,
    forward_bytes bigint NOT NULL,
    max_transmission bigint,
    trace_until double precision,
    was_routed boolean DEFAULT false NOT NULL,
    CONSTRAINT network_id_check CHECK ((id = 1))
);


--
-- Name: open_lane; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.open_lane AS
 SELECT e.ctid AS row_id,
    e.handle,
    t.name AS type,
    e.group_id AS own_group,
    e.contract_id,
    e.send_sequence,
    f.handle AS far_handle,
    f.group_id,
    f.service_id,
    f.priority,
    s.queue_id
   FROM ((((duologue.endpoint e
     JOIN duologue.endpoint f ON (((f.conversation_id = e.conversation_id) AND (f.is_initiator = (NOT e.is_initiator)))))
     JOIN duologue.service s ON ((s.id = f.service_id)))
     CROSS JOIN duologue.message_type t)
     JOIN duologue.contract_usage u ON (((u.contract_id = e.contract_id) AND (u.type_id = t.id))))
  WHERE ((e.own_state = 'CO'::text) AND (f.own_state = 'CO'::text) AND s.is_direct AND (t.validation = 'none'::text) AND
        CASE
            WHEN e.is_initiator THEN u.by_initiator
            ELSE u.by_target
        END AND ((e.lifetime IS NULL) OR (e.lifetime > duologue.now())) AND (NOT ( SELECT ( SELECT q.retention
                   FROM duologue.queue q
                  WHERE (q.id = o.queue_id)) AS retention
           FROM duologue.service o
          WHERE (o.id = e.service_id))) AND (( SELECT 1
           FROM duologue.ending x
          WHERE (x.handle = ANY (ARRAY[e.handle, f.handle]))
         LIMIT 1) IS NULL) AND (( SELECT 1
           FROM duologue.transmission w
          WHERE (w.lane = (e.handle)::text)
         LIMIT 1) IS NULL));


--
-- Name: outbound; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.outbound (
    name text NOT NULL COLLATE pg_catalog."C",
    id uuid NOT NULL,
    broker text,
    acknowledged bigint NOT NULL,
    last_parcel text NOT NULL,
    owner text NOT NULL,
    status text NOT NULL,
    is_broken boolean NOT NULL,
    heard text NOT NULL,
    session_key uuid,
    seed uuid
)
WITH (fillfactor='20');


--
-- Name: parcel; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.parcel (
    stream text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    id uuid NOT NULL,
    size integer NOT NULL,
    row_ids text NOT NULL
);


--
-- Name: parked_messages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.parked_messages AS
 SELECT q.name AS queue_name,
    h.group_id AS conversation_group_id,
    m.handle AS conversation_handle,
    m.message_id,
    m.key AS message_key,
    m.type AS message_type_name,
    m.headers,
    m.body AS message_body,
    COALESCE(m.attempts, 0) AS attempts,
    h.error,
    to_timestamp(h.held_at) AS parked_time,
    ( SELECT count(*) AS count
           FROM duologue.message d
          WHERE ((d.queue_id = ANY (ARRAY[h.queue_id, (- h.queue_id)])) AND (d.group_id = h.group_id))) AS depth
   FROM ((duologue.hold h
     CROSS JOIN duologue.message m)
     CROSS JOIN duologue.queue q)
  WHERE ((h.due_at IS NULL) AND (q.id = h.queue_id) AND ((m.queue_id = h.queue_id) OR (m.queue_id = (- h.queue_id))) AND (m.group_id = h.group_id) AND (m.rank = h.rank) AND (m.id = h.message));


--
-- Name: peer; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.peer (
    id integer NOT NULL,
    name text NOT NULL,
    certificate bytea NOT NULL,
    address text,
    broker text,
    may_connect boolean NOT NULL,
    joining text,
    invitation text
);


--
-- Name: retained; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.retained (
    serial bigint NOT NULL,
    id bigint NOT NULL,
    enqueued_at double precision NOT NULL,
    queue_id integer NOT NULL,
    service_id integer NOT NULL,
    group_id uuid NOT NULL,
    message_id uuid NOT NULL,
    rank integer NOT NULL,
    priority integer NOT NULL,
    sequence bigint,
    expires_at double precision,
    handle uuid,
    contract_id integer,
    attempts integer,
    type text NOT NULL,
    key text,
    headers text,
    origin text,
    body bytea NOT NULL,
    status integer NOT NULL,
    retained_at double precision DEFAULT duologue.now() NOT NULL
);


--
-- Name: service_message_types; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_message_types AS
 SELECT message_type.name,
    message_type.id AS message_type_id,
    NULL::integer AS principal_id,
        CASE message_type.validation
            WHEN 'empty'::text THEN 'E'::text
            WHEN 'xml'::text THEN 'X'::text
            WHEN 'json'::text THEN 'J'::text
            ELSE 'N'::text
        END AS validation,
        CASE message_type.validation
            WHEN 'none'::text THEN 'BINARY'::text
            ELSE upper(message_type.validation)
        END AS validation_desc,
        CASE
            WHEN (message_type.schemas IS NOT NULL) THEN message_type.id
            ELSE NULL::integer
        END AS xml_collection_id
   FROM duologue.message_type;


--
-- Name: queue_messages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.queue_messages AS
 SELECT m.queue_name,
    m.status,
    m.priority,
    m.id AS queuing_order,
    m.group_id AS conversation_group_id,
    m.handle AS conversation_handle,
    m.sequence AS message_sequence_number,
    ( SELECT s.name
           FROM duologue.service s
          WHERE (s.id = m.service_id)) AS service_name,
    m.service_id,
    ( SELECT c.name
           FROM duologue.contract c
          WHERE (c.id = m.contract_id)) AS service_contract_name,
    m.contract_id AS service_contract_id,
    m.type AS message_type_name,
    ( SELECT t.id
           FROM duologue.message_type t
          WHERE (t.name = m.type)) AS message_type_id,
    ( SELECT t.validation
           FROM duologue.service_message_types t
          WHERE (t.name = m.type)) AS validation,
    m.body AS message_body,
    to_timestamp(m.enqueued_at) AS message_enqueue_time,
    m.queue_id,
    m.message_id,
    m.key AS message_key,
    m.headers,
    m.origin,
    COALESCE(m.attempts, 0) AS attempts
   FROM ( SELECT q.name AS queue_name,
            q.id AS queue_id,
            1 AS status,
            r.id,
            r.priority,
            r.group_id,
            r.handle,
            r.sequence,
            r.service_id,
            r.contract_id,
            r.type,
            r.body,
            r.enqueued_at,
            r.message_id,
            r.key,
            r.headers,
            r.origin,
            r.attempts
           FROM (duologue.queue q
             CROSS JOIN duologue.message r)
          WHERE ((r.queue_id = q.id) OR (r.queue_id = (- q.id)))
        UNION ALL
         SELECT q.name,
            q.id,
            r.status,
            r.id,
            r.priority,
            r.group_id,
            r.handle,
            r.sequence,
            r.service_id,
            r.contract_id,
            r.type,
            r.body,
            r.enqueued_at,
            r.message_id,
            r.key,
            r.headers,
            r.origin,
            r.attempts
           FROM (duologue.queue q
             CROSS JOIN duologue.retained r)
          WHERE (r.queue_id = q.id)) m
  WHERE (m.queue_id <> 1);


--
-- Name: refusal; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.refusal (
    id bigint NOT NULL,
    refused_at double precision DEFAULT duologue.now() NOT NULL,
    message_id uuid NOT NULL,
    service text,
    handle uuid,
    type text NOT NULL,
    key text,
    headers text,
    number integer,
    reason text NOT NULL,
    body bytea NOT NULL
);


--
-- Name: refusal_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.refusal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.refusal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: refused_messages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.refused_messages AS
 SELECT refusal.id AS refusal_order,
    to_timestamp(refusal.refused_at) AS refused_time,
    refusal.message_id,
    refusal.service AS service_name,
    refusal.handle AS conversation_handle,
    refusal.type AS message_type_name,
    refusal.key AS message_key,
    refusal.headers,
    refusal.body AS message_body,
    refusal.number AS error_number,
    refusal.reason
   FROM duologue.refusal;


--
-- Name: remote_service_bindings; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.remote_service_bindings AS
 SELECT binding.name,
    binding.id AS remote_service_binding_id,
    binding.service AS remote_service_name,
    binding.owner AS remote_principal_name,
    binding.is_anonymous AS is_anonymous_on
   FROM duologue.binding;


--
-- Name: retained_serial_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.retained ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.retained_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: rollback; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.rollback (
    id bigint NOT NULL,
    queue_id integer NOT NULL
);


--
-- Name: rollback_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.rollback ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.rollback_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: route; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.route (
    id integer NOT NULL,
    name text NOT NULL,
    service text,
    broker text,
    address text NOT NULL,
    mirror text,
    expires_at double precision
);


--
-- Name: routes; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.routes AS
 SELECT route.name,
    route.id AS route_id,
    route.service AS remote_service_name,
    route.broker AS broker_instance,
    to_timestamp(route.expires_at) AS lifetime,
    route.address,
    route.mirror AS mirror_address
   FROM duologue.route;


--
-- Name: send_grant; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.send_grant (
    service text NOT NULL,
    peer text NOT NULL
);


--
-- Name: service_contract_message_usages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_contract_message_usages AS
 SELECT contract_usage.contract_id AS service_contract_id,
    contract_usage.type_id AS message_type_id,
    contract_usage.by_initiator AS is_sent_by_initiator,
    contract_usage.by_target AS is_sent_by_target
   FROM duologue.contract_usage;


--
-- Name: service_usage; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.service_usage (
    service_id integer NOT NULL,
    contract_id integer NOT NULL
);


--
-- Name: service_contract_usages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_contract_usages AS
 SELECT service_usage.service_id,
    service_usage.contract_id AS service_contract_id
   FROM duologue.service_usage;


--
-- Name: service_contracts; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_contracts AS
 SELECT contract.name,
    contract.id AS service_contract_id,
    NULL::integer AS principal_id
   FROM duologue.contract;


--
-- Name: service_owner; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.service_owner (
    service_id integer NOT NULL,
    owner text NOT NULL
);


--
-- Name: services; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.services AS
 SELECT service.name,
    service.id AS service_id,
    NULL::integer AS principal_id,
    service.queue_id AS service_queue_id
   FROM duologue.service
  WHERE (service.queue_id <> 1);


--
-- Name: service_queue_usages; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_queue_usages AS
 SELECT services.service_id,
    services.service_queue_id
   FROM duologue.services;


--
-- Name: service_queues; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.service_queues AS
 SELECT queue.name,
    queue.id AS object_id,
    NULL::integer AS principal_id,
    'SQ'::text AS type,
    'SERVICE_QUEUE'::text AS type_desc,
    false AS is_ms_shipped,
    queue.max_readers,
    NULL::text AS activation_procedure,
    NULL::integer AS execute_as_principal_id,
    false AS is_activation_enabled,
    (queue.status AND (NOT queue.is_paused)) AS is_receive_enabled,
    queue.status AS is_enqueue_enabled,
    queue.retention AS is_retention_enabled,
    (queue.poison <> 'off'::text) AS is_poison_message_handling_enabled,
    queue.poison,
    queue.is_paused
   FROM duologue.queue
  WHERE (queue.id <> 1);


--
-- Name: session_key; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.session_key (
    id uuid NOT NULL,
    is_own boolean NOT NULL,
    service text NOT NULL,
    recipient text NOT NULL,
    signer text NOT NULL,
    far_user text,
    wrapped bytea NOT NULL,
    signature bytea NOT NULL,
    secret bytea NOT NULL,
    used_at double precision NOT NULL
);


--
-- Name: spread; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.spread (
    service text NOT NULL,
    brokers text NOT NULL
);


--
-- Name: suspect; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.suspect (
    message bigint NOT NULL,
    queue_id integer NOT NULL,
    group_id uuid NOT NULL,
    rank integer NOT NULL,
    deaths integer NOT NULL
);


--
-- Name: tally; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.tally (
    step bigint NOT NULL,
    arrival_step bigint NOT NULL,
    queue_id integer NOT NULL,
    writer integer NOT NULL,
    count bigint NOT NULL
)
WITH (fillfactor='50', vacuum_truncate='false');


--
-- Name: transmission_id_seq; Type: SEQUENCE; Schema: duologue; Owner: -
--

ALTER TABLE duologue.transmission ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME duologue.transmission_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: transmission_queue; Type: VIEW; Schema: duologue; Owner: -
--

CREATE VIEW duologue.transmission_queue AS
 SELECT t.handle AS conversation_handle,
    t.to_service AS to_service_name,
    t.to_broker AS to_broker_instance,
    t.from_service AS from_service_name,
    t.contract AS service_contract_name,
    to_timestamp(t.enqueued_at) AS enqueue_time,
    t.sequence AS message_sequence_number,
    t.type AS message_type_name,
    (t.type = 'http://schemas.microsoft.com/SQL/ServiceBroker/Error'::text) AS is_conversation_error,
    (t.type = 'http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog'::text) AS is_end_of_dialog,
    t.body AS message_body,
        CASE ( SELECT e.state
               FROM duologue.endpoint_state e
              WHERE ((e.handle = t.handle) AND (t.type <> 'http://schemas.microsoft.com/SQL/ServiceBroker/Error'::text)))
            WHEN 'DI'::text THEN 'The far side has ended the dialog, so this will not be sent (9779)'::text
            WHEN 'ER'::text THEN 'The dialog has received an error, so this will not be sent (9784)'::text
            ELSE COALESCE(( SELECT o.status
               FROM duologue.outbound o
              WHERE (o.name = t.stream)), t.status)
        END AS transmission_status,
    t.priority,
    t.id AS transmission_order,
    t.message_id,
    t.key AS message_key,
    t.headers
   FROM duologue.transmission t;


--
-- Name: tsql_object; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.tsql_object (
    key text NOT NULL,
    entry text NOT NULL
);


--
-- Name: tsql_state; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.tsql_state (
    id integer NOT NULL,
    version bigint NOT NULL,
    last_id integer NOT NULL,
    CONSTRAINT tsql_state_id_check CHECK ((id = 1))
);


--
-- Name: user_grant; Type: TABLE; Schema: duologue; Owner: -
--

CREATE TABLE duologue.user_grant (
    service text NOT NULL,
    grantee text NOT NULL,
    is_granted boolean NOT NULL
);


--
-- Name: 1000000001_identity; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public."1000000001_identity"
    START WITH 1
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


--
-- Name: greetings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.greetings (
    id integer DEFAULT nextval('public."1000000001_identity"'::regclass) NOT NULL,
    said text
);


--
-- Data for Name: binding; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.binding (id, name, service, owner, is_anonymous) FROM stdin;
\.


--
-- Data for Name: broker; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.broker (id, version, broker_id, is_enabled, next_object_id, levels) FROM stdin;
1	3298077211742611237	cb5f4ae8-58f0-47ca-8185-42f20a136007	t	65555	32
\.


--
-- Data for Name: certificate; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.certificate (id, name, owner, certificate, private_key, subject, fingerprint, starts_at, expires_at, is_active) FROM stdin;
65536	sqlite	sqlite	\\x3082032830820210a003020102021469f09a7593189ea4d4ba69f09ef3b7e28f0eb00b300d06092a864886f70d01010b05003044310f300d06035504030c0673716c6974653131302f060355042e1328623663383965356231396464363536633063633235633630643637616332386663313835333534313020170d3030303130313030303030305a180f32323030303130313030303030305a3044310f300d06035504030c0673716c6974653131302f060355042e13286236633839653562313964643635366330636332356336306436376163323866633138353335343130820122300d06092a864886f70d01010105000382010f003082010a0282010100958443affec0bdbc263c049279478cccacdca0edcaf903458e30b1ef416d65c27ab50cb2e4a143f677f4c0e10b02d2ffdc4a764c226484bbfe798d5a67b2acc9790e40a220c6d4c2d176b4a86a0da81bc622741d9345500a355e47360a92df565b35187eafb27c77b4861c74159594100bfb0566ec92b6dfadca346aeca9dfa2524c048bfadabb551b89b72c29da2ca4a6626ce83d5c14cf56e8092bd62a0748d814a5e745e060d0c405d085442960848c20ebbe329a5fb3376840f5b5592e0f4e83c02fbf0dcc12ea9d319b925dee85e6c03639ac57b99b94e3bf5b103ece0fe79cea745571b8bd426f26c5c3ceb5cd34fbca8c8cd23c008e82d60b170ae7350203010001a310300e300c0603551d130101ff04023000300d06092a864886f70d01010b0500038201010062588eb0ab6ce800b9f263427e9d9e4b43f0a1993db2807d733600b7e25383510b5745fe4e0d7063454a1d5c17b0d19517f4e42794098bb5c4c9371dfaf044fec579ac343f050a32c66b4bc5d2f5cc709baa29f1d15f7ddd6b7512b29af581b6b6b46011348723eaae03cc3a9d2580d71fba04ed8c74cec303507361383628787a2a39b1270f3231d792760029997e1299732aa63c21d59c627088c45488a81496737188b13160f7a58d89501683ef26f425c9fa442f7d0d20905902840512bd2076bb912e6ec49859df1f7b25cf6925e96527120b996fb3b3a05b6477ccaa9c34433fe2fe5c1491163c12788546f56c782d83127ee1419acc6cc69610d19a32	\N	sqlite	99fd2d6356d16620cba126c0bde431219ca66568d9f652a6459ddd21d6dbdfbd	946684800	7258118400	t
65539	postgres	dbo	\\x3082032c30820214a003020102021478033ae1bda07585de3836bd0b20c41956f6c7c6300d06092a864886f70d01010b050030463111300f06035504030c08706f7374677265733131302f060355042e1328626634363237353439323266656164306262623333623566333936666166626239313830313865333020170d3030303130313030303030305a180f32323030303130313030303030305a30463111300f06035504030c08706f7374677265733131302f060355042e13286266343632373534393232666561643062626233336235663339366661666262393138303138653330820122300d06092a864886f70d01010105000382010f003082010a0282010100b76b642dd2854620f3e3c3ff866d8b2c91bd002a8407b297f458021a5df8610c05878476caf440d3012ccfaaebbc524f138d494f3ced9aea416ddb120282bc18c975d38d297de80e7964cbeb1f29dd4e3575b5c4cdfbbf482b897ff504a72eff01bdd6cb10a91554f652eb6b16f3da357c4ee06cae0ce973e931c63717150df2b82a078309e10061217b97a2ae8df39fce711da6bda93262202dfdef083f47bd3d181501159d72a7901720818bc2f2bbd9b5ba2992e7dd20e83f3b5c83014e2a29fe631420ea648f6ba805e099e0eca6d7b067e165720aa0126562b566f00eb1868442c80c3ec29b58176522822a484974d7f93ea6396e1779fd4584b7c0d5c30203010001a310300e300c0603551d130101ff04023000300d06092a864886f70d01010b05000382010100343798ebb2c17e6ac8aa339c5bd79063d7244214f5589e218dcafcd07d32c9ae8d9affd605fd53f7200194a9c5d00b4605c80399ebe72efc36eb05b1ff22dc6fd8c23e6d1e4197ab672ec138b34a3cb0d8d1474f965458b6aacdc995a553ea293bd91089699356cb2423c3fe576395dde4dd90df1ba12b669845c7e512e3a067de8ebc8cdb40197eacbbd10c3550288d9783784eb866f8dfeaf0309597b1ebf427f531389895e918d9f76a075596d505cee5c157657350bd8c97823fef61ff21f452f00a84966a1aadb3208dadd9133811c05269007ee45d5241271577ce7537362b68c1cc1052d5953e342c0692bb6b3f2c9d641dac9b55854c05b6df5c4f27	\\x5f953632916ffa3063e10ea8c20474121c241203b57fa74f2e940ee60cba77153fea1ec42ee3ef0a575229a7b45c0d1ebe474cd58a96cc668a803e107567e1d592e966d341827b3b7c908eaeded95f07c4b56667088385557ac512224ba2a6efb815b5ec1a19b791139fd480014042415aabe3e34db7b2c8ae3c918833e56e4cfa17fa967f63c896f30d2d2c38ac0d20e57a7729e9cc9ed5b37193493c125a19376d19dd4c10b37b53e01e9b46ca265a04735d2173e8f0fb9824db82dc3324c24249ed669eeb2f904088a1e5ebcb206db23e9ac0bdde2638226445679ffe1d02ca46aa1c8b78140fea03e2827e79e8e30d938fb7898a958c3e3f0e3326c7adfc32bd230456edeba824eed9662d335a27862b232beb49b9d24d9f1ca868e04f20339cdd9ead3985359f7697637e1ac65545c7d87bbfb75425d3c7304b71210ca56c9d9011cb5567dba2af7ca34a407a4388cc396a2e6b5fd27c23fa94ff4051212b5f506b5a5d059adde80b5952eb3d9a02c76a2e803e0620729b7a05e56509ded1af379ac1ba1d850cd1c6441bb42c62c5614f658ecde4dc994f6b46a9e7a4d82244ee1802b398e63a27e0b80670108c00ffdaa751b6119586d8c7d4e19fc49152461b73d339c9162cd72be353b17a416e4b0925f67ff343ae649bcc30887024c637e3657c865532e3ebe8b45699bb001bae2d12617fbb048eeb16355b9de200d5ba6779586b5a4c0076e5308763927b932513e34938cb230200a365190e13fbea4b192837221eb834c116d3c5d3ea8175facdd41f980804d4a8f81ed41c72c9d4c888fe7f367f469575623dfe3afe566b1f6ea7916af8e6b7ed3c34054548ca56ec3faf2567767f242db9c755bbd010676ced7e63dd5fa764f46282b270fd9736305d4c3d99b7c28197609210e6ca6001a4643b4815ecc468a0b1c6fd25dda29ecea5279536b4ac5a3c146e08240c77dcf3855b807501ee1a555b16da20201388b2b5e7d2c70f85c9d9b5caa2ac1e820e4d06715ae3a62e82bc2dc8c0c53176a4c008f76f4e755f24fb56069d97246e0c3d0bcee2b3cd5e90e70400c6283f2b21cc67e9dc3e3a2362b7399309f40eb9eeb62c3fb2d56311bbf188f9f5dddb9d70884187f95d261ea2c15c0db3436b3e9fe91298c71ea14bf31450d78a316c4b82ba93240e655d7cbba2e56f5b5c0a67671b235146f20e56120ad0ac2ee8ea7fbb89c0512c3248b2bf99a9e4655e5be1255db38981ab6a8af15bc05bfc0c8ea22f63572fda49e8bd5676a34ead71f552a1bc773a052e6a8a60be0675fb0540910edfea28647db86ee8b843d5af8d277e45a908bc1fffe09cd2befeb480785e782e885812496bb876a8063593d5fd30b4bc30b4c2bd8478e474a7f923c58aba34dac35691f66350adc26878da53489b628e3f3575e87dfec5176880689132cf18e7b5879f21afeef52f7c923a97629eaf65e2a3ec9dd16707afcec8beef38456a7bca5be16c9d3db823e5d93423f1afd5fd168fec1446d1ef0a5f3cc5438a7ec5c8ff2a5533a35473746ec49ffb448dbc1a4e40f45b0a1ad26b03fc93ba86ffc97fd5799eb11e8f0ed72e48f693dda512b1d777f223576d5f3812821284983f6335320b70e0e871a8c346a402beddad39472d5f7f0d1187f3cc1cdbc89ace25e9369e20b404291b7e94af546cf255fe3826b5bbd05f59e2cba65a91131d45f3a7f602290d4ad2c1f744bb0dd12d2909a5a3b42bacb1e37914cf1ffaa0	postgres	dcd9dd1b9b95acd08231252396d58f24cd9bbc35402d7cbeccec07042458b971	946684800	7258118400	t
\.


--
-- Data for Name: connection; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.connection (node, id, peer, address, is_accept, state, status, cipher, connected_at, active_at, bytes_sent, bytes_received, frames_sent, frames_received) FROM stdin;
\.


--
-- Data for Name: contract; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.contract (id, name) FROM stdin;
6	DEFAULT
3	http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice
2	http://schemas.microsoft.com/SQL/Notifications/PostEventNotification
1	http://schemas.microsoft.com/SQL/Notifications/PostQueryNotification
65544	Expenses
\.


--
-- Data for Name: contract_usage; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.contract_usage (contract_id, type_id, by_initiator, by_target) FROM stdin;
6	14	t	t
3	6	t	f
2	4	t	f
1	3	t	f
65544	14	f	t
65544	65543	t	f
\.


--
-- Data for Name: credential; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.credential (name, certificate, private_key) FROM stdin;
transport	\\x3082032c30820214a00302010202143f0261069bd77f7c4619de16103bcdcf4956a660300d06092a864886f70d01010b050030463111300f06035504030c08706f7374677265733131302f060355042e1328613938313265313631653066653239623435656563633237356133363837303638613039633262373020170d3030303130313030303030305a180f32323030303130313030303030305a30463111300f06035504030c08706f7374677265733131302f060355042e13286139383132653136316530666532396234356565636332373561333638373036386130396332623730820122300d06092a864886f70d01010105000382010f003082010a0282010100b157aa5b06f91329864dfb364fe9c406c7d75cc0b45bc5caf9193116873ceb05e8214cab7974b0a7734a06c15bfc3125651f6d3965f366c8cb76c9d2bb65ad049bdb2779e637d147556879d87d6b945a5512c3e9ce13abfd40f7c2b6a2bf291589ef003acde6400eadb1582a31e11ec03cded9b031ca29d0ab66661a4b29044bd46d55b8a0138c5cf9c4b90acc022bc76273fa0b7a4b8570acd0f4435418d257d1932381510471ff52379cbe6cda8c7d679209bea8834d40cbee2d62f40fc3f1e7ffdf269a8498c0ebb7331ee063193d1392e298dc50d984ad496ca37ec521f33cb40ad50fff9f950d9073e13470bdf2bba3c28ae99e1843ecb125b687336e890203010001a310300e300c0603551d130101ff04023000300d06092a864886f70d01010b050003820101005cbf15484bf3fdf41884e5efb7a87f798dc934d9eb3f4943146f387e4785f9f7f54fa58d65220803ea1fafb8aca60874d613510e76a5d0a7704327422d95ab124825875ae7c37c789d7819c0dd8e13c59ed729e621535806ef1b2a94f464101c9e3b7cca3c2bcde366eaf1b0a7902433ac237cb66624a6cc7f41e1d3dbb2e141395a0e309d1d4c36ccf4aaa878541457ddf2db9f067c3ced546872f626b92391b4888b33e204228bf353c481731d6e0a7ef2ae1d4dfc4c45e38f4cba1079b3b7bf3a179e01cbbbecd3b66ee3fb5d6dff086b4aa2cd0f726478a5061b7aea2069ec0a11a76e3e2de94a3ca520e871899aea304f4aed8e4848966ce376f0f121e0	\\xc29881f71c4a9a7d93fcde980d2925c07fcbbe9d9b3ffb42dd3de4ad571e173d48d9985e6656ed96fd2f09332e6e89f00f6bb799078ab7288ea8e71e1ada88938e8d493f1822ec1b3baeb0304d39956098802805465929522658dbb064c92529d32ce0d3121de28b833679e81096cf9e94c1ce8a80c56e97825bacd88c144cb96ec7e1b2ef31b342b5164732fa8901b63c17e7506ed13a251ea5ed7fe56181a05f96a3d0bbed1ea723fb93b580586b5dde1b761d4e751e84bfd56e88a909405435ca9dcdde6864617b68f1d987626b33326b8d7286043fcb5e39ee738bbc397a5c94969ac2477119d811d3378dff72c72af7e6d81c0cdd32744ec34de4438f0c43b0dfadddb5f559db738375233a8f4c8ee8639ea88cba505a2dfff04ab84bb9ca0b18f19c179bcd918d37751c63af221a1a8837c1382afe77eea5defd184c71694c2e6411f1b7d1695342dbd06a7eab3ff7710362d93a6da4e68a42289aa6a899dfc9f1c0becb77d9b811c289bfc987ef288dac719ae72b36cc0183a563b142c8709417e13c6b52b490ecac82796d33ade8cc682bdce2969049747ef3e725503cc04f1ffa4639c48666c47ba1ab73899115598d83fabc3e5a9c428c66a72e40b65d49c06ac3abd56931a50f3dad382266f9638b783ab8221e94a6b6938c831414117ba82b4da81d4d8a96e83939aafc2621c1467dd54b7abf4522ec84e871f26d8fbcf9b120fd40f2867ed6e285e834b679e8ad3b506323718484f3daa939f0b21104f5b9bdb460dc0edd30e2a65ecc6633c7a876d3d30f80f5d15ebecbce3e590e5976181e1c73ead615298945a5977c36abfb1c46fcc4d96e753d66ec5c3347e6634248c5469f9f9c9d9fd9e79bfab6111844bbcbe7aa31f7eea13a4ce91e2eb3f69dff4a8e742201c5388967c8a5dd59301e885e60a33c240eb9706a01c8634b59cf2f243fceb5472b9f5f57c224674d4c66a1acfff9b0302469855efe26db59eaf4d86e761b0810df80a300f04475c3789984e80634749b6aa017cf52149a6803839977895ce648a536e2758976853cde377cd9b2e410a33708e0c6f739324422552aaf7a5edf8ef5fe97dad348e530e5445689acfc2eeacf80dd5950431587508fbb1557507bc01997a1bdb751aa6a51dcd6043a30b72a4b8c726348c8c930a84fcaeb63e8f35cddfaa23c0e7cbb8332fb55607354a8a1d0c768391a7f9b483ae6624e898f43de6113c2f2ef73792d6a41f7e39efc3a8d73993d73e0847fc9411e067e015bdc2b59a5324fc5df977daa6c8440693f12561450aef627501115c2fe70734d7204a4e7dd3e53df9ba79e769a82de7b7de51f7c14bd0abcf506934746ee1e878c16d8ee0f6749304c963f2299305ab787143fcb78a78fd8dbc8658d1611b12fb278858fab8f305452d374f2adc72e077267f1449a2a2222fc777934cf14d7eae7372c36242a8f4e802c468a4e2355cb9a66881fcd9d67195cbb2f29e6991fa645e60eee64083dd68dccf3677b2ddc2890d158acd1dbf4a8a3e86e6790fa4bf60ea570fefbe9b8dad0c10bf348d61ed5415aff852e93ca977d6cd1d09e37dcb5e0f8d2c55fc72ef27c22dac2fa7ef2493c49847c6fe4abcb8bcbd8d51627318ee34c53867f67044b234adb1216022bee04fdbff4c5688b26d924102aa8b38be7785aead51f1d3ebc79d821c17a58a92bf01235938e06e82b6eacc471ae84f8944818f5c79b1f040cc6884585e9558da6f5d524ec1e65cb
\.


--
-- Data for Name: dedupe; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.dedupe (service, key, message_id, purge_at) FROM stdin;
\.


--
-- Data for Name: delayed; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.delayed (id, enqueued_at, due_at, message_id, to_service, type, headers, key, expires_at, priority, handle, conversation_id, from_initiator, from_service, to_broker, contract, sequence, body) FROM stdin;
1	1799105431.858283	1799191831.85804	53767413-aa9d-8c20-8073-5928438ee0bf	reminders	DEFAULT	\N	\N	\N	5	\N	\N	\N	\N	\N	\N	\N	\\x64656c61796564
\.


--
-- Data for Name: delivered; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.delivered (id) FROM stdin;
\.


--
-- Data for Name: divergence; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.divergence (stream, service, broker, is_sender, is_own, noticed_at, is_accepted, origin, compared_to, purge_at) FROM stdin;
\.


--
-- Data for Name: ending; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.ending (handle, id, code, description, ended_at) FROM stdin;
\.


--
-- Data for Name: endpoint; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.endpoint (handle, conversation_id, is_initiator, group_id, service_id, contract_id, far_service, far_broker, priority, lifetime, own_state, send_sequence, purge_at, made_in, made_at, security, far_user) FROM stdin;
364e4a34-c3fa-4cf9-8ae5-9d6dba142c74	e9a7db3e-e280-4851-89a7-b3862408d45d	f	d233c30d-7696-48bd-8596-cdda48838f0f	65537	6	sqlite	73322c80-dc1c-4907-8f20-dfa376b3fa18	5	\N	CO	0	\N	742	2027-01-04 23:30:31.687964+00	7ec6c033-f4b9-8e06-8005-da12cfb4d006	user:sqlite
4b424e32-7490-4c0c-8f85-39580b80ab3d	eecd4a15-3887-4df9-8fca-ef961b345ba7	t	32d13524-d02e-4177-8aae-25441a28a0e4	65545	65544	accounts	\N	5	\N	CO	2	\N	753	2027-01-04 23:30:31.838054+00	\N	\N
9580fd88-0418-49c2-819e-e717367d2c85	eecd4a15-3887-4df9-8fca-ef961b345ba7	f	67ef8222-caa1-482c-82ff-0afa006ec198	65547	65544	staff	cb5f4ae8-58f0-47ca-8185-42f20a136007	5	\N	CO	1	\N	754	2027-01-04 23:30:31.838382+00	\N	\N
f28f6f63-4409-4fb8-88aa-d77bed529526	ddac0e04-3b1d-4ec5-887f-fd4290ee3646	t	45493292-b5a5-4538-8a5a-82803285414f	65545	6	archive	\N	5	\N	CO	1	\N	763	2027-01-04 23:30:31.858645+00	\N	\N
0ecd6ab3-27fa-4411-8ab4-345fa0c1a9b4	d814fab5-7b5b-481e-8d39-2fbdd411c3b8	t	a3371b59-6026-4a1c-83e0-148eb1ba001c	65554	6	Greeter	\N	5	\N	CO	1	\N	769	2027-01-04 23:30:31.885998+00	required	\N
4283a954-ae3d-497d-8429-aa83d8154ecb	d814fab5-7b5b-481e-8d39-2fbdd411c3b8	f	b7cf7ef0-d8e7-4acf-8447-07bf87d8773a	65554	6	Greeter	cb5f4ae8-58f0-47ca-8185-42f20a136007	5	\N	CO	0	\N	770	2027-01-04 23:30:31.886624+00	\N	\N
\.


--
-- Data for Name: event; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.event (id, happened_at, class_id, class_name, subclass, is_fault, detail, number, service, peer, conversation_id, sequence) FROM stdin;
1	1799105431.620264	159	Audit Broker Login	Authorization Failure	t	the invitation has been used or withdrawn	28034	\N	sqlite	\N	\N
\.


--
-- Data for Name: far_side; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.far_side (handle, broker, receive_sequence, inbound) FROM stdin;
364e4a34-c3fa-4cf9-8ae5-9d6dba142c74	73322c80-dc1c-4907-8f20-dfa376b3fa18	1	6ace588a-4587-8841-8d61-557c71d318a7
\.


--
-- Data for Name: floor; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.floor (queue_id, id, settled_id, mark_id, mark_xid) FROM stdin;
\.


--
-- Data for Name: format; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.format (id, version) FROM stdin;
1	1
\.


--
-- Data for Name: forwarded; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.forwarded (node, id, to_service, to_broker, from_service, from_broker, is_initiator, hop, hops, time_to_live, time_consumed, size) FROM stdin;
\.


--
-- Data for Name: hold; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.hold (queue_id, group_id, rank, message, service_id, handle, due_at, held_at, error) FROM stdin;
65550	5598ab39-36d4-88d4-8fa5-3d6435790b12	0	6	65549	\N	\N	1799105431.848246	Reject: no such customer
\.


--
-- Data for Name: inbound; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.inbound (id, received, last_parcel, cut, origin, from_broker, to_service, status, stray_of, purge_at) FROM stdin;
6ace588a-4587-8841-8d61-557c71d318a7	1	98d629d0-3e12-4214-84a6-8dd0b417b9c0	\N	user:sqlite	73322c80-dc1c-4907-8f20-dfa376b3fa18	postgres		\N	\N
454f198d-d0db-8315-87c1-17f14b8105ac	1	67d4a548-48ec-4cc7-81b0-25823fcbc7cf	\N	user:sqlite	73322c80-dc1c-4907-8f20-dfa376b3fa18	postgres		\N	\N
\.


--
-- Data for Name: last_reader; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.last_reader (queue_id, name) FROM stdin;
\.


--
-- Data for Name: lineage; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.lineage (id, place, step, seed, held, promoted_at, replayed_to, accepts_until) FROM stdin;
1	{"cluster":"7727098985129454729","database":"16384","table":"16701","timeline":"00000001","started":"1799105430.703229","port":"46115","is_synchronous":false,"folder":"/tmp/duologue-server-4dh9g2yx/data","label":""}	0	ad84941e-1cf1-4dd5-8909-56c6ac05c652	\N	\N	\N	\N
\.


--
-- Data for Name: master_key; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.master_key (id, guid, created_at, has_password, locks) FROM stdin;
1	52ae9731-0fcb-4edb-8ab2-f6f28299e013	1799105431.254801	f	[{"is_stretched":true,"salt":"Lj8Wl3iE5Wv9FL3+rVFdxA==","sealed":"cuOobxY5GWt0u83UhOqwZNSYZ1nu3fDcVlK9DbETkQuMU+tp0pKn7rTvEpNpiJSY3EixeEdFJjV398qE","kept_in":"DUOLOGUE_MASTER_KEY"}]
\.


--
-- Data for Name: member; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.member (id, name, place, broker, is_ours) FROM stdin;
\.


--
-- Data for Name: message; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.message (id, enqueued_at, queue_id, service_id, group_id, message_id, rank, priority, sequence, expires_at, handle, contract_id, attempts, type, key, headers, origin, body) FROM stdin;
1	1799105431.693958	65538	65537	d233c30d-7696-48bd-8596-cdda48838f0f	c3553177-8319-4e7d-825e-55f1dfa9cbb0	0	5	0	\N	364e4a34-c3fa-4cf9-8ae5-9d6dba142c74	6	\N	DEFAULT	\N	\N	user:sqlite	\\x6661722031
2	1799105431.700044	65538	65537	66563549-929f-89d6-8cbc-b42619fab83a	53767401-935d-85ad-8fff-0bf5a3db1a87	0	5	\N	\N	\N	\N	\N	DEFAULT	far	\N	user:sqlite	\\x706f73742031
4	1799105431.841113	65548	65547	67ef8222-caa1-482c-82ff-0afa006ec198	f4bb0138-5195-4ddf-84c7-ab5ad3c62589	0	5	1	\N	9580fd88-0418-49c2-819e-e717367d2c85	65544	\N	Claim	\N	\N	\N	\\x3c7365636f6e642f3e
5	1799105431.844314	65546	65545	32d13524-d02e-4177-8aae-25441a28a0e4	53767410-645b-8b5f-8e40-8f41253339f7	0	5	0	\N	4b424e32-7490-4c0c-8f85-39580b80ab3d	65544	\N	DEFAULT	\N	\N	\N	\\x7365656e203c66697273742f3e
7	1799105431.845708	-65550	65549	5598ab39-36d4-88d4-8fa5-3d6435790b12	53767412-47d5-8e85-820d-fe6824a90ce1	0	5	\N	\N	\N	\N	\N	DEFAULT	customer-7	{"region":"north"}	\N	\\x626568696e64206974
6	1799105431.845708	-65550	65549	5598ab39-36d4-88d4-8fa5-3d6435790b12	53767411-47d5-8e85-820d-fe6824a90ce1	0	5	\N	\N	\N	\N	1	DEFAULT	customer-7	{"region":"north"}	\N	\\x7061726b6564
8	1799105431.887437	65553	65554	b7cf7ef0-d8e7-4acf-8447-07bf87d8773a	8d4e4331-1a09-44d5-876f-914fed56ca01	0	5	0	\N	4283a954-ae3d-497d-8429-aa83d8154ecb	6	\N	DEFAULT	\N	{"duologue-nvarchar":true}	\N	\\x47007200fc00df00200047006f0074007400
\.


--
-- Data for Name: message_type; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.message_type (id, name, validation, schemas) FROM stdin;
1	http://schemas.microsoft.com/SQL/ServiceBroker/Error	xml	\N
2	http://schemas.microsoft.com/SQL/ServiceBroker/EndDialog	empty	\N
5	http://schemas.microsoft.com/SQL/ServiceBroker/DialogTimer	empty	\N
14	DEFAULT	none	\N
6	http://schemas.microsoft.com/SQL/ServiceBroker/BrokerConfigurationNotice/MissingRoute	xml	\N
4	http://schemas.microsoft.com/SQL/Notifications/EventNotification	xml	\N
3	http://schemas.microsoft.com/SQL/Notifications/QueryNotification	xml	\N
65543	Claim	xml	\N
\.


--
-- Data for Name: network; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.network (id, database_name, msdb, listen, forwarding, forward_bytes, max_transmission, trace_until, was_routed) FROM stdin;
1	\N	\N	\N	f	10485760	\N	\N	t
\.


--
-- Data for Name: node; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.node (id, host, process_id, started_at, lock, alive_until) FROM stdin;
\.


--
-- Data for Name: notice; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.notice (notification_id, handle, notified_at, priority, message) FROM stdin;
\.


--
-- Data for Name: notification; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.notification (id, name, queue_id, on_activation, on_disabled, service, broker, created_at) FROM stdin;
\.


--
-- Data for Name: outbound; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.outbound (name, id, broker, acknowledged, last_parcel, owner, status, is_broken, heard, session_key, seed) FROM stdin;
["sqlite","73322c80-dc1c-4907-8f20-dfa376b3fa18",null,null,5,false,null]	1c1d11fb-e2c5-495e-839b-47623b93249b	73322c80-dc1c-4907-8f20-dfa376b3fa18	1	aef37b9e-8fc9-4029-8716-c9f97fb0bf19	90fdcfd7-c8b3-4ee8-842b-9b0e3a3279c9		f		\N	\N
\.


--
-- Data for Name: parcel; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.parcel (stream, sequence, id, size, row_ids) FROM stdin;
\.


--
-- Data for Name: peer; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.peer (id, name, certificate, address, broker, may_connect, joining, invitation) FROM stdin;
65540	sqlite	\\x3082032830820210a003020102021413aaf697fd8ce3dee511ef9c05ba0b720bba532e300d06092a864886f70d01010b05003044310f300d06035504030c0673716c6974653131302f060355042e1328613661386333633333613165393133363737333732383366316564383434386238393061633433343020170d3030303130313030303030305a180f32323030303130313030303030305a3044310f300d06035504030c0673716c6974653131302f060355042e13286136613863336333336131653931333637373337323833663165643834343862383930616334333430820122300d06092a864886f70d01010105000382010f003082010a0282010100d0055ffb9e381e2b96e8181c8f6993208cbd41cade9da5abf57af29c6ec07c22b205f66b0003a40895e41a65b5bcc559cf04ce984c49e6a5363047bdcdb4d8fe9266de8b7b7fd6e820bcd0a4505c04af37a989fd4ba85a2268c3a79be2de0ae9e15d7a8b135bb6f7143cbee6e31719c5e7e1aed43c8c5acb0a0b08779b9e8fc1599068039448e866f8c23525f8a8b966e2ab53632a4964836ce2bc660595eb98d1e6756e442050175ead7d17b1712262adfd54194ef97a5c1359fe9ac3cbfc4a015e1689562433dd3a24bbb26452b59ece854b4a5ca8ed13c90e4d013e59cd2884b1f849e78dc2b4d99c14e01a54bd01aafbafbea1b6043d29a87ef02316f0190203010001a310300e300c0603551d130101ff04023000300d06092a864886f70d01010b050003820101008cff2918e0391bc9729759500b35003d886fd9fc7721cdecd61fbca080d8dc1c96c683255d31666aa0acceca9435e5d2b5ecd6113aeda18d85794b3542a5ad4ef8c50be1ca2431ede8929671cbb7bc9d551189cc1734f54b9abff6f7c33d9a52894dc9a0d8f26be4c70bea00c57571b4ec59c92419e4089116e4b0491a7993f894227d9e86477e0de5e7d58b550171cea2b7e131325ad172116af810428bd669959e14cae62b74f8f67fc0f6ce55e7eecff669e9b759ad1fb9a922b738a16e7c588eca4f5e9fdf31c195c71f90ed03adea40595a30310688a5c827f6a9b227696bbbd5973fc36428fff335e4cda0c0d23ddab54c1241a85680930c8b1afd8c33	\N	73322c80-dc1c-4907-8f20-dfa376b3fa18	t	\N	\N
\.


--
-- Data for Name: priority; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.priority (id, name, contract_id, service_id, remote_service, level) FROM stdin;
\.


--
-- Data for Name: queue; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.queue (id, name, status, retention, poison, max_readers, is_paused) FROM stdin;
1	duologue/replies	t	f	off	\N	f
65538	postgres	t	f	park	\N	f
65546	staff	t	f	park	\N	f
65548	accounts	t	f	park	\N	f
65550	billing	t	f	park	\N	f
65552	reminders	t	f	park	\N	f
65553	Heard	t	f	disable	1	f
\.


--
-- Data for Name: reader; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.reader (node_id, queue_id, name, concurrency, busy, waiting, activated_at, empty_at, failure, failed_at) FROM stdin;
\.


--
-- Data for Name: refusal; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.refusal (id, refused_at, message_id, service, handle, type, key, headers, number, reason, body) FROM stdin;
\.


--
-- Data for Name: retained; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.retained (serial, id, enqueued_at, queue_id, service_id, group_id, message_id, rank, priority, sequence, expires_at, handle, contract_id, attempts, type, key, headers, origin, body, status, retained_at) FROM stdin;
\.


--
-- Data for Name: rollback; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.rollback (id, queue_id) FROM stdin;
\.


--
-- Data for Name: route; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.route (id, name, service, broker, address, mirror, expires_at) FROM stdin;
1	AutoCreatedLocal	\N	\N	LOCAL	\N	\N
65541	peer sqlite	\N	73322c80-dc1c-4907-8f20-dfa376b3fa18	peer:sqlite	\N	\N
65542	peer sqlite sqlite	sqlite	73322c80-dc1c-4907-8f20-dfa376b3fa18	peer:sqlite	\N	\N
\.


--
-- Data for Name: send_grant; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.send_grant (service, peer) FROM stdin;
postgres	sqlite
\.


--
-- Data for Name: service; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.service (id, name, queue_id, is_direct, post_priority) FROM stdin;
1	duologue/replies	1	t	5
2	http://schemas.microsoft.com/SQL/Notifications/EventNotificationService	1	t	5
65537	postgres	65538	t	5
65545	staff	65546	t	5
65547	accounts	65548	t	5
65549	billing	65550	t	5
65551	reminders	65552	t	5
65554	Greeter	65553	t	5
\.


--
-- Data for Name: service_owner; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.service_owner (service_id, owner) FROM stdin;
\.


--
-- Data for Name: service_usage; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.service_usage (service_id, contract_id) FROM stdin;
65537	6
65545	6
65547	65544
65549	6
65551	6
65554	6
\.


--
-- Data for Name: session_key; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.session_key (id, is_own, service, recipient, signer, far_user, wrapped, signature, secret, used_at) FROM stdin;
7ec6c033-f4b9-8e06-8005-da12cfb4d006	f	postgres	dcd9dd1b9b95acd08231252396d58f24cd9bbc35402d7cbeccec07042458b971	99fd2d6356d16620cba126c0bde431219ca66568d9f652a6459ddd21d6dbdfbd	\N	\\x1588c62fec20657b4be0f871ce49c48d6ec8f4c873a51794bc3007d77f4dca0f7b9586a6ea709e726ebc91435d0a29247eaab1a9445b186b999ba7caf0850308da722244dd38b017da2cc555d63a8a9e2f44339c44b9887562cb4b55b47bd840835914a7c92968d44ec04885c26e08bda218c6d0731c116ccc788dc91c4070a74c178248a2ccfd50fae05910f7405c588a8891a2f4d99b10d0658a5b84c674453fab829d34babefe654e3037bbbb1bb6a266bdeb591cf20506a87b6df83d4462f71e61ace28c8ace8da8080aee0527521d6b3976e4f624f350eae2b99a7a104c2d53bfbc71ea183ed032a43cf5a20d9af248d5352190c1c2d5912f9a9a718208	\\x3e777f006d4d4a66fedd887e24263e36d7bd3fb93419fd13ffdc55ca05111580f820f21bbb9e1ecf57ac6bd5189d251091d3f287d7053141b7045ae94548faf0a6cb6ba55c9d8daa93191a9c8c4a31091810e1ed84ee7fa4aed7151f45751872414a5a33a6a5853eb725c0bf2f0670bdecba133a12abbc7bb06743539ab92f8b7069fece4486937137f4f663fbc3c9099ac02dcbb4952515541e2ce56a620a4dc90c90f56b501e939aa3cc4890d0f1aa686ac523b293d79e221d753b86985f52d7f0f05135ac3e0a62b5ddac1145db065b91c87ff06854fe4951a7d7eedd0841bdedf443cdf040c487b0f70ceabcd991ba83985e113c089f2b6bcef621835a2b	\\xfe0c99d35e7ed797b8fc42ddc005b9c2eaada4a9947d898757ae3ea4fcfb68a56af5e53f8f3cc97ba68955ee9d95fb42fb7e0c9478e3295508d37f1b1c03078333a6b67f140c9d3e8a5ab3023a13f7afdbbd0851aa5ab5387c2a22d2	1799105431.688432
\.


--
-- Data for Name: spread; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.spread (service, brokers) FROM stdin;
sqlite	73322c80-dc1c-4907-8f20-dfa376b3fa18
\.


--
-- Data for Name: suspect; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.suspect (message, queue_id, group_id, rank, deaths) FROM stdin;
\.


--
-- Data for Name: tally; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.tally (step, arrival_step, queue_id, writer, count) FROM stdin;
359821086	359821086	65548	31986	1
\.


--
-- Data for Name: timer; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.timer (handle, is_lifetime, due_at) FROM stdin;
\.


--
-- Data for Name: transmission; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.transmission (id, enqueued_at, due_at, message_id, to_service, type, headers, key, expires_at, priority, handle, conversation_id, from_initiator, from_service, to_broker, contract, sequence, body, lane, status, tried, stream) FROM stdin;
2	1799105431.794364	\N	53767405-d9d9-8041-8174-910d834da83f	sqlite	DEFAULT	\N	far	\N	5	\N	\N	\N	\N	\N	\N	\N	\\x706f73742032	6:sqlitefar		\N	["sqlite","73322c80-dc1c-4907-8f20-dfa376b3fa18",null,null,5,false,null]
3	1799105431.861154	\N	91b37a48-1c1e-4579-8490-10bec583a34a	archive	DEFAULT	\N	\N	\N	5	f28f6f63-4409-4fb8-88aa-d77bed529526	ddac0e04-3b1d-4ec5-887f-fd4290ee3646	t	staff	\N	DEFAULT	0	\\x756e726f75746564	f28f6f63-4409-4fb8-88aa-d77bed529526	The target service 'archive' was not found (9793)	3298077211742611237	\N
\.


--
-- Data for Name: transport; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.transport (node, host, process_id, listen, key_fault, seen_at) FROM stdin;
\.


--
-- Data for Name: tsql_object; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.tsql_object (key, entry) FROM stdin;
objectdbogreetings	{"type":"Table","name":"Greetings","schema":"dbo","id":1000000001,"created":1799105431.8760936,"modified":1799105431.8760936,"columns":[{"name":"Id","type":{"name":"int"},"nullable":false,"identity":[1,1],"host":"id"},{"name":"Said","type":{"name":"nvarchar","length":50},"host":"said"}],"rules":[{"kind":"PK","name":"PK__Greeting__3B9ACA02","id":1000000002,"columns":["Id"],"descending":[false],"clustered":true}],"host":"greetings"}
objectdbolisten	{"type":"Module","name":"Listen","schema":"dbo","id":1000000003,"created":1799105431.8772535,"modified":1799105431.8772535,"kind":"P","text":"CREATE PROCEDURE Listen AS\\n           DECLARE @said nvarchar(50), @handle uniqueidentifier\\n           BEGIN TRANSACTION;\\n           RECEIVE TOP (1) @said = message_body, @handle = conversation_handle FROM Heard\\n           IF @@ROWCOUNT > 0 BEGIN\\n               IF @said IS NOT NULL INSERT Greetings (Said) VALUES (@said)\\n               END CONVERSATION @handle\\n           END\\n           COMMIT"}
objectdboheard	{"type":"QueueSettings","name":"Heard","schema":"dbo","id":65553,"created":1799105431.8807008,"modified":1799105431.8807008,"procedure":{"name":"Listen","schema":"dbo","database":null},"max_readers":1,"execute_as":"","is_active":true}
\.


--
-- Data for Name: tsql_state; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.tsql_state (id, version, last_id) FROM stdin;
1	55707806836749125	1000000003
\.


--
-- Data for Name: user_grant; Type: TABLE DATA; Schema: duologue; Owner: -
--

COPY duologue.user_grant (service, grantee, is_granted) FROM stdin;
postgres	sqlite	t
\.


--
-- Data for Name: greetings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.greetings (id, said) FROM stdin;
\.


--
-- Name: delayed_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.delayed_id_seq', 1, true);


--
-- Name: ending_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.ending_id_seq', 1, false);


--
-- Name: event_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.event_id_seq', 1, true);


--
-- Name: queuing_order; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.queuing_order', 8, true);


--
-- Name: refusal_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.refusal_id_seq', 1, false);


--
-- Name: retained_serial_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.retained_serial_seq', 1, false);


--
-- Name: rollback_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.rollback_id_seq', 1, false);


--
-- Name: transmission_id_seq; Type: SEQUENCE SET; Schema: duologue; Owner: -
--

SELECT pg_catalog.setval('duologue.transmission_id_seq', 3, true);


--
-- Name: 1000000001_identity; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public."1000000001_identity"', 1, false);


--
-- Name: binding binding_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.binding
    ADD CONSTRAINT binding_pkey PRIMARY KEY (id);


--
-- Name: broker broker_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.broker
    ADD CONSTRAINT broker_pkey PRIMARY KEY (id);


--
-- Name: certificate certificate_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.certificate
    ADD CONSTRAINT certificate_pkey PRIMARY KEY (id);


--
-- Name: connection connection_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.connection
    ADD CONSTRAINT connection_pkey PRIMARY KEY (node, id);


--
-- Name: contract contract_name_key; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.contract
    ADD CONSTRAINT contract_name_key UNIQUE (name);


--
-- Name: contract contract_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.contract
    ADD CONSTRAINT contract_pkey PRIMARY KEY (id);


--
-- Name: contract_usage contract_usage_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.contract_usage
    ADD CONSTRAINT contract_usage_pkey PRIMARY KEY (contract_id, type_id);


--
-- Name: credential credential_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.credential
    ADD CONSTRAINT credential_pkey PRIMARY KEY (name);


--
-- Name: dedupe dedupe_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.dedupe
    ADD CONSTRAINT dedupe_pkey PRIMARY KEY (service, key);


--
-- Name: delayed delayed_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.delayed
    ADD CONSTRAINT delayed_pkey PRIMARY KEY (id);


--
-- Name: delivered delivered_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.delivered
    ADD CONSTRAINT delivered_pkey PRIMARY KEY (id);


--
-- Name: divergence divergence_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.divergence
    ADD CONSTRAINT divergence_pkey PRIMARY KEY (stream);


--
-- Name: ending ending_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.ending
    ADD CONSTRAINT ending_pkey PRIMARY KEY (handle, id);


--
-- Name: endpoint endpoint_conversation_id_is_initiator_key; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.endpoint
    ADD CONSTRAINT endpoint_conversation_id_is_initiator_key UNIQUE (conversation_id, is_initiator);


--
-- Name: endpoint endpoint_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.endpoint
    ADD CONSTRAINT endpoint_pkey PRIMARY KEY (handle);


--
-- Name: event event_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.event
    ADD CONSTRAINT event_pkey PRIMARY KEY (id);


--
-- Name: far_side far_side_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.far_side
    ADD CONSTRAINT far_side_pkey PRIMARY KEY (handle);


--
-- Name: floor floor_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.floor
    ADD CONSTRAINT floor_pkey PRIMARY KEY (queue_id);


--
-- Name: format format_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (id);


--
-- Name: forwarded forwarded_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.forwarded
    ADD CONSTRAINT forwarded_pkey PRIMARY KEY (node, id);


--
-- Name: hold hold_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.hold
    ADD CONSTRAINT hold_pkey PRIMARY KEY (group_id, queue_id);


--
-- Name: inbound inbound_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.inbound
    ADD CONSTRAINT inbound_pkey PRIMARY KEY (id);


--
-- Name: last_reader last_reader_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.last_reader
    ADD CONSTRAINT last_reader_pkey PRIMARY KEY (queue_id);


--
-- Name: lineage lineage_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.lineage
    ADD CONSTRAINT lineage_pkey PRIMARY KEY (id);


--
-- Name: master_key master_key_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.master_key
    ADD CONSTRAINT master_key_pkey PRIMARY KEY (id);


--
-- Name: member member_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.member
    ADD CONSTRAINT member_pkey PRIMARY KEY (id);


--
-- Name: message message_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.message
    ADD CONSTRAINT message_pkey PRIMARY KEY (queue_id, group_id, rank, id);


--
-- Name: message_type message_type_name_key; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.message_type
    ADD CONSTRAINT message_type_name_key UNIQUE (name);


--
-- Name: message_type message_type_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.message_type
    ADD CONSTRAINT message_type_pkey PRIMARY KEY (id);


--
-- Name: network network_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.network
    ADD CONSTRAINT network_pkey PRIMARY KEY (id);


--
-- Name: node node_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.node
    ADD CONSTRAINT node_pkey PRIMARY KEY (id);


--
-- Name: notice notice_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.notice
    ADD CONSTRAINT notice_pkey PRIMARY KEY (notification_id);


--
-- Name: notification notification_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.notification
    ADD CONSTRAINT notification_pkey PRIMARY KEY (id);


--
-- Name: outbound outbound_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.outbound
    ADD CONSTRAINT outbound_pkey PRIMARY KEY (name);


--
-- Name: parcel parcel_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.parcel
    ADD CONSTRAINT parcel_pkey PRIMARY KEY (stream, sequence);


--
-- Name: peer peer_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.peer
    ADD CONSTRAINT peer_pkey PRIMARY KEY (id);


--
-- Name: priority priority_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.priority
    ADD CONSTRAINT priority_pkey PRIMARY KEY (id);


--
-- Name: queue queue_name_key; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.queue
    ADD CONSTRAINT queue_name_key UNIQUE (name);


--
-- Name: queue queue_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (id);


--
-- Name: reader reader_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.reader
    ADD CONSTRAINT reader_pkey PRIMARY KEY (node_id, queue_id);


--
-- Name: refusal refusal_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.refusal
    ADD CONSTRAINT refusal_pkey PRIMARY KEY (id);


--
-- Name: retained retained_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.retained
    ADD CONSTRAINT retained_pkey PRIMARY KEY (serial);


--
-- Name: rollback rollback_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.rollback
    ADD CONSTRAINT rollback_pkey PRIMARY KEY (id);


--
-- Name: route route_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.route
    ADD CONSTRAINT route_pkey PRIMARY KEY (id);


--
-- Name: send_grant send_grant_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.send_grant
    ADD CONSTRAINT send_grant_pkey PRIMARY KEY (service, peer);


--
-- Name: service service_name_key; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.service
    ADD CONSTRAINT service_name_key UNIQUE (name);


--
-- Name: service_owner service_owner_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.service_owner
    ADD CONSTRAINT service_owner_pkey PRIMARY KEY (service_id);


--
-- Name: service service_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.service
    ADD CONSTRAINT service_pkey PRIMARY KEY (id);


--
-- Name: service_usage service_usage_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.service_usage
    ADD CONSTRAINT service_usage_pkey PRIMARY KEY (service_id, contract_id);


--
-- Name: session_key session_key_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.session_key
    ADD CONSTRAINT session_key_pkey PRIMARY KEY (id);


--
-- Name: spread spread_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.spread
    ADD CONSTRAINT spread_pkey PRIMARY KEY (service);


--
-- Name: suspect suspect_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.suspect
    ADD CONSTRAINT suspect_pkey PRIMARY KEY (message);


--
-- Name: tally tally_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY (step, arrival_step, queue_id, writer);


--
-- Name: timer timer_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.timer
    ADD CONSTRAINT timer_pkey PRIMARY KEY (handle, is_lifetime);


--
-- Name: transmission transmission_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.transmission
    ADD CONSTRAINT transmission_pkey PRIMARY KEY (id);


--
-- Name: transport transport_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.transport
    ADD CONSTRAINT transport_pkey PRIMARY KEY (node);


--
-- Name: tsql_object tsql_object_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.tsql_object
    ADD CONSTRAINT tsql_object_pkey PRIMARY KEY (key);


--
-- Name: tsql_state tsql_state_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.tsql_state
    ADD CONSTRAINT tsql_state_pkey PRIMARY KEY (id);


--
-- Name: user_grant user_grant_pkey; Type: CONSTRAINT; Schema: duologue; Owner: -
--

ALTER TABLE ONLY duologue.user_grant
    ADD CONSTRAINT user_grant_pkey PRIMARY KEY (service, grantee);


--
-- Name: dedupe_purge; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX dedupe_purge ON duologue.dedupe USING btree (purge_at);


--
-- Name: delayed_due; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX delayed_due ON duologue.delayed USING btree (due_at, id) WHERE (due_at IS NOT NULL);


--
-- Name: endpoint_group; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX endpoint_group ON duologue.endpoint USING btree (group_id) WHERE (own_state <> 'CD'::text);


--
-- Name: endpoint_purge; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX endpoint_purge ON duologue.endpoint USING btree (purge_at) WHERE (purge_at IS NOT NULL);


--
-- Name: event_kind; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX event_kind ON duologue.event USING btree (is_fault, id);


--
-- Name: hold_dialog; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX hold_dialog ON duologue.hold USING btree (handle) WHERE (handle IS NOT NULL);


--
-- Name: hold_due; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX hold_due ON duologue.hold USING btree (due_at, message);


--
-- Name: inbound_stray; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX inbound_stray ON duologue.inbound USING btree (stray_of) WHERE (stray_of IS NOT NULL);


--
-- Name: message_dialog; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX message_dialog ON duologue.message USING btree (handle, LEAST(sequence, (0)::bigint), id) WHERE (handle IS NOT NULL);


--
-- Name: message_expiry; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX message_expiry ON duologue.message USING btree (expires_at) WHERE (expires_at IS NOT NULL);


--
-- Name: message_order; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX message_order ON duologue.message USING btree (queue_id, priority DESC, id);


--
-- Name: refusal_age; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX refusal_age ON duologue.refusal USING btree (refused_at);


--
-- Name: refusal_stray; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX refusal_stray ON duologue.refusal USING btree (id) WHERE ((handle IS NULL) AND (number = 11212));


--
-- Name: retained_dialog; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX retained_dialog ON duologue.retained USING btree (handle, retained_at);


--
-- Name: timer_due; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX timer_due ON duologue.timer USING btree (due_at);


--
-- Name: transmission_expiry; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX transmission_expiry ON duologue.transmission USING btree (stream, expires_at) WHERE ((expires_at IS NOT NULL) AND (handle IS NULL));


--
-- Name: transmission_lane; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX transmission_lane ON duologue.transmission USING btree (lane, id) WHERE (lane IS NOT NULL);


--
-- Name: transmission_parked; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX transmission_parked ON duologue.transmission USING btree (due_at) WHERE (due_at IS NOT NULL);


--
-- Name: transmission_stream; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX transmission_stream ON duologue.transmission USING btree (stream, id) WHERE (stream IS NOT NULL);


--
-- Name: transmission_tried; Type: INDEX; Schema: duologue; Owner: -
--

CREATE INDEX transmission_tried ON duologue.transmission USING btree (tried, id) WHERE (tried IS NOT NULL);


--
-- Name: greetings_1000000002; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX greetings_1000000002 ON public.greetings USING btree (id) NULLS NOT DISTINCT;


--
-- Name: certificates read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.certificates FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: conversation_priorities read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.conversation_priorities FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: databases read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.databases FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: delayed_messages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.delayed_messages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: events read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.events FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: message_type_xml_schema_collection_usages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.message_type_xml_schema_collection_usages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: nodes read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.nodes FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: ready_queue read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.ready_queue FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: refused_messages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.refused_messages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: remote_service_bindings read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.remote_service_bindings FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: routes read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.routes FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_contract_message_usages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_contract_message_usages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_contract_usages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_contract_usages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_contracts read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_contracts FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_message_types read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_message_types FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_queue_usages read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_queue_usages FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: service_queues read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.service_queues FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: services read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.services FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: transmission_queue read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.transmission_queue FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: transports read_only; Type: TRIGGER; Schema: duologue; Owner: -
--

CREATE TRIGGER read_only INSTEAD OF INSERT OR DELETE OR UPDATE ON duologue.transports FOR EACH ROW EXECUTE FUNCTION duologue.refuse_write();


--
-- Name: FUNCTION post(service text, body bytea, key text, type text, headers jsonb); Type: ACL; Schema: duologue; Owner: -
--

REVOKE ALL ON FUNCTION duologue.post(service text, body bytea, key text, type text, headers jsonb) FROM PUBLIC;


--
-- Name: FUNCTION receive(queue text, max_messages integer); Type: ACL; Schema: duologue; Owner: -
--

REVOKE ALL ON FUNCTION duologue.receive(queue text, max_messages integer) FROM PUBLIC;


--
-- Name: FUNCTION send(handle uuid, body bytea, type text, headers jsonb); Type: ACL; Schema: duologue; Owner: -
--

REVOKE ALL ON FUNCTION duologue.send(handle uuid, body bytea, type text, headers jsonb) FROM PUBLIC;


--
-- PostgreSQL database dump complete
--


