"""Finds a sheet's columns by name or by number."""

import unicodedata

from qcompile.data.sheets import Sheet
from qcompile.errors import InputError, unknown
from qcompile.formula_guard import unguarded


def plain_name(name: str) -> str:
    """Return a heading without what people type in several ways: case, spacing and accent forms."""
    composed = unicodedata.normalize("NFC", unguarded(name))
    words = composed.casefold().split()
    return " ".join(words)


class Columns:
    """Finds a sheet's columns by name, in any case, or by number, counting from 1.

    Attributes
    ----------
    all
        The positions of the sheet's columns, from 0. An empty column leaves a gap in them.
    """

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.all: list[int] = list(sheet.cells.columns)
        self._by_plain_name: dict[str, list[int]] = {}
        if sheet.header:
            for column in self.all:
                name = plain_name(sheet.header[column])
                self._by_plain_name.setdefault(name, []).append(column)

    def name(self, column: int) -> str:
        """Return the column's heading or, in a table with no header, its number from 1."""
        return self._sheet.header[column] if self._sheet.header else str(column + 1)

    def find(self, name: str | int, needed_by: str | None = None) -> int:
        """Return the position of the one column with that name or number.

        `needed_by` says who asks for the column, if the user did not type its name.

        Raises
        ------
        InputError
            If there is no such column, or several have that name.
        """
        source = self._sheet.source
        named = self._named(name)
        if len(named) > 1:
            raise InputError(f"{source} has {len(named)} columns called {name!r}: rename them")
        if named:
            return named[0]

        # Under a header, digits that are given as text can only be a heading.
        may_be_number = isinstance(name, int) or not self._sheet.header
        if may_be_number and str(name).isdecimal():
            position = int(name) - 1
            if position in self.all:
                return position

        if needed_by:
            raise InputError(f"{source} lacks the column {name!r}, which {needed_by} needs: add it")
        known_names = [self.name(column) for column in self.all]
        raise InputError(f"{source}: {unknown('column', name, known_names)}")

    def _named(self, name: str | int) -> list[int]:
        """Return the columns with exactly that heading, or else those that differ only in form."""
        alike = self._by_plain_name.get(plain_name(str(name)), [])
        exact = [column for column in alike if self.name(column) == name]
        return exact or alike
