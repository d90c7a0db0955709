"""FORMAT, in en-US."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from duologue.tsql.errors import Unsupported, invalid
from duologue.tsql.frame import Bound
from duologue.tsql.functions.registry import applied, as_text, binder
from duologue.tsql.values import dates, types
from duologue.tsql.values.convert import EXACT

if TYPE_CHECKING:
    from duologue.tsql.query.scope import Context


def _format_moment(value: Any, form: str) -> str:
    moment = dates.as_datetime(value)
    form = {"d": "M/d/yyyy", "s": "yyyy-MM-ddTHH:mm:ss", "G": "M/d/yyyy h:mm:ss tt", "T": "h:mm:ss tt"}.get(form, form)
    form = {"D": "dddd, MMMM d, yyyy", "t": "h:mm tt", "g": "M/d/yyyy h:mm tt"}.get(form, form)
    if form in ("o", "O") and not moment.tzinfo:
        form = "yyyy-MM-ddTHH:mm:ss.fffffff"
    numbers = {"M": moment.month, "d": moment.day, "H": moment.hour, "h": moment.hour % 12 or 12}
    numbers |= {"m": moment.minute, "s": moment.second}

    def spell(found: re.Match[str]) -> str:
        token = found[0]
        letter, size = token[0], len(token)
        if letter in "\\'\"":
            return token[1:] if letter == "\\" else token[1:-1]
        if letter in "Md" and size > 2:
            name = dates.MONTHS[moment.month - 1] if letter == "M" else dates.DAYS[moment.weekday()]
            return name[:3] if size == 3 else name
        if letter in numbers:
            return f"{numbers[letter]:0{min(size, 2)}}"
        if letter == "y":
            return f"{moment.year % 100 if size < 3 else moment.year:0{size}}"
        if letter in "ft":
            return (f"{moment.microsecond:06}0" if letter == "f" else "AP"[moment.hour >= 12] + "M")[:size]
        raise Unsupported(f"The FORMAT specifier {token!r}")

    if len(form) == 1:
        raise Unsupported(f"The FORMAT specifier {form!r}")
    return re.sub(r"""\\.|'[^']*'|"[^"]*"|([yMdHhmsftFzKg])\1*""", spell, form)


def _format_number(value: Any, form: str) -> str:
    if found := re.fullmatch(r"([NFD])(\d{0,2})", form, re.IGNORECASE):
        letter, size = found[1].upper(), int(found[2] or 2 * (found[1] not in "dD"))
        form = "0" * max(size, 1) if letter == "D" else "#," * (letter == "N") + "0" + f".{'0' * size}" * bool(size)
    if not (found := re.fullmatch(r"(?=[#0])(#+,#*|#*)(0*)(?:\.(0{0,15})(#{0,15}))?", form)) or abs(value) > 1e38:
        raise Unsupported(f"The FORMAT specifier {form!r}")
    lead, zeros, needed, optional = found.groups("")
    rounded = Decimal(value).quantize(Decimal(1).scaleb(-len(needed + optional)), context=EXACT)
    whole, _, fraction = f"{rounded.copy_abs():{',' * (',' in lead)}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(needed), "0")
    return "-" * (rounded < 0) + whole.lstrip("0").zfill(len(zeros)) + "." * bool(fraction) + fraction


@binder("FORMAT", 2, 3)
def _format(context: Context, args: list[Bound]) -> Bound:
    if len(args) > 2 and not (args[2].is_constant and str(args[2].value).lower() == "en-us"):
        raise Unsupported("FORMAT with a culture other than en-US")
    if not (args[0].type.is_number or args[0].type.family == "moment"):
        raise invalid(8116, f"Argument data type {args[0].type} is invalid for argument 1 of format function.")
    spell = _format_number if args[0].type.is_number else _format_moment
    return applied(spell, [args[0], as_text(args[1])], types.nvarchar(4000))
