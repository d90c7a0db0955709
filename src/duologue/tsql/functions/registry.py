"""How a built-in function is declared and bound to its arguments."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from duologue.tsql.errors import Unsupported, invalid
from duologue.tsql.events import Column
from duologue.tsql.frame import Bound, Frame, Run
from duologue.tsql.syntax.tree import Name
from duologue.tsql.values import types
from duologue.tsql.values.types import MAX, SqlType

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context

Binder = Callable[["Context", list[Bound]], Bound]

BINDERS: dict[str, tuple[int, int, Binder]] = {}
"""By name: the fewest and most arguments, and what compiles a call."""
TABLES: dict[str, Callable[[list[Bound]], tuple[list[Column], Run]]] = {}
VOLATILE = {"NEWID", "NEWSEQUENTIALID", "RAND", "CRYPT_GEN_RANDOM", "GETDATE", "GETUTCDATE", "CURRENT_TIMESTAMP"}
VOLATILE |= {"SYSDATETIME", "SYSUTCDATETIME", "SYSDATETIMEOFFSET"}
STRING = SqlType("varchar")
"""As a parameter: any text, with other types converted to it."""


def as_text(bound: Bound) -> Bound:
    if bound.type.family == "text":
        return bound
    return bound.to(types.TEXT if bound.type.length == MAX else SqlType("varchar", bound.type.length or 41))


def longest(*given: SqlType) -> SqlType:
    """The type of a text that is made from these and may be longer."""
    name = "nvarchar" if any(type.is_unicode for type in given) else "varchar"
    return SqlType(name, MAX if given[0].length == MAX else types.longest(name), collation=given[0].collation)


def unified(bounds: Sequence[Bound]) -> list[Bound]:
    type = types.common([bound.type for bound in bounds])
    return [bound.to(type) for bound in bounds]


def binder(names: str, fewest: int, most: int | None = None) -> Callable[[Binder], Binder]:
    """Declare a function whose types depend on its arguments."""

    def register(function: Binder) -> Binder:
        BINDERS.update(dict.fromkeys(names.split(), (fewest, fewest if most is None else most, function)))
        return function

    return register


def applied(apply: Callable[..., Any], args: Sequence[Bound], type: SqlType, *, with_frame: bool = False) -> Bound:
    """A call that gives NULL if any argument is NULL."""
    runs = [arg.run for arg in args]
    limit = type.length if type.length > 0 else None

    def run(frame: Frame) -> Any:
        values = [each(frame) for each in runs]
        if None in values:
            return None
        result = apply(frame, *values) if with_frame else apply(*values)
        return result[:limit] if limit and result else result

    return Bound(apply if with_frame and not args else run, type)


def function[F: Callable[..., Any]](
    names: str,
    parameters: Sequence[SqlType],
    result: SqlType | Callable[[list[SqlType]], SqlType],
    optional: int = 0,
    *,
    with_frame: bool = False,
) -> Callable[[F], F]:
    def register(apply: F) -> F:
        @binder(names, len(parameters) - optional, len(parameters))
        def bind_call(context: Context, args: list[Bound]) -> Bound:
            args = [
                as_text(arg) if type is STRING else arg.to(type) for arg, type in zip(args, parameters, strict=False)
            ]
            type = result if isinstance(result, SqlType) else result([arg.type for arg in args])
            return applied(apply, args, type, with_frame=with_frame)

        return apply

    return register


def table_function(name: Name) -> Callable[[list[Bound]], tuple[list[Column], Run]] | None:
    return TABLES.get(str(Name(name.name, name.schema)).upper())


def check_call(name: str, count: int) -> None:
    if name not in BINDERS:
        raise Unsupported(f"The function {name}")
    fewest, most, _ = BINDERS[name]
    if not fewest <= count <= most:
        wanted = f"{fewest} argument(s)" if fewest == most else f"{fewest} to {most} arguments"
        raise invalid(174 if fewest == most else 189, f"The {name.lower()} function requires {wanted}.", 15)


def bind(context: Context, name: str, args: list[Bound]) -> Bound:
    check_call(name, len(args))
    return BINDERS[name][2](context, args)
