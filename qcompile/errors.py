"""The exceptions that stop work early, and two common checks of what a user gave.

The command prints an `InputError` or a `RunError` as one line, with no traceback.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral

_MOST_CHOICES_LISTED = 20
_LEAST_SIMILARITY = 0.6  # From 0 to 1, as difflib measures it.


class InputError(ValueError):
    """Something that the user gave is wrong, such as a setting, a file or a circuit.

    It is a `ValueError`, as scikit-learn expects of an estimator with a bad argument.

    Parameters
    ----------
    message : str
        Names the cause and the way out.

    See Also
    --------
    RunError : The input was valid, but the work could not be finished.

    Examples
    --------
    >>> import qcompile
    >>> try:
    ...     qcompile.SoftmaxReadout(epochs=0).fit([[0.0], [1.0]], ["a", "b"])
    ... except qcompile.InputError as error:
    ...     print(error)
    epochs must be a whole number of at least 1, not 0
    """


class RunError(RuntimeError):
    """Valid work could not be finished.

    For instance, a device or a simulator failed, the scheduler was lost, the disk is full, or a
    training ended worse than it began. It is a `RuntimeError`.

    Parameters
    ----------
    message : str
        Says what stopped the work.

    See Also
    --------
    InputError : Something that the user gave is wrong.
    resume : Takes up a run where it stopped.

    Examples
    --------
    Neither error is a kind of the other, so a script can try again after just this one:

    >>> import qcompile
    >>> try:
    ...     raise qcompile.RunError("the connection to the scheduler was lost")
    ... except qcompile.InputError as error:
    ...     print("Correct the spec:", error)
    ... except qcompile.RunError as error:
    ...     print("Resume later:", error)
    Resume later: the connection to the scheduler was lost
    """


class Detached(Exception):
    """The device has the work, and the caller asked not to wait for it. This is not a failure."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error to raise for a name that does not exist.

    Its message suggests the nearest known name or, if none is near, lists them all.

    Parameters
    ----------
    kind : str
        What the name should have named, such as "optimizer".
    name : object
        What the user gave.
    known : iterable of str
        The names that exist.
    """
    choices = list(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    # With too many choices to list, the nearest is suggested however far it is.
    cutoff = _LEAST_SIMILARITY if len(choices) <= _MOST_CHOICES_LISTED else 0
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=cutoff)
    if nearest:
        hint = f"did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        hint = f"choose from {', '.join(choices)}"
    return InputError(f"unknown {kind} {name!r}: {hint}")


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return the value of the setting `name` as an int.

    Raises
    ------
    InputError
        If the value is not an integer of at least `least`. True and False are not integers here.
    """
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
