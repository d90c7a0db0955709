"""Batches, control flow, and the choice of statement."""

from collections.abc import Callable

from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.syntax import tree as t
from duologue.tsql.syntax.modules import MODULES, Modules
from duologue.tsql.syntax.tokens import STARTERS, words

_LACKING = words("BULK DBCC READTEXT RESTORE SETUSER SHUTDOWN UPDATETEXT WRITETEXT ADD")
_ANNOUNCED = words("CREATE ALTER DROP GRANT DENY REVOKE ADD SELECT WITH")
_TUNING = words("FREEPROCCACHE DROPCLEANBUFFERS FREESYSTEMCACHE SHRINKFILE SHRINKDATABASE UPDATEUSAGE DBREINDEX")
_DROPPED_WITH_SCHEMA = words(
    "TABLE VIEW PROC PROCEDURE FUNCTION TRIGGER SYNONYM SEQUENCE TYPE SCHEMA DATABASE USER ROLE"
)


class Parser(Modules):
    def __init__(self, text: str, *, quoted_identifier: bool = True) -> None:
        super().__init__(text, quoted_identifier=quoted_identifier)
        self.findings: list[SqlError] | None = None
        """When this is a list, what is not supported goes here and parsing carries on."""
        self._loops = 0
        self._catches = 0
        self._labels: set[str] = set()
        self._jumps: list[t.Jump] = []
        self._first = next(n for n, token in enumerate(self.tokens) if token.key != ";")

    def whole[T](self, read: Callable[[Parser], T]) -> T:
        try:
            found = read(self)
        except SqlError as error:
            error.line = error.line or self.token.line
            raise
        except RecursionError:
            raise self.error(191, "Some part of your SQL statement is nested too deeply.") from None
        if self.token.kind != "end":
            raise self.unexpected()
        return found

    def batch(self) -> t.Batch:
        body = self.block()
        for jump in self._jumps:
            if jump.target not in self._labels:
                raise self.error(
                    133, f"A GOTO statement references the label '{jump.target}' but the label has not been declared."
                )
        return t.Batch(body, self.variables)

    def block(self) -> t.Block:
        block = t.Block(self.token.line, [])
        while self.token.kind != "end" and (self.token.key != "END" or self.peek().key == "CONVERSATION"):
            if not self.accept(";"):
                block.statements.append(self.statement())
        return block

    def statement(self) -> t.Statement:
        while self.accept(";"):
            pass
        start, depth, line = self.position, self.depth, self.token.line
        self.descend()
        try:
            found = self._statement(line)
            if self.tokens[start].key in _ANNOUNCED:
                for each in found.statements if isinstance(found, t.Block) else [found]:
                    if isinstance(each, t.Command | t.QueryStatement):
                        each.text = self.source_since(start) + ";" * (self.token.key == ";")
            return found
        except Unsupported as error:
            if self.findings is None:
                raise
            error.line = error.line or self.token.line
            self.findings.append(error)
            self._recover(start)
            return t.Block(line, [])
        finally:
            self.depth = depth

    def _recover(self, start: int) -> None:
        """Move to the next statement that starts a line, past the construct that we lack."""
        failed = max(self.position, start + 1)
        is_merge = self.tokens[start].key == "MERGE"
        self.seek(start)
        depth = 0
        while self.token.kind != "end":
            key = self.token.key
            starts = self.token.line > self.peek(-1).line and self.at_statement() and not is_merge
            if self.position >= failed and depth <= 0 and (key == ";" or starts):
                return
            depth += (key in ("(", "CASE")) - (key in (")", "END"))
            self.advance()

    def _statement(self, line: int) -> t.Statement:
        key = self.token.key
        if self.token.kind == "word" and self.peek().key == ":":
            self._labels.add(name := self.advance().text.lower())
            self.advance()
            return t.Label(line, name)
        if key == "INSERT" and self.peek().key == "BULK":
            raise self.lacking("INSERT BULK")
        if key in ("ADD", "DROP") and self.peek().key == "SIGNATURE":
            return self.signature(line)
        if read := _STATEMENTS.get(key):
            if key in STARTERS or self.position != self._first or self.at_statement() or key in ("WITH", "("):
                return read(self, line)
        elif self.accept("DBCC", "CHECKIDENT"):
            return self.reseed(line)
        elif key == "DBCC" and self.peek().key in _TUNING:
            self.advance()
            self.skip_to_statement()
            return t.Block(line, [])
        elif key in _LACKING:
            raise self.lacking(f"{key} {self.peek().key}".strip() if key in ("DBCC", "RESTORE", "BULK", "ADD") else key)
        if self.position == self._first and self.at_name():
            return self.execute(line)
        raise self.unexpected()

    # Control flow

    def _begin(self, line: int) -> t.Statement:
        if self.peek().key in ("TRAN", "TRANSACTION", "DISTRIBUTED"):
            return self.transaction(line)
        self.advance()
        if self.accept("DIALOG"):
            return self.begin_dialog(line)
        if self.accept("CONVERSATION", "TIMER"):
            return self.timer(line)
        if self.token.key == "ATOMIC":
            raise self.lacking("BEGIN ATOMIC")
        is_try = self.accept("TRY")
        body = self.block()
        self.expect("END")
        if not is_try:
            return body
        self.expect("TRY")
        self.accept(";")
        self.expect("BEGIN", "CATCH")
        self._catches += 1
        handler = self.block()
        self._catches -= 1
        self.expect("END", "CATCH")
        return t.Try(line, body, handler)

    def _if(self, line: int) -> t.Statement:
        found = t.If(line, [], None)
        while True:
            found.branches.append((self.advance().line, self.condition(), self.statement()))
            if not (self.accept("ELSE") or self.accept(";", "ELSE")):
                return found
            if self.token.key != "IF":
                found.otherwise = self.statement()
                return found

    def _while(self, line: int) -> t.Statement:
        self.advance()
        condition = self.condition()
        self._loops += 1
        body = self.statement()
        self._loops -= 1
        return t.While(line, condition, body)

    def _jump(self, line: int) -> t.Statement:
        word = self.advance().key
        if word == "GOTO":
            self._jumps.append(t.Jump(line, self.identifier().lower()))
            return self._jumps[-1]
        if not self._loops:
            raise self.error(135, f"Cannot use a {word} statement outside the scope of a WHILE statement.")
        return t.Jump(line, word)

    def _return(self, line: int) -> t.Statement:
        self.advance()
        return t.Return(line, None if self.at_statement() or self.token.key == "WITH" else self.expression())

    def _throw(self, line: int) -> t.Statement:
        found = self.throw(line)
        if isinstance(found, t.Command) and not found.clauses["args"] and not self._catches:
            raise self.error(10704, "To rethrow an error, a THROW statement must be used inside a CATCH block.")
        return found

    def _simple(self, line: int) -> t.Statement:
        verb = self.advance().key
        if verb == "PRINT":
            return t.Command(line, verb, clauses={"value": self.expression()})
        if verb == "USE":
            return t.Command(line, verb, self.simple_name())
        if verb == "TRUNCATE":
            self.expect("TABLE")
            return t.Command(line, "TRUNCATE TABLE", self.name())
        if verb == "KILL":
            if self.accept("QUERY", "NOTIFICATION", "SUBSCRIPTION", "ALL"):  # there are never any
                return t.Block(line, [])
            if self.token.kind != "number" or self.peek().key == "WITH":
                raise self.lacking("KILL of anything but a session")
            return t.Command(line, verb, clauses={"session": self.integer()})
        if verb == "REVERT":
            return t.Command(line, verb)
        self.accept("WITH", "OVERRIDE")
        return t.Block(line, [])  # CHECKPOINT and RECONFIGURE: every commit is already durable and in force

    def _data(self, line: int) -> t.Statement:
        if self.accept("UPDATE", "STATISTICS"):
            self.skip_to_statement()
            return t.Block(line, [])
        prefix = self.prefix()
        if self.token.key == "MERGE":
            return self.merge(line, prefix)
        if self.token.key not in ("INSERT", "UPDATE", "DELETE"):
            query = self.query()
            query.prefix = prefix
            return t.QueryStatement(line, query)
        change = self.change(line, prefix)
        if change.verb == "INSERT" and not self.accept("DEFAULT", "VALUES"):
            change.rows = self.execute(line) if self.token.key in ("EXEC", "EXECUTE") else self.query()
        return change

    # DDL

    def _define(self, line: int) -> t.Statement:
        is_first = self.position == self._first
        action = self.advance().key + " OR ALTER" * self.accept("OR", "ALTER")
        if self.token.key in MODULES:
            if not is_first:
                raise self.error(111, f"'CREATE/ALTER {self.token.key}' must be the first statement in a query batch.")
            return self.module(line, action)
        if self.accept("TABLE"):
            return self.create_table(line) if action == "CREATE" else self.alter_table(line)
        if action == "CREATE" and self.token.key in ("UNIQUE", "CLUSTERED", "NONCLUSTERED", "INDEX"):
            return self.create_index(line)
        if action == "ALTER" and self.accept("INDEX"):
            return self.alter_index(line)
        if self.accept("STATISTICS"):
            self.skip_to_statement()
            return t.Block(line, [])
        if self.accept("DATABASE"):
            return (self.create_database if action == "CREATE" else self.alter_database)(line, action)
        for kind, read in _OBJECTS.items():
            if self.accept(*kind.split()):
                return read(self, line, action)
        if self.token.kind != "word":
            raise self.unexpected()
        has_two_words = self.token.key in (
            "EVENT",
            "PRIMARY",
            "XML",
            "FULLTEXT",
            "PARTITION",
            "SYMMETRIC",
            "ASYMMETRIC",
        )
        raise self.lacking(f"{action} {self.token.key}" + f" {self.peek().key}" * has_two_words)

    def reseed(self, line: int) -> t.Statement:
        with self.parentheses():
            name = parse_name(self.string()) if self.at_string() else self.name()
            if name is None or not self.accept(",", "RESEED", ","):
                raise self.lacking("DBCC CHECKIDENT without RESEED and a value")
            value = self.expression()
        self.accept("WITH", "NO_INFOMSGS")
        return t.Command(line, "ALTER TABLE", name, {"reseed": value})

    def _drop(self, line: int) -> t.Statement:
        self.advance()
        if self.accept("INDEX"):
            return self.drop_index(line)
        if self.accept("MASTER", "KEY"):
            return t.Command(line, "DROP MASTER KEY")
        kind = next((kind for kind in (*_OBJECTS, *_DROPPED_WITH_SCHEMA) if self.accept(*kind.split())), None)
        if kind is None:
            raise self.lacking(f"DROP {self.token.key}") if self.token.kind == "word" else self.unexpected()
        clauses = {"optional": kind in _DROPPED_WITH_SCHEMA and self.accept("IF", "EXISTS")}
        names = self.listed(self.name)
        if kind == "TRIGGER" and self.accept("ON"):
            kind = "DDL TRIGGER" if self.trigger_table() is None else kind
        kind, scope = self.notification_scope() if kind == "EVENT NOTIFICATION" else (kind, {})
        verb = "DROP PROCEDURE" if kind == "PROC" else f"DROP {kind}"
        return t.Block(line, [t.Command(line, verb, name, clauses | scope) for name in names])


_STATEMENTS: dict[str, Callable[[Parser, int], t.Statement]] = {
    "BEGIN": Parser._begin,
    "IF": Parser._if,
    "WHILE": Parser._while,
    "RETURN": Parser._return,
    "THROW": Parser._throw,
    "DROP": Parser._drop,
    "DECLARE": Parser.declare_statement,
    "SET": Parser.set_statement,
    "FETCH": Parser.fetch,
    "RAISERROR": Parser.raise_error,
    "SEND": Parser.send,
    "RECEIVE": Parser.receive,
    "GET": Parser.get_group,
    "MOVE": Parser.move_conversation,
    "END": Parser.end_conversation,
    "WAITFOR": Parser.wait_for,
    "BACKUP": Parser.backup,
    **dict.fromkeys(("BREAK", "CONTINUE", "GOTO"), Parser._jump),
    **dict.fromkeys(("PRINT", "USE", "TRUNCATE", "KILL", "REVERT", "CHECKPOINT", "RECONFIGURE"), Parser._simple),
    **dict.fromkeys(("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "("), Parser._data),
    **dict.fromkeys(("CREATE", "ALTER"), Parser._define),
    **dict.fromkeys(("OPEN", "CLOSE", "DEALLOCATE"), Parser.cursor_verb),
    **dict.fromkeys(("EXEC", "EXECUTE"), Parser.execute),
    **dict.fromkeys(("COMMIT", "ROLLBACK", "SAVE"), Parser.transaction),
    **dict.fromkeys(("GRANT", "DENY", "REVOKE"), Parser.permission),
    **dict.fromkeys(("ENABLE", "DISABLE"), Parser.switch_trigger),
}
_OBJECTS: dict[str, Callable[[Parser, int, str], t.Statement]] = {
    "MESSAGE TYPE": Parser.message_type,
    "CONTRACT": Parser.contract,
    "QUEUE": Parser.queue,
    "SERVICE": Parser.service,
    "BROKER PRIORITY": Parser.priority,
    "ROUTE": Parser.route,
    "REMOTE SERVICE BINDING": Parser.binding,
    "EVENT NOTIFICATION": Parser.notification,
    "XML SCHEMA COLLECTION": Parser.schema_collection,
    "SCHEMA": Parser.schema,
    "TYPE": Parser.user_type,
    "SYNONYM": Parser.synonym,
    "SEQUENCE": Parser.sequence,
    "LOGIN": Parser.principal,
    "USER": Parser.principal,
    "ROLE": Parser.role,
    "SERVER ROLE": Parser.role,
    "AUTHORIZATION": Parser.authorization,
    "MASTER KEY": Parser.master_key,
    "CERTIFICATE": Parser.certificate,
    "ENDPOINT": Parser.endpoint,
}


def parse(text: str, variables: dict[str, t.Declared] | None = None, *, quoted_identifier: bool = True) -> t.Batch:
    parser = Parser(text, quoted_identifier=quoted_identifier)
    parser.variables |= variables or {}
    return parser.whole(Parser.batch)


def parse_name(text: str) -> t.Name | None:
    """The name that a string holds, as OBJECT_ID and EXECUTE read it."""
    try:
        return Parser(text).whole(Parser.name)
    except SqlError:
        parts = [part.strip().removeprefix("[").removesuffix("]") for part in text.split(".")]
        return t.Name(parts[-1], *(part or None for part in reversed(parts[:-1]))) if len(parts) <= 3 else None
