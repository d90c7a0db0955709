"""Whether a body fits its message type."""

import json
import re
import threading
from functools import lru_cache

import msgspec
lazy from lxml import etree

from duologue.errors import InvalidArgument, ValidationFailed
from duologue.store.objects import MessageType

_DECLARATION = re.compile(rb"(<\?xml\s[^>]*\?>)?")
_SCHEMA = "{http://www.w3.org/2001/XMLSchema}"
_validating = threading.Lock()  # a compiled schema keeps one log of errors


def parse_xml(body: bytes) -> list[etree._Element]:
    """The root elements of a document or fragment. Raises `ValueError` if it is not well formed."""
    # T-SQL sends UTF-16 with no mark. Like JSON, XML starts with an ASCII character, which gives the encoding away.
    encoding = json.detect_encoding(body)
    if encoding != "utf-8":
        body = body.decode(encoding).encode()
    prolog = _DECLARATION.match(body)
    assert prolog is not None
    # Inside our own root a DOCTYPE is a syntax error, so no entity can be declared, let alone fetched or expanded.
    wrapped = b"".join([prolog[0] if encoding == "utf-8" else b"", b"<body>", body[prolog.end() :], b"</body>"])
    try:
        root = etree.fromstring(wrapped, etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True))
    except etree.XMLSyntaxError as error:
        raise ValueError("a DOCTYPE is not allowed" if b"<!DOCTYPE" in body else error.msg) from None
    if any(text and text.strip() for text in (root.text, *(child.tail for child in root))):
        raise ValueError("there is text outside any element")
    return [child for child in root if isinstance(child.tag, str)]


def store_schemas(schemas: list[str | bytes]) -> str:
    """Check XML schemas, and give them the form in which a message type keeps them."""
    texts = []
    try:
        for schema in schemas:
            if not isinstance(schema, str | bytes):
                raise TypeError(f"it must be str or bytes, not {type(schema).__name__}")
            if isinstance(schema, str) and schema.strip() and "<" not in schema:
                raise ValueError("give its text, not the name of a file")
            # Text has no encoding left, whatever its declaration says. The mark makes the parser ignore that.
            data = schema.lstrip("\ufeff \t\r\n").encode("utf-8-sig") if isinstance(schema, str) else schema
            for root in parse_xml(data):
                if any(element.get("schemaLocation") for element in root.iter(f"{_SCHEMA}*")):
                    raise ValueError("it names a schemaLocation, and Duologue reads no file or URL; merge that in")
                texts.append(etree.tostring(root, encoding="unicode", with_tail=False))
        if not texts:
            raise ValueError("it is empty")
        stored = msgspec.json.encode(texts).decode()
        _compile(stored)
    except (ValueError, TypeError, etree.XMLSchemaParseError) as error:
        raise InvalidArgument(f"the XML schema cannot be used: {error}") from None
    return stored


@lru_cache(maxsize=256)
def _compile(schemas: str) -> list[etree.XMLSchema]:
    return [etree.XMLSchema(parse_xml(text.encode())[0]) for text in msgspec.json.decode(schemas)]


def _check_xml(body: bytes, schemas: str | None) -> None:
    roots = parse_xml(body)
    if schemas is None:
        return
    if not roots:
        raise ValueError("it has no element")
    compiled = _compile(schemas)
    with _validating:
        for root in roots:
            if not any(schema.validate(root) for schema in compiled):
                errors = [schema.error_log[0] for schema in compiled]  # type: ignore[index]
                # A schema that does not know the root element has the least to say.
                raise ValueError(min(errors, key=lambda error: error.type_name == "SCHEMAV_CVC_ELT_1").message)


def validate(type: MessageType, body: bytes) -> None:
    try:
        if type.validation == "xml":
            _check_xml(body, type.schemas)
        elif type.validation == "json":
            msgspec.json.decode(body.decode(json.detect_encoding(body)), type=msgspec.Raw)
        elif type.validation == "empty" and body:
            raise ValueError(f"it has {len(body):,} bytes")
    except (ValueError, RecursionError) as error:
        wanted = {"xml": "valid XML" if type.schemas else "well-formed XML", "json": "JSON"}.get(type.validation)
        raise ValidationFailed(
            f"the body of a {type.name!r} message must be {wanted or 'empty'}: {str(error)[:500]}",
            9615 if type.validation == "xml" else 8430,
        ) from None
