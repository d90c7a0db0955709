"""Changing a database's catalog."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from duologue.store.effects import Op
from duologue.tsql import names, principals
from duologue.tsql.databases import Database
from duologue.tsql.errors import SqlError, missing, taken
from duologue.tsql.query.scope import Context
from duologue.tsql.statements.registry import NothingToDrop
from duologue.tsql.storage import catalog as catalogs
from duologue.tsql.storage.objects import Entry, Ownership, Permission, Table
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.collation import fold


class Editor:
    """Holds the lock on one database's catalog until the transaction ends."""

    def __init__(self, context: Context, database: Database | None = None) -> None:
        self.context = context
        self.database = database = database or context.database
        self.work = work = context.session.work
        self.tx = work.writing(database)
        self.catalog = work.remember(
            database, work.run(database, lambda session: catalogs.lock(session, database.known))
        )

    def host[T](self, op: Op[T]) -> T:
        return self.tx.perform(lambda _: op)

    def new_id(self) -> int:
        return self.host(catalogs.new_id())

    def save(self, put: Sequence[Entry] = (), removed: Sequence[Entry] = ()) -> None:
        now = time.time()
        stamped = [replace(entry, created=entry.created or now, modified=now) for entry in put]
        self.catalog = self.work.remember(self.database, self.host(catalogs.save(self.catalog, stamped, removed)))
        # Sessions work out their permissions again now, and when others come to see the change.
        server = self.context.session.server
        server.note_definition()
        self.work.at_end.append(server.note_definition)
        self.work.after_commit.append(self.database.stalled.clear)  # it may have mended an activated procedure

    def add[E: Entry](self, entry: E) -> E:
        entry = replace(entry, id=self.new_id())
        self.save([entry])
        return entry

    def check_free(self, schema: str, name: str, space: str = "object") -> None:
        rules = [rule for table in self.catalog.all(Table) if table.schema == schema for rule in table.rules]
        is_constraint = space == "object" and any(
            fold(r.name) == fold(name) and r.kind not in ("IX", "UX") for r in rules
        )
        if is_constraint or names.find(self.context, t.Name(name, schema, self.database.name), space, follow=False):
            raise taken(name)

    def user(self, name: str | None) -> str | None:
        if name is None:
            return None
        found = principals.find_user(self.catalog, name)
        if found is None:
            raise missing("user", name)
        return found.name

    def own(self, kind: str, name: str, owner: str | None) -> None:
        """Record the owner of something that the broker keeps."""
        if owner is not None:
            self.save([Ownership(schema=kind, name=name, owner=self.user(owner))])

    def drop(self, kind: str, name: t.Name, entries: Sequence[Entry] = ()) -> None:
        """Remove these entries, with the securable's permissions and its record of ownership."""
        grants = [each for each in self.catalog.all(Permission) if (each.kind, each.securable) == (kind, name)]
        if gone := [
            *entries,
            *grants,
            *filter(None, [self.catalog.entries.get(Ownership(schema=kind, name=name.name).key)]),
        ]:
            self.save(removed=gone)


def creating(context: Context, name: t.Name, space: str = "object") -> tuple[Editor, str]:
    """An editor for the database that a new object goes into, and the object's schema."""
    editor = Editor(context, names.database_of(context, name))
    _, schema = names.home(context, name)
    editor.check_free(schema, name.name, space)
    return editor, schema


def existing[E: Entry](
    context: Context, name: t.Name, kind: type[E], *, follow: bool = False
) -> tuple[Editor, E | None]:
    editor = Editor(context, names.database_of(context, name))
    found = names.find(context, name, kind.space, follow=follow)
    return editor, found.entry if found and isinstance(found.entry, kind) else None


def not_dropped(node: t.Command) -> None:
    if node.clauses.get("optional"):
        raise NothingToDrop
    kind = node.verb.removeprefix("DROP ").lower()
    message = f"Cannot drop the {kind} '{node.name}', because it does not exist or you do not have permission."
    raise SqlError(3701, message, level=11, state=5)
