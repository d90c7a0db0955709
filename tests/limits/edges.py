"""Work of size `n` for each limit. At the limit it must succeed, and just past it be refused."""

import json
import sqlite3

import psycopg

import duologue
from duologue.core import arguments, dialogs
from duologue.core.ddl import queues, routes
from duologue.node import handlers
from duologue.tsql import Server, routines
from duologue.tsql.errors import SqlError
from duologue.tsql.query import definitions, documents, scope, select
from duologue.tsql.syntax import lexer, queries, tokens
from duologue.tsql.values import convert
from duologue.tsql.xml import nodes, xquery
from tests.limits import local_edges, socket_edges
from tests.network.conftest import take
from tests.support.sql import run_sql
from tests.tsql.conftest import Client

REFUSALS = (duologue.LimitExceeded, sqlite3.IntegrityError, psycopg.errors.ProgramLimitExceeded, SqlError)
REFUSALS += (duologue.InvalidArgument, duologue.KeyUnavailable, local_edges.Refused)


def _in_python(broker, body, key, headers):
    broker.post("a", body, key=key, headers=headers)


def _in_sql(broker, body, key, headers):
    statement = "INSERT INTO duologue_post (service, body, key, headers) VALUES ('a', ?, ?, ?)"
    if broker.engine.is_postgres:
        statement = "SELECT duologue.post('a', ?, ?, headers => ?)"
    run_sql(broker.engine.url, statement, [body, key, headers and json.dumps(headers, ensure_ascii=False)])


def _posting(door, field, make):
    def work(broker, n):
        given = {"body": b"", "key": None, "headers": None, field: make(n)}
        door(broker, **given)
        assert getattr(take(broker, "a")[0], field) == given[field]

    return work


def _nested(n):
    return {"a": json.loads("[" * (n - 1) + '"[{"' + "]" * (n - 1))}


def _description(broker, n):
    with broker.transaction() as tx:
        tx.send(tx.begin_dialog("a", "b"))
        tx.end_dialog(tx.receive("b")[0].handle, error=1, description="<" * n)
        assert tx.receive("a")[0].error.description == "<" * n


def _multicast(broker, n):
    with broker.transaction() as tx:
        tx.send([tx.begin_dialog("a", "b") for _ in range(n)])
    with broker.transaction() as tx:
        assert len(tx.receive("b", groups=n)) == n


def _groups(broker, n):
    broker.post_many("b", [b""] * min(n, arguments.MAX_GROUPS))
    with broker.transaction() as tx:
        assert len(tx.receive("b", groups=n)) == n


def _by_command(broker, body, key, headers):
    local_edges.command(broker.engine.url, "post", "a", "--file", "-", stdin=body)


def _t_sql(make):
    def work(broker, n):
        client = Client(Server(broker))
        with client.session:
            for batch in make(n).split("\nGO\n"):
                client.session.run(batch)
        if client.errors:
            raise client.errors[0]

    return work


def _inside(opening, closing, n, innermost="1"):
    """The innermost counts as a level."""
    return opening * (n - 1) + innermost + closing * (n - 1)


def _views(n):
    views = [f"CREATE VIEW v{n}_{i} AS SELECT n FROM {f'v{n}_{i - 1}' if i else '(SELECT 1 n) t'}" for i in range(n)]
    return "\nGO\n".join([*views, f"SELECT n FROM v{n}_{n - 1}"])


def _joins(n):
    return "DECLARE @t TABLE (n int) SELECT 1 FROM " + " CROSS JOIN ".join(f"@t t{i}" for i in range(n))


def _functions(n):
    body = f"BEGIN IF @n > 1 RETURN dbo.f{n}(@n - 1) RETURN 1 END"
    return f"CREATE FUNCTION f{n}(@n int) RETURNS int AS {body}\nGO\nSELECT dbo.f{n}({n})"


def _triggers(n):
    tables = " ".join(f"CREATE TABLE g{n}_{i} (n int)" for i in range(n + 1))
    triggers = [
        f"CREATE TRIGGER on{n}_{i} ON g{n}_{i} AFTER INSERT AS INSERT g{n}_{i + 1} VALUES (1)" for i in range(n)
    ]
    return "\nGO\n".join([tables, *triggers, f"INSERT g{n}_0 VALUES (1)"])


def _sending(n):
    body = f"CAST(REPLICATE(CAST('x' AS varchar(max)), {n}) AS varbinary(max))"
    dialog = "DECLARE @n int, @h uniqueidentifier BEGIN DIALOG @h FROM SERVICE a TO SERVICE 'b'"
    check = f"IF ISNULL(@n, 0) <> {n} THROW 50000, 'it did not come', 1"
    return f"{dialog} SEND ON CONVERSATION @h ({body}); RECEIVE @n = DATALENGTH(message_body) FROM b {check}"


def _counting(n):
    return f"WITH c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < {n}) "


def _rows(n):
    rows = f"SELECT TOP ({n}) 1 FROM c, (SELECT TOP 2500 n FROM c) d"
    return f"{_counting(2500)}{rows} OPTION (MAXRECURSION 0)"


def _of_posts(field, limit, make, what=None):
    doors = {"Python": _in_python, "SQL": _in_sql}
    return {f"{what or field} in {name}": (limit, _posting(door, field, make)) for name, door in doors.items()}


SMALL = {
    **_of_posts("key", arguments.MAX_KEY_BYTES, lambda n: "é" * (n // 2) + "k" * (n % 2)),
    **_of_posts("headers", arguments.MAX_HEADER_DEPTH, _nested, "nested headers"),
    "headers in Python": (arguments.MAX_HEADER_BYTES, _posting(_in_python, "headers", lambda n: {"a": "[" * (n - 8)})),
    "headers in SQL": (
        arguments.MAX_HEADER_BYTES,
        _posting(_in_sql, "headers", lambda n: {"a": "é" * ((n - 9) // 2) + "h" * ((n - 9) % 2)}),
    ),
    "name": (arguments.MAX_NAME, lambda broker, n: broker.create_service("é" * n)),
    "route": (routes.MAX_ROUTE_NAME, lambda broker, n: broker.create_route("é" * n, service="a", address="LOCAL")),
    "readers": (queues.MAX_READERS, lambda broker, n: broker.create_queue(f"q{n}", max_readers=n)),
    "concurrency": (handlers.MAX_CONCURRENCY, lambda broker, n: broker.handler(f"c{n}", concurrency=n)(print)),
    "handler's batch": (handlers.MAX_BATCH, lambda broker, n: broker.handler(f"b{n}", batch=n)(print)),
    "description": (dialogs.MAX_DESCRIPTION, _description),
    "calls": (
        routines.MAX_DEPTH,
        _t_sql(lambda n: f"CREATE PROC p{n} @n int AS SET @n -= 1 IF @n > 0 EXEC p{n} @n\nGO\nEXEC p{n} {n}"),
    ),
    "XML": (nodes.MAX_DEPTH, _t_sql(lambda n: f"SELECT CAST('{'<a>' * n}{'</a>' * n}' AS xml).query('//a')")),
    "XQuery": (xquery.MAX_NESTING, _t_sql(lambda n: f"SELECT CAST('<a/>' AS xml).query('{_inside('(', ')', n)}')")),
    "blocks": (tokens.MAX_NESTING, _t_sql(lambda n: _inside("BEGIN ", " END", n, "RETURN"))),
    "parentheses": (tokens.MAX_NESTING, _t_sql(lambda n: "SELECT " + _inside("(", ")", n))),
    "joins": (tokens.MAX_NESTING, _t_sql(_joins)),
    "functions": (routines.MAX_DEPTH, _t_sql(_functions)),
    **local_edges.SMALL,
}
LARGE = {
    **local_edges.LARGE,
    **socket_edges.LARGE,
    **_of_posts("body", arguments.MAX_BODY_BYTES, lambda n: b"x" * n),
    "body in a command": (arguments.MAX_BODY_BYTES, _posting(_by_command, "body", lambda n: b"x" * n)),
    "body in T-SQL": (arguments.MAX_BODY_BYTES, _t_sql(_sending)),
    "multicast": (arguments.MAX_GROUPS, _multicast),
    "groups": (arguments.MAX_GROUPS, _groups),
    "triggers": (routines.MAX_DEPTH, _t_sql(_triggers)),
    "views": (scope.MAX_VIEW_NESTING, _t_sql(_views)),
    "batch": (lexer.MAX_BATCH_LENGTH, _t_sql(lambda n: f"SELECT LEN('{'x' * (n - 14)}')")),
    "tokens": (lexer.MAX_TOKENS, _t_sql(lambda n: "PRINT 1 " * (n // 2) + ";" * (n % 2))),
    "tokens of one query": (
        lexer.MAX_TOKENS,
        _t_sql(lambda n: " UNION ALL ".join(["SELECT 1"] * (n // 4)) + ";" * (2 + n % 4)),
    ),
    "recursion": (queries.MAX_RECURSION, _t_sql(lambda n: f"{_counting(n)}SELECT n FROM c OPTION (MAXRECURSION 0)")),
    "documents": (
        documents.MAX_DOCUMENTS,
        _t_sql(lambda n: "DECLARE @d int " + "EXEC sp_xml_preparedocument @d OUT, '<a/>' " * n),
    ),
    "value": (convert.MAX_VALUE_LENGTH, _t_sql(lambda n: f"SELECT LEN(REPLICATE(CAST('a' AS varchar(max)), {n}))")),
    "table": (
        definitions.MAX_COLUMNS,
        _t_sql(lambda n: f"CREATE TABLE t{n} ({', '.join(f'c{i} int' for i in range(n))}) INSERT t{n} (c0) VALUES (1)"),
    ),
    "select list": (select.MAX_COLUMNS, _t_sql(lambda n: "SELECT " + ", ".join(["1"] * n))),
    "rows": (select.MAX_ROWS, _t_sql(_rows)),
}
STORELESS = local_edges.STORELESS | socket_edges.STORELESS
"""Large too, but the same whatever the broker's store."""
