"""Sending and receiving on SQLite."""

import time
from collections.abc import Iterable, Sequence
from itertools import groupby

import msgspec

from duologue.store import transmission
from duologue.store.contract import Found, Mode, Posts, Taken, Want
from duologue.store.effects import Call, Many, Op, Sql
from duologue.store.ids import Id, key_lane, new_id
from duologue.store.lineage import Witness
from duologue.store.records import Arrival, Queued, rank
from duologue.store.rows import columns, insert_records
from duologue.store.sqlite.choice import Choice, place_in_groups
from duologue.store.sqlite.transaction import SqliteTransaction
from duologue.store.sqlite.witness import FileWitness

# Each further receive must step over the claimed messages, so past this many it is cheaper to begin and delete them.
MAX_CLAIMED = 1000

_POST = """
    INSERT INTO duologue_message
        (queue_id, service_id, priority, type, headers, expires_at, enqueued_at, rank, message_id, group_id, key, body)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
"""
_STATE = """
    SELECT version, EXISTS (SELECT 1 FROM duologue_message WHERE queue_id = $1 AND group_id = '') FROM duologue_broker
"""


class SqliteStore(SqliteTransaction):
    # The hot paths

    def post(self, version: int, posts: Posts) -> Op[bool]:
        yield from self.begin()
        [(current, now, any_waiting)] = yield Sql(
            "SELECT version, duologue.now(), EXISTS (SELECT 1 FROM duologue_transmission) FROM duologue_broker"
        )
        if current != version:
            return False
        if any_waiting:
            lanes = {key_lane(posts.service, key) for key in posts.keys if key is not None}
            if (yield from transmission.occupied(list(lanes))):
                return False
        expires_at = None if posts.expires_in is None else now + posts.expires_in
        common = (posts.queue_id, posts.service_id, posts.priority, posts.type, posts.headers, expires_at, now, 0)
        yield Many(_POST, [common + own for own in zip(posts.ids, posts.groups, posts.keys, posts.bodies, strict=True)])
        self._woken.add(posts.queue_id)
        return True

    def send(self, handle: Id, type: str, headers: str | None, ids: Sequence[Id], bodies: Sequence[bytes]) -> Op[bool]:
        yield from self.lock_dialogs([handle])
        rows = yield Sql(
            """SELECT queue_id, group_id, priority, service_id, far_handle, contract_id, send_sequence
               FROM duologue_open_lane WHERE handle = $1 AND type = $2""",
            (handle, type),
        )
        if not rows:
            return False
        [(queue_id, group, priority, service_id, far, contract_id, first)] = rows
        yield Sql("UPDATE duologue_endpoint SET send_sequence = $2 WHERE handle = $1", (handle, first + len(ids)))
        place = (queue_id, group, rank(priority), priority)
        yield from self.enqueue(
            [
                Arrival(*place, id, service_id, far, contract_id, sequence, type, None, headers, None, None, body)
                for sequence, (id, body) in enumerate(zip(ids, bodies, strict=True), first)
            ]
        )
        return True

    def enqueue(self, arrivals: Sequence[Arrival]) -> Op[None]:
        yield from self.begin()
        yield from insert_records(arrivals)
        self._woken.update(arrival.queue_id for arrival in arrivals)

    def take(self, version: int, want: Want) -> Op[Taken]:
        if want.group is None or not (want.patient and self._may_wait):
            return (yield from self._take(version, want))
        start = time.monotonic()
        while True:
            yield from self._wait_for_claims((), [want.group], start)
            taken = yield from self._take(version, want)
            # A rival may have claimed the group first.
            if taken.messages or not (self._may_wait and (yield from self._claimed_by_rivals((), [want.group]))):
                return taken

    def _take(self, version: int, want: Want) -> Op[Taken]:
        if self._is_open or len(self._claimed) > MAX_CLAIMED:
            yield from self.begin()
        if not self.begun and want.careful and want.queue_id in self._owners.flowing:
            return (yield from self._claim(version, want))
        if not self.begun:
            # Look before locking, so that an empty receive waits for nobody.
            [(current, has_ungrouped)] = yield Sql(_STATE, (want.queue_id,))
            if current != version:
                return Taken(Found.STALE)
            if not has_ungrouped and not (
                (yield from self._has_room(want)) and (yield from self._choice(want).exists())
            ):
                return Taken()
            if self.mode is Mode.OWN:
                return (yield from self._claim(version, want))
            yield from self.begin()
        taken = yield from self._choose(version, want)
        if taken.messages:
            yield Sql("DELETE FROM duologue_message WHERE id = ANY($1::int[])", ([m.id for m in taken.messages],))
        return taken

    def _choice(self, want: Want) -> Choice:
        return Choice(want, self._claimed, self._is_rival, self._owner)

    def _has_room(self, want: Want) -> Op[bool]:
        if want.max_readers is None:
            return True
        rows = yield Sql(
            "SELECT DISTINCT owner FROM duologue_claim WHERE queue_id = $1 AND is_reader", (want.queue_id,)
        )
        return sum(self._is_rival(owner) for (owner,) in rows) < want.max_readers

    def _choose(self, version: int, want: Want) -> Op[Taken]:
        [(current, has_ungrouped)] = yield Sql(_STATE, (want.queue_id,))
        if current != version:
            return Taken(Found.STALE)
        if has_ungrouped:
            yield from place_in_groups(want.queue_id)
        if not (yield from self._has_room(want)):
            return Taken()
        return (yield from self._choice(want).make())

    def _claim(self, version: int, want: Want) -> Op[Taken]:
        # Readers have a connection only during their turn. So they all share one, whose cache no rival write empties.
        try:
            yield Call(lambda: self._take_turn(gives_way=True))
            taken = yield from self._commit_claims(version, want)
            yield Call(self._unlock)
        finally:
            self._unlock()
        self._claimed += [message.id for message in taken.messages]
        (self._owners.flowing.add if taken.messages else self._owners.flowing.discard)(want.queue_id)
        return taken

    def _commit_claims(self, version: int, want: Want) -> Op[Taken]:
        try:
            # A claim means nothing after a power cut, so it need not reach the disk.
            yield Sql("PRAGMA synchronous = NORMAL")
            yield from self._lock()
            self.begun = True
            taken = yield from self._choose(version, want)
            yield from self._write_claims(want, taken)
            yield from self._commit()
        except BaseException:
            if self.begun:
                yield from self.rollback()
            raise
        finally:
            self.begun = False
            yield Sql("PRAGMA synchronous = FULL")
        return taken

    def _write_claims(self, want: Want, taken: Taken) -> Op[None]:
        claims = {group: [m.id for m in run] for group, run in groupby(taken.messages, lambda m: m.group_id)}
        if taken.group is not None:
            claims[taken.group] = []
        if not claims:
            return
        self._owner = self._owner or self._owners.borrow()
        # Taking over an unexplained claim keeps its list of messages, for `blame`.
        kept = "messages" if taken.found is Found.UNEXPLAINED else "excluded.messages"
        yield Many(
            f"""INSERT INTO duologue_claim VALUES ($1, $2, $3, $4, $5, duologue.now())
                ON CONFLICT (group_id, queue_id) DO UPDATE SET owner = excluded.owner, is_reader = excluded.is_reader,
                    messages = {kept}, claimed_at = excluded.claimed_at""",
            [
                (group, want.queue_id, self._owner, want.careful, msgspec.json.encode(ids).decode())
                for group, ids in claims.items()
            ],
        )

    def detach(self, want: Want, message: Queued) -> Op[None]:
        yield from ()  # a claim is just that

    def cling(self, groups: Sequence[Id]) -> Op[None]:
        yield from ()  # a rollback brings the claims back

    def step_back(self) -> Op[None]:
        self._deferred.clear()
        self._claimed = []
        if self.begun:
            yield Sql("ROLLBACK")
            self._unlock()

    def occupy(self, queue_id: int, max_readers: int | None) -> Op[bool]:
        want = Want(queue_id, 0, careful=True, max_readers=max_readers)
        if not (yield from self._has_room(want)):
            return False
        yield from self.begin()
        if has_room := (yield from self._has_room(want)):
            yield from self._write_claims(want, Taken(Found.GROUP, group=new_id()))
        yield from self._commit()
        self._unlock()
        return has_room

    def witness(self) -> Witness:
        return FileWitness(self._owners.folder)

    def light(self) -> Op[tuple[str | None, bool]]:
        yield from ()
        self._owner = self._owners.borrow()
        return self._owner, False

    def lit(self, locks: Sequence[str]) -> Op[set[str]]:
        yield from ()
        return set(filter(self._owners.is_alive, locks))

    def blame(self, queue_id: int, group: Id) -> Op[Sequence[Queued]]:
        [(ids,)] = yield Sql(
            "SELECT messages FROM duologue_claim WHERE group_id = $1 AND queue_id = $2", (group, queue_id)
        )
        yield from self.begin()
        taken = "id IN (SELECT value FROM json_each($1)) AND group_id = $2"
        yield Sql(f"UPDATE duologue_message SET attempts = coalesce(attempts, 0) WHERE {taken}", (ids, group))
        bodiless = columns(Queued, "m").replace("m.body", "x''")
        rows = yield Sql(f"SELECT {bodiless} FROM duologue_message m WHERE {taken} ORDER BY id", (ids, group))
        return [Queued(*row) for row in rows]

    def explain(self, queue_id: int, group: Id) -> Op[None]:
        rows = yield Sql("SELECT owner FROM duologue_claim WHERE group_id = $1 AND queue_id = $2", (group, queue_id))
        if rows and not self._is_rival(rows[0][0]):
            yield Sql("DELETE FROM duologue_claim WHERE group_id = $1 AND queue_id = $2", (group, queue_id))

    def wake(self, queue_ids: Iterable[int]) -> Op[None]:
        self._woken.update(queue_ids)
        yield from ()

    # Upkeep

    def uncover(self, queue_id: int, lowest_id: int) -> Op[None]:
        yield from ()  # SQLite keeps no dead rows to skip

    def skip_received(self, queue_id: int) -> Op[None]:
        yield from ()

    def writers(self) -> Op[set[str]]:
        yield from ()  # one writes at a time, so whoever began before a change of the catalog has ended
        return set()

    def audit(self) -> Op[None]:
        self._owners.remove_dead()
        rows = yield Sql(
            """SELECT group_id, queue_id, owner FROM duologue_claim c WHERE NOT EXISTS (
                   SELECT 1 FROM duologue_message m
                   WHERE m.queue_id IN (c.queue_id, -c.queue_id) AND m.group_id = c.group_id)"""
        )
        if dead := [row for row in rows if not self._owners.is_alive(row[2])]:
            yield from self.begin()
            yield Many("DELETE FROM duologue_claim WHERE (group_id, queue_id, owner) = ($1, $2, $3)", dead)
