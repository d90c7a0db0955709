"""EXECUTE: procedures by name, and dynamic SQL."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from duologue.tsql import names, routines
from duologue.tsql.databases import Database
from duologue.tsql.errors import Ends, SqlError, Unsupported
from duologue.tsql.frame import Frame, Run
from duologue.tsql.query import scalars
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.routines import Parameter
from duologue.tsql.statements import prepared, system
from duologue.tsql.statements.registry import compiled
from duologue.tsql.storage.objects import Module
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.parser import Parser, parse_name
from duologue.tsql.values import types
from duologue.tsql.values.convert import convert

Call = Callable[[Frame, Sequence[Parameter]], tuple[int, list[Parameter]]]
_GUESS = types.SqlType("varchar", 1)


def _declared(text: str) -> list[t.Parameter]:
    return Parser(text).whole(Parser.parameters)


_cached = lru_cache(maxsize=512)(_declared)


def _untyped(declared: t.Parameter, given: Parameter) -> t.Parameter:
    """ODBC declares a NULL as `@P1 varchar(1)` when it cannot learn its type, so that one must fit anywhere."""
    is_guess = declared.type == _GUESS and declared.name[:2] == "@p" and declared.name[2:].isdecimal()
    if is_guess and given.name is None and given.value is None and not declared.is_output:
        return t.Parameter(declared.name, types.NULL, None, False)
    return declared


def _execute_sql(database: Database, frame: Frame, given: Sequence[Parameter]) -> tuple[int, list[Parameter]]:
    if not given:
        raise SqlError(
            201, "Procedure or function 'sp_executesql' expects parameter '@statement', which was not supplied."
        )
    for parameter, name in zip(given, ("@statement", "@params"), strict=False):
        if not parameter.type.is_unicode and (parameter.type != types.NULL or parameter.value is not None):
            raise SqlError(214, f"Procedure expects parameter '{name}' of type 'ntext/nchar/nvarchar'.", state=2)
    text, declarations, *_ = [each.value if isinstance(each.value, str) else "" for each in given[:2]] + [""]
    declared = (_cached if len(declarations) < routines.CACHED_LENGTH else _declared)(declarations)
    if "varchar(1)" in declarations:
        declared = [*map(_untyped, declared, given[2:], strict=False), *declared[len(given) - 2 :]]
    outputs = routines.run_dynamic(frame, database, text, declared, given[2:])
    return frame.session.error, outputs


def _resolve(context: Context, name: t.Name) -> Call:
    word, database = name.name.lower(), names.database_of(context, name)
    if database is None:
        database = context.session.server.need(name.database or "")
    if word == "sp_executesql":
        return lambda frame, given: _execute_sql(database, frame, given)
    if word in prepared.NAMES:
        execute = partial(_execute_sql, database)
        return lambda frame, given: frame.session.prepared.call(word, frame, given, execute, _by_name)
    if word in system.PROCEDURES:
        context.need("EXECUTE", database, t.Name(word, "sys"))
        return lambda frame, given: system.call(frame, database, word, given)
    found = names.find(context, name)
    if found is None and word.startswith("sp_") and name.database is None:
        found = names.find(context, t.Name(name.name, name.schema, "master"))
    if found is None and system.is_lacking(name):
        raise Unsupported(f"The system procedure {name.name}")
    if found is None or not isinstance(module := found.entry, Module) or module.kind != "P":
        raise SqlError(2812, f"Could not find stored procedure '{name}'.", state=62)
    context.need("EXECUTE", found.database, module.qualified)
    return lambda frame, given: routines.execute(frame, found.database, module, given)


def _by_name(frame: Frame, text: str) -> Call:
    context = Context(frame.session, {}, frame.module)
    return _resolve(context, t.Name(text) if text.isidentifier() else parse_name(text) or t.Name(text))


def call_for_client(frame: Frame, text: str, given: Sequence[Parameter]) -> tuple[int, list[Parameter]]:
    try:
        call = _by_name(frame, text)
    except Unsupported as error:
        # Drivers try system procedures unasked and hide the refusal, so a rollback here would go unnoticed.
        error.ends = Ends.NOTHING
        raise
    return call(frame, given)


@compiled(t.Execute, rowcount=None, keeps_error=True)
def _execute(context: Context, node: t.Execute) -> Run:
    args = [(arg, routines.argument(Scope(context), arg.value)) for arg in node.args]
    outputs = [arg.value.name for arg in node.args if arg.is_output and isinstance(arg.value, t.Variable)]
    status_type = node.status and scalars.variable_type(context, node.status)
    if isinstance(node.procedure, t.Name):
        call = _resolve(context, node.procedure)
    else:
        read = scalars.value(context, node.procedure, types.NTEXT).run

        def call(frame: Frame, given: Sequence[Parameter], /) -> tuple[int, list[Parameter]]:
            return _by_name(frame, read(frame) or "")(frame, given)

    def run(frame: Frame) -> None:
        given = [Parameter(arg.name, bound.type, bound.run(frame), arg.is_output) for arg, bound in args]
        frame.session.error = 0
        status, returned = call(frame, given)
        frame.update(zip(outputs, (parameter.value for parameter in returned), strict=False))
        if status_type:
            frame[node.status] = convert(status, types.INT, status_type)

    return run


@compiled("EXECUTE", rowcount=None, keeps_error=True)
def _dynamic(context: Context, node: t.Command) -> Run:
    text = node.clauses["text"]
    # Unlike an ordinary concatenation, this one is neither cut short nor made NULL by a NULL part.
    parts = [text.first, *(part for _, part in text.rest)] if isinstance(text, t.Chain) else [text]
    reads = [scalars.value(context, part, types.NTEXT).run for part in parts]

    def run(frame: Frame) -> None:
        routines.run_dynamic(frame, frame.session.database, "".join(read(frame) or "" for read in reads))

    return run
