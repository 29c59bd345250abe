"""Edge lists: a line of text for each coupler, under any title and heading."""

import csv
import re
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx

from qcompile.errors import InputError, unknown
from qcompile.layouts.checks import SPREADSHEET_ERROR, add_coupler

_NUMBER = r"(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_COUPLER = re.compile(
    r"""["(\[]*([0-9]{1,9})"?(?:[\s,;]+|\s*-+\s*)"?([0-9]{1,9})[")\]]*"""
    rf"""(?:[\s,;]+"?({_NUMBER})"?)?(?:[\s,;]+"?(link)"?)?[\s,;]*(?:\{{\}})?""",
    re.IGNORECASE,
)
_LONGEST_LINE = 200
# Only between separators is #WERT! surely no comment such as #TODO!. A column too narrow for its number shows ####.
_FAILED_CELL = re.compile(rf'({SPREADSHEET_ERROR.pattern}|#{{3,}})"? *(?:[,;\t]|$)')
_ENDS_IN_SEPARATOR = re.compile(r'[,;\t] *"?$')
_COMMON_ERROR = re.compile(
    r"(#(?:N/A\b|(?:NAME|NOM)\?|¡?(?:DIV/0|VALUE|VALEUR|VALORE?|WERT|REF|BEZUG|NUM|NOMBRE|ZAHL|NULL)!))"
)
_WORDS = re.compile(r'[\s,;"]*[^\W\d]')
# Qubits with a prefix, or with a letter typed for a digit: q0 q3, O 3, l-2.
_MISTYPED_COUPLER = re.compile(
    r'(?:[\s,;"-]*(?:[a-z]*_?[0-9][0-9oil]*|[oil][0-9oil]*)\b){2}', re.IGNORECASE
)
_NUMBERED_END = re.compile(r"(q|qubit|node) ?([012])")
_COLUMNS = ("source", "target", "error", "fidelity", "duration", "link", "control")
_ALIASES = {"from": "source", "to": "target", "u": "source", "v": "target", "error rate": "error"}
_ROW_NUMBERS = ("", "id", "index")
_LINK_WORDS = dict.fromkeys(("1", "true", "yes", "link"), True) | dict.fromkeys(
    ("0", "false", "no"), False
)


class _Line(NamedTuple):
    path: Path
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.number}"

    @property
    def separator(self) -> str:
        return next((mark for mark in "\t;," if mark in self.text), " ")

    def cells(self, separator: str | None = None) -> list[str]:
        text, separator = self.text[:100_000], separator or self.separator
        return [
            cell.strip()
            for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        ]

    def refusal(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {self.text[:40]!r} {cause}")


def read_edge_list(path: Path, text: str) -> nx.Graph:
    """The couplers in a file's text, with whatever its columns say of them."""
    found = (
        _without_comment(_Line(path, number, line))
        for number, line in enumerate(text.splitlines(), 1)
    )
    lines = [line for line in found if line.text.strip(",; \t")]
    start = next(
        (index for index, line in enumerate(lines) if not _WORDS.match(line.text)), len(lines)
    )
    above, rows = lines[:start], lines[start:]
    heading = above.pop() if above and rows and _is_heading(above[-1], rows[0]) else None
    for title in above:
        if _MISTYPED_COUPLER.match(title.text):
            raise title.refusal(
                "is not a coupler. Write qubits as plain numbers, as in '0 1', a heading as 'source target', and a "
                "title after #"
            )
    columns = _columns(heading) if heading else []
    if not heading:
        _refuse_matrix(rows)
        _refuse_counts(rows)
    graph = nx.Graph()
    for row in rows:
        usual = not heading or columns in (["source", "target"], ["source", "target", "error"])
        values = _by_heading(row, heading, columns) if heading and not usual else _by_position(row)
        add_coupler(graph, values.pop("source"), values.pop("target"), values, row.place)
    return graph


def _without_comment(line: _Line) -> _Line:
    """A spreadsheet's error also starts with #. As a comment it would leave a perfect coupler, or none."""
    before, mark, after = line.text.partition("#")
    failed = _COMMON_ERROR.match(mark + after)
    if not failed and before.strip() and _ENDS_IN_SEPARATOR.search(before[-_LONGEST_LINE:]):
        failed = _FAILED_CELL.match(mark + after)
    if failed:
        raise line.refusal(
            f"has the spreadsheet error {failed[1]} where a value belongs: mend that cell"
        )
    return line._replace(text=before.strip())


def _names(line: _Line) -> list[str]:
    names = [cell.lower().replace("_", " ") for cell in line.cells()]
    while names and not names[-1]:
        names.pop()
    ends = [
        (place, match)
        for place, name in enumerate(names)
        if (match := _NUMBERED_END.fullmatch(name))
    ]
    # Alone on its line, "q0 q1" could as well be a coupler.
    if [match[2] for _, match in ends] in (["0", "1"], ["1", "2"]) and (
        len(names) > 2 or ends[0][1][1] != "q"
    ):
        names[ends[0][0]], names[ends[1][0]] = "source", "target"
    return [_ALIASES.get(name, name) for name in names]


def _is_heading(line: _Line, first_row: _Line) -> bool:
    """Rather than a title: it has a known name, or a word for each cell of rows that hold more than their qubits."""
    names = _names(line)
    if any(re.fullmatch(_NUMBER, name) for name in names):
        return False
    return bool(set(names) & set(_COLUMNS)) or len(names) == len(first_row.cells()) > 2


def _columns(heading: _Line) -> list[str]:
    names = _names(heading)
    for name in names:
        if name not in _COLUMNS + _ROW_NUMBERS:
            raise InputError(
                f"{heading.place}: {str(unknown('column', name, _COLUMNS)).rstrip('?')}. Rename or remove it, or put "
                "# before a title"
            )
    known = [name.replace("fidelity", "error") for name in names if name in _COLUMNS]
    if not {"source", "target"} <= set(known) or len(set(known)) < len(known):
        raise heading.refusal(
            "is not a heading: name source and target, no column twice, and error or fidelity but not both"
        )
    return names


def _by_position(row: _Line) -> dict[str, Any]:
    if len(row.text) > _LONGEST_LINE or not (match := _COUPLER.fullmatch(row.text)):
        raise row.refusal(
            "is not a coupler. Write two qubits, then any error rate, as in '0 1 0.004'"
        )
    error = match[3] and float(match[3].replace(",", "."))
    return {
        "source": int(match[1]),
        "target": int(match[2]),
        "error": error,
        "link": bool(match[4]) or None,
    }


def _by_heading(row: _Line, heading: _Line, columns: list[str]) -> dict[str, Any]:
    cells = row.cells(heading.separator)
    given = {
        name: cell for name, cell in zip(columns, cells, strict=False) if cell and name in _COLUMNS
    }
    if any(cells[len(columns) :]) or not {"source", "target"} <= given.keys():
        raise row.refusal(
            f"does not fit the heading on line {heading.number}: give one cell for each of its columns"
        )
    values: dict[str, Any] = {}
    for name, cell in given.items():
        if name in ("source", "target", "control") and re.fullmatch("[0-9]{1,9}", cell):
            values[name] = int(cell)
        elif name == "link" and cell.lower() in _LINK_WORDS:
            values[name] = _LINK_WORDS[cell.lower()]
        elif name in ("error", "duration") and re.fullmatch(_NUMBER, cell.lower()):
            values[name] = float(cell.replace(",", "."))
        elif (
            name == "fidelity"
            and re.fullmatch(_NUMBER, cell.lower())
            and float(cell.replace(",", ".")) <= 1
        ):
            values["error"] = round(1 - float(cell.replace(",", ".")), 15)
        else:
            wanted = {"link": "true or false", "duration": "seconds, as in 68e-9"}
            wanted |= dict.fromkeys(("error", "fidelity"), "a number from 0 to 1")
            raise row.refusal(
                f"has {cell[:20]!r} as its {name}: give {wanted.get(name, 'the number of a qubit')}"
            )
    return values


def _refuse_matrix(rows: list[_Line]) -> None:
    if len(rows) < 3 or any(len(row.cells()) != len(rows) for row in rows):
        return
    matrix = [row.cells() for row in rows]
    no_loops = all(re.fullmatch(r"0\.?0*", cells[index]) for index, cells in enumerate(matrix))
    if no_loops or {cell for cells in matrix for cell in cells} <= {"0", "1"}:
        raise rows[0].refusal(
            "begins an adjacency matrix. Write a line for each coupler instead, as in '0 1'"
        )


def _refuse_counts(rows: list[_Line]) -> None:
    """Some formats begin with the numbers of nodes and edges, which would read as one more coupler."""
    first = _by_position(rows[0]) if rows else {}
    if first.get("target") == len(rows) - 1 and first["error"] is None and not first["link"]:
        qubits = {
            values[end] for values in map(_by_position, rows[1:]) for end in ("source", "target")
        }
        if first["source"] == len(qubits):
            raise rows[0].refusal(
                f"could count the {len(qubits)} qubits and {len(rows) - 1} couplers below it. If so, remove it; if it "
                "is a coupler, put the heading 'source target' above it"
            )
