"""Dates and times to and from text, in us_english."""

import re
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from duologue.tsql.errors import SqlError, Unsupported, fatal
from duologue.tsql.values.types import SqlType

# T-SQL's moments have no zone.
EPOCH = datetime.fromisoformat("1900-01-01")
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_NUMBERS = {name[:size].lower(): n for n, name in enumerate(MONTHS, 1) for size in (3, 9)}

_TIME = re.compile(
    r"(?:^|(?<=[\sT]))(\d{1,2})(?=:|\s*[AP]M)(?::(\d{1,2})(?::(\d{1,2})(?:([.:])(\d{0,9}))?)?)?\s*([AP]M)?"
    r"\s*(Z|[+-]\d{1,2}:\d\d)?$",
    re.IGNORECASE | re.ASCII,
)
_DAY_FIRST = {3, 4, 5, 103, 104, 105}
_YEAR_FIRST = {2, 11}


def _year(text: str) -> int:
    year = int(text)
    return year if len(text) > 2 else year + (2000 if year < 50 else 1900)


def _day(text: str, style: int | None) -> tuple[int, int, int]:
    parts = re.findall(r"[A-Za-z]+|[^\s,./A-Za-z-]+", text)
    if not parts:
        return 1900, 1, 1
    if names := [part for part in parts if part.isalpha()]:
        [name] = names
        numbers = sorted((part for part in parts if part != name), key=lambda part: len(part) == 4)
        *days, year = numbers
        [day] = days or ["1"]
        return _year(year), _MONTH_NUMBERS[name.lower()], int(day)
    if len(parts) == 1 and len(parts[0]) in (4, 6, 8):
        digits = parts[0] + "0101" * (len(parts[0]) == 4)
        return _year(digits[:-4]), int(digits[-4:-2]), int(digits[-2:])
    first, second, third = parts
    if len(first) == 4 or style in _YEAR_FIRST:
        return _year(first), int(second), int(third)
    month, day = (second, first) if style in _DAY_FIRST else (first, second)
    return _year(third), int(month), int(day)


def parse(text: str, target: SqlType, style: int | None = None) -> datetime:
    text = text.strip()
    clock, zone = timedelta(), None
    try:
        if len(text) > 80:
            raise ValueError(text)
        if found := _TIME.search(text):
            text = re.sub(r"(?<=\d)T$", "", text[: found.start()].rstrip())
            hours, minutes, seconds, mark, fraction, half, offset = found.groups()
            hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half and int(hours) <= 12 else int(hours)
            time(hour, int(minutes or 0), int(seconds or 0))
            if target.name.endswith("datetime") and (len(fraction or "") > 3 or (offset or "Z").upper() != "Z"):
                raise ValueError(text)
            micro = int(fraction or 0) * 1000 if mark == ":" else int(f"{fraction or '':0<6}"[:6])
            clock = timedelta(hours=hour, minutes=int(minutes or 0), seconds=int(seconds or 0), microseconds=micro)
            zone = offset and parse_zone(offset)
        year, month, day = _day(text, style)
    except ValueError, KeyError:
        raise fatal(241, "Conversion failed when converting date and/or time from character string.") from None
    try:
        return datetime(year, month, day, tzinfo=zone or None) + clock
    except ValueError, OverflowError:
        if target.name.endswith("datetime"):
            raise out_of_range("varchar", target) from None
        raise fatal(241, "Conversion failed when converting date and/or time from character string.") from None


def parse_zone(text: str) -> timezone:
    hours, _, minutes = text.upper().replace("Z", "0:0").partition(":")
    return timezone(timedelta(hours=int(hours), minutes=-int(minutes) if hours[0] == "-" else int(minutes)))


def out_of_range(source: object, target: SqlType) -> SqlError:
    return SqlError(
        242, f"The conversion of a {source} data type to a {target} data type resulted in an out-of-range value."
    )


def as_datetime(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    return datetime.combine(value, time()) if isinstance(value, date) else datetime.combine(EPOCH, value)


def fit(moment: datetime, target: SqlType) -> Any:
    """Round a moment to what the type can hold."""
    name = target.name
    if name == "date":
        return moment.date()
    if name == "datetimeoffset":
        moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone(timedelta()))
    elif moment.tzinfo:
        moment = moment.replace(tzinfo=None)
    micro = moment.microsecond
    if name == "smalldatetime":
        if not 1900 <= moment.year <= 2079:
            raise out_of_range("datetime", target)
        return (moment + timedelta(seconds=30)).replace(second=0, microsecond=0)
    if name == "datetime":
        if moment.year < 1753:
            raise out_of_range("datetime2", target)
        ticks = (micro * 3 + 5000) // 10000  # of 1/300 s
        rounded = (ticks * 10 + 1) // 3 * 1000
    else:
        unit = 10 ** max(6 - target.scale, 0)
        rounded = (micro + unit // 2) // unit * unit
    try:
        moment += timedelta(microseconds=rounded - micro)
    except OverflowError:
        raise out_of_range("datetime2", target) from None
    return moment.time() if name == "time" else moment


# Each style's date and time. The styles below 100 are these with a short year.
_STYLES = {
    100: ("{b} {d:2} {Y}", "{I:2}:{M:02}{p}"),
    101: ("{m:02}/{d:02}/{Y}", ""),
    102: ("{Y}.{m:02}.{d:02}", ""),
    103: ("{d:02}/{m:02}/{Y}", ""),
    104: ("{d:02}.{m:02}.{Y}", ""),
    105: ("{d:02}-{m:02}-{Y}", ""),
    106: ("{d:02} {b} {Y}", ""),
    107: ("{b} {d:02}, {Y}", ""),
    108: ("", "{T}"),
    109: ("{b} {d:2} {Y}", "{I:2}:{M:02}:{S:02}{F}{p}"),
    110: ("{m:02}-{d:02}-{Y}", ""),
    111: ("{Y}/{m:02}/{d:02}", ""),
    112: ("{Y}{m:02}{d:02}", ""),
    113: ("{d:02} {b} {Y}", "{T}{F}"),
    114: ("", "{T}{F}"),
    120: ("{Y}-{m:02}-{d:02}", "{T}"),
    121: ("{Y}-{m:02}-{d:02}", "{T}{f}"),
    122: ("{m:02}/{d:02}/{y}", "{I:2}:{M:02}:{S:02} {p}"),
    123: ("{Y}-{m:02}-{d:02}", ""),
    126: ("{Y}-{m:02}-{d:02}", "{T}{f}"),
}
_SAME = {24: 108, 25: 121, 127: 126, **{n: n + 100 for n in (0, 9, 13, 20, 21, 22, 23)}}


def spell(value: Any, type: SqlType, style: int | None = None) -> str:
    is_old = type.name.endswith("datetime")
    given = (100 if is_old else 121) if style is None else _SAME.get(style, style)
    number = given + 100 if given < 100 else given
    if number not in _STYLES:
        raise Unsupported(f"Date style {style}")
    moment = as_datetime(value)
    if style == 127 and moment.tzinfo:
        moment = moment.astimezone(timezone(timedelta()))
    scale = 3 if is_old else type.scale
    fraction = f".{moment.microsecond:06}0"[: scale + 1] if scale and (moment.microsecond or number != 126) else ""
    short = f"{moment.year % 100:02}"
    day, clock = _STYLES[number]
    parts = [day * (type.name != "time"), clock * (type.name != "date")]
    text = (
        ("T" if number == 126 else " ")
        .join(filter(None, parts))
        .format(
            Y=short if given < 100 else f"{moment.year:04}",
            y=short,
            m=moment.month,
            d=moment.day,
            b=MONTHS[moment.month - 1][:3],
            I=moment.hour % 12 or 12,
            M=moment.minute,
            S=moment.second,
            p="AP"[moment.hour >= 12] + "M",
            T=f"{moment:%H:%M:%S}",
            f=fraction,
            F=fraction.replace(".", ":") if is_old else fraction,
        )
    )
    if moment.tzinfo and clock:
        return text + ("Z" if style == 127 else " " * (number != 126) + moment.isoformat()[-6:])
    return text
