"""Parsing and writing XML. A value of the xml type is its text, in the form that SQL Server writes it.

The tree is our own because an xml value is a fragment under a document node, which XQuery can reach and lxml lacks.
"""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from xml.parsers import expat

from duologue.tsql.errors import SqlError, fatal

MAX_DEPTH = 128
_CACHED_LENGTH = 2**20
_DECLARATION = re.compile(r"""\s*<\?xml\s(?:[^>]*?encoding\s*=\s*["']([\w.-]+))?[^>]*\?>""")
_TEXT_ESCAPES = {38: "&amp;", 60: "&lt;", 62: "&gt;", 13: "&#x0D;"}
_TEXT_ESCAPES |= {code: f"&#x{code:02X};" for code in range(32) if code not in (9, 10)}
_ATTRIBUTE_ESCAPES = _TEXT_ESCAPES | {34: "&quot;", 9: "&#x09;", 10: "&#x0A;"}
_BLANK = " \t\r\n"
_WRAPPER = "duologue-fragment"
_PROBLEMS = {7: (9436, "end tag does not match start tag"), 8: (9437, "duplicate attribute")}
_PROBLEMS |= {27: (9459, "undeclared prefix"), 11: (9448, "well formed check: undeclared entity")}


class Node:
    __slots__ = ("attributes", "children", "declared", "kind", "name", "order", "parent", "prefix", "text", "uri")

    def __init__(self, kind: str, parent: Node | None = None, name: str = "", text: str = "", order: int = 0) -> None:
        self.kind = kind  # document, element, attribute, text, comment or processing-instruction
        self.parent = parent
        self.text = text
        self.order = order
        parts = name.split("\x1f")
        self.uri, self.name, self.prefix = ("", name, "") if len(parts) == 1 else (*parts, "")[:3]
        self.children: list[Node] = []
        self.attributes: list[Node] = []
        self.declared: dict[str, str] = {}

    @property
    def qualified(self) -> str:
        return f"{self.prefix}:{self.name}" if self.prefix else self.name

    def descendants(self) -> Iterator[Node]:
        pending = self.children[::-1]
        while pending:
            yield (node := pending.pop())
            pending += node.children[::-1]

    def string(self) -> str:
        if self.kind in ("document", "element"):
            return "".join([node.text for node in self.descendants() if node.kind == "text"])
        return self.text


class _Builder:
    def __init__(self, source: str, keep_space: bool) -> None:
        self.source = source.encode("utf-8", "surrogatepass")
        self.keep_space = keep_space
        self.document = self.current = Node("document")
        self.count = self.depth = 0
        self.pending: list[str] = []
        self.is_entitized = False
        self.declared: dict[str, str] = {}
        self.parser = parser = expat.ParserCreate("utf-8", "\x1f")
        parser.namespace_prefixes = parser.ordered_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self.start, self.end
        parser.CharacterDataHandler = self.characters
        parser.StartNamespaceDeclHandler = lambda prefix, uri: self.declared.__setitem__(prefix or "", uri or "")
        parser.CommentHandler = lambda text: self.add("comment", "", text)
        parser.ProcessingInstructionHandler = lambda name, text: self.add("processing-instruction", name, text)

    def characters(self, text: str) -> None:
        self.pending.append(text)
        # White space that was written as a character reference is meant.
        self.is_entitized |= self.source.startswith(b"&#", self.parser.CurrentByteIndex)

    def flush(self) -> None:
        text, self.pending = "".join(self.pending), []
        if self.keep_space or self.is_entitized or text.strip(_BLANK):
            self.add("text", "", text)
        self.is_entitized = False

    def add(self, kind: str, name: str, text: str = "") -> Node:
        if self.pending:
            self.flush()
        self.count += 1
        node = Node(kind, self.current, name, text, self.count)
        (self.current.attributes if kind == "attribute" else self.current.children).append(node)
        return node

    def start(self, name: str, attributes: list[str]) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:
            raise fatal(
                6335,
                "XML datatype instance has too many levels of nested nodes. Maximum allowed depth is "
                f"{MAX_DEPTH} levels.",
            )
        if self.depth > 1:
            self.current = self.add("element", name)
            self.current.declared, self.declared = self.declared, {}
            for n in range(0, len(attributes), 2):
                self.add("attribute", attributes[n], attributes[n + 1])

    def end(self, name: str) -> None:
        if self.pending:
            self.flush()
        self.depth -= 1
        self.current = self.current.parent or self.document


def parse(text: str, keep_space: bool = False) -> Node:
    # Inside a wrapper, a fragment is a document and a DTD is an error, so no entity is ever expanded or fetched.
    builder = _Builder(f"<{_WRAPPER}>{text}</{_WRAPPER}>", keep_space)
    try:
        builder.parser.Parse(builder.source, True)
    except expat.ExpatError as error:
        if "<!DOCTYPE" in text:
            raise fatal(6359, "Parsing XML with internal subset DTDs not allowed.") from None
        number, reason = _PROBLEMS.get(error.code, (9420, "illegal xml character"))
        if builder.parser.ErrorByteIndex >= len(builder.source) - len(_WRAPPER) - 3:
            number, reason = 9400, "unexpected end of input"
        column = error.offset + 1 - (len(_WRAPPER) + 2) * (error.lineno == 1)
        raise _malformed(number, reason, error.lineno, column) from None
    finally:
        del builder.parser  # its handlers refer to the builder
    return builder.document


def _malformed(number: int, reason: str, line: int = 1, column: int = 1) -> SqlError:
    return fatal(number, f"XML parsing: line {line}, character {column}, {reason}")


_cached = lru_cache(maxsize=16)(parse)


def document(text: str) -> Node:
    """The tree of an xml value. Scripts call several methods on one value in a row."""
    return _cached(text) if len(text) < _CACHED_LENGTH else parse(text)


def from_text(text: str, is_unicode: bool | None = None, keep_space: bool = False) -> str:
    text = text.removeprefix("\ufeff")
    if found := _DECLARATION.match(text):
        is_wide = (found[1] or "").lower().startswith(("utf-16", "ucs-2", "unicode"))
        if found[1] and is_unicode is not None and is_wide != is_unicode:
            raise _malformed(9402, "unable to switch the encoding", 1, found.end())
        text = text[found.end() :]
    return write(parse(text, True) if keep_space else document(text))


def from_bytes(data: bytes, keep_space: bool = False) -> str:
    """The XML specification's own rules for finding the encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif data[1:2] == b"\0":
        encoding = "utf-16-le"
    else:
        found = _DECLARATION.match(data[:200].decode("latin-1"))
        encoding = (found and found[1]) or "utf-8"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise _malformed(9401, "unrecognized encoding") from None
    except UnicodeError:
        raise _malformed(9420, "illegal xml character") from None
    return from_text(text, None, keep_space)


def escape_text(text: str) -> str:
    if text and not text.strip(_BLANK):
        return f"{text[:-1].translate(_TEXT_ESCAPES)}&#x{ord(text[-1]):02X};"
    return text.translate(_TEXT_ESCAPES)


def attribute(name: str, value: str) -> str:
    return f' {name}="{value.translate(_ATTRIBUTE_ESCAPES)}"'


def declarations(namespaces: dict[str, str]) -> str:
    return "".join(attribute(f"xmlns:{prefix}" if prefix else "xmlns", uri) for prefix, uri in namespaces.items())


def element(name: str, attributes: str, content: str) -> str:
    return f"<{name}{attributes}>{content}</{name}>" if content else f"<{name}{attributes}/>"


def write(node: Node, scope: dict[str, str] | None = None) -> str:
    """A node's text. It declares the namespaces that it uses and `scope` lacks."""
    kind = node.kind
    if kind == "text":
        return escape_text(node.text)
    if kind == "comment":
        return f"<!--{node.text}-->"
    if kind == "processing-instruction":
        return f"<?{node.name} {node.text}?>"
    if kind == "attribute":
        raise SqlError(2396, "XQuery [query()]: Attribute may not appear outside of an element")
    scope = scope or {}
    declared = dict(node.declared)
    for named in (node, *node.attributes):
        if named.prefix != "xml" and (named.prefix or named is node) and scope.get(named.prefix, "") != named.uri:
            declared[named.prefix] = named.uri
    inner = scope | declared if declared else scope
    content = "".join([write(child, inner) for child in node.children])
    if kind == "document":
        return content
    attributes = "".join([attribute(item.qualified, item.text) for item in node.attributes])
    return element(node.qualified, declarations(declared) + attributes, content)
