"""PgQueuer, as its tuning guide has it: asyncpg on uvloop, with its autovacuum settings.

Its durability is "balanced". The table of jobs is logged, so a commit is as safe as ours; a crash loses only its
history and statistics, which we do not keep.
"""

import asyncio
from contextlib import asynccontextmanager
from functools import cache, partial

from bench.queues import Queue
from bench.tally import Tally
from tests.support.sql import run_sql


def event_loop():
    """uvloop, which its command line runs on. Every asyncio contender gets the same."""
    import uvloop

    return asyncio.Runner(loop_factory=uvloop.new_event_loop)


async def _connect(url):
    import asyncpg
    from pgqueuer import Queries

    connection = await asyncpg.connect(url)
    return connection, Queries.from_asyncpg_connection(connection)


async def _pool(url):
    import asyncpg

    return await asyncpg.create_pool(url, min_size=3, max_size=3)  # to listen, to fetch and to record


class PgQueuer(Queue):
    def __init__(self, trial):
        from pgqueuer.domain.settings import Durability

        super().__init__(trial)
        self.ledger.ordered = False
        self.url = trial.database()
        self.loop = event_loop()
        self._connection, self._queries = self.loop.run(_connect(self.url))
        self.loop.run(self._queries.install(durability=Durability.balanced))
        self.loop.run(self._queries.optimize_autovacuum())

    def post(self):
        self.post_many(1)

    def post_many(self, count):
        self.loop.run(self._queries.enqueue(["work"] * count, self.ledger.bodies(count), [0] * count))

    def queued(self):
        return [body for (body,) in run_sql(self.url, "SELECT payload FROM pgqueuer ORDER BY id")]

    def close(self):
        self.loop.run(self._connection.close())
        self.loop.close()

    @asynccontextmanager
    async def posters(self, count):
        """A connection each, which is faster than its pool driver."""
        pairs = [await _connect(self.url) for _ in range(count)]
        yield [partial(queries.enqueue, "work") for _, queries in pairs]
        await asyncio.gather(*(connection.close() for connection, _ in pairs))

    async def work(self, tally, pool=None, **options):
        """Run a worker until the tally is full. Its jobs are unordered, and write no application row."""
        from pgqueuer import Queries, QueueManager

        manager = QueueManager(Queries.from_asyncpg_pool(pool) if pool else self._queries)

        @manager.entrypoint("work")
        async def handle(job):
            tally.note(job.payload)
            if tally.is_done:
                manager.shutdown.set()

        # 0 lifts its cap on running jobs, which adds to every fetch and stalls a worker that reaches it.
        await manager.run(max_concurrent_tasks=0, **options)


def handlers(count, trial):
    """On a pool it fetches while it records finished jobs. It is faster with batches of 1,000 than with our 100."""
    tally = Tally(trial.ledger)
    with PgQueuer(trial) as queue:
        pool = queue.loop.run(_pool(queue.url))
        for _ in trial.rounds():
            queue.top_up(tally.expect(trial.round_size(count, 300)))
            queue.loop.run(queue.work(tally, pool, batch_size=1000))
            yield tally.rate()
        queue.loop.run(pool.close())


@cache
def sender(url):
    """A function that commits one body, for a process that does nothing else."""
    loop = event_loop().get_loop()
    _, queries = loop.run_until_complete(_connect(url))
    return lambda body: loop.run_until_complete(queries.enqueue("work", body))
