"""Running procedures, functions, triggers, views and dynamic batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from duologue.tsql import control, names, principals
from duologue.tsql.errors import Ends, SqlError, fatal, invalid
from duologue.tsql.events import Column, Returned
from duologue.tsql.frame import Bound, Firing, Frame, Row
from duologue.tsql.query import relations, scalars, select
from duologue.tsql.query.scope import Context, Scope, columns_of, renamed
from duologue.tsql.storage.objects import Module, Table
from duologue.tsql.storage.rows import Rows, Scan
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.parser import parse
from duologue.tsql.values.convert import convert
from duologue.tsql.values.types import NULL, SqlType

if TYPE_CHECKING:
    from duologue.tsql.databases import Database
    from duologue.tsql.session import Session

MAX_DEPTH = 32
CACHED_LENGTH = 16_384
DEFAULT = sentinel("DEFAULT")
"""As a parameter's value: use the procedure's default."""


class Parameter(NamedTuple):
    name: str | None  # with its @
    type: SqlType
    value: Any
    is_output: bool = False


class Routine(NamedTuple):
    node: t.Module
    program: control.Program


def routine(session: Session, database: Database, module: Module) -> Routine:
    """A module, parsed and compiled once for each version of the catalog."""
    catalog = session.work.catalog(database)
    found: Routine | None = catalog.compiled.get((module.id, module.modified))
    if found is None:
        batch = parse(module.text, quoted_identifier=module.quoted_identifier)
        [node] = batch.body.statements
        assert isinstance(node, t.Module)
        fired = catalog.by_id(Table, module.parent) if module.parent else None
        program = control.Program(node.body or t.Block(1, []), batch.variables, module, fired, node.returns)
        found = catalog.compiled[module.id, module.modified] = Routine(node, program)
    return found


@contextmanager
def _entered(frame: Frame, database: Database) -> Iterator[None]:
    """What a routine changes of these, and the temporary tables that it makes, end with it."""
    session, module = frame.session, frame.module
    if session.depth >= MAX_DEPTH:
        raise fatal(
            217, f"Maximum stored procedure, function, trigger, or view nesting level exceeded (limit {MAX_DEPTH})."
        )
    before = session.database, session.options, session.identity, session.impersonated, session.default_schema
    session.database, session.impersonated = database, []
    if module is not None:
        if module.ansi_nulls != session.options.ansi_nulls:
            session.options = replace(session.options, ansi_nulls=module.ansi_nulls)
        if module.execute_as is not None:
            principals.become(session, database, module.execute_as or principals.owner(session, database, module))
        if module.signers != session.identity.signers:
            session.identity = session.identity._replace(signers=module.signers)
    session.depth += 1
    session.temporaries.append({})
    try:
        yield
    except SqlError as error:
        if error.ends is Ends.SCOPE:
            error.ends = Ends.TRANSACTION if frame.firing else Ends.STATEMENT
        raise
    finally:
        session.temporaries.pop()
        session.depth -= 1
        session.database, session.options, session.identity, session.impersonated, session.default_schema = before


def matched(owner: str, declared: Sequence[t.Parameter], given: Sequence[Parameter]) -> list[t.Parameter]:
    """The parameter that each argument is for."""
    found: list[t.Parameter] = []
    for n, argument in enumerate(given):
        if argument.name is None and n >= len(declared):
            raise SqlError(8144, f"Procedure or function {owner} has too many arguments specified.", state=2)
        name = argument.name and argument.name.lower()
        parameter = declared[n] if name is None else next((each for each in declared if each.name == name), None)
        if parameter is None:
            raise SqlError(8145, f"{argument.name} is not a parameter for procedure {owner}.")
        if any(parameter is other for other in found):
            raise SqlError(8143, f"Parameter '{parameter.name}' was supplied multiple times.")
        if argument.is_output and not parameter.is_output:
            raise SqlError(
                8162, f'The formal parameter "{parameter.name}" was not declared as an OUTPUT parameter.', state=2
            )
        found.append(parameter)
    return found


def _type(context: Callable[[], Context], parameter: t.Parameter) -> SqlType:
    """A table is passed as it is, which the type NULL brings about."""
    if isinstance(parameter.type, SqlType):
        return parameter.type
    return names.user_type(context(), parameter.type).base or NULL


def _pass(
    frame: Frame, program: control.Program, owner: str, declared: Sequence[t.Parameter], given: Sequence[Parameter]
) -> Callable[[], list[Parameter]]:
    """Set the frame's parameters. What it returns reads the output ones."""
    outputs = []
    for parameter, argument in zip(matched(owner, declared, given), given, strict=True):
        type = _type(lambda: program.context(frame), parameter)
        if argument.value is not DEFAULT:
            if (type == NULL) != isinstance(argument.value, Rows) and parameter.type != NULL:
                raise SqlError(206, f"Operand type clash: only one of {parameter.name} and its argument is a table.")
            try:
                frame[parameter.name] = convert(argument.value, argument.type, type)
            except SqlError as error:
                if error.ends is Ends.SCOPE or type.family == "xml":
                    raise
                raise SqlError(8114, f"Error converting data type {argument.type} to {type}.", state=5) from None
        if argument.is_output:
            outputs.append((parameter.name, type, argument))
    for parameter in declared if len(frame) < len(declared) else ():
        if parameter.name not in frame and (type := _type(lambda: program.context(frame), parameter)) != NULL:
            if parameter.default is None:
                raise SqlError(
                    201,
                    f"Procedure or function '{owner}' expects parameter '{parameter.name}', which was not supplied.",
                    state=4,
                )
            frame[parameter.name] = scalars.value(program.context(frame), parameter.default, type).run(frame)
    return lambda: [
        argument._replace(value=convert(frame[name], type, argument.type)) for name, type, argument in outputs
    ]


def execute(
    caller: Frame, database: Database, module: Module, given: Sequence[Parameter]
) -> tuple[int, list[Parameter]]:
    session = caller.session
    node, program = routine(session, database, module)
    frame, count = Frame(session, module), session.work.count
    with _entered(frame, database):
        outputs = _pass(frame, program, module.name, node.parameters, given)
        program.run(frame)
    if session.work.count != count and not session.options.implicit_transactions:
        error = SqlError(
            266,
            "Transaction count after EXECUTE indicates a mismatching number of BEGIN and COMMIT statements. "
            f"Previous count = {count}, current count = {session.work.count}.",
            Ends.NOTHING,
            state=2,
        )
        error.procedure, error.is_placed = module.name, True
        raise error
    status = frame.result if frame.result is not None else min(10 - frame.worst_level, 0) if frame.worst_level else 0
    if not session.depth:
        session.emit(Returned(status))
    return status, outputs()


def _compile(text: str, declared: tuple[tuple[str, t.TypeName], ...], quoted_identifier: bool) -> control.Program:
    batch = parse(text, dict(declared), quoted_identifier=quoted_identifier)
    return control.Program(batch.body, batch.variables)


_cached = lru_cache(maxsize=512)(_compile)


def _program(session: Session, text: str, declared: Sequence[t.Parameter]) -> control.Program:
    signature = tuple([(parameter.name, parameter.type) for parameter in declared])
    return (_cached if len(text) < CACHED_LENGTH else _compile)(text, signature, session.options.quoted_identifier)


def run_text(frame: Frame, text: str, given: Sequence[Parameter]) -> list[Parameter]:
    """Run a client's batch."""
    declared = [t.Parameter((each.name or "@").lower(), each.type, None, each.is_output) for each in given]
    program = _program(frame.session, text, declared)
    outputs = _pass(frame, program, "the batch", declared, given)
    program.run(frame)
    return outputs()


def run_dynamic(
    caller: Frame,
    database: Database,
    text: str,
    declared: Sequence[t.Parameter] = (),
    given: Sequence[Parameter] = (),
    owner: str = "sp_executesql",
) -> list[Parameter]:
    frame = Frame(caller.session)
    with _entered(frame, database):
        try:
            program = _program(caller.session, text, declared)
        except SqlError as error:
            error.is_placed = True
            raise
        outputs = _pass(frame, program, owner, declared, given)
        program.run(frame)
    return outputs()


def fire(caller: Frame, database: Database, trigger: Module, firing: Firing) -> None:
    session = caller.session
    work, frame = session.work, Frame(session, trigger, firing)
    program = routine(session, database, trigger).program
    is_automatic = not work.count
    work.count += is_automatic
    session.triggers.append((database, trigger.id))
    session.rowcount = max(len(firing.inserted), len(firing.deleted))
    try:
        with _entered(frame, database):
            session.options = replace(session.options, xact_abort=True)
            program.run(frame)
        if not work.count:
            raise SqlError(3609, "The transaction ended in the trigger. The batch has been aborted.", Ends.BATCH)
        if work.is_doomed:
            raise fatal(3616, "An error was raised during trigger execution. The batch has been aborted.")
    finally:
        session.triggers.pop()
        work.count -= is_automatic and work.count > 0


def _arguments(scope: Scope, inner: Context, node: t.Module, args: Sequence[t.Expr]) -> list[tuple[str, Bound]]:
    if len(args) != len(node.parameters):
        number, problem = (313, "An insufficient number of") if len(args) < len(node.parameters) else (8144, "Too many")
        raise invalid(number, f"{problem} arguments were supplied for the procedure or function {node.name}.")
    found = []
    for parameter, arg in zip(node.parameters, args, strict=True):
        type = _type(lambda: inner, parameter)
        if type == NULL:
            if not isinstance(arg, t.Variable) or (table := argument(scope, arg)).type != NULL:
                raise invalid(206, f"Operand type clash: {parameter.name} needs a table.")
            found.append((parameter.name, table))
        else:
            source = (parameter.default or t.Literal(None, NULL)) if isinstance(arg, t.Default) else arg
            found.append((parameter.name, scalars.expression(scope, source).to(type)))
    return found


def argument(scope: Scope, node: t.Expr) -> Bound:
    """An expression, DEFAULT, or a table variable."""
    if isinstance(node, t.Default):
        return Bound(lambda frame: DEFAULT, NULL)
    declared = scope.context.variables[node.name] if isinstance(node, t.Variable) else None
    if isinstance(node, t.Variable) and isinstance(declared, t.Name) and names.user_type(scope.context, declared).table:
        return Bound(relations.table_variable(scope.context, node.name).open, NULL)
    return scalars.expression(scope, node)


def _function(
    scope: Scope, database: Database, module: Module, args: Sequence[t.Expr]
) -> tuple[Context, t.Module, Callable[[Frame], Frame]]:
    node, program = routine(scope.context.session, database, module)
    inner = scope.context.inside(database, module, program.variables)
    arguments = _arguments(scope, inner, node, args)

    def call(caller: Frame) -> Frame:
        session = caller.session
        frame = Frame(session, module)
        frame.update({name: bound.run(caller) for name, bound in arguments})
        if node.body is not None:
            before = session.rowcount, session.error
            session.work.nested += 1
            try:
                with _entered(frame, database):
                    program.run(frame)
            finally:
                session.work.nested -= 1
            session.rowcount, session.error = before
        return frame

    return inner, node, call


def scalar_function(scope: Scope, node: t.UserCall) -> Bound:
    found = names.find(scope.context, node.name)
    if found is None or not isinstance(found.entry, Module) or found.entry.kind != "FN":
        raise invalid(
            4121, f'Cannot find either column "{node.name.schema}" or the user-defined function "{node.name}".'
        )
    scope.context.need("EXECUTE", found.database, found.entry.qualified)
    inner, module, call = _function(scope, found.database, found.entry, node.args)
    return Bound(lambda frame: call(frame).result, names.scalar_type(inner, module.returns or NULL))


def table_function(
    scope: Scope, database: Database, module: Module, args: Sequence[t.Expr]
) -> tuple[list[Column], Callable[[Frame], Sequence[Row]]]:
    """A view is a function without parameters."""
    inner, node, call = _function(scope, database, module, args)
    if node.query is not None:
        plan = select.query(Scope(inner), node.query)
        return renamed(plan.columns, node.columns, module.name), lambda frame: plan.rows(call(frame))
    stored = relations.table_variable(inner, node.returns_table or "")
    return columns_of(stored.table), lambda frame: stored.open(call(frame)).scan(frame.session.work, Scan())
