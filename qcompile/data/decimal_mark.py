"""Decides whether a table's numbers have a decimal point or a decimal comma, where its first rows do not show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qcompile.data.numerals import OTHER_MARK, proven_decimal, two_way_pattern
from qcompile.data.rows import Schema
from qcompile.data.sheets import Sheet
from qcompile.errors import InputError

_MARK_NAMES = {".": "point", ",": "comma"}
_MOST_WITNESSES = 1_000  # in a column


@dataclass(frozen=True)
class _TwoWayColumn:
    """A column with numbers such as `1,200`."""

    column: int
    mark: str
    numbers: Any  # those cells
    beside_wholes: (
        bool  # Its other numbers are such as `950`: just what separated thousands would leave.
    )

    @property
    def shows_thousands(self) -> bool:
        """Whoever pads 1.2 to `1,200` also pads 950 to `950,000`, so beside `950` the zeros are no padding."""
        return self.beside_wholes and bool(self.numbers.str.endswith("0").any())


def _marked(cells: Any) -> Any:
    return cells[cells.str.contains("[.,]", na=False)]


def _typed_cells(sheet: Sheet, columns: list[int]) -> dict[int, Any]:
    """The text of the columns whose values may depend on the mark."""
    typed = {column: sheet.cells[column] for column in columns if sheet.is_text(column)}
    if sheet.text is None:
        return typed
    # The parser took every point for a decimal one, so its fractions are read again if that is in doubt.
    fractions = [column for column in columns if sheet.cells[column].dtype.kind == "f"]
    has_marked_text = any(len(_marked(cells)) for cells in typed.values())
    if fractions and (has_marked_text or sheet.text.may_group_with_points()):
        typed |= dict(sheet.text.typed_columns(fractions).items())
    return typed


def _written_as_text(sheet: Sheet, column: int, cells: Any) -> Any:
    stored_as_number = sheet.stored_as_number.get(column)
    return cells if stored_as_number is None else cells[~stored_as_number]


def _witnesses(marked: dict[int, Any]) -> Iterator[str]:
    """Cells that may prove a mark, from however far down."""
    for cells in marked.values():
        is_two_way = cells.str.fullmatch(two_way_pattern(".,"))
        yield from cells[~is_two_way].iloc[:_MOST_WITNESSES]


def _two_way_columns(
    typed: dict[int, Any], marked: dict[int, Any], marks: str
) -> Iterator[_TwoWayColumn]:
    for column, cells in marked.items():
        for mark in marks:
            numbers = cells[cells.str.fullmatch(two_way_pattern(mark))]
            if len(numbers):
                has_small_wholes = typed[column].str.fullmatch("-?[1-9][0-9]{1,2}", na=False).any()
                has_bare_thousands = typed[column].str.fullmatch("-?[0-9]{4,}", na=False).any()
                yield _TwoWayColumn(
                    column, mark, numbers, has_small_wholes and not has_bare_thousands
                )


def decimal_mark(sheet: Sheet, columns: list[int], like: Schema | None) -> str:
    """The mark before the decimals in these columns. The other one separates thousands.

    One number that can be read one way only decides for all. Failing that, `1,200` beside `950` is 1200, and a point
    is a decimal one unless something speaks against it. `like` is the training table that the rows go with, if any:
    its decimal commas, or the mark that it was given, settle what the rows leave open.

    Raises
    ------
    InputError
        If a number could still be read two ways.
    """
    if sheet.decimal:
        return sheet.decimal
    typed = _typed_cells(sheet, columns)
    marked = {
        column: _marked(_written_as_text(sheet, column, cells)) for column, cells in typed.items()
    }
    proven = proven_decimal(_witnesses(marked))
    if proven:
        return proven

    # Where commas separate the cells, a point is a decimal one.
    separator = sheet.text.separator if sheet.text else None
    two_way = list(_two_way_columns(typed, marked, "," if separator == "," else ",."))
    trained_with_comma = bool(like and like.decimal_comma)
    # Spreadsheets write semicolons where decimals take a comma.
    comma_is_expected = trained_with_comma or separator == ";"
    for found in two_way:
        if found.shows_thousands:
            return OTHER_MARK[found.mark]
    for found in two_way:
        if like and like.given_decimal:
            return like.given_decimal
        if found.mark == "," and trained_with_comma:
            return ","
        if found.mark == "," or found.beside_wholes or comma_is_expected:
            raise InputError(
                f"{sheet.source}, row {found.numbers.index[0]}, column {found.column + 1}: the "
                f"{_MARK_NAMES[found.mark]} in {found.numbers.iloc[0]!r} could mark decimals or thousands. Set "
                f"data.decimal to {found.mark!r} for decimals, or to {OTHER_MARK[found.mark]!r} for thousands"
            )
    return "."
