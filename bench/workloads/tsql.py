"""T-SQL beside the same work in Python, and how quickly a long script is read."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

from bench import STORES, Target, Workload
from bench.interfaces import raise_errors
from bench.ledger import DIGITS
from bench.ours import QUEUE, drain
from duologue.tsql import Parameter, Server
from duologue.tsql.syntax.parser import parse
from duologue.tsql.values import types
from tests.support.sql import run_sql

TSQL, PYTHON = "T-SQL", "Python"
SECONDS = "s"
LINES = 10_000

SEND_LOOP = f"""
WHILE @number < @end
BEGIN
    SEND ON CONVERSATION @dialog (RIGHT('{"0" * DIGITS}' + CAST(@number AS varchar), {DIGITS}) + @padding)
    SET @number += 1
END
"""

RECEIVE_LOOP = f"""
CREATE PROCEDURE Serve AS
DECLARE @body varbinary(max)
WHILE 1 = 1
BEGIN
    BEGIN TRANSACTION
    WAITFOR (RECEIVE TOP (1) @body = message_body FROM {QUEUE}), TIMEOUT 1000
    IF @@ROWCOUNT = 0 BREAK
    INSERT done (body, at) VALUES (@body, SYSUTCDATETIME())
    COMMIT
END
COMMIT
"""

STEP = """IF @count > {n} AND NOT EXISTS (SELECT * FROM dbo.Orders AS o WITH (NOLOCK) WHERE o.Id = {n})
BEGIN
    BEGIN DIALOG @handle FROM SERVICE [//shop/Till] TO SERVICE N'//shop/Billing' WITH ENCRYPTION = OFF;
    SET @body = (SELECT Id AS [@id], Total * 1.25 AS Gross FROM dbo.Orders WHERE Id = {n} FOR XML PATH('order'));
    SEND ON CONVERSATION @handle MESSAGE TYPE [//shop/Order] (@body);
    -- Step {n}
    UPDATE dbo.Orders SET Sent = GETDATE(), Tries += 1 WHERE Id = @body.value('(/order/@id)[1]', 'int');
    INSERT dbo.Log (Note) VALUES (N'sent ' + CAST(@count AS nvarchar(10)));
    SELECT @count = @count + 1
END
"""


@contextmanager
def _dialog(trial):
    trial.ledger.keys = 1
    with trial.broker("client", QUEUE) as broker:
        server = Server(broker)
        with broker.transaction() as tx:
            dialog = tx.begin_dialog("client", QUEUE)
        with server.session(raise_errors) as session:
            yield broker, session, dialog


def sending(trial, *, in_tsql):
    """Each send commits by itself."""
    ledger = trial.ledger
    with _dialog(trial) as (broker, session, dialog):

        def python():
            for body in ledger.bodies(50):
                with broker.transaction() as tx:
                    tx.send(dialog, body)

        def tsql():
            first, padding = ledger.sent, ledger.bodies(50)[0][DIGITS:].decode()
            numbers = [Parameter("@number", types.INT, first), Parameter("@end", types.INT, ledger.sent)]
            session.run(
                SEND_LOOP,
                [*numbers, Parameter("@dialog", types.GUID, dialog), Parameter("@padding", types.TEXT, padding)],
            )

        for _ in trial.rounds():
            rate = trial.repeat(tsql if in_tsql else python, each=50)
            drain(broker, ledger)
            yield rate


def receiving(trial, *, in_tsql):
    """One reader takes a message and writes a row in each transaction. The rate is that of the rows' own times."""
    ledger = trial.ledger
    with _dialog(trial) as (broker, session, dialog):
        url, mark = broker.engine.url, "?" if trial.store == "sqlite" else "%s"
        session.run("CREATE TABLE done (body varbinary(max), at datetime2)")
        if in_tsql:
            session.run(RECEIVE_LOOP)
            session.run(
                f"ALTER QUEUE {QUEUE} WITH ACTIVATION "
                "(STATUS = ON, PROCEDURE_NAME = Serve, MAX_QUEUE_READERS = 1, EXECUTE AS OWNER)"
            )
        else:

            @broker.handler(QUEUE)
            def serve(tx, message):
                tx.execute(
                    f"INSERT INTO done VALUES ({mark}, {mark})",
                    (message.body, str(datetime.now(UTC).replace(tzinfo=None))),
                )

        for _ in trial.rounds():
            count = trial.round_size(1000, 100)
            with broker.transaction() as tx:
                tx.send_many(dialog, ledger.bodies(count))
            with session.server.running():
                while run_sql(url, "SELECT count(*) FROM done") != [(count,)]:
                    time.sleep(0.2)
            rows = [
                (body, datetime.fromisoformat(str(at)))
                for body, at in run_sql(url, "SELECT body, at FROM done ORDER BY at")
            ]
            ledger.arrived(body for body, _ in rows)
            run_sql(url, "DELETE FROM done")
            yield (count - 1) / (rows[-1][1] - rows[0][1]).total_seconds()


def parsing(trial):
    steps = [STEP.format(n=n) for n in range(trial.size(LINES, 100) // STEP.count("\n"))]
    script = "DECLARE @count int, @handle uniqueidentifier, @body xml\n" + "".join(steps)
    for _ in trial.rounds():
        # The ledger sees to it that the parser gave back every step.
        bodies, start = trial.ledger.bodies(len(steps)), time.perf_counter()
        statements = parse(script).body.statements[1:]
        seconds = time.perf_counter() - start
        trial.ledger.arrived(bodies[: len(statements)])
        yield {SECONDS: seconds}


def _beside_python(name, title, contender, store):
    contenders = {TSQL: partial(contender, in_tsql=True), PYTHON: partial(contender, in_tsql=False)}
    return Workload(name, title, store, contenders, [Target(PYTHON, of=TSQL, at_least=0.5)])


WORKLOADS = [
    *(_beside_python("tsql-send", "A T-SQL loop that sends", sending, store) for store in STORES),
    *(
        _beside_python("tsql-receive", "An activated T-SQL procedure that receives", receiving, store)
        for store in STORES
    ),
    Workload(
        "tsql-parse",
        f"Parse a T-SQL script of {LINES:,} lines",
        "sqlite",
        {TSQL: parsing},
        [Target(of=TSQL, at_most=1, unit=SECONDS)],
    ),
]
