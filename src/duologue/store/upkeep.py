"""What is due in the background, and what has been kept long enough."""

from msgspec import Struct

from duologue.store import endpoints
from duologue.store.effects import Op, Sql
from duologue.store.ids import new_id

AGENDA = Sql("SELECT * FROM duologue.agenda", prepare=True)


class Agenda(Struct):
    """The time at which each kind of work is next due, if there is any."""

    version: int
    now: float
    timers: float | None
    delayed: float | None
    expiries: float | None
    back_offs: float | None
    transmissions: float | None
    holds: int | None  # not None while any group is held


def agenda() -> Op[Agenda]:
    [row] = yield AGENDA
    return Agenda(*row)


def noted_keeps(now: float) -> Op[dict[float, float]]:
    """Each value of `keep_refused` that was noted, and until when. They lapse as dedupe keys, of no service."""
    rows = yield Sql("SELECT key, purge_at FROM duologue.dedupe WHERE service = ''")
    return {float(seconds): until for seconds, until in rows if until > now}


def note_keep(seconds: float, until: float) -> Op[None]:
    yield Sql(
        """INSERT INTO duologue.dedupe (service, key, message_id, purge_at) VALUES ('', $1, $2, $3)
           ON CONFLICT (service, key) DO UPDATE SET purge_at = excluded.purge_at""",
        (str(seconds), new_id(), until),
    )


def purge(now: float, kept_since: float, limit: int) -> Op[bool]:
    """Delete a batch of each kind of old row, and say whether more may be left."""
    rows = yield Sql(
        "SELECT handle::text FROM duologue.endpoint WHERE purge_at <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED", (now, limit)
    )
    yield from endpoints.forget([handle for (handle,) in rows])
    more = len(rows) == limit
    for table, condition, moment in (
        ("dedupe", "purge_at <= $1", now),
        ("refusal", "refused_at <= $1", kept_since),
        ("retained", "handle IS NULL AND retained_at <= $1", kept_since),
    ):
        rows = yield Sql(
            f"""DELETE FROM duologue.{table} WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM duologue.{table} WHERE {condition} LIMIT $2 FOR UPDATE SKIP LOCKED))
                RETURNING 1""",
            (moment, limit),
        )
        more |= len(rows) == limit
    return more


def has_old_rows(now: float, kept_since: float) -> Op[bool]:
    [(found,)] = yield Sql(
        """SELECT (SELECT min(purge_at) FROM duologue.endpoint WHERE purge_at IS NOT NULL) <= $1
               OR (SELECT min(purge_at) FROM duologue.dedupe) <= $1
               OR (SELECT min(refused_at) FROM duologue.refusal) <= $2
               OR (SELECT min(retained_at) FROM duologue.retained WHERE handle IS NULL) <= $2""",
        (now, kept_since),
    )
    return bool(found)
