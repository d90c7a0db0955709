"""The parser's position in the tokens, and the smallest phrases: names, numbers, types and option lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.syntax import tree
from duologue.tsql.syntax.lexer import Token, quotable, syntax_error, tokenize
from duologue.tsql.values import types

MAX_NESTING = 64


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STARTERS = words(
    """ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE DELETE DENY DROP
    ELSE END EXEC EXECUTE FETCH GOTO GRANT IF INSERT KILL MERGE OPEN PRINT RAISERROR READTEXT RECONFIGURE RESTORE RETURN
    REVERT REVOKE ROLLBACK SAVE SELECT SET SETUSER SHUTDOWN TRUNCATE UPDATE UPDATETEXT USE WAITFOR WHILE WRITETEXT"""
)
RESERVED = STARTERS | words(
    """ADD ALL AND ANY AS ASC AUTHORIZATION BETWEEN BROWSE BY CASCADE CASE CHECK CLUSTERED COALESCE COLLATE COLUMN
    COMPUTE CONSTRAINT CONTAINS CONVERT CROSS CURRENT CURRENT_TIMESTAMP CURRENT_USER CURSOR DATABASE DEFAULT DESC
    DISTINCT DISTRIBUTED DOUBLE ESCAPE EXCEPT EXISTS EXTERNAL FILE FILLFACTOR FOR FOREIGN FREETEXT FROM FULL FUNCTION
    GROUP HAVING HOLDLOCK IDENTITY IDENTITY_INSERT IN INDEX INNER INTERSECT INTO IS JOIN KEY LEFT LIKE NATIONAL NOCHECK
    NONCLUSTERED NOT NULL NULLIF OF OFF ON OPENDATASOURCE OPENQUERY OPENROWSET OPENXML OPTION OR ORDER OUTER OVER
    PERCENT PIVOT PRIMARY PROC PROCEDURE PUBLIC REFERENCES REPLICATION RIGHT ROWCOUNT ROWGUIDCOL SCHEMA SESSION_USER
    SOME STATISTICS SYSTEM_USER TABLE TABLESAMPLE THEN TO TOP TRAN TRANSACTION TRIGGER TRY_CONVERT UNION UNIQUE UNPIVOT
    USER VALUES VARYING VIEW WHEN WHERE WITH"""
)
# Statements whose first word is not reserved, known by their second.
_SOFT_STARTERS = {
    "ADD": "SIGNATURE",
    "SEND": "ON",
    "GET": "CONVERSATION",
    "MOVE": "CONVERSATION",
    "ENABLE": "TRIGGER",
    "DISABLE": "TRIGGER",
}
_LACKING_TYPES = words("hierarchyid geography geometry json vector")


class Tokens:
    def __init__(self, text: str, *, quoted_identifier: bool = True) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.position = 0
        self.token = self.tokens[0]
        self.quoted_identifier = quoted_identifier
        self.variables: dict[str, tree.Declared] = {}
        self.draws: list[str] = []
        """The sequence of each NEXT VALUE FOR so far."""
        self.depth = 0

    def advance(self) -> Token:
        token = self.token
        if token.kind == "end":
            raise self.unexpected()
        self.position += 1
        self.token = self.tokens[self.position]
        return token

    def seek(self, position: int) -> None:
        self.position, self.token = position, self.tokens[position]

    def peek(self, ahead: int = 1) -> Token:
        return self.tokens[self.position + ahead]

    def at(self, *keys: str) -> bool:
        """Whether these words come next, in this order."""
        return self.token.key == keys[0] and all(self.peek(n).key == key for n, key in enumerate(keys))

    def accept(self, *keys: str) -> bool:
        if self.token.key != keys[0] or (len(keys) > 1 and not self.at(*keys)):
            return False
        self.seek(self.position + len(keys))
        return True

    def choice(self, *keys: str) -> str | None:
        """Take one of these words, if it comes next."""
        return self.advance().key if self.token.key in keys else None

    def one_of(self, *keys: str) -> str:
        if self.token.key not in keys:
            raise self.unexpected()
        return self.advance().key

    def expect(self, *keys: str) -> None:
        for key in keys:
            self.one_of(key)

    def unexpected(self) -> SqlError:
        token = self.token if self.token.kind != "end" else self.tokens[max(self.position - 1, 0)]
        if token.key in RESERVED:
            return syntax_error(156, f"Incorrect syntax near the keyword '{token.text}'.", token.line)
        near = quotable(token.text[:128], self.tokens, self.position)
        return syntax_error(102, f"Incorrect syntax near '{near}'.", token.line)

    def error(self, number: int, message: str) -> SqlError:
        return syntax_error(number, message, self.tokens[max(self.position - 1, 0)].line)

    def lacking(self, construct: str) -> Unsupported:
        return Unsupported(construct, self.token.line)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(191, f"Some part of your SQL statement is nested more than {MAX_NESTING} deep.")

    @contextmanager
    def parentheses(self) -> Iterator[None]:
        self.expect("(")
        self.descend()
        yield
        self.depth -= 1
        self.expect(")")

    def listed[T](self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def bracketed[T](self, item: Callable[[], T]) -> list[T]:
        with self.parentheses():
            return self.listed(item)

    def source_since(self, position: int) -> str:
        return self.text[self.tokens[position].start : self.tokens[self.position - 1].end]

    # Names

    def at_name(self) -> bool:
        kind = self.token.kind
        return (
            (self.token.key not in RESERVED)
            if kind == "word"
            else kind == "name" or (kind == "quoted" and self.quoted_identifier)
        )

    def at_string(self) -> bool:
        return self.token.kind in ("string", "nstring") or (self.token.kind == "quoted" and not self.quoted_identifier)

    def at_statement(self) -> bool:
        """Whether a statement starts here. Semicolons are optional, so this is what ends the one before."""
        key, following = self.token.key, self.peek()
        if key in STARTERS or key in (";", "THROW") or self.token.kind == "end":
            return True
        if key == "RECEIVE":
            return following.key not in (",", "FROM", ")")
        return self.token.kind == "word" and following.key in (":", _SOFT_STARTERS.get(key))

    def at_optional_name(self) -> bool:
        return self.at_name() and not self.at_statement()

    def identifier(self) -> str:
        if not self.at_name():
            raise self.unexpected()
        if not self.token.text or len(self.token.text) > 128 or "\0" in self.token.text:
            raise syntax_error(1038, "An object or column name is empty, too long or holds a NUL.", self.token.line)
        return self.advance().text

    def word(self) -> str:
        """A name that may be a keyword."""
        return self.advance().text if self.token.kind == "word" else self.identifier()

    def string(self) -> str:
        if not self.at_string():
            raise self.unexpected()
        return self.advance().text

    def name_or_string(self) -> str:
        return self.string() if self.at_string() else self.word()

    def integer(self) -> int:
        sign = -1 if self.choice("-", "+") == "-" else 1
        if self.token.kind != "number" or not self.token.text.isdecimal():
            raise self.unexpected()
        return sign * int(self.advance().text)

    def parts(self) -> list[str]:
        parts = [self.identifier()]
        while self.token.key == "." and self.peek().key != "*":
            self.advance()
            parts.append("" if self.token.key == "." else self.word())
        return parts

    def named(self, parts: list[str]) -> tree.Name:
        if len(parts) > 3:
            raise self.lacking(f"The linked server name {'.'.join(parts)}")
        return tree.Name(parts[-1], *(part or None for part in reversed(parts[:-1])))

    def name(self) -> tree.Name:
        return self.named(self.parts())

    def simple_name(self) -> tree.Name:
        return tree.Name(self.identifier())

    def new_variable(self) -> str:
        if self.token.kind != "variable":
            raise self.unexpected()
        return self.advance().text.lower()

    def declare(self, name: str, declared: tree.Declared) -> None:
        if name in self.variables:
            raise self.error(
                134,
                f"The variable name '{name}' has already been declared. "
                "Variable names must be unique within a query batch or stored procedure.",
            )
        self.variables[name] = declared

    def variable(self, kind: str = "scalar") -> str:
        written = self.token.text
        name = self.new_variable()
        if name not in self.variables:
            raise self.error(137 if kind == "scalar" else 1087, f'Must declare the {kind} variable "{written}".')
        return name

    # Types and options

    def type_name(self, default_length: int = 1) -> tree.TypeName:
        if self.accept("DOUBLE", "PRECISION"):
            return types.FLOAT
        national = "n" * self.accept("NATIONAL")
        name = self.name()
        base = name.name.lower().replace("character", "char")
        base = national + "var" * self.accept("VARYING") + base
        if base in _LACKING_TYPES:
            raise self.lacking(f"The type {base}")
        if base == "xml" and self.token.key == "(":
            with self.parentheses():
                self.choice("CONTENT", "DOCUMENT")
                return types.SqlType("xml", schemas=str(self.name()))
        sizes = []
        if self.token.key == "(" and (self.peek().kind == "number" or self.peek().key == "MAX"):
            sizes = self.bracketed(lambda: types.MAX if self.accept("MAX") else self.integer())
        found = types.builtin(base, tuple(sizes), default_length) if (name.schema or "sys").lower() == "sys" else None
        return found or name

    def switch(self) -> bool:
        return self.one_of("ON", "OFF") == "ON"

    def options(self, **readers: Callable[[], Any]) -> dict[str, Any]:
        """`KEY = value, ...`, for the keys that have a reader. The commas are optional."""
        found: dict[str, Any] = {}
        while True:
            key = self.one_of(*readers)
            self.accept("=")
            found[key] = readers[key]()
            if (self.peek() if self.token.key == "," else self.token).key not in readers:
                return found
            self.accept(",")

    def skip_parentheses(self) -> list[str]:
        """Pass over options that only tune storage or plans, and return their words."""
        self.expect("(")
        depth, keys = 1, []
        while depth:
            keys.append(self.advance().key)
            depth += (keys[-1] == "(") - (keys[-1] == ")")
        return keys

    def skip_to_statement(self) -> None:
        while not self.at_statement():
            if self.token.key == "(":
                self.skip_parentheses()
            else:
                self.advance()
