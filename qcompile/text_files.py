"""Reads the small text files that users type: specs, layouts and profiles."""

import re
import tomllib
from pathlib import Path
from typing import Any

from qcompile.errors import InputError

_LARGEST = 64 << 20
_BACKSLASHES = (
    "In double quotes a backslash starts an escape: write a path with / or in single quotes"
)
# What a faulty line may look like, and what to do then. The first that fits is given.
_HINTS = {
    r"^[^\"'#]*[“”‘’„]|=\s*\"[^\"]*[“”][^\"]*$": 'Text takes straight quotes, as in "pi/4"',
    r"^[^\"'#]*[\xa0\u2009\u200b\u202f]": "It has a non-breaking or invisible space: type it again",
    r'"[^"]*\\': _BACKSLASHES,
    r"=\s*[+-]?[0-9]+,[0-9]+\s*(#|$)": "Numbers take a decimal point, and no thousands separator",
    r"=\s*(True|False|TRUE|FALSE)\s*(#|$)": "Write true and false in lower case",
    r"=\s*(?!(true|false|inf|nan)\b)([^\W\d]|[0-9.]+\s*[*/])": 'Text takes quotes, as in "pi/4"',
    r"^\s*[\w.]+\s*:": "Write key = value",
    r"^\s*(;|//)": "A comment starts with #",
}


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError(
                f"{path} is larger than {_LARGEST >> 20} MB, the limit for a spec, layout or profile"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not UTF-8: save the file as UTF-8") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise InputError(f"{path} is not valid TOML: its brackets are nested too deeply") from error
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")
        lines = text.split("\n")
        # With no line in the message, the fault is at the end of the file.
        number = (
            int(found[1])
            if (found := re.match(r"line (\d+)", place))
            else text.rstrip().count("\n") + 1
        )
        line = lines[number - 1][:200]
        hint = next(
            (f". {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, line)), ""
        )
        raise InputError(
            f"{path}, line {number}, is not valid TOML ({cause}): `{line.strip()[:80]}`{hint}"
        ) from error


def refuse_escapes(key: str, path: str) -> None:
    """A Windows path is valid TOML if each backslash happens to come before a letter such as n or t."""
    if re.search("[\b\t\n\f\r]", path):
        raise InputError(
            f"{key} is {path!r}, which holds a line break or other control character. {_BACKSLASHES}"
        )
