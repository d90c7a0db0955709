"""Choosing groups and reading their first messages, at a cost that does not grow with the backlog."""

from collections.abc import Callable, Sequence

from duologue.store.contract import Found, Taken, Want
from duologue.store.effects import Many, Op, Row, Sql
from duologue.store.ids import Id, key_group, new_id
from duologue.store.records import Queued
from duologue.store.rows import columns

_COLUMNS = columns(Queued, "m")
_READY = "(m.expires_at IS NULL OR m.expires_at > duologue.now())"
_UNTAKEN = "($3 = '[]' OR m.id NOT IN (SELECT value FROM json_each($3)))"
_IN_GROUP = "duologue_message m INDEXED BY duologue_message_group WHERE m.queue_id = $1"

# A candidate is (group, whether it has a dialog in front, whether it may be taken, who has claimed it).
_CANDIDATE = f"""
    m.group_id, m.handle IS NOT NULL,
    {_READY} AND NOT EXISTS (SELECT 1 FROM duologue_hold h WHERE h.group_id = m.group_id AND h.queue_id = $1),
    (SELECT owner FROM duologue_claim c WHERE c.group_id = m.group_id AND c.queue_id = $1)
"""
_WINDOW = f"""
    SELECT {_CANDIDATE} FROM duologue_message m INDEXED BY duologue_message_order
    WHERE m.queue_id = $1 ORDER BY m.priority DESC, m.id LIMIT $2 OFFSET $3
"""
_HEAD = f"SELECT m.id FROM {_IN_GROUP} AND m.group_id = {{}} AND {_READY} ORDER BY m.rank, m.id LIMIT 1"
_NAMED = f"SELECT {_CANDIDATE} FROM duologue_message m WHERE m.id = ({_HEAD.format('$2')})"
_HOP = f"""
    WITH RECURSIVE hop(group_id) AS (
        SELECT $2 UNION ALL
        SELECT (SELECT min(m.group_id) FROM {_IN_GROUP} AND m.group_id > hop.group_id AND m.group_id <= $3)
        FROM hop WHERE hop.group_id IS NOT NULL LIMIT $4 OFFSET 1)
    SELECT hop.group_id, {_CANDIDATE}, coalesce(-m.priority, 0), coalesce(m.id, 0)
    FROM hop LEFT JOIN duologue_message m ON m.id = ({_HEAD.format("hop.group_id")})
    WHERE hop.group_id IS NOT NULL
"""
_FIRST_POSTS = f"""
    FROM {_IN_GROUP} AND m.group_id = {{}} AND m.rank = 0 AND m.handle IS NULL AND {_READY} AND {_UNTAKEN}
    ORDER BY m.id LIMIT $4
"""
_POSTS = f"SELECT {_COLUMNS} {_FIRST_POSTS.format('$2')}"
# The posts of each group that has just one, and has not failed. Keyless posts and quiet keys come many to a query.
_LONE_POSTS = f"""
    SELECT {_COLUMNS} FROM json_each($2) g CROSS JOIN duologue_message m
    WHERE m.attempts IS NULL
      AND m.id = (SELECT iif(count(*) = 1, min(id), NULL) FROM (SELECT m.id {_FIRST_POSTS.format("g.value")}))
"""
_DIALOG = f"""
    SELECT {_COLUMNS} FROM duologue_message m INDEXED BY duologue_message_dialog
    WHERE m.handle = coalesce($5, (
        SELECT m.handle FROM {_IN_GROUP} AND m.group_id = $2 AND m.handle IS NOT NULL AND {_UNTAKEN}
        ORDER BY m.rank, m.id LIMIT 1))
    AND {_UNTAKEN} ORDER BY m.sequence, m.id LIMIT $4
"""
_HOP_PAGE = 6


class Choice:
    """One receive's walk over the candidates. It only reads."""

    def __init__(self, want: Want, taken: Sequence[int], is_rival: Callable[[str], bool], own: str | None) -> None:
        self._want = want
        self._taken = list(taken)  # claimed by this transaction, and not yet deleted
        self._is_rival = is_rival
        self._own = own
        self._seen: set[Id] = set()
        self._only_looking = False
        self._groups = 0
        self._messages: list[Queued] = []
        self._result: Taken | None = None

    def exists(self) -> Op[bool]:
        """Whether some group could be taken."""
        self._only_looking = True
        return (yield from self.make()).group is not None

    def make(self) -> Op[Taken]:
        want = self._want
        if want.group is not None:
            yield from self._consider((yield Sql(_NAMED, (want.queue_id, want.group))))
        elif (yield from self._scan_oldest()):
            yield from self._hop()
        return self._result or Taken(messages=self._messages)

    def _scan_oldest(self) -> Op[bool]:
        """Try the groups of the oldest messages, and say whether others are worth looking for."""
        offset, size = 0, 2
        while offset < 24 + 8 * self._want.groups:
            rows = yield Sql(_WINDOW, (self._want.queue_id, size, offset))
            if (yield from self._consider(rows)) or len(rows) < size:
                return False
            offset, size = offset + size, max(32, self._groups_needed())
        return True

    def _groups_needed(self) -> int:
        """As many more as should fill the batch, if they are as deep as those so far."""
        want, taken = self._want, len(self._messages)
        return min(want.groups, (want.limit - taken) * self._groups // taken) if taken else want.groups

    def _hop(self) -> Op[None]:
        """Deep groups fill the window. Go from group to group instead, from a random place and once around."""
        start = new_id()
        spans = [[start, "g"], ["", start]]
        size = max(_HOP_PAGE, self._want.groups)
        while spans:
            page: list[Row] = []
            while spans and len(page) < size:
                rows = yield Sql(_HOP, (self._want.queue_id, *spans[0], size))
                page += rows
                if len(rows) < size:
                    spans.pop(0)
                else:
                    spans[0][0] = max(row[0] for row in rows)
            page.sort(key=lambda row: (row[-2], row[-1]))
            if (yield from self._consider([row[1:-2] for row in page if row[1] is not None])):
                return

    def _consider(self, candidates: Sequence[Row]) -> Op[bool]:
        """Take from the candidates that are free, and say whether the receive is complete."""
        want = self._want
        lone: dict[Id, Queued] = {}
        if 0 < len(self._messages) <= self._groups * 2:
            room = min(want.limit - len(self._messages), want.groups - self._groups)
            free = [row[0] for row in candidates if not row[1] and row[2] and row[3] is None][:room]
            rows = yield Sql(_LONE_POSTS, (want.queue_id, list(set(free) - self._seen), self._taken, 2))
            lone = {row[1]: Queued(*row) for row in rows}
        for group, has_dialog, is_ready, owner in candidates:
            if not is_ready or group in self._seen:
                continue
            self._seen.add(group)
            is_foreign = owner is not None and owner != self._own
            if is_foreign and self._is_rival(owner):
                continue
            if self._only_looking and not self._taken and want.handle is None:
                self._result = Taken(Found.GROUP, group=group)
                return True
            is_dialog = has_dialog or want.handle is not None
            front = [lone[group]] if group in lone else (yield from self._front(group, has_dialog=is_dialog))
            if not front:
                continue
            if self._only_looking or want.limit == 0:
                self._result = Taken(Found.GROUP, group=group)
                return True
            if want.careful and (is_foreign or front[0].attempts is not None):
                if self._messages:
                    continue
                self._result = Taken(Found.UNEXPLAINED, group=group) if is_foreign else Taken(messages=front[:1])
                return True
            self._messages += front
            self._groups += 1
            if len(self._messages) == want.limit or self._groups == want.groups:
                return True
        return False

    def _front(self, group: Id, *, has_dialog: bool) -> Op[list[Queued]]:
        want = self._want
        limit = 1 if self._only_looking else max(want.limit - len(self._messages), 1)
        if not has_dialog:
            return [Queued(*row) for row in (yield Sql(_POSTS, (want.queue_id, group, self._taken, limit)))]
        front: list[Queued] = []
        while len(front) < limit:
            taken = self._taken + [message.id for message in front]
            rows = yield Sql(_DIALOG, (want.queue_id, group, taken, limit - len(front), want.handle))
            front += [Queued(*row) for row in rows]
            if not rows or want.handle is not None:
                break
        return front


def place_in_groups(queue_id: int) -> Op[None]:
    """Give keyed posts that were made in SQL their groups."""
    select = f"""SELECT (SELECT name FROM duologue_service WHERE id = m.service_id), m.key, m.id
                 FROM {_IN_GROUP} AND m.group_id = '' LIMIT 10000"""
    while rows := (yield Sql(select, (queue_id,))):
        yield Many(
            "UPDATE duologue_message SET group_id = $1 WHERE id = $2",
            [(key_group(service, key), id) for service, key, id in rows],
        )
