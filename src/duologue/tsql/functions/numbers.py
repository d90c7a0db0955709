"""Mathematical functions."""

import math
import random
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import partial
from typing import TYPE_CHECKING, Any

from duologue.tsql.errors import SqlError, Unsupported
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Row, Run
from duologue.tsql.functions.registry import TABLES, applied, binder, function
from duologue.tsql.query import select
from duologue.tsql.values import types
from duologue.tsql.values.convert import EXACT, fit_exact, fit_float, fit_integer
from duologue.tsql.values.types import FLOAT, INT, SqlType

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context
    from duologue.tsql.session import Session


def _checked(apply: Callable[..., float], *numbers: float) -> float:
    try:
        return apply(*numbers)
    except ValueError, ZeroDivisionError:
        raise SqlError(3623, "An invalid floating point operation occurred.") from None
    except OverflowError:
        raise types.overflow("expression", FLOAT) from None


for _name in ("sqrt", "exp", "log10", "sin", "cos", "tan", "asin", "acos", "atan"):
    function(_name.upper(), [FLOAT], FLOAT)(partial(_checked, getattr(math, _name)))
function("LOG", [FLOAT, FLOAT], FLOAT, 1)(partial(_checked, math.log))
function("SQUARE", [FLOAT], FLOAT)(partial(_checked, lambda number: number**2))
function("COT", [FLOAT], FLOAT)(partial(_checked, lambda angle: 1 / math.tan(angle)))
function("ATN2", [FLOAT, FLOAT], FLOAT)(partial(_checked, math.atan2))
function("PI", [], FLOAT)(lambda: math.pi)


def _draw(session: Session, seed: int | None) -> float:
    """L'Ecuyer's combined generator, which is SQL Server's, so that a seed gives the same numbers."""
    if seed is not None:
        session.seeds = (abs(seed) if 0 < abs(seed) < 2147483563 else 12345), 67890
    first, second = session.seeds or (random.randrange(1, 2147483563), random.randrange(1, 2147483399))
    first, second = session.seeds = first * 40014 % 2147483563, second * 40692 % 2147483399
    return (first - second + 2147483562 * (first <= second)) * 4.656613e-10


@binder("RAND", 0, 1)
def _rand(context: Context, args: list[Bound]) -> Bound:
    if args:
        return applied(lambda frame, seed: _draw(frame.session, seed), [args[0].to(INT)], FLOAT, with_frame=True)

    def run(frame: Frame) -> Any:
        # As on SQL Server, every row of a statement gets the same number.
        if run not in frame.memo:
            frame.memo[run] = _draw(frame.session, None)
        return frame.memo[run]

    return Bound(run, FLOAT)


def _number(bound: Bound) -> Bound:
    type = bound.type
    return bound.to(types.stronger(type, INT) if type.family in ("integer", "exact") else FLOAT)


def _fit(type: SqlType) -> Callable[[Any], Any]:
    if type.family == "integer":
        return lambda number: fit_integer(type)(int(number))
    return fit_exact(type) if type.family == "exact" else fit_float(type)


def _keeping_type(names: str, apply: Callable[..., Any], *more: SqlType, optional: int = 0) -> None:
    @binder(names, 1 + len(more) - optional, 1 + len(more))
    def bind(context: Context, args: list[Bound]) -> Bound:
        first = _number(args[0])
        type = first.type
        if type.name == "decimal" and names in ("FLOOR", "CEILING", "POWER"):
            type = types.decimal(38, type.scale) if names == "POWER" else types.decimal(type.precision, 0)
        fit = _fit(type)
        rest = [arg.to(wanted) for arg, wanted in zip(args[1:], more, strict=False)]
        return applied(lambda number, *others: fit(apply(Decimal(number), *others)), [first, *rest], type)


def _round(number: Decimal, places: int, truncate: int = 0) -> Decimal:
    if places >= -int(number.as_tuple().exponent) or number.adjusted() > 38:
        return number
    return number.quantize(
        Decimal(1).scaleb(-max(min(places, 38), -39)), ROUND_DOWN if truncate else ROUND_HALF_UP, EXACT
    )


_keeping_type("ABS", Decimal.copy_abs)
_keeping_type("SIGN", lambda number: (number > 0) - (number < 0))
_keeping_type("FLOOR", lambda number: number.to_integral_value(ROUND_FLOOR))
_keeping_type("CEILING", lambda number: number.to_integral_value(ROUND_CEILING))
_keeping_type("ROUND", _round, INT, INT, optional=1)
_keeping_type("POWER", partial(_checked, math.pow), FLOAT)


def _series(args: list[Bound]) -> tuple[list[Column], Run]:
    type = types.common([INT, *(arg.type for arg in args)])
    if len(args) not in (2, 3) or type.family != "integer":
        raise Unsupported("GENERATE_SERIES of anything but two or three integers")

    def rows(frame: Frame) -> list[Row]:
        start, stop, *rest = values = [arg.to(type).run(frame) for arg in args]
        if None in values:
            return []
        if not (step := rest[0] if rest else 1 if start <= stop else -1):
            raise SqlError(4199, "Argument value 0 is invalid for argument 3 of generate_series function.")
        return select.collect((number,) for number in range(start, stop + (1 if step > 0 else -1), step))

    return [Column("value", type)], rows


TABLES["GENERATE_SERIES"] = _series
