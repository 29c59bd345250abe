"""How numbers are written in tables, with a point or a comma before the decimals.

That character is the *decimal mark*. The other of the two may separate thousands, so a number such
as `1,200` is *ambiguous*: it is 1.2 with one mark and 1200 with the other.
"""

import re
from collections.abc import Iterable

OTHER_MARK = {".": ",", ",": "."}
EITHER_MARK = ".,"
MISSING_WORDS = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
TRUTH_VALUES = {"true": "1", "false": "0"}

_SIGN = r"[+\-−]?"
_LEADING_DIGITS = "[1-9][0-9]{0,2}"  # before the first thousands separator
_THREE_DIGITS = "[0-9]{3}"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
# These only ever separate thousands: spaces of several widths, and the Swiss apostrophe.
_SPACES_AND_APOSTROPHES = " \u00a0\u2009\u202f'’"


def separator_pattern(decimal: str) -> str:
    """Return a regex for a character that may separate thousands, given the decimal mark."""
    return f"[{OTHER_MARK[decimal]}{_SPACES_AND_APOSTROPHES}]"


def grouped_pattern(decimal: str) -> str:
    """Return a regex for a number whose thousands are separated, such as `1,200.5` for a point."""
    thousands = f"(?:{separator_pattern(decimal)}{_THREE_DIGITS})+"
    decimals = f"(?:[{decimal}][0-9]*)?"
    return f"{_SIGN}{_LEADING_DIGITS}{thousands}{decimals}"


def ambiguous_pattern(marks: str) -> str:
    """Return a regex for an ambiguous number, such as `1,200`, with any one of these marks."""
    return f"{_SIGN}{_LEADING_DIGITS}[{marks}]{_THREE_DIGITS}"


def _number_pattern(decimal: str) -> str:
    """Return a regex for any number that has this decimal mark, or has no decimals."""
    digits = f"(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"(?:{_SIGN}{digits}{_EXPONENT}|{grouped_pattern(decimal)})"


_WITH_POINT = re.compile(_number_pattern("."))
_WITH_COMMA = re.compile(_number_pattern(","))


def is_number(cell: str) -> bool:
    """Return whether the text is a number with either decimal mark."""
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most of these cells need, or None if no cell needs one.

    `0,5` and `1.200.000` are numbers only with a decimal comma. `950` and `1,200` prove nothing.
    """
    need_point = 0
    need_comma = 0
    for cell in cells:
        fits_point = _WITH_POINT.fullmatch(cell)
        fits_comma = _WITH_COMMA.fullmatch(cell)
        if fits_point and not fits_comma:
            need_point += 1
        elif fits_comma and not fits_point:
            need_comma += 1
    if not need_point and not need_comma:
        return None
    return "," if need_comma > need_point else "."
