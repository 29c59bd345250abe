"""Reads angles as people write them: 0.785, "pi/4", "3π/4", "-0.5*pi".

Text is matched against a pattern, and never evaluated.
"""

import math
import re
from numbers import Real
from typing import Any

from qcompile.errors import InputError

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_ANGLE = re.compile(
    rf"""
    (?P<sign>[+-]?) \s?
    (?:
        (?: (?P<before>{_NUMBER}) \s? \*? \s? )?    # pi, with any factor before or after it
        (?P<pi>pi|π)
        (?: \s? \* \s? (?P<after>{_NUMBER}) )?
    |
        (?P<plain>{_NUMBER})                        # or a number alone
    )
    (?: \s? / \s? (?P<divisor>{_NUMBER}) )?
    """,
    re.VERBOSE,
)
_LONGEST_TEXT = 100
_LARGEST_NUMBER = 1e300


def parse_angle(angle: object, name: str = "an angle") -> float:
    """Return an angle in radians.

    Parameters
    ----------
    angle
        A number, or text such as "0.785", "pi/4" or "-0.5*pi".
    name
        What the message calls the angle.

    Raises
    ------
    InputError
        If it is anything else, or is not finite.
    """
    value = _value_of_text(angle) if isinstance(angle, str) else _value_of_number(angle)
    if value is None or not math.isfinite(value):
        raise InputError(
            f"{name} must be a finite number or text such as 'pi/4' or '0.3*pi', not {angle!r}"
        )
    return value


def _value_of_number(number: Any) -> float | None:
    """Return a real number as a float, or None for anything else."""
    is_real = isinstance(number, Real) and not isinstance(number, bool)
    # The size is compared first, since float() raises for a huge integer.
    if is_real and abs(number) < _LARGEST_NUMBER:
        return float(number)
    return None


def _value_of_text(text: str) -> float | None:
    """Return the value of an angle's text, or None if it is no angle or divides by 0."""
    if len(text) > _LONGEST_TEXT:
        return None
    words = text.lower().replace("−", "-").split()
    match = _ANGLE.fullmatch(" ".join(words))
    if not match:
        return None
    divisor = float(match["divisor"] or 1)
    if divisor == 0:
        return None

    value = math.prod(float(match[part] or 1) for part in ("before", "after", "plain"))
    if match["pi"]:
        value *= math.pi
    value /= divisor
    return -value if match["sign"] == "-" else value
