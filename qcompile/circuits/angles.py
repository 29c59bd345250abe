"""Angles as people write them: 0.785, "pi/4", "3π/4", "-0.5*pi". Text is matched, never evaluated."""

import math
import re
from numbers import Real

from qcompile.errors import InputError

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_ANGLE = re.compile(
    rf"(?P<sign>[+-]?) ?(?:(?:(?P<before>{_NUMBER}) ?\*? ?)?(?P<pi>pi|π)(?: ?\* ?(?P<after>{_NUMBER}))?"
    rf"|(?P<plain>{_NUMBER}))(?: ?/ ?(?P<divisor>{_NUMBER}))?"
)
_LONGEST = 100


def parse_angle(angle: object, name: str = "an angle") -> float:
    value = math.nan
    if isinstance(angle, Real) and not isinstance(angle, bool) and abs(angle) < 1e300:  # type: ignore[operator]
        value = float(angle)
    elif isinstance(angle, str) and len(angle) <= _LONGEST:
        match = _ANGLE.fullmatch(" ".join(angle.lower().replace("−", "-").split()))
        if match and (divisor := float(match["divisor"] or 1)):
            factors = [float(match[part] or 1) for part in ("before", "after", "plain")]
            value = (
                math.prod(factors)
                * (math.pi if match["pi"] else 1)
                / divisor
                * (-1 if match["sign"] == "-" else 1)
            )
    if not math.isfinite(value):
        raise InputError(
            f"{name} must be a finite number or text such as 'pi/4' or '0.3*pi', not {angle!r}"
        )
    return value
