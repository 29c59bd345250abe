"""Stored runs. Reading a manifest or results imports nothing heavy."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypedDict

from qcompile.errors import InputError, RunError
from qcompile.models.results import Changes, Result
from qcompile.runner.data_summary import DataSummary, data_summaries
from qcompile.runner.stored_point import StoredPoint
from qcompile.store.files import Store, StoreLike
from qcompile.store.runs import find_run, manifest_file, point_file, split_point


class Failure(TypedDict):
    """A point of a sweep that failed."""

    point: Changes
    error: str


class Summary(TypedDict):
    """One line of `qrun list`."""

    id: str
    state: str
    created: str
    data: str
    model: str
    backend: str
    points: int
    ended: int
    accuracy: float | None  # None for a sweep


class Record:
    """A stored run, as `submit`, `resume`, `search` and `load_run` return it.

    Attributes
    ----------
    id : str
        Names the run in its store, and on the command line.
    spec : dict
        The resolved spec, as tables.
    state : str
        "done", "failed", "running", "interrupted", "waiting" (for a device), "cancelled" or
        "partial".
    results : list of dict
        One for each point that has ended, with its "accuracy" and "cost".
    model, counts
        Those of `point()`, for a run that has only one.

    Examples
    --------
    >>> import qcompile
    >>> sweep = {"data.source": "iris", "model.modules": [2, 2], "sweep.model.layers": [1, 2]}
    >>> record = qcompile.submit(None, sweep)
    >>> [result["cost"]["two_qubit"] for result in record.results]
    [4, 8]
    """

    def __init__(self, store: Store, id: str) -> None:
        self.store = store
        self.id = id
        self.manifest = store.read_json(*manifest_file(id))

    def __repr__(self) -> str:
        summary = self.summary()
        if summary["accuracy"] is not None:
            found = f"accuracy {summary['accuracy']:.2%}"
        else:
            found = f"{summary['ended']} of {summary['points']} points"
        return (
            f"<Record {self.id}, {summary['state']}: {summary['model']} on {summary['data']}, "
            f"backend {summary['backend']}, {found}>"
        )

    @property
    def spec(self) -> dict[str, Any]:
        """The resolved spec, as tables."""
        return self.manifest["spec"]

    @property
    def state(self) -> str:
        """How the run stands. One whose process has died is "interrupted"."""
        state: str = self.manifest["state"]
        if state == "running" and not self.store.is_locked(self.id):
            return "interrupted"
        return state

    @cached_property
    def points(self) -> list[StoredPoint]:
        """The points that have a result."""
        return [
            StoredPoint(self.store, self.manifest, index, ending["analysis"])
            for index, ending in self._endings.items()
            if "analysis" in ending
        ]

    @property
    def results(self) -> list[Result]:
        """The result of each point that has one."""
        return [point.result for point in self.points]

    @property
    def failures(self) -> list[Failure]:
        """The points that failed, each with its error."""
        changes = self.manifest["points"]
        return [
            Failure(point=changes[index], error=ending["error"])
            for index, ending in self._endings.items()
            if "error" in ending
        ]

    @cached_property
    def data(self) -> list[DataSummary]:
        """What the run learned from: one summary for each different data set."""
        points_of_key: dict[str, list[int]] = {key: [] for key in self.manifest["data"]}
        for point in self.points:
            points_of_key.setdefault(point.analysis["data"], []).append(point.index)
        return data_summaries(self.store, points_of_key)

    @property
    def model(self) -> Any:
        """The fitted scikit-learn model of the only point."""
        return self.point().model

    @property
    def counts(self) -> Any:
        """The counts of the only point."""
        return self.point().counts

    def point(self, index: int | None = None) -> StoredPoint:
        """One point of the run.

        Parameters
        ----------
        index : int, optional
            Its place in the sweep, from 0. By default the only point, or a search's winner.

        Raises
        ------
        InputError
            If there is no such point, or it has no result.
        """
        last = len(self.manifest["points"]) - 1
        if index is None and last > 0 and "search" not in self.manifest:
            raise InputError(
                f"run {self.id} is a sweep: choose one of its points, 0 to {last}, as {self.id}:0"
            )
        index = index or 0
        if not 0 <= index <= last:
            raise InputError(f"run {self.id} has the points 0 to {last}, and no point {index}")
        ending = self.store.find_json(*point_file(self.manifest["keys"][index])) or {}
        if "analysis" not in ending:
            cause = ending.get("error", f"it is {self.state}")
            raise InputError(
                f"run {self.id} has no result for that point ({cause}): try qrun resume {self.id}"
            )
        return StoredPoint(self.store, self.manifest, index, ending["analysis"])

    def acquisitions(self) -> list[str]:
        """The keys of the acquisitions that its points have begun."""
        keys = (ending.get("acquisition") for ending in self._endings.values())
        return list(dict.fromkeys(filter(None, keys)))

    @property
    def studied_fit_count(self) -> int:
        """How many fits it has for the OQMD paper's statistics."""
        return sum(len(point.starts) for point in self.points if point.kind.has_fit_study)

    @cached_property
    def swept_defaults(self) -> Changes:
        """Each key that any point sets, with its value at the points that leave it alone."""
        defaults = {}
        for changes in self.manifest["points"]:
            for key in changes:
                table, _, name = key.partition(".")
                defaults[key] = self.spec[table].get(name)
        return defaults

    def rows(self, fits: bool = False) -> list[dict[str, Any]]:
        """One flat dict for each point or, with `fits`, for each start of a trained circuit."""
        rows = []
        for point in self.points:
            result = point.result
            settings = {"point": point.index, **self.swept_defaults, **point.changes}
            if not fits:
                rows.append(settings | _flat(result, skipped={"point"}))
                continue
            settings["two_qubit"] = result["written_cost"]["two_qubit"]
            for start in point.starts:
                rows.append(settings | _flat(start, skipped={"confusion", "history"}))
        return rows

    def to_frame(self, fits: bool = False) -> Any:
        """The same as `rows`, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows(fits))

    def summary(self) -> Summary:
        """The run in one line. A finished sweep's points are not read for it."""
        manifest = self.manifest
        is_done = manifest["state"] == "done"
        return Summary(
            id=self.id,
            state=self.state,
            created=manifest["created"],
            data=self.spec["data"]["source"],
            model=self.spec["model"]["kind"],
            backend=self.spec["run"]["backend"],
            points=len(manifest["points"]),
            ended=len(manifest["points"] if is_done else self.points),
            accuracy=manifest.get("accuracy"),
        )

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        document = {
            "id": self.id,
            "state": self.state,
            "spec": self.spec,
            "seconds": self.manifest["seconds"],
            "data": self.data,
            "results": self.results,
        }
        optional = {
            "failures": self.failures,
            "notes": self.manifest["notes"],
            "search": self.manifest.get("search"),
        }
        return document | {name: value for name, value in optional.items() if value}

    @cached_property
    def _endings(self) -> dict[int, dict[str, Any]]:
        """How each point ended, by its index, for those that have begun."""
        endings = (self.store.find_json(*point_file(key)) for key in self.manifest["keys"])
        return {index: ending for index, ending in enumerate(endings) if ending}


RunLike = Record | StoredPoint | str | os.PathLike[str]


def load_run(run: str | os.PathLike[str], store: StoreLike = None) -> Record:
    """Open a stored run.

    Parameters
    ----------
    run : str or path
        An id, its first characters, "last", or the path of a run's folder in any store.
    store : path, optional
        Where records live. The default is `QRUN_STORE`, or else your data folder.

    Returns
    -------
    Record

    Raises
    ------
    InputError
        If no run has that name, or several do.

    Examples
    --------
    >>> import qcompile
    >>> _ = qcompile.submit(None, {"data.source": "iris", "model.modules": [2, 2]})
    >>> qcompile.load_run("last").model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    ['setosa']
    """
    return Record(*find_run(Store(store), os.fspath(run)))


def stored_runs(store: StoreLike = None) -> Iterator[Record]:
    """The store's runs that this release can read."""
    store = Store(store)
    for name in store.names("runs"):
        with suppress(InputError, RunError):
            yield Record(store, name)


def run_and_index(run: RunLike, store: StoreLike = None) -> tuple[Record, int | None]:
    """A run, and the point of it that is meant, if any. A name is RUN, or RUN:K for point K."""
    if isinstance(run, Record):
        return run, None
    if isinstance(run, StoredPoint):
        return Record(run.store, run.run_id), run.index
    name, index = split_point(os.fspath(run))
    return load_run(name, store), index


def load_point(run: RunLike, store: StoreLike = None) -> StoredPoint:
    """The point that is meant, which for a run must be its only one or a search's winner."""
    record, index = run_and_index(run, store)
    return record.point(index)


def _flat(document: Mapping[str, Any], skipped: set[str]) -> dict[str, Any]:
    """With dotted names for what is nested, and a column for each control's accuracy."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        if key in skipped:
            continue
        if key == "controls":
            for control in value:
                flat[f"control.{control['control']}.{control['features']}"] = control["accuracy"]
        elif isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat
