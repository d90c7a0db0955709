"""What `import duologue` costs, and what a missing extra says."""

import ast
import inspect
from importlib import import_module

import duologue

SLOW = """
    asyncio asyncpg charset_normalizer concurrent cryptography django filelock lxml psycopg rich socket sqlalchemy
    sqlite3 ssl subprocess typer duologue.aio duologue.cli duologue.node.node duologue.tsql
"""


def test_the_import_loads_no_driver_no_node_and_no_heavy_library(spawn):
    program = """
        import sys
        before = set(sys.modules)
        import duologue
        print(*set(sys.modules) - before)
        duologue.Broker("shop.db")
        print(*set(sys.modules) - before)
    """
    at_import, loaded = (set(line.split()) for line in spawn(program).finish().splitlines())
    assert {name for name in at_import if name.startswith(("duologue", "msgspec"))} == {"duologue"}
    assert "duologue.broker" in loaded
    assert loaded & set(SLOW.split()) == set()


def test_every_public_name_is_the_one_that_type_checkers_see():
    declared = {
        alias.name: getattr(import_module(node.module), alias.name)
        for node in ast.walk(ast.parse(inspect.getsource(duologue)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("duologue.")
        for alias in node.names
    }
    assert {name: getattr(duologue, name) for name in duologue.__all__} == declared


def test_a_missing_driver_names_its_install_command(spawn):
    program = """
        import sys
        sys.modules["psycopg"] = None
        import duologue, psycopg2.extensions
        broker = duologue.Broker("postgresql:///shop")
        connection = psycopg2.extensions.connection.__new__(psycopg2.extensions.connection)
        for use in (broker.migrate, lambda: broker.using(connection).post("jobs")):
            try:
                use()
            except duologue.MissingExtra as error:
                print(error)
    """
    assert spawn(program).finish().count('pip install ".[postgres]"') == 2


def test_a_command_that_lacks_its_extra_prints_only_the_remedy(spawn):
    program = """
        import sys
        sys.modules["starlette"] = None
        from duologue.cli import app
        assert app.run(["console", "--db", "shop.db"]) == 1
    """
    assert spawn(program).finish().strip().endswith('pip install ".[console]"')
