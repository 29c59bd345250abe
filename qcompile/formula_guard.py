"""The apostrophe that keeps a spreadsheet from running text as a formula: put on in writing, taken off in reading."""

import re

_FORMULA_START = r" *[=+\-@\t\r]"
GUARDED = rf"^'({_FORMULA_START})"  # Its group is what stays.


def guarded(text: str) -> str:
    """The text as a CSV cell: `+1` becomes `'+1`, and text that starts like no formula stays as it is."""
    return f"'{text}" if re.match(_FORMULA_START, text) else text


def unguarded(text: str) -> str:
    """The text that `guarded` was given. Any other leading apostrophe, as in `'s-Hertogenbosch`, stays."""
    return re.sub(GUARDED, r"\1", text)
