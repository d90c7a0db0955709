"""What a verb works with: a transaction's store, and what the process remembers about the broker."""

from collections import deque
from collections.abc import Callable

from msgspec import Struct, field

from duologue.core.catalog import Catalog
from duologue.errors import StoreError
from duologue.store import catalog as catalog_tables
from duologue.store.contract import Store
from duologue.store.effects import Op
from duologue.store.ids import Id

type Receipts = list[tuple[int, list[float]]]
"""For each receive, its queue and the times at which its messages had arrived."""


class Shared(Struct):
    """Common to all transactions of one `Broker`."""

    keep_refused: float
    keep_closed: float
    dedupe_window: float
    stopwatch: Callable[[], float]
    """Paces this process's waits. Everything that is stored goes by the database's clock."""
    catalog: Catalog | None = None
    """The version last seen. It may be stale or rolled back, so nothing is decided on it unchecked."""
    declared: set[str] = set()
    """The queues that handlers read, which are made when first missed."""
    receipts: dict[int, int] = {}
    """Queues lately received from, each with the passes of upkeep that it still needs."""
    uncounted: deque[tuple[float, Receipts]] = field(default_factory=deque)
    """What has been committed, and when by the stopwatch, until it is in the tally."""
    upkeep_at: float = 0.0
    tidy_at: float = 0.0


class Session:
    __slots__ = ("ended", "has_defined", "received", "shared", "store", "taken", "unopened")

    def __init__(self, store: Store, shared: Shared) -> None:
        self.store = store
        self.shared = shared
        self.has_defined = False
        """Whether the transaction has run DDL, and so holds the catalog's lock."""
        self.received: set[int] = set()
        self.taken: Receipts | None = None
        """None unless it is we who commit."""
        self.ended: set[Id] = set()
        self.unopened: set[Id] = set()
        """Dialogs that it has begun and not yet sent on, for which the store's quick way is not worth trying."""

    def current(self) -> Op[tuple[Catalog, float]]:
        """The catalog as the transaction sees it now, and the database's time."""
        rows = yield from self.store.stamp()
        if not rows:
            raise StoreError("this transaction began before Duologue's tables were installed; run it again")
        [(version, now)] = rows
        catalog = self.shared.catalog
        if catalog is None or catalog.version != version:
            catalog = self.shared.catalog = Catalog(*(yield from catalog_tables.load()))
        return catalog, now


type Verb[T] = Callable[[Session], Op[T]]
