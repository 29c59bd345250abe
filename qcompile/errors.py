"""The two ways a job stops early. The command prints either as one line, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause and the way out."""


class RunError(RuntimeError):
    """Valid work could not be finished."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a name that does not exist, with the nearest one that does, or else the choices."""
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(
        str(name).lower(), by_lower_case, n=1, cutoff=0.6 if len(choices) <= 20 else 0
    )
    hint = (
        f"did you mean {by_lower_case[nearest[0]]!r}?"
        if nearest
        else f"choose from {', '.join(choices)}"
    )
    return InputError(f"unknown {kind} {name!r}: {hint}")


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


class Detached(Exception):
    """The device has the jobs, and the caller asked not to wait for them."""
