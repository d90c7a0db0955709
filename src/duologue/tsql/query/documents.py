"""OPENXML, over the documents that sp_xml_preparedocument keeps, and OPENJSON."""

from collections.abc import Callable, Sequence
from typing import Any

from duologue.tsql import names
from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.events import Column
from duologue.tsql.frame import Frame, Row
from duologue.tsql.functions import json
from duologue.tsql.query import methods, relations, scalars
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.storage.rows import Scan
from duologue.tsql.syntax import tree as t
from duologue.tsql.values import types
from duologue.tsql.values.types import SqlType
from duologue.tsql.xml import nodes, xpath
from duologue.tsql.xml.xquery import compile_query

MAX_DOCUMENTS = 1000
_ELEMENTS, _BOTH = 2, 3


def prepare(context: Context, _: int | None, text: str | None, namespaces: str | None) -> dict[str, int]:
    documents = context.session.documents
    if len(documents) >= MAX_DOCUMENTS:
        raise SqlError(6624, f"A session can keep {MAX_DOCUMENTS:,} XML documents. Call sp_xml_removedocument.")
    declared = {p: uri for root in nodes.document(namespaces or "").children for p, uri in root.declared.items() if p}
    handle = max(documents, default=-1) + 2
    documents[handle] = nodes.from_text(text or ""), declared
    return {"@hdoc": handle}


def _unknown(handle: int | None) -> SqlError:
    return SqlError(8179, f"Could not find prepared statement with handle {handle}.", state=5)


def remove(context: Context, handle: int) -> None:
    if context.session.documents.pop(handle, None) is None:
        raise _unknown(handle)


def _path(text: str, namespaces: dict[str, str]) -> Callable[[Any, Any], list[Any]]:
    def outside(function: str, name: str) -> Any:
        raise Unsupported(f"{function} in OPENXML")

    if "@mp:" in text:
        raise Unsupported("A metaproperty of OPENXML")
    return compile_query(text, namespaces, outside)


def relation(scope: Scope, node: t.OpenXml) -> relations.Relation:
    columns = [Column(name, names.scalar_type(scope.context, type)) for name, type, _ in node.columns]
    reads: list[Callable[[Any], Any]] = [
        (lambda item: xpath.serialize([item])) if type.family == "xml" else methods.atom(type) for _, type in columns
    ]
    read_handle, read_pattern, read_flags = (
        scalars.expression(scope, arg).to(type).run
        for arg, type in zip([*node.args, t.Literal(0, types.INT)], (types.INT, types.NTEXT, types.INT), strict=False)
    )

    def rows(frame: Frame, scan: Scan) -> list[Row]:
        if (handle := read_handle(frame)) not in frame.session.documents:
            raise _unknown(handle)
        text, namespaces = frame.session.documents[handle]
        implied = {_ELEMENTS: "{0}", _BOTH: "(@{0}, {0})"}.get((read_flags(frame) or 0) & _BOTH, "@{0}")
        paths = [_path(own or implied.format(name), namespaces) for name, _, own in node.columns]
        return [
            [read(found[0]) if (found := path(item, frame)) else None for path, read in zip(paths, reads, strict=True)]
            for item in _path(read_pattern(frame) or "", namespaces)(text, frame)
        ]

    return relations.Relation(columns, rows)


_MEMBER = [
    Column("key", SqlType("nvarchar", 4000, collation="binary")),
    Column("value", types.NTEXT),
    Column("type", types.TINYINT),
]


def json_relation(scope: Scope, node: t.OpenJson) -> relations.Relation:
    columns = [Column(name, names.scalar_type(scope.context, type)) for name, type, _, _ in node.columns]
    readers = [
        (path or f'$."{name}"', is_json, methods.atom(column.type))
        for (name, _, path, is_json), column in zip(node.columns, columns, strict=True)
    ]
    read_text, read_path, *_ = (
        scalars.expression(scope, arg).to(types.NTEXT).run for arg in [*node.args, t.Literal("$", types.NTEXT)]
    )

    def cell(element: str | None, kind: int, path: str, is_json: bool) -> str | None:
        if kind < 4:  # neither an array nor an object
            return element if path == "$" and not is_json else None
        return json.scalar(json.follow(element or "", path, wants_container=is_json))

    def rows(frame: Frame, scan: Scan) -> Sequence[Row]:
        text, path = read_text(frame), read_path(frame)
        if (found := None if None in (text, path) else json.follow(text, path, wants_container=True)) is None:
            return []
        if not columns:
            return json.members(found)
        return [
            [
                None if (value := cell(element, kind, own, is_json)) is None else read(value)
                for own, is_json, read in readers
            ]
            for _, element, kind in json.members(found if found[0] == "[" else f"[{found}]")
        ]

    return relations.Relation(columns or _MEMBER, rows)
