"""Lets every node serve the queues whose activation is a T-SQL procedure."""

from collections.abc import Iterable

from duologue.api.engine import Engine
from duologue.core.catalog import Catalog
from duologue.node.work import Part, Work
from duologue.store.effects import Op, Sql
from duologue.store.objects import Queue
lazy from duologue.tsql.activation import Activation


def _has_tsql() -> Op[bool]:
    return bool((yield Sql("SELECT 1 FROM duologue.tsql_object LIMIT 1")))


class StoredProcedures(Part):
    """The interpreter is a layer above the node and slow to import, so it is loaded only where it is used."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._activation: Activation | None = None

    def see(self, catalog: Catalog) -> Iterable[Work]:
        if self._activation is None:
            if not (
                any(queue.max_readers for queue in catalog.all(Queue)) and self._engine.aside(lambda _: _has_tsql())
            ):
                return ()
            self._activation = Activation(self._engine)
        return self._activation.works(catalog)

    def join(self, deadline: float) -> None:
        if self._activation is not None:
            self._activation.close()
