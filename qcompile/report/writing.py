"""Writes a stored run's report."""

import os
from pathlib import Path
from typing import NamedTuple

from qcompile.report.file_names import refuse_other_format
from qcompile.report.pages import run_page
from qcompile.runner.record import Record, RunLike, run_and_index
from qcompile.store.files import StoreLike


class Report(NamedTuple):
    record: Record
    path: Path
    folder: Path | None  # of its plots and tables; None if the page went to a pipe or device


def write_report(
    run: RunLike = "last", path: str | os.PathLike[str] | None = None, *, store: StoreLike = None
) -> Report:
    """One HTML file, by default report-ID.html. A point of a sweep, if `run` names one, is shown in detail."""
    record, index = run_and_index(run, store)
    path = Path(path or f"report-{record.id}.html")
    refuse_other_format(path, "HTML")
    return Report(record, path, run_page(record, index).write(path))
