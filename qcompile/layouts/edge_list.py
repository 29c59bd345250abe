"""Reads edge lists: a row of text for each coupler, below any titles and a heading.

Without a heading, a row holds two qubits, then any error rate, then the word "link" if it is one.
A file that could be misread as another chip is refused, with the line at fault.
"""

import csv
import re
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx

from qcompile.errors import InputError, unknown
from qcompile.layouts.checks import SPREADSHEET_ERROR, add_coupler

# Limits on the text that a pattern, or the csv module, is given.
_LONGEST_ROW = 200
_LONGEST_SPLIT_LINE = 100_000
# How much of a faulty line or cell a message quotes.
_QUOTED_OF_A_LINE = 40
_QUOTED_OF_A_CELL = 20

_QUBIT = r"[0-9]{1,9}"
_NUMBER = r"(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_COUPLER = re.compile(
    rf"""
    ["(\[]* (?P<source>{_QUBIT}) "?                # in any quotes or brackets
    (?: [\s,;]+ | \s*-+\s* )                       # a separator or a dash
    "? (?P<target>{_QUBIT}) [")\]]*
    (?: [\s,;]+ "? (?P<error>{_NUMBER}) "? )?
    (?: [\s,;]+ "? (?P<link>link) "? )?
    [\s,;]* (?:\{{\}})?                            # networkx writes empty attributes as braces
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Qubits with a prefix, or with a letter typed for a digit: q0 q3, O 3, l-2.
_MISTYPED_COUPLER = re.compile(
    r'(?:[\s,;"-]*(?:[a-z]*_?[0-9][0-9oil]*|[oil][0-9oil]*)\b){2}', re.IGNORECASE
)
_STARTS_WITH_A_WORD = re.compile(r'[\s,;"]*[^\W\d]')

# The spreadsheet errors that are no comment, wherever they stand.
_COMMON_SPREADSHEET_ERROR = re.compile(
    r"(#(?:N/A\b|(?:NAME|NOM)\?|¡?(?:DIV/0|VALUE|VALEUR|VALORE?|WERT|REF|BEZUG|NUM|NOMBRE|ZAHL|NULL)!))"
)
# Any other is told from a comment such as #TODO! only by the separators around it. A column that
# is too narrow for its number shows ####.
_FAILED_CELL = re.compile(rf'({SPREADSHEET_ERROR.pattern}|#{{3,}})"? *(?:[,;\t]|$)')
_ENDS_IN_SEPARATOR = re.compile(r'[,;\t] *"?$')

_COLUMNS = ("source", "target", "error", "fidelity", "duration", "link", "control")
_ROW_NUMBER_COLUMNS = ("", "id", "index")
_COLUMN_ALIASES = {
    "from": "source",
    "to": "target",
    "u": "source",
    "v": "target",
    "error rate": "error",
}
_NUMBERED_QUBIT_COLUMN = re.compile(r"(?P<word>q|qubit|node) ?(?P<number>[012])")
# Rows under these headings are read as if there were none, which allows looser separators.
_POSITIONAL_HEADINGS = (["source", "target"], ["source", "target", "error"])

_LINK_WORDS = {
    "1": True,
    "true": True,
    "yes": True,
    "link": True,
    "0": False,
    "false": False,
    "no": False,
}
# 1 − 0.99 is 0.01 only after rounding.
_FIDELITY_DECIMALS = 15
_SMALLEST_MATRIX = 3


class _Line(NamedTuple):
    """A line of the file, which knows where it stands."""

    path: Path
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.number}"

    @property
    def separator(self) -> str:
        """The first of tab, semicolon and comma that the line has, or else a space."""
        return next((mark for mark in "\t;," if mark in self.text), " ")

    def cells(self, separator: str | None = None) -> list[str]:
        """Split the line at a separator, which is its own by default."""
        reader = csv.reader(
            [self.text[:_LONGEST_SPLIT_LINE]],
            delimiter=separator or self.separator,
            skipinitialspace=True,
        )
        return [cell.strip() for cell in next(reader)]

    def refusal(self, cause: str) -> InputError:
        """Return an error that names and quotes the line, and goes on with `cause`."""
        return InputError(f"{self.place}: {self.text[:_QUOTED_OF_A_LINE]!r} {cause}")


class _Heading(NamedTuple):
    """The line that names the columns, and their standard names."""

    line: _Line
    columns: list[str]


class _Coupler(NamedTuple):
    """The two qubits of a row, and the attributes that it gives."""

    source: int
    target: int
    attributes: dict[str, Any]


def read_edge_list(path: Path, text: str) -> nx.Graph:
    """Return the graph of the couplers in an edge list, with whatever its columns say of them.

    Parameters
    ----------
    path
        The file, which only messages use.
    text
        Its content.

    Raises
    ------
    InputError
        If a line is neither a title, a heading nor a coupler, or the file may be in another format.
    """
    heading, rows = _heading_and_rows(_filled_lines(path, text))
    if heading is None:
        _refuse_adjacency_matrix(rows)
        _refuse_line_of_counts(rows)

    graph = nx.Graph()
    for row in rows:
        if heading is None or heading.columns in _POSITIONAL_HEADINGS:
            coupler = _read_by_position(row)
        else:
            coupler = _read_by_heading(row, heading)
        add_coupler(graph, coupler.source, coupler.target, coupler.attributes, row.place)
    return graph


def _filled_lines(path: Path, text: str) -> list[_Line]:
    """Return the lines that hold more than separators, without their comments."""
    lines = []
    for number, line_text in enumerate(text.splitlines(), start=1):
        line = _without_comment(_Line(path, number, line_text))
        if line.text.strip(",; \t"):
            lines.append(line)
    return lines


def _without_comment(line: _Line) -> _Line:
    """Cut a line at its #, unless that starts a spreadsheet's error, which is refused.

    Read as a comment, such an error would leave a perfect coupler, or none.
    """
    content, mark, after = line.text.partition("#")
    comment = mark + after
    failure = _COMMON_SPREADSHEET_ERROR.match(comment)
    if not failure and content.strip() and _ENDS_IN_SEPARATOR.search(content[-_LONGEST_ROW:]):
        failure = _FAILED_CELL.match(comment)
    if failure:
        raise line.refusal(
            f"has the spreadsheet error {failure[1]} where a value belongs: mend that cell"
        )
    return line._replace(text=content.strip())


def _heading_and_rows(lines: list[_Line]) -> tuple[_Heading | None, list[_Line]]:
    """Set apart the first lines that start with a word: titles, and last of them any heading."""
    titles = list(takewhile(lambda line: _STARTS_WITH_A_WORD.match(line.text), lines))
    rows = lines[len(titles) :]
    heading_line = None
    if titles and rows and _is_heading(titles[-1], rows[0]):
        heading_line = titles.pop()

    for title in titles:
        if _MISTYPED_COUPLER.match(title.text):
            raise title.refusal(
                "is not a coupler. Write qubits as plain numbers, as in '0 1', a heading as "
                "'source target', and a title after #"
            )
    if heading_line is None:
        return None, rows
    return _checked_heading(heading_line), rows


def _is_heading(line: _Line, first_row: _Line) -> bool:
    """Tell a heading from a title.

    A heading has a known name, or a word for each cell of rows that hold more than their qubits.
    """
    names = _column_names(line)
    if any(re.fullmatch(_NUMBER, name) for name in names):
        return False
    if any(name in _COLUMNS for name in names):
        return True
    return len(names) > 2 and len(names) == len(first_row.cells())


def _column_names(line: _Line) -> list[str]:
    """Return the line's cells as names of columns, in their standard spelling where known."""
    names = [cell.lower().replace("_", " ") for cell in line.cells()]
    while names and not names[-1]:
        names.pop()
    names = _with_numbered_qubits_renamed(names)
    return [_COLUMN_ALIASES.get(name, name) for name in names]


def _with_numbered_qubits_renamed(names: list[str]) -> list[str]:
    """Put "source" and "target" in place of a pair of names such as "qubit1" and "qubit2"."""
    matches = [_NUMBERED_QUBIT_COLUMN.fullmatch(name) for name in names]
    numbered = [match for match in matches if match]
    if [match["number"] for match in numbered] not in (["0", "1"], ["1", "2"]):
        return names

    first, second = numbered
    # Alone on its line, "q0 q1" could as well be a coupler.
    if len(names) == 2 and first["word"] == "q":
        return names
    new_names = {first.string: "source", second.string: "target"}
    return [new_names.get(name, name) for name in names]


def _checked_heading(line: _Line) -> _Heading:
    columns = _column_names(line)
    for name in columns:
        if name not in _COLUMNS and name not in _ROW_NUMBER_COLUMNS:
            problem = str(unknown("column", name, _COLUMNS)).rstrip("?")
            raise InputError(
                f"{line.place}: {problem}. Rename or remove it, or put # before a title"
            )

    # A fidelity gives the error, so the two count as one column.
    given = [name.replace("fidelity", "error") for name in columns if name in _COLUMNS]
    has_repeats = len(set(given)) < len(given)
    if "source" not in given or "target" not in given or has_repeats:
        raise line.refusal(
            "is not a heading: name source and target, no column twice, and error or fidelity "
            "but not both"
        )
    return _Heading(line, columns)


def _read_by_position(row: _Line) -> _Coupler:
    match = _COUPLER.fullmatch(row.text) if len(row.text) <= _LONGEST_ROW else None
    if not match:
        raise row.refusal(
            "is not a coupler. Write two qubits, then any error rate, as in '0 1 0.004'"
        )
    attributes: dict[str, Any] = {}
    if match["error"]:
        attributes["error"] = _as_float(match["error"])
    if match["link"]:
        attributes["link"] = True
    return _Coupler(int(match["source"]), int(match["target"]), attributes)


def _read_by_heading(row: _Line, heading: _Heading) -> _Coupler:
    cells = row.cells(heading.line.separator)
    filled = {
        column: cell
        for column, cell in zip(heading.columns, cells, strict=False)
        if cell and column in _COLUMNS
    }
    extra_cells = cells[len(heading.columns) :]
    if any(extra_cells) or "source" not in filled or "target" not in filled:
        raise row.refusal(
            f"does not fit the heading on line {heading.line.number}: "
            "give one cell for each of its columns"
        )

    values: dict[str, Any] = {
        column: _cell_value(row, column, cell) for column, cell in filled.items()
    }
    if "fidelity" in values:
        values["error"] = round(1 - values.pop("fidelity"), _FIDELITY_DECIMALS)
    source = values.pop("source")
    target = values.pop("target")
    return _Coupler(source, target, values)


def _cell_value(row: _Line, column: str, cell: str) -> bool | int | float:
    """Return the value in a cell of this column, or refuse the row."""
    text = cell.lower()
    if column in ("source", "target", "control"):
        if re.fullmatch(_QUBIT, text):
            return int(text)
        wanted = "the number of a qubit"
    elif column == "link":
        if text in _LINK_WORDS:
            return _LINK_WORDS[text]
        wanted = "true or false"
    else:
        if re.fullmatch(_NUMBER, text):
            number = _as_float(text)
            # The range of an error or a duration is checked with the whole layout.
            if column != "fidelity" or number <= 1:
                return number
        wanted = "seconds, as in 68e-9" if column == "duration" else "a number from 0 to 1"
    raise row.refusal(f"has {cell[:_QUOTED_OF_A_CELL]!r} as its {column}: give {wanted}")


def _as_float(number: str) -> float:
    """Read a number with a decimal point or a decimal comma."""
    return float(number.replace(",", "."))


def _refuse_adjacency_matrix(rows: list[_Line]) -> None:
    """Refuse a square table that has zeros on its diagonal, or only zeros and ones."""
    size = len(rows)
    if size < _SMALLEST_MATRIX or any(len(row.cells()) != size for row in rows):
        return
    matrix = [row.cells() for row in rows]
    has_zero_diagonal = all(re.fullmatch(r"0\.?0*", matrix[index][index]) for index in range(size))
    is_binary = all(set(cells) <= {"0", "1"} for cells in matrix)
    if has_zero_diagonal or is_binary:
        raise rows[0].refusal(
            "begins an adjacency matrix. Write a line for each coupler instead, as in '0 1'"
        )


def _refuse_line_of_counts(rows: list[_Line]) -> None:
    """Refuse a first row that equals the numbers of qubits and couplers below it.

    Some formats begin with such a line, which would read as one more coupler.
    """
    if not rows:
        return
    first = _read_by_position(rows[0])
    below = rows[1:]
    if first.attributes or first.target != len(below):
        return

    qubits: set[int] = set()
    for row in below:
        coupler = _read_by_position(row)
        qubits.update((coupler.source, coupler.target))
    if first.source == len(qubits):
        raise rows[0].refusal(
            f"could count the {len(qubits)} qubits and {len(below)} couplers below it. If so, "
            "remove it; if it is a coupler, put the heading 'source target' above it"
        )
