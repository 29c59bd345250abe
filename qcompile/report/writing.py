"""Writes a stored run's report."""

import os
from pathlib import Path
from typing import NamedTuple

from qcompile.report.file_names import refuse_other_format
from qcompile.report.pages import run_page
from qcompile.runner.record import Record, RunLike, run_and_index
from qcompile.store.files import StoreLike


class Report(NamedTuple):
    """What `write_report` wrote.

    Attributes
    ----------
    record : Record
        The run that the report is about.
    path : Path
        The HTML page.
    folder : Path or None
        The folder of the page's plots and tables, or None if the page went to a pipe or a device.
    """

    record: Record
    path: Path
    folder: Path | None


def write_report(
    run: RunLike = "last",
    path: str | os.PathLike[str] | None = None,
    *,
    store: StoreLike = None,
) -> Report:
    """Write a stored run's report, as one HTML page that opens offline.

    The page has the run's data, its results, plots of any sweep, one point in detail, and the
    command that repeats the run. A folder beside it has the plots as SVG and PNG, and the tables
    as CSV.

    Parameters
    ----------
    run : Record, StoredPoint, str or path, default "last"
        The run: a record, its id or the start of that, "last", or the path of its folder. A point
        of a sweep, or "RUN:K" for point K, chooses the point that is shown in detail.
    path : str or path, optional
        Where the page goes. The default is report-ID.html in the current folder.
    store : str or path, optional
        The folder that holds the run. The default is `QRUN_STORE`, or the user's data folder.

    Returns
    -------
    Report
        A named tuple of the run's `record`, the `path` of the page, and the `folder` of its plots
        and tables. The folder is None if the page went to a pipe or a device.

    Raises
    ------
    InputError
        If there is no such run or point, or if the suffix of `path` is that of another format.
    RunError
        If a stored file is damaged, or the page cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> import qcompile
    >>> spec = {"data.source": "iris", "model.modules": [2, 1], "train.epochs": 2}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     record = qcompile.submit(spec, store=f"{folder}/store")
    ...     report = qcompile.write_report(record, f"{folder}/iris.html")
    ...     plots = sorted(path.name for path in report.folder.glob("*.png"))
    >>> report.path.name, report.folder.name
    ('iris.html', 'iris-files')
    >>> plots
    ['03-learning-curves.png', '04-confusion-matrix.png']
    """
    record, index = run_and_index(run, store)
    path = Path(path or f"report-{record.id}.html")
    refuse_other_format(path, "HTML")
    folder = run_page(record, index).write(path)
    return Report(record, path, folder)
