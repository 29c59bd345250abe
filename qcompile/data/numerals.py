"""How numbers are written in tables, with a point or a comma before the decimals."""

import re
from collections.abc import Iterable

OTHER_MARK = {".": ",", ",": "."}
MISSING_WORDS = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
TRUTH_VALUES = {"true": "1", "false": "0"}

_SIGN = r"[+\-−]?"
# These only ever separate thousands: spaces of several widths, and the Swiss apostrophe.
_GAPS = " \u00a0\u2009\u202f'’"


def separator_pattern(decimal: str) -> str:
    """Matches a character that may separate thousands where `decimal` comes before the decimals."""
    return f"[{OTHER_MARK[decimal]}{_GAPS}]"


def grouped_pattern(decimal: str) -> str:
    """Matches a number whose thousands are separated, such as `1,200.5` if `decimal` is a point."""
    return rf"{_SIGN}[1-9][0-9]{{0,2}}(?:{separator_pattern(decimal)}[0-9]{{3}})+(?:[{decimal}][0-9]*)?"


def two_way_pattern(mark: str) -> str:
    """Matches a number such as `1,200`, in which `mark` could come before decimals or separate thousands."""
    return rf"{_SIGN}[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"


def number_pattern(decimal: str) -> str:
    """Matches any number that has `decimal` before its decimals, or has no decimals."""
    plain = rf"{_SIGN}(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"(?:{plain}|{grouped_pattern(decimal)})"


_WITH_POINT = re.compile(number_pattern("."))
_WITH_COMMA = re.compile(number_pattern(","))


def is_number(cell: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of these cells need, or None if no cell needs one.

    `0,5` and `1.200.000` are numbers only with a decimal comma, while `950` and `1,200` prove nothing.
    """
    points = 0
    commas = 0
    for cell in cells:
        fits_point = bool(_WITH_POINT.fullmatch(cell))
        fits_comma = bool(_WITH_COMMA.fullmatch(cell))
        points += fits_point and not fits_comma
        commas += fits_comma and not fits_point
    if not points and not commas:
        return None
    return "," if commas > points else "."
