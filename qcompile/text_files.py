"""Reads the small text files that users type: specs, layouts and profiles."""

import re
import tomllib
from pathlib import Path
from typing import Any

from qcompile.errors import InputError

_MEGABYTE = 1 << 20
_MOST_MEGABYTES = 64
_MOST_SEARCHED_CHARACTERS = 200  # of a faulty line, for a hint
_MOST_QUOTED_CHARACTERS = 80  # of a faulty line, in the message

_BACKSLASH_HINT = (
    "In double quotes a backslash starts an escape: write a path with / or in single quotes"
)
# What a faulty line may look like, and what to do then. The first that fits is given.
_HINTS = {
    r"^[^\"'#]*[“”‘’„]|=\s*\"[^\"]*[“”][^\"]*$": 'Text takes straight quotes, as in "pi/4"',
    r"^[^\"'#]*[\xa0\u2009\u200b\u202f]": "It has a non-breaking or invisible space: type it again",
    r'"[^"]*\\': _BACKSLASH_HINT,
    r"=\s*[+-]?[0-9]+,[0-9]+\s*(#|$)": "Numbers take a decimal point, and no thousands separator",
    r"=\s*(True|False|TRUE|FALSE)\s*(#|$)": "Write true and false in lower case",
    r"=\s*(?!(true|false|inf|nan)\b)([^\W\d]|[0-9.]+\s*[*/])": 'Text takes quotes, as in "pi/4"',
    r"^\s*[\w.]+\s*:": "Write key = value",
    r"^\s*(;|//)": "A comment starts with #",
}


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, without any byte-order mark.

    Raises
    ------
    InputError
        If the file cannot be read, is too large, or is not UTF-8.
    """
    try:
        if path.stat().st_size > _MOST_MEGABYTES * _MEGABYTE:
            raise InputError(
                f"{path} is larger than {_MOST_MEGABYTES} MB, "
                "the limit for a spec, layout or profile"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not UTF-8: save the file as UTF-8") from error


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables and keys of a TOML file.

    Raises
    ------
    InputError
        If the file cannot be read or is not valid TOML. The message quotes the faulty line, with
        a hint if the mistake is a common one.
    """
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise InputError(f"{path} is not valid TOML: its brackets are nested too deeply") from error
    except tomllib.TOMLDecodeError as error:
        raise _invalid_toml_error(path, text, error) from error


def _invalid_toml_error(path: Path, text: str, error: tomllib.TOMLDecodeError) -> InputError:
    """Return an error that quotes the line which the parser stopped at."""
    cause, _, place = str(error).rpartition(" (at ")
    named_line = re.match(r"line (\d+)", place)
    # With no line in the parser's message, the fault is at the end of the file.
    last_number = text.rstrip().count("\n") + 1
    number = int(named_line[1]) if named_line else last_number

    line = text.split("\n")[number - 1][:_MOST_SEARCHED_CHARACTERS]
    quoted = line.strip()[:_MOST_QUOTED_CHARACTERS]
    message = f"{path}, line {number}, is not valid TOML ({cause}): `{quoted}`"
    for pattern, hint in _HINTS.items():
        if re.search(pattern, line):
            return InputError(f"{message}. {hint}")
    return InputError(message)


def refuse_escapes(key: str, path: str) -> None:
    """Raise an `InputError` if the path that a TOML key holds has a control character.

    A Windows path in double quotes is valid TOML if each backslash happens to come before a letter
    such as n or t. It then holds a line break or a tab that nobody meant.
    """
    if re.search("[\b\t\n\f\r]", path):
        raise InputError(
            f"{key} is {path!r}, which holds a line break or other control character. "
            f"{_BACKSLASH_HINT}"
        )
