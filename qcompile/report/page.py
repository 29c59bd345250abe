"""One self-contained HTML page, with its plots also as SVG and PNG and its tables as CSV."""

import base64
import re
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import jinja2

from qcompile import progress
from qcompile.report.csv_text import csv_text
from qcompile.report.file_names import is_stream
from qcompile.report.output_files import write_output
from qcompile.report.plots import Plot
from qcompile.report.table import Table

_MOST_ROWS = 500  # of a table on the page; its CSV file has them all
_LONGEST_STEM = 80


@dataclass(frozen=True)
class Listing:
    """A part of a page whose text is shown as it is, in a fixed-width font."""

    title: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Remark:
    """A part of a page that has only a title and a note."""

    title: str
    note: str


Part = Table | Plot | Listing | Remark


@dataclass(frozen=True)
class Page:
    """The content of a page that opens offline.

    Attributes
    ----------
    title, subtitle : str
        The heading, and the line below it.
    parts : list
        The tables, plots, listings and remarks, in the order that they are shown.
    warnings : list of str
        Messages that stand out above the parts.
    downloads : list of Table
        Tables that are written as CSV files only, and not shown on the page.
    """

    title: str
    subtitle: str
    parts: list[Part]
    warnings: list[str] = field(default_factory=list)
    downloads: list[Table] = field(default_factory=list)

    def write(self, path: Path) -> Path | None:
        """Write the page to `path`, and its plots and tables to a folder beside it.

        Returns
        -------
        Path or None
            The folder, or None if `path` is a pipe or a device, which gets no folder.
        """
        folder = None if is_stream(path) else path.with_name(f"{path.stem}-files")
        all_parts = [*self.parts, *self.downloads]
        images = {}
        with progress.task("Drawing the report", len(all_parts)) as advance:
            for index, part in enumerate(all_parts):
                contents = _files_of(part)
                if isinstance(part, Plot):
                    images[index] = base64.b64encode(contents["svg"]).decode()
                if folder:
                    stem = _file_stem(index, part.title)
                    for suffix, content in contents.items():
                        write_output(folder / f"{stem}.{suffix}", content)
                advance(1)
        write_output(path, self._html(images).encode())
        return folder

    def _html(self, images: dict[int, str]) -> str:
        """Fill the template. `images` has each plot's SVG in base64, under its index in `parts`."""
        environment = jinja2.Environment(autoescape=True, trim_blocks=True)
        environment.filters["numeric_in"] = _is_numeric_in
        source = files(__package__).joinpath("page.html").read_text("utf-8")
        template = environment.from_string(source)
        return template.render(page=self, images=images, most_rows=_MOST_ROWS)


def _is_numeric_in(column: str, table: Table) -> bool:
    return table.is_numeric(column)


def _files_of(part: Part) -> dict[str, bytes]:
    """Return the content of each file that a part has beside the page, under the file's suffix."""
    if isinstance(part, Plot):
        return part.files(["svg", "png"])
    if isinstance(part, Table):
        # The byte order mark tells a spreadsheet that the text is UTF-8.
        return {"csv": csv_text(part.values()).encode("utf-8-sig")}
    return {}


def _file_stem(index: int, title: str) -> str:
    """Name a part's files so that they sort in the page's order, as in "03-learning-curves"."""
    words = re.findall("[a-z0-9]+", title.lower())
    stem = "-".join([f"{index + 1:02}", *words])
    return stem[:_LONGEST_STEM]
