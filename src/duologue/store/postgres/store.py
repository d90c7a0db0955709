"""A transaction's operations on PostgreSQL. Most are one call of a function in `migrations/`."""

import os
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import msgspec

from duologue.errors import Busy, TransactionError
from duologue.store import endpoints
from duologue.store.contract import Dialogs, Found, Mode, Posts, Store, Taken, Want
from duologue.store.doubt import CutOff
from duologue.store.effects import Op, Row, Sql
from duologue.store.endpoints import Side
from duologue.store.ids import Id
from duologue.store.lineage import Witness
from duologue.store.postgres.witness import ServerWitness
from duologue.store.records import Arrival, Ending, Endpoint, Queued
from duologue.store.rows import columns, read

_ARRIVAL = ", ".join(Arrival.__struct_fields__[:-1])
_ENQUEUE = f"""
    WITH added AS (INSERT INTO duologue.message ({_ARRIVAL}, body)
    SELECT {_ARRIVAL}, substr($2::bytea, start, length) FROM json_to_recordset($1::text::json) AS a(
        queue_id int, group_id uuid, rank int, priority int, message_id uuid, service_id int, handle uuid,
        contract_id int, sequence bigint, type text, key text, headers text, origin text, expires_at float8,
        start int, length int))
    SELECT count(duologue.wake(q)) FROM unnest($3::text::int[]) q
"""
_READ_DIALOGS = f"""
    SELECT version, now, is_bare, {columns(Ending, "(fact)")},
           {columns(Endpoint, "(own)").replace("(own).far_broker", "far_broker")}
    FROM duologue.read_dialogs($1::text::uuid[], $2::text::uuid[], $3::uuid)
"""
_ENQUEUE_BYTES = 16 << 20
_TYPE = Queued.__struct_fields__.index("type")


class Server(msgspec.Struct):
    """What a connection found out about the server and the way to it."""

    begin: str = "BEGIN ISOLATION LEVEL READ COMMITTED"
    has_good_defaults: bool = False  # a statement outside a transaction is durable and sees all commits
    is_pooled: bool = True  # each transaction may get another server process, so nothing outlives one


def _array(items: Iterable[str]) -> str:
    """An array literal of ids or numbers. Drivers are slow to build one from a list."""
    return "{" + ",".join(items) + "}"


def _pack(bodies: Sequence[bytes]) -> tuple[str, str, bytes]:
    lengths = list(map(len, bodies))
    return _array(map(str, accumulate(lengths[:-1], initial=1))), _array(map(str, lengths)), b"".join(bodies)


def _sides_and_bare(rows: Sequence[Row]) -> tuple[list[Side], set[Id]]:
    sides = endpoints.read_sides([row[3:] for row in rows])
    return sides, {side[0].handle for side, row in zip(sides, rows, strict=True) if row[2]}


class PostgresStore(Store):
    name = "postgres"

    def __init__(self, mode: Mode, server: Server) -> None:
        super().__init__(mode)
        self._server = server
        self._detached: tuple[int, Queued] | None = None
        self._is_clinging = False  # it holds locks of the session, which outlast the transaction
        self.begun = mode is Mode.JOINED

    def _begin(self) -> Op[None]:
        yield Sql(self._server.begin)
        self.begun = True
        if self._detached is not None:
            queue_id, message = self._detached
            yield Sql(
                "DELETE FROM duologue.message WHERE queue_id = $1 AND group_id = $2 AND rank = $3 AND id = $4",
                (queue_id, message.group_id, message.rank, message.id),
            )

    def commit(self) -> Op[None]:
        if self._detached is not None:
            yield from self.begin()
        if self.begun:
            self.begun = False
            yield from self._committing(Sql("COMMIT"))
        yield from self._let_go()

    def _committing(self, sql: Sql) -> Op[Sequence[Row]]:
        """Run a statement that commits, unless the transaction has begun."""
        try:
            rows: Sequence[Row] = yield sql
        except CutOff as error:
            if self.begun:
                raise
            raise error.at_commit() from error
        return rows

    def rollback(self) -> Op[None]:
        yield from self.step_back()
        yield from self._let_go()

    def _let_go(self) -> Op[None]:
        if self._is_clinging:
            self.abandon()
            yield Sql("SELECT pg_advisory_unlock_all()")

    def abandon(self) -> None:
        self.begun = self._is_clinging = False
        self._detached = None

    @property
    def is_untouched(self) -> bool:
        return not (self.begun or self._is_clinging)

    @property
    def blocks_writers(self) -> bool:
        return False

    def sees_commits(self) -> Op[bool]:
        return self.mode is not Mode.JOINED or bool((yield from self._call("duologue.sees_commits()")))

    def impatient(self) -> Op[None]:
        yield from self.begin()
        yield Sql("SET LOCAL lock_timeout = '500ms'")

    def is_installed(self) -> Op[bool]:
        # Not to_regclass, whose cache may not yet know of an install that we have just waited for.
        rows = yield Sql("SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = 'duologue' AND tablename = 'format'")
        return bool(rows)

    def lock_schema(self) -> Op[None]:
        yield from self._call("pg_advisory_xact_lock(1685417826, 0)")

    def run_script(self, script: str) -> Op[None]:
        yield Sql(script)

    def stamp(self) -> Op[Sequence[Row]]:
        # Naming the table keeps `lock_messages` out from now on, so no service moves after we have read where it is.
        rows: Sequence[Row] = yield Sql(
            """SELECT version, duologue.now() FROM duologue.broker
               WHERE NOT EXISTS (SELECT FROM duologue.message WHERE false)""",
            prepare=True,
        )
        return rows

    def _call(self, call: str, *params: Any) -> Op[Any]:
        yield from self.begin()
        rows = yield Sql(f"SELECT {call}", params, prepare=True)
        return rows[0][0]

    def lock_dialogs(self, handles: Sequence[Id], groups: Sequence[Id] = ()) -> Op[None]:
        call = "duologue.lock_dialogs($1::text::uuid[], $2::text::uuid[], $3::uuid)"
        yield from self._call(call, _array(handles), _array(groups), self.lent and self.lent.group_id)

    def read_dialogs(self, handles: Sequence[Id], groups: Sequence[Id] = ()) -> Op[Dialogs | None]:
        yield from self.begin()
        params = (_array(handles), _array(groups), self.lent and self.lent.group_id)
        rows = yield Sql(_READ_DIALOGS, params, prepare=True)
        return Dialogs(rows[0][0], rows[0][1], *_sides_and_bare(rows)) if rows else None

    def see_dialogs(self, handles: Sequence[Id]) -> Op[tuple[list[Side], set[Id]]]:
        return _sides_and_bare((yield Sql(_READ_DIALOGS, (_array(handles), None, None), prepare=True)))

    def forget_dialogs(self, ended: Sequence[Id], gone: Sequence[Id]) -> Op[None]:
        if ended:
            call = "duologue.forget_dialogs($1::text::uuid[], $2::text::uuid[])"
            yield from self._call(call, _array(ended), _array(gone))

    def try_groups(self, groups: Sequence[Id]) -> Op[set[Id]]:
        yield from self.begin()
        rows = yield Sql(
            "SELECT g::text FROM unnest($1::text::uuid[]) g WHERE pg_try_advisory_xact_lock(duologue.group_lock(g))",
            (_array(groups),),
            prepare=True,
        )
        return {group for (group,) in rows}

    def lock_lanes(self, lanes: Sequence[str], *, wait: bool) -> Op[set[str]]:
        yield from self.begin()
        lock = "pg_advisory_xact_lock({}) IS NOT NULL" if wait else "pg_try_advisory_xact_lock({})"
        rows = yield Sql(
            f"SELECT l FROM unnest($1::text[]) l WHERE {lock.format('duologue.lane_lock(l)')}", (sorted(lanes),)
        )
        return {lane for (lane,) in rows}

    def lock_messages(self) -> Op[None]:
        if not (yield from self._call("duologue.lock_messages()")):
            raise Busy(
                "another transaction that sends or receives has stayed open for too long, and this change needs a "
                "moment without any; pause the queues that have slow handlers, and try again"
            )

    def post(self, version: int, posts: Posts) -> Op[bool]:
        common = (version, posts.queue_id, posts.service_id, posts.service, posts.priority, posts.type, posts.headers)
        if not (self.begun or (self.mode is Mode.SINGLE and self._server.has_good_defaults)):
            yield from self.begin()
        if len(posts.ids) == 1:
            sql = Sql(
                "SELECT duologue.enqueue_post($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                (*common, posts.expires_in, posts.ids[0], posts.groups[0], posts.keys[0], posts.bodies[0]),
                prepare=True,
            )
            return bool((yield from self._committing(sql))[0][0])
        keys = msgspec.json.encode(posts.keys).decode() if posts.keys.count(None) < len(posts.keys) else None
        call = """SELECT duologue.enqueue_posts($1, $2, $3, $4, $5, $6, $7, $8, $9::text::uuid[], $10::text::uuid[],
                                                $11::text::json, $12::text::int[], $13::text::int[], $14)"""
        ids, groups = _array(posts.ids), keys and _array(posts.groups)  # a post without a key is its own group
        sql = Sql(call, (*common, posts.expires_in, ids, groups, keys, *_pack(posts.bodies)), prepare=True)
        return bool((yield from self._committing(sql))[0][0])

    def send(self, handle: Id, type: str, headers: str | None, ids: Sequence[Id], bodies: Sequence[bytes]) -> Op[bool]:
        if self.lent is not None:
            return False  # the function would wait for the group that our own reader holds
        call = "duologue.enqueue_sends($1, $2, $3, $4::text::uuid[], $5::text::int[], $6::text::int[], $7)"
        if self._deferred or not (self.sends_only_once and self._server.has_good_defaults):
            yield from self.begin()
        params = (handle, type, headers, _array(ids), *_pack(bodies))
        return bool((yield from self._committing(Sql(f"SELECT {call}", params, prepare=True)))[0][0])

    def enqueue(self, arrivals: Sequence[Arrival]) -> Op[None]:
        yield from self.begin()
        rows: list[dict[str, Any]] = []
        starts: dict[bytes, int] = {}  # a multicast's body travels once
        size = 0
        queues = _array({str(arrival.queue_id) for arrival in arrivals})
        for position, arrival in enumerate(arrivals, 1):
            row = msgspec.structs.asdict(arrival)
            body = row.pop("body")
            if body not in starts:
                starts[body] = size + 1
                size += len(body)
            rows.append({**row, "start": starts[body], "length": len(body)})
            if size > _ENQUEUE_BYTES + len(body) or position == len(arrivals):
                yield Sql(_ENQUEUE, (msgspec.json.encode(rows).decode(), b"".join(starts), queues), prepare=True)
                rows, starts, size = [], {}, 0

    def take(self, version: int, want: Want) -> Op[Taken]:
        yield from self.begin()
        if want.group is not None:
            if want.patient:
                yield from self.lock_dialogs((), [want.group])
            elif not (yield from self.try_groups([want.group])):
                return Taken()
        rows = yield Sql(
            "SELECT * FROM duologue.take($1, $2, $3, $4, $5, $6, $7, $8)",
            (version, want.queue_id, want.limit, want.groups, want.group, want.handle, want.careful, want.max_readers),
            prepare=True,
        )
        if not rows or rows[0][0] is not None:
            return Taken(messages=[Queued(*row) for row in rows])
        if rows[0][_TYPE] == "i":
            raise TransactionError(
                "receiving needs the READ COMMITTED isolation level: under a stricter one, the transaction's snapshot "
                "is older than its lock on the group"
            )
        return Taken(Found(rows[0][_TYPE]), group=rows[0][1])

    def detach(self, want: Want, message: Queued) -> Op[None]:
        if self._server.is_pooled:
            return  # only an open transaction keeps its server process, and with it the lock
        self._detached, self._is_clinging = (want.queue_id, message), True
        yield Sql(
            "SELECT pg_advisory_lock(duologue.group_lock($1)), duologue.lock_slot($2, $3, true)",
            (message.group_id, want.queue_id, want.max_readers or 0),
        )
        # The rolled-back delete leaves its mark on the row, so a crash during the call is still noticed.
        self.begun = False
        yield Sql("ROLLBACK")

    def cling(self, groups: Sequence[Id]) -> Op[None]:
        if self.mode is Mode.OWN and not self._server.is_pooled:
            self._is_clinging = True
            call = "count(pg_advisory_lock(duologue.group_lock(g))) FROM unnest($1::text::uuid[]) g"
            yield from self._call(call, _array(groups))

    def step_back(self) -> Op[None]:
        self._deferred.clear()
        self._detached = None
        if self.begun:
            self.begun = False
            yield Sql("ROLLBACK")

    def occupy(self, queue_id: int, max_readers: int | None) -> Op[bool]:
        if max_readers is None:
            return True
        has_room = yield from self._call("duologue.lock_slot($1, $2, false)", queue_id, max_readers)
        yield Sql("SET LOCAL idle_in_transaction_session_timeout = 0")  # it holds neither a row nor a snapshot
        return bool(has_room)

    def witness(self) -> Witness:
        return ServerWitness()

    def light(self) -> Op[tuple[str | None, bool]]:
        yield Sql("SELECT 1")  # connecting shows whether there is a pooler
        if self._server.is_pooled:
            return None, False
        while True:
            lock = int.from_bytes(os.urandom(4)) >> 1
            if (yield Sql("SELECT pg_try_advisory_lock(1685417827, $1::int)", (lock,)))[0][0]:
                return str(lock), True

    def lit(self, locks: Sequence[str]) -> Op[set[str]]:
        rows = (yield Sql("SELECT lock FROM duologue.beacon")) if locks else ()
        return {lock for (lock,) in rows}.intersection(locks)

    def blame(self, queue_id: int, group: Id) -> Op[Sequence[Queued]]:
        # An update clears the mark. The first message of a dialog need not be among the group's oldest.
        rows = yield Sql(
            f"""WITH front AS (
                    SELECT ctid AS row_id, handle, NOT xmax = '0'::xid AS was_taken FROM duologue.message
                    WHERE queue_id = $1 AND group_id = $2 AND coalesce(expires_at > duologue.now(), true)
                    ORDER BY rank, id LIMIT 1000)
                UPDATE duologue.message m SET attempts = coalesce(attempts, 0), group_id = $2
                WHERE ctid = ANY(ARRAY(
                    SELECT row_id FROM front WHERE was_taken UNION
                    SELECT d.row_id FROM (SELECT handle FROM front LIMIT 1) f, duologue.dialog_front(f.handle, 0, 1) d
                    WHERE d.was_taken))
                RETURNING {columns(Queued, "m").replace("m.body", "''::bytea")}""",
            (queue_id, group),
        )
        return sorted(read(Queued, rows), key=lambda message: message.id)

    def explain(self, queue_id: int, group: Id) -> Op[None]:
        yield from ()  # writing the message's attempts has cleared the mark

    def wake(self, queue_ids: Iterable[int]) -> Op[None]:
        if ids := [str(id) for id in queue_ids]:
            yield from self._call("count(duologue.wake(q)) FROM unnest($1::text::int[]) q", _array(ids))

    def uncover(self, queue_id: int, lowest_id: int) -> Op[None]:
        yield Sql(
            """INSERT INTO duologue.floor AS f (queue_id) VALUES ($1)
               ON CONFLICT (queue_id) DO UPDATE SET id = least(f.id, $2)""",
            (queue_id, lowest_id),
        )

    def skip_received(self, queue_id: int) -> Op[None]:
        yield from self._call("duologue.raise_floor($1)", queue_id)

    def writers(self) -> Op[set[str]]:
        # By both its ids: it may have no real one yet, and loses the virtual one if it is prepared.
        rows = yield Sql(
            """SELECT coalesce(x.transactionid::text, x.virtualxid)
               FROM pg_locks l JOIN pg_locks x USING (virtualtransaction)
               WHERE l.relation = 'duologue.message'::regclass AND l.mode = 'RowExclusiveLock'
                 AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
                 AND l.pid IS DISTINCT FROM pg_backend_pid()
                 AND x.locktype IN ('transactionid', 'virtualxid') AND x.mode = 'ExclusiveLock'"""
        )
        return {name for (name,) in rows}

    def audit(self) -> Op[None]:
        yield from self.impatient()
        yield from self._call("duologue.audit()")
