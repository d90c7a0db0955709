"""Functions on dates and times."""

import calendar
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any

from duologue.tsql.errors import SqlError, Unsupported, invalid
from duologue.tsql.frame import Bound, Frame, constant
from duologue.tsql.functions.registry import STRING, applied, as_text, binder, function
from duologue.tsql.values import dates, types
from duologue.tsql.values.types import BIGINT, DATE, DATETIME, DATETIME2, DATETIMEOFFSET, INT, SqlType

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context

_SPELLINGS = (
    "year yy yyyy,quarter qq q,month mm m,dayofyear dy y,day dd d,week wk ww,weekday dw w,hour hh,minute mi n,"
    "second ss s,millisecond ms,microsecond mcs,nanosecond ns,tzoffset tz,iso_week isowk isoww"
)
_PARTS = {name: group.split()[0] for group in _SPELLINGS.split(",") for name in group.split()}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_NANOSECONDS = {"nanosecond": 1, "microsecond": 10**3, "millisecond": 10**6, "second": 10**9, "minute": 60 * 10**9}
_NANOSECONDS |= {"hour": 3600 * 10**9, "week": 7 * 86400 * 10**9} | dict.fromkeys(
    ("day", "dayofyear", "weekday"), 86400 * 10**9
)
_A_SUNDAY = datetime.fromisoformat("0001-01-07")


def _clock(names: str, type: SqlType, zone: tzinfo | None = None) -> None:
    @function(names, [], type, with_frame=True)
    def now(frame: Frame) -> Any:
        """Every row of a statement gets the same time."""
        return dates.fit(frame.memo.setdefault("now", datetime.now(UTC)).astimezone(zone), type)


_clock("GETDATE CURRENT_TIMESTAMP", DATETIME)
_clock("SYSDATETIME", DATETIME2)
_clock("SYSDATETIMEOFFSET", DATETIMEOFFSET)
_clock("GETUTCDATE", DATETIME, UTC)
_clock("SYSUTCDATETIME", DATETIME2, UTC)


def _part(bound: Bound, allowed: object = None) -> str:
    part = _PARTS.get(bound.value.lower())
    if part is None or (allowed and part not in _MONTHS | _NANOSECONDS):
        raise invalid(155, f"'{bound.value}' is not a recognized datepart option.", 15)
    return part


def _moment(bound: Bound, text_as: SqlType = DATETIME2) -> Bound:
    if bound.type.family != "moment":
        bound = bound.to(text_as if bound.type.family == "text" else DATETIME)
    return bound.mapped(dates.as_datetime, bound.type)


def _add_months(moment: Any, count: int) -> Any:
    year, month = divmod(moment.year * 12 + moment.month - 1 + count, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1]))


@binder("DATEADD", 3)
def _dateadd(context: Context, args: list[Bound]) -> Bound:
    part, source = _part(args[0], True), _moment(args[2], DATETIME)
    is_daily = part in _MONTHS or _NANOSECONDS[part] >= _NANOSECONDS["day"]
    if source.type.name == ("time" if is_daily else "date"):
        raise invalid(
            9810, f"The datepart {part} is not supported by date function dateadd for data type {source.type}."
        )

    def add(count: int, moment: datetime) -> Any:
        try:
            if part in _MONTHS:
                return dates.fit(_add_months(moment, count * _MONTHS[part]), source.type)
            return dates.fit(moment + timedelta(microseconds=count * _NANOSECONDS[part] // 1000), source.type)
        except OverflowError, ValueError, SqlError:
            raise SqlError(517, f"Adding a value to a '{source.type}' column caused an overflow.") from None

    return applied(add, [args[1].to(INT), source], source.type)


def _difference(type: SqlType, context: Context, args: list[Bound]) -> Bound:
    part, (low, high) = _part(args[0], True), types.RANGES[type.name]

    def boundaries(moment: datetime) -> int:
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if part in _MONTHS:
            return (moment.year * 12 + moment.month - 1) // _MONTHS[part]
        return (moment - _A_SUNDAY) // timedelta(microseconds=1) * 1000 // _NANOSECONDS[part]

    def count(start: datetime, end: datetime) -> int:
        if not low <= (found := boundaries(end) - boundaries(start)) <= high:
            raise SqlError(535, "The datediff function resulted in an overflow. Use a less precise datepart.", state=0)
        return found

    return applied(count, [_moment(arg) for arg in args[1:]], type)


binder("DATEDIFF", 3)(partial(_difference, INT))
binder("DATEDIFF_BIG", 3)(partial(_difference, BIGINT))


def _extract(part: str, frame: Frame, moment: datetime) -> int:
    day_of_year = moment.timetuple().tm_yday
    weekday = (moment.isoweekday() - frame.session.options.datefirst) % 7
    special = {
        "quarter": (moment.month + 2) // 3,
        "dayofyear": day_of_year,
        "weekday": weekday + 1,
        "week": (day_of_year - weekday + 5) // 7 + 1,
        "iso_week": moment.isocalendar().week,
        "millisecond": moment.microsecond // 1000,
        "nanosecond": moment.microsecond * 1000,
        "tzoffset": (moment.utcoffset() or timedelta()) // timedelta(minutes=1),
    }
    return special[part] if part in special else getattr(moment, part)


@binder("DATEPART", 2)
def _datepart(context: Context, args: list[Bound]) -> Bound:
    return applied(partial(_extract, _part(args[0])), [_moment(args[1])], INT, with_frame=True)


for _name in ("YEAR", "MONTH", "DAY"):
    binder(_name, 1)(partial(lambda name, context, args: _datepart(context, [constant(name, STRING), *args]), _name))


@binder("DATENAME", 2)
def _datename(context: Context, args: list[Bound]) -> Bound:
    part, type = _part(args[0]), types.nvarchar(30)
    if part == "month":
        return _moment(args[1]).mapped(lambda moment: dates.MONTHS[moment.month - 1], type)
    if part == "weekday":
        return _moment(args[1]).mapped(lambda moment: dates.DAYS[moment.weekday()], type)
    return _datepart(context, args).to(type)


@binder("DATETRUNC", 2)
def _datetrunc(context: Context, args: list[Bound]) -> Bound:
    part, source = _part(args[0]), _moment(args[1])
    firsts = {"month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    if part not in ("year", *firsts):
        raise Unsupported(f"DATETRUNC to a {part}")
    finer = dict(list(firsts.items())[["year", *firsts].index(part) :])
    return source.mapped(lambda moment: dates.fit(moment.replace(**finer), source.type), source.type)


def _with_offset(place: Callable[[datetime, timezone], datetime], context: Context, args: list[Bound]) -> Bound:
    source = _moment(args[0], DATETIMEOFFSET)
    type = SqlType("datetimeoffset", scale=source.type.scale)

    def apply(moment: datetime, offset: str | int) -> datetime:
        try:
            return place(
                moment, dates.parse_zone(offset) if isinstance(offset, str) else timezone(timedelta(minutes=offset))
            )
        except ValueError, OverflowError:
            raise SqlError(9812, f"The time zone offset '{offset}' is invalid.") from None

    return applied(apply, [source.to(type), args[1] if args[1].type.family == "text" else args[1].to(INT)], type)


binder("SWITCHOFFSET", 2)(partial(_with_offset, datetime.astimezone))
binder("TODATETIMEOFFSET", 2)(partial(_with_offset, lambda moment, zone: moment.replace(tzinfo=zone)))


@function("EOMONTH", [DATE, INT], DATE, 1)
def _eomonth(day: date, months: int = 0) -> Any:
    try:
        moved = _add_months(day, months)
    except ValueError:
        raise SqlError(517, "Adding a value to a 'date' column caused an overflow.") from None
    return moved.replace(day=calendar.monthrange(moved.year, moved.month)[1])


def _from_parts(type: SqlType, *parts: int) -> Any:
    year, month, day, hour, minute, second, milli = (*parts, 0, 0, 0, 0)[:7]
    try:
        return dates.fit(datetime(year, month, day, hour, minute, second, milli * 1000, UTC), type)
    except ValueError, OverflowError:
        raise SqlError(
            289, f"Cannot construct data type {type}, some of the arguments have values which are not valid."
        ) from None


function("DATEFROMPARTS", [INT] * 3, DATE)(partial(_from_parts, DATE))
function("SMALLDATETIMEFROMPARTS", [INT] * 5, SqlType("smalldatetime"))(partial(_from_parts, SqlType("smalldatetime")))
function("DATETIMEFROMPARTS", [INT] * 7, DATETIME)(partial(_from_parts, DATETIME))


@binder("ISDATE", 1)
def _isdate(context: Context, args: list[Bound]) -> Bound:
    read = as_text(args[0]).run

    def run(frame: Frame) -> int:
        text = read(frame)
        try:
            return int(bool(text and text.strip() and dates.fit(dates.parse(text, DATETIME), DATETIME)))
        except SqlError:
            return 0

    return Bound(run, INT)
