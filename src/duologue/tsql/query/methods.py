"""The xml type's methods, and typed xml."""

import base64
from collections.abc import Callable
from typing import Any

from duologue.core import validation
from duologue.errors import ValidationFailed
from duologue.store.objects import MessageType
from duologue.tsql import names
from duologue.tsql.errors import SqlError, fatal, invalid
from duologue.tsql.frame import Bound, Frame, Run
from duologue.tsql.query import scalars
from duologue.tsql.query.scope import Context, Scope
from duologue.tsql.storage.objects import SchemaCollection
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.parser import parse_name
from duologue.tsql.values import types
from duologue.tsql.values.convert import converter
from duologue.tsql.values.types import SqlType
from duologue.tsql.xml import nodes, xpath
from duologue.tsql.xml.serialized import as_text
from duologue.tsql.xml.xquery import compile_query


def items(scope: Scope, node: t.Method) -> Run:
    """What the method's XQuery finds, or None if the xml is NULL."""

    def outside(function: str, name: str) -> Run:
        if function == "sql:column":
            bound = scope.column([part.strip("[]") for part in name.split(".")])
        elif name.lower() in scope.context.variables:
            bound = scalars.expression(scope, t.Variable(name.lower()))
        else:
            raise invalid(9501, f"XQuery: Unable to resolve sql:variable('{name}'). The variable must be declared.")
        type = bound.type
        if type.family in ("integer", "exact"):
            return bound.run
        read: Callable[[Any], Any] = {"xml": nodes.document, "bit": bool}.get(type.family, lambda v: as_text(v, type))
        return bound.mapped(read, type).run

    target = scalars.expression(scope, node.target)
    if target.type.family not in ("xml", "node"):
        raise invalid(258, f"Cannot call methods on {target.type}.", 15)
    query, read = (
        compile_query(node.query, scope.context.namespaces, outside, is_change=node.name == "modify"),
        target.run,
    )
    return lambda frame: None if (value := read(frame)) is None else query(value, frame)


def atom(type: SqlType) -> Callable[[Any], Any]:
    if type.family == "xml":
        raise invalid(9500, "The data type 'xml' used in the VALUE method is invalid.")
    change = converter(types.BYTES if type.family == "binary" else types.NTEXT, type, "cast") or (lambda value: value)
    with_zone = converter(types.DATETIMEOFFSET, type, "cast") if type.family == "moment" else None

    def read(item: Any) -> Any:
        text = xpath.string(item)
        if type.family == "binary":
            try:
                return change(bytes.fromhex(text) if isinstance(item, xpath.HexBinary) else base64.b64decode(text))
            except ValueError:
                return None
        if with_zone and "T" in text:
            return with_zone(converter(types.NTEXT, types.DATETIMEOFFSET)(text))  # type: ignore[misc]
        if isinstance(item, bool) and type.is_number:
            text = str(int(item))
        return change(text if type.family == "text" else text.strip())

    return read


def _modified(document: list[Any] | None) -> str:
    if document is None:
        raise SqlError(5302, "Mutator 'modify()' cannot be called on a null value.")
    return nodes.from_text(xpath.serialize(document))


def call(scope: Scope, node: t.Method) -> Bound:
    found = Bound(items(scope, node), types.NODE)
    if node.name == "modify":
        return Bound(lambda frame: _modified(found.run(frame)), types.XML)
    if node.name == "query":
        return found.mapped(xpath.serialize, types.XML)
    if node.name == "exist":
        return found.mapped(lambda sequence: int(bool(sequence)), types.BIT)
    if node.type is None:
        raise invalid(227, '"nodes" is not a valid function, property, or field.', 15)
    read = atom(node.type)

    def single(sequence: list[Any]) -> Any:
        if len(sequence) > 1:
            raise SqlError(2389, "XQuery [value()]: 'value()' requires a singleton (or empty sequence).")
        return read(sequence[0]) if sequence else None

    return found.mapped(single, node.type)


def collection(context: Context, name: t.Name) -> SchemaCollection:
    found = names.find(context, name, SchemaCollection.space)
    if found is None or not isinstance(found.entry, SchemaCollection):
        raise SqlError(6314, f"Collection specified does not exist in metadata : '{name}'")
    return found.entry


def validated(context: Context, bound: Bound) -> Bound:
    schemas = collection(context, parse_name(bound.type.schemas or "") or t.Name("")).schemas
    rules = MessageType(0, "xml", "xml", validation.store_schemas(list(schemas)))

    def run(frame: Frame) -> Any:
        if value := bound.run(frame):
            try:
                validation.validate(rules, value.encode())
            except ValidationFailed as error:
                raise fatal(6965, f"XML Validation: {str(error).partition(': ')[2]}") from None
        return value

    return Bound(run, bound.type)
