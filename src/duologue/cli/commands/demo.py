"""`duologue demo`."""

from typing import Annotated

import typer

from duologue.cli import interrupts
from duologue.cli.options import Db, given_db
from duologue.errors import InvalidArgument
lazy from duologue.cli.demo import live, outage
lazy from duologue.cli.demo.narrator import Narrator
lazy from duologue.cli.demo.scratch import scratch_broker
lazy from duologue.cli.demo.shop import Shop


def command(
    context: typer.Context,
    network: Annotated[
        bool, typer.Option("--network", help="Put billing in a database of its own, and cut the link to it.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Keep trading, with one fault to find in the web console.")
    ] = False,
    db: Db = None,
) -> None:
    """Watch a small shop take orders and bill them in the background.

    It runs on a temporary SQLite file, or in the PostgreSQL database of --db, and leaves nothing behind. It does not
    read $DUOLOGUE_DB.
    """
    db = given_db(context)
    if console:
        if network or db:
            raise InvalidArgument("--console makes its own databases and their link; leave out --db and --network")
        live.show(Narrator())
        return
    with interrupts.unwinding(), scratch_broker(db) as broker:
        narrator = Narrator()
        narrator.say(f"A small shop, on {broker.engine.database.label if db else 'a temporary SQLite file'}.")
        if network:
            outage.show(broker, narrator)
            return
        shop = Shop(broker, broker, narrator)
        with shop.opened(), broker.running():
            shop.trade()
