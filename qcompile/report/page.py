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
from qcompile.report.tables import Table

_MOST_ROWS = 500


@dataclass(frozen=True)
class Listing:
    title: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Remark:
    title: str
    note: str


Part = Table | Plot | Listing | Remark


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    parts: list[Part]
    warnings: list[str] = field(default_factory=list)
    downloads: list[Table] = field(default_factory=list)  # as CSV only

    def write(self, path: Path) -> Path | None:
        """Writes the page, and its files in a folder beside it, which it returns. A pipe or device gets no folder."""
        folder = None if is_stream(path) else path.with_name(f"{path.stem}-files")
        images = {}
        with progress.task("Drawing the report", len(self.parts) + len(self.downloads)) as advance:
            for index, part in enumerate([*self.parts, *self.downloads]):
                contents = {}
                if isinstance(part, Plot):
                    contents = part.files(["svg", "png"])
                    images[index] = base64.b64encode(contents["svg"]).decode()
                elif isinstance(part, Table):
                    contents = {"csv": csv_text(part.values()).encode("utf-8-sig")}
                name = "-".join([f"{index + 1:02}", *re.findall("[a-z0-9]+", part.title.lower())])[
                    :80
                ]
                if folder:
                    for suffix, content in contents.items():
                        write_output(folder / f"{name}.{suffix}", content)
                advance(1)
        environment = jinja2.Environment(autoescape=True, trim_blocks=True)
        environment.filters["numeric_in"] = lambda column, table: table.is_numeric(column)
        template = environment.from_string(
            files(__package__).joinpath("page.html").read_text("utf-8")
        )
        write_output(path, template.render(page=self, images=images, most_rows=_MOST_ROWS).encode())
        return folder
