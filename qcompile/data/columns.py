"""Finds a sheet's columns by name or by number."""

import unicodedata

from qcompile.data.sheets import Sheet
from qcompile.errors import InputError, unknown
from qcompile.formula_guard import unguarded


def plain_name(name: str) -> str:
    """A heading without what people type in several ways: case, spacing and the form of accents."""
    return " ".join(unicodedata.normalize("NFC", unguarded(name)).casefold().split())


class Columns:
    """Finds columns by name, in any case, or by number, counting from 1."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._by_name: dict[str, list[int]] = {}
        self.all: list[int] = list(sheet.cells.columns)
        for column in self.all if sheet.header else ():
            self._by_name.setdefault(plain_name(self.name(column)), []).append(column)

    def name(self, column: int) -> str:
        """The column's heading or, in a table with no header, its number."""
        return self._sheet.header[column] if self._sheet.header else str(column + 1)

    def find(self, name: str | int, needed_by: str | None = None) -> int:
        """The position of the one column of that name or number. Anything else is an `InputError`."""
        found = self._by_name.get(plain_name(str(name)), [])
        found = [column for column in found if self.name(column) == name] or found
        if len(found) > 1:
            raise InputError(
                f"{self._sheet.source} has {len(found)} columns called {name!r}: rename them"
            )
        if found:
            return found[0]
        if (
            (isinstance(name, int) or not self._sheet.header)
            and str(name).isdecimal()
            and int(name) - 1 in self.all
        ):
            return int(name) - 1
        if needed_by:
            raise InputError(
                f"{self._sheet.source} lacks the column {name!r}, which {needed_by} needs: add it"
            )
        raise InputError(
            f"{self._sheet.source}: {unknown('column', name, map(self.name, self.all))}"
        )
