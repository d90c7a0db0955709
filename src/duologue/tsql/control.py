"""Compiles a batch to closures: control flow, and what happens around every statement.

A statement is bound when it first runs, since the tables that it names may not exist before then. Its plan is kept
for as long as those stay the same.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from duologue.errors import Error
from duologue.tsql import failures
from duologue.tsql.databases import Database
from duologue.tsql.errors import Cancelled, Ends, SqlError, Unsupported
from duologue.tsql.frame import Frame, Run
from duologue.tsql.permissions import Access, authorize
from duologue.tsql.query import scalars
from duologue.tsql.query.scope import Context
from duologue.tsql.statements import registry
from duologue.tsql.statements.registry import ACTIONS, COMMANDS
from duologue.tsql.storage.objects import Module, Table
from duologue.tsql.syntax import tree as t
from duologue.tsql.values.types import SqlType

BREAK, CONTINUE, RETURN = "BREAK", "CONTINUE", "RETURN"
"""A statement gives None, or one of these, or the label that it goes to."""
MAX_PLANS = 1000
"""How many plans a program keeps. Each takes kilobytes, and most statements of a long batch run once."""


class _Plan(NamedTuple):
    database: Database
    checks: Sequence[Callable[[Frame], bool]]
    accesses: Sequence[Access]
    run: Run


@dataclass(slots=True)
class _Step:
    """One statement. It is not a closure, which would take several times the memory."""

    program: Program
    line: int
    build: Callable[[Context, Any], Run]
    node: t.Node
    rowcount: int | None
    keeps_error: bool = False
    is_setting: bool = False
    plan: _Plan | None = None

    def run(self, frame: Frame) -> Any:
        session, plan = frame.session, self.plan
        work = session.work
        try:
            if session.is_cancelled:
                raise Cancelled("the batch was cancelled")
            if session.options.noexec and not self.is_setting:
                return None
            if plan is None or plan.database is not session.database or (plan.checks and not _holds(plan, frame)):
                context = self.program.context(frame)
                context.is_planning = True
                run = self.build(context, self.node)
                context.is_planning = False
                plan = _Plan(context.database, context.checks, context.accesses, run)
                self.program.keep(self, plan)
            if plan.accesses:
                authorize(frame, plan.accesses)
            session.line = self.line
            result = plan.run(frame)
            if frame.memo:
                frame.memo.clear()
            if not (work.count or work.nested) and (work.open or work.undo):
                work.finish()
        except (Error, RecursionError) as error:
            frame.memo.clear()
            return failures.handle(frame, error, self.line)
        if self.rowcount is not None:
            session.rowcount = self.rowcount
        if not self.keeps_error:
            session.error = 0
        return result


class Program:
    def __init__(
        self,
        body: t.Block,
        variables: dict[str, t.Declared],
        module: Module | None = None,
        fired: Table | None = None,
        returns: t.TypeName | None = None,
    ) -> None:
        self.variables = variables
        self._module = module
        self._fired = fired
        self._returns = returns
        self._planned: deque[_Step] = deque()
        self._run = self._block(body)

    def run(self, frame: Frame) -> None:
        if (signal := self._run(frame)) not in (None, RETURN):
            raise Unsupported(f"GOTO into a block (the label {signal})")

    def context(self, frame: Frame) -> Context:
        return Context(frame.session, self.variables, self._module, self._fired)

    def keep(self, step: _Step, plan: _Plan) -> None:
        if step.plan is None:
            self._planned.append(step)
            if len(self._planned) > MAX_PLANS:
                self._planned.popleft().plan = None
        step.plan = plan

    def _statement(self, node: t.Statement) -> Run:
        match node:
            case t.Block():
                return self._block(node)
            case t.If():
                return self._if(node)
            case t.While():
                return self._while(node)
            case t.Try():
                return self._try(node)
            case t.Jump():
                return _Step(self, node.line, _jump, node, 0).run
            case t.Return():
                return _Step(self, node.line, self._return, node, 1).run
        if isinstance(node, t.Command):
            registry.vet(node)
        action = COMMANDS[node.verb] if isinstance(node, t.Command) else ACTIONS[type(node)]
        is_setting = action is COMMANDS["SET"]
        return _Step(self, node.line, action.build, node, action.rowcount, action.keeps_error, is_setting).run

    def _block(self, node: t.Block) -> Run:
        steps: list[Run] = []
        labels: dict[str, int] = {}
        for statement in node.statements:
            if isinstance(statement, t.Label):
                labels[statement.name] = len(steps)
            elif not isinstance(statement, t.Block) or statement.statements:
                steps.append(self._statement(statement))

        def run(frame: Frame) -> Any:
            for step in steps:
                if (signal := step(frame)) is not None:
                    return signal
            return None

        def with_labels(frame: Frame) -> Any:
            position = 0
            while position < len(steps):
                signal = steps[position](frame)
                if signal is not None and signal not in labels:
                    return signal
                position = labels.get(signal, position + 1)
            return None

        return with_labels if labels else steps[0] if len(steps) == 1 else run

    def _test(self, line: int, condition: t.Expr) -> Run:
        """True or False; or None if it failed, and its whole statement is to be skipped."""
        return _Step(self, line, _condition, condition, 0).run

    def _if(self, node: t.If) -> Run:
        branches = [(self._test(line, condition), self._statement(body)) for line, condition, body in node.branches]
        otherwise = node.otherwise and self._statement(node.otherwise)

        def run(frame: Frame) -> Any:
            for test, body in branches:
                if (found := test(frame)) is not False:
                    return body(frame) if found else None
            return otherwise(frame) if otherwise else None

        return run

    def _while(self, node: t.While) -> Run:
        test, body = self._test(node.line, node.condition), self._statement(node.body)

        def run(frame: Frame) -> Any:
            while test(frame):
                if (signal := body(frame)) is not None and signal != CONTINUE:
                    return None if signal == BREAK else signal
            return None

        return run

    def _try(self, node: t.Try) -> Run:
        body, handler = self._block(node.body), self._block(node.handler)

        def run(frame: Frame) -> Any:
            session = frame.session
            session.tries += 1
            try:
                return body(frame)
            except SqlError as error:
                if error.ends is Ends.SCOPE or isinstance(error, Unsupported) or error.level >= 20:
                    raise
                caught = error
            finally:
                session.tries -= 1
            failures.note_caught(session, caught)
            session.caught.append(caught)
            try:
                return handler(frame)
            finally:
                session.caught.pop()

        return run

    def _return(self, context: Context, node: t.Return) -> Run:
        if node.value is None:
            return lambda frame: RETURN
        read = scalars.value(context, t.Cast(node.value, self._returns or SqlType("int"))).run

        def run(frame: Frame) -> str:
            frame.result = read(frame)
            return RETURN

        return run


def _jump(context: Context, node: t.Jump) -> Run:
    return lambda frame: node.target


def _condition(context: Context, node: t.Expr) -> Run:
    test = scalars.value(context, node).run
    return lambda frame: test(frame) is True


def _holds(plan: _Plan, frame: Frame) -> bool:
    return all(check(frame) for check in plan.checks)
