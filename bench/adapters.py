"""Each kind of connection that an application can hand to `broker.using`."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

INSERT = "INSERT INTO bare (key, body) VALUES ({}, {})"


class Adapter(NamedTuple):
    name: str
    open: Callable
    """Gives what `using` takes, a maker of `with` blocks that commit, and the driver's own INSERT."""
    is_async: bool = False


async def _sqlite3(url, stack):
    connection = sqlite3.connect(url)
    stack.callback(connection.close)
    return connection, lambda: connection, partial(connection.execute, INSERT.format("?", "?"))


async def _aiosqlite(url, stack):
    import aiosqlite

    @asynccontextmanager
    async def committing():
        yield
        await connection.commit()

    connection = await stack.enter_async_context(aiosqlite.connect(url))
    return connection, committing, partial(connection.execute, INSERT.format("?", "?"))


async def _psycopg(url, stack):
    import psycopg

    connection = stack.enter_context(psycopg.connect(url))
    return connection, connection.transaction, partial(connection.execute, INSERT.format("%s", "%s"))


async def _psycopg2(url, stack):
    import psycopg2

    connection = psycopg2.connect(url)
    stack.callback(connection.close)
    return connection, lambda: connection, lambda row: connection.cursor().execute(INSERT.format("%s", "%s"), row)


async def _psycopg_async(url, stack):
    import psycopg

    connection = await stack.enter_async_context(await psycopg.AsyncConnection.connect(url))
    return connection, connection.transaction, partial(connection.execute, INSERT.format("%s", "%s"))


async def _asyncpg(url, stack):
    import asyncpg

    connection = await asyncpg.connect(url)
    stack.push_async_callback(connection.close)
    return connection, connection.transaction, lambda row: connection.execute(INSERT.format("$1", "$2"), *row)


def sqlalchemy_url(url, driver):
    return f"sqlite+{driver}:///{url}" if "sqlite" in driver else url.replace("://", f"+{driver}://")


async def _session(driver, url, stack):
    from sqlalchemy import create_engine, text
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
    from sqlalchemy.orm import Session

    url = sqlalchemy_url(url, driver)
    if driver in ("asyncpg", "aiosqlite"):
        engine = create_async_engine(url)
        stack.push_async_callback(engine.dispose)
        session = AsyncSession(engine)
    else:
        session = Session(create_engine(url))
    statement = text(INSERT.format(":key", ":body"))
    return session, session.begin, lambda row: session.execute(statement, {"key": row[0], "body": row[1]})


def set_up_django(url):
    import django
    from django.conf import settings

    from tests.api.kinds import django_database

    settings.configure(DATABASES={"default": django_database(url)})
    django.setup()


async def _django(url, stack):
    from django.db import connection, transaction

    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # the loop here runs nothing else
    set_up_django(url)
    stack.callback(lambda: connection.close())
    return connection, transaction.atomic, lambda row: connection.cursor().execute(INSERT.format("%s", "%s"), row)


ADAPTERS = {
    "postgres": [
        Adapter("psycopg", _psycopg),
        Adapter("psycopg-async", _psycopg_async, is_async=True),
        Adapter("psycopg2", _psycopg2),
        Adapter("asyncpg", _asyncpg, is_async=True),
        Adapter("sqlalchemy", partial(_session, "psycopg")),
        Adapter("sqlalchemy-async", partial(_session, "asyncpg"), is_async=True),
        Adapter("django", _django),
    ],
    "sqlite": [
        Adapter("sqlite3", _sqlite3),
        Adapter("aiosqlite", _aiosqlite, is_async=True),
        Adapter("sqlalchemy", partial(_session, "pysqlite")),
        Adapter("sqlalchemy-async", partial(_session, "aiosqlite"), is_async=True),
        Adapter("django", _django),
    ],
}
