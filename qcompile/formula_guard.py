"""Keeps a spreadsheet from running a CSV cell's text as a formula.

An apostrophe is put before such text in writing, and taken off again in reading.
"""

import re

_FORMULA_START = r" *[=+\-@\t\r]"
# Matches an apostrophe that guards a formula. Its one group is the text after the apostrophe.
GUARDED = rf"^'({_FORMULA_START})"


def guarded(text: str) -> str:
    """Return the text as a safe CSV cell.

    `+1` becomes `'+1`. Text that does not start like a formula stays as it is.
    """
    return f"'{text}" if re.match(_FORMULA_START, text) else text


def unguarded(text: str) -> str:
    """Return the text that `guarded` was given.

    Any other leading apostrophe, as in `'s-Hertogenbosch`, stays.
    """
    return re.sub(GUARDED, r"\1", text)
