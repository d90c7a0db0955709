"""The system procedures."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from duologue.tsql import names, routines
from duologue.tsql.access import visibility
from duologue.tsql.databases import Database
from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.events import Column, Info
from duologue.tsql.frame import Frame
from duologue.tsql.query import documents
from duologue.tsql.query.scope import Context
from duologue.tsql.statements import ddl_events, locks, security
from duologue.tsql.statements.editing import Editor, existing
from duologue.tsql.storage.objects import Module, Option, UserMessage
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.parser import Parser, parse_name
from duologue.tsql.values import types
from duologue.tsql.values.convert import convert

Procedure = Callable[..., int | dict[str, int] | None]
"""Gives a status, or the values of its output parameters."""
PROCEDURES: dict[str, tuple[str, Procedure | str | None]] = {}
"""By name: the parameters, of which those with a default may be left out, and the body in Python or T-SQL."""

# These tune or annotate things that do not exist here, and nothing that a script can read depends on them.
_WITHOUT_EFFECT = """sp_fulltext_database sp_db_vardecimal_storage_format sp_dbcmptlevel sp_recompile sp_updatestats
    sp_delete_database_backuphistory sp_addextendedproperty sp_updateextendedproperty sp_dropextendedproperty
    sp_refreshview sp_refreshsqlmodule sp_cycle_errorlog"""
PROCEDURES |= dict.fromkeys(_WITHOUT_EFFECT.split(), ("", None))
_LACKING = re.compile(
    r"xp_|sp_(oa|ms|xml_|help|lock$|renamedb|procoption|send_dbmail|(add|start|stop|delete|update)_(job|schedule|alert)|"
    r"attach_|detach_|addlinked|trace_|addtype$|"
    r"grantlogin|serveroption|dboption|depends|describe_|cursor|columns$|tables$)|sysmail_"
)


def is_lacking(name: t.Name) -> bool:
    return bool(_LACKING.match(name.name.lower())) or (name.schema or "").lower() == "sys"


def procedure(name: str, parameters: str) -> Callable[[Procedure], Procedure]:
    def register(body: Procedure) -> Procedure:
        PROCEDURES[name] = parameters, body
        return body

    return register


@cache
def _parameters(text: str) -> list[t.Parameter]:
    return Parser(text).whole(Parser.parameters)


def call(
    frame: Frame, database: Database, name: str, given: Sequence[routines.Parameter]
) -> tuple[int, list[routines.Parameter]]:
    text, body = PROCEDURES[name]
    if body is None:
        return 0, []
    declared = _parameters(text)
    if isinstance(body, str):
        return 0, routines.run_dynamic(frame, database, f"SET NOCOUNT ON {body}", declared, given, name)
    values: dict[str, Any] = {}
    pairs = list(zip(routines.matched(name, declared, given), given, strict=True))
    for parameter, argument in pairs:
        if argument.value is not routines.DEFAULT and isinstance(parameter.type, types.SqlType):
            values[parameter.name] = convert(argument.value, argument.type, parameter.type, "cast")
    for parameter in declared:
        if parameter.default is None and values.get(parameter.name) is None:
            raise SqlError(
                201, f"Procedure or function '{name}' expects parameter '{parameter.name}', which was not supplied."
            )
    context = Context(frame.session, {})
    context.database = database
    result = body(context, *(values.get(parameter.name) for parameter in declared))
    if not isinstance(result, dict):
        return result or 0, []
    return 0, [a._replace(value=convert(result[p.name], types.INT, a.type)) for p, a in pairs if a.is_output]


procedure(
    "sp_xml_preparedocument", "@hdoc int = NULL OUTPUT, @xmltext nvarchar(max) = NULL, @xpath_namespaces xml = NULL"
)(documents.prepare)
procedure("sp_xml_removedocument", "@hdoc int")(documents.remove)


procedure(
    "sp_getapplock",
    "@resource nvarchar(255), @lockmode sysname, @lockowner sysname = NULL, @locktimeout int = NULL, "
    "@dbprincipal sysname = NULL",
)(locks.take)
procedure("sp_releaseapplock", "@resource nvarchar(255), @lockowner sysname = NULL, @dbprincipal sysname = NULL")(
    locks.give_back
)


def _set_member(context: Context, role: str, member: str, action: str, kind: str = "ROLE") -> None:
    with context.session.work.atomic(needs_savepoint=True):
        security.set_member(context, role, member, is_member=action == "ADD", on_server=kind != "ROLE")
        ddl_events.announce(
            context, Frame(context.session), t.Command(0, f"ALTER {kind}", t.Name(role), {action: member})
        )


@procedure("sp_addrolemember", "@rolename sysname, @membername sysname")
def _add_member(context: Context, role: str, member: str) -> None:
    _set_member(context, role, member, "ADD")


@procedure("sp_droprolemember", "@rolename sysname, @membername sysname")
def _drop_member(context: Context, role: str, member: str) -> None:
    _set_member(context, role, member, "DROP")


@procedure("sp_addsrvrolemember", "@loginame sysname, @rolename sysname")
def _add_server_member(context: Context, member: str, role: str) -> None:
    _set_member(context, role, member, "ADD", "SERVER ROLE")


@procedure("sp_changedbowner", "@loginame sysname, @map varchar(5) = NULL")
def _change_owner(context: Context, login: str, _: str | None) -> None:
    security.set_database_owner(context, context.database, login)


_OPTIONS = """SET NOCOUNT ON
    IF @name NOT IN (SELECT name FROM sys.configurations)
        RAISERROR ('The configuration option ''%s'' has not been set, and has no default here.', 16, 1, @name)
    ELSE SELECT name, CAST(NULL AS int) AS minimum, CAST(NULL AS int) AS maximum, value AS config_value,
        value_in_use AS run_value FROM sys.configurations WHERE name = ISNULL(@name, name) ORDER BY name"""


@procedure("sp_configure", "@configname varchar(35) = NULL, @configvalue int = NULL")
def _configure(context: Context, name: str | None, value: int | None) -> None:
    """The server's options turn on features that refuse by themselves, or tune what does not exist here."""
    if name is None or value is None:
        given = [routines.Parameter("@name", types.SYSNAME, name)]
        routines.run_dynamic(Frame(context.session), context.database, _OPTIONS, _parameters("@name sysname"), given)
        return
    if name.lower() in ("nested triggers", "user options", "default language"):
        raise Unsupported("This use of sp_configure")
    editor = Editor(context, context.session.server.master)
    before = editor.catalog.find(Option, f"configuration {name}")
    editor.save([Option(name=f"configuration {name}", value=str(value))])
    text = f"Configuration option '{name}' changed from {before.value if before else 0} to {value}."
    context.session.emit(Info(f"{text} Run the RECONFIGURE statement to install.", 15457))


@procedure(
    "sp_addmessage",
    "@msgnum int, @severity int, @msgtext nvarchar(255), @lang sysname = NULL, @with_log sysname = "
    "NULL, @replace sysname = NULL",
)
def _add_message(context: Context, number: int, level: int, text: str, *others: str | None) -> None:
    editor = Editor(context, context.session.server.master)
    if number <= 50000:
        raise SqlError(15040, "User-defined error messages must have an ID greater than 50000.")
    if editor.catalog.find(UserMessage, str(number)) and others[-1] is None:
        raise SqlError(15043, "You must specify 'REPLACE' to overwrite an existing message.")
    editor.save([UserMessage(name=str(number), level=level, text=text)])


@procedure("sp_dropmessage", "@msgnum int, @lang sysname = NULL")
def _drop_message(context: Context, number: int, _: str | None) -> None:
    editor = Editor(context, context.session.server.master)
    if (found := editor.catalog.find(UserMessage, str(number))) is None:
        raise SqlError(15179, f"The message number {number} or specified language version does not exist.")
    editor.save(removed=[found])


@procedure("sp_set_session_context", "@key sysname, @value nvarchar(4000) = NULL, @read_only bit = NULL")
def _set_context(context: Context, key: str, value: str | None, is_read_only: int | None) -> None:
    if is_read_only:
        raise Unsupported("A read-only session context")
    context.session.values[key] = value


@procedure("sp_helptext", "@objname nvarchar(776)")
def _help_text(context: Context, name: str) -> None:
    found = names.find(context, parse_name(name) or t.Name(name))
    if (
        found is None
        or not isinstance(found.entry, Module)
        or not visibility.text(context.session, found.database, found.entry)
    ):
        raise SqlError(15009, f"The object '{name}' does not exist in database '{context.database.name}'.")
    context.session.show(
        [Column("Text", types.NTEXT)], [(line,) for line in found.entry.text.splitlines(keepends=True)]
    )
    context.session.done("SELECT", len(found.entry.text.splitlines()))


@procedure(
    "sp_settriggerorder",
    "@triggername nvarchar(517), @order varchar(10), @stmttype varchar(50), @namespace varchar(10) = NULL",
)
def _order_trigger(context: Context, name: str, order: str, event: str, namespace: str | None) -> None:
    if namespace is not None:
        raise Unsupported("sp_settriggerorder for a DDL trigger")
    editor, trigger = existing(context, parse_name(name) or t.Name(name), Module)
    rank, event = {"first": -1, "none": 0, "last": 1}.get(order.lower()), event.upper()
    if (
        trigger is None
        or editor.database is not context.database
        or trigger.is_instead
        or event not in trigger.events
        or rank is None
    ):
        raise SqlError(
            15125, f"'{name}' is not an AFTER trigger for '{event}', or '{order}' is not First, Last or None."
        )
    if rank and any(each.rank(event) == rank and each != trigger for each in editor.catalog.triggers(trigger.parent)):
        raise SqlError(15130, f"There already exists a '{order}' trigger for '{event}'.")
    editor.save([replace(trigger, ranks=tuple((dict(trigger.ranks) | {event: rank}).items()))])
