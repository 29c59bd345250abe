"""Stored runs. Reading a manifest or results imports nothing heavy; a model is rebuilt only when asked for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qcompile.errors import InputError, RunError
from qcompile.runner.data_summary import DataSummary, data_summaries
from qcompile.store.files import DamagedFileError, Store, StoreLike
from qcompile.store.runs import find_run, point_file, split_point

if TYPE_CHECKING:
    from qcompile.backends.acquisition import Acquisition
    from qcompile.backends.base import Backend
    from qcompile.data.ranges import Ranges
    from qcompile.data.rows import Schema
    from qcompile.spec.tables import Spec

_DEVIATIONS_IN_RANGE = 5


def _flat(document: dict[str, Any], skipped: set[str]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in document.items():
        if key == "controls":
            flat |= {
                f"control.{control['control']}.{control['features']}": control["accuracy"]
                for control in value
            }
        elif key not in skipped:
            flat |= (
                {f"{key}.{name}": inner for name, inner in value.items()}
                if isinstance(value, dict)
                else {key: value}
            )
    return flat


class StoredPoint:
    """One finished point of a run."""

    def __init__(self, record: "Record", index: int, analysis: str) -> None:
        self.record, self.index, self.key, self._store = record, index, analysis, record.store
        self.changes: dict[str, Any] = record.manifest["points"][index]

    @cached_property
    def analysis(self) -> dict[str, Any]:
        return self._store.read_json("analyses", f"{self.key}.json")

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        return self._store.read_arrays("analyses", f"{self.key}.npz")

    @property
    def result(self) -> dict[str, Any]:
        extra = self.record.manifest.get("annotations", {}).get(str(self.index), {})
        return {"point": self.changes, **self.analysis["result"], **extra}

    @property
    def details(self) -> dict[str, Any]:
        return self.analysis["details"]

    @cached_property
    def spec(self) -> "Spec":
        from qcompile.spec.tables import Spec

        return Spec.checked(self.record.spec).at(self.changes)

    @cached_property
    def data(self) -> dict[str, Any]:
        """The classes, the numbers of rows, the schema and the reader's notes."""
        return self._store.read_json("data", f"{self.analysis['data']}.json")

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """`train_ids`, `test_ids`, `train_labels`, `test_labels` and `test_checksums`."""
        return self._store.read_arrays("data", f"{self.analysis['data']}.npz")

    @cached_property
    def schema(self) -> "Schema":
        """What new rows must look like."""
        from qcompile.data.rows import Schema

        return replace(
            Schema.stored(self.data),
            ranges=self._training_ranges(),
            given_decimal=self.spec.data.decimal,
        )

    def _training_ranges(self) -> "Ranges | None":
        from qcompile.data.ranges import Ranges

        if "train_low" in self.rows:
            return Ranges(self.rows["train_low"], self.rows["train_high"])
        # A record without ranges may still have the columns' means and deviations.
        encoding = self._store.read_arrays("encodings", f"{self.analysis['encoding']}.npz")
        if "column_mean" not in encoding:
            return None
        reach = _DEVIATIONS_IN_RANGE * encoding["column_scale"]
        return Ranges(encoding["column_mean"] - reach, encoding["column_mean"] + reach)

    @property
    def predictions(self) -> np.ndarray:
        """The stored model's labels for the test rows."""
        return self.arrays["classes"][self.arrays["predictions"]]

    @property
    def truth(self) -> np.ndarray:
        """The labels of the rows that `predictions` are for: all test rows, unless the run was cut short."""
        return self.rows["test_labels"][self.arrays["tested"]]

    @property
    def acquisition(self) -> "Acquisition":
        from qcompile.backends.acquisition import Acquisition

        return Acquisition(self._store, self.analysis["acquisition"])

    @property
    def counts(self) -> Any:
        """A SciPy sparse array with a row for each row that was run, training rows first. None for an exact run."""
        counts = self.acquisition.counts()
        whole = counts is not None and np.diff(counts.indptr).all()
        if (
            self.acquisition.description()["shots"]
            and not whole
            and "counted_rows" not in self.result
        ):
            raise DamagedFileError(
                self._store.path(*self.acquisition.folder, "counts"), "some rows lack counts"
            )
        return counts

    @cached_property
    def model(self) -> Any:
        """The fitted scikit-learn model, preprocessing included. A device run's predicts under its stored noise."""
        return self.model_on(None)

    def model_on(self, backend: "Backend | str | None") -> Any:
        from sklearn.pipeline import make_pipeline

        from qcompile.backends.registry import rehearsal
        from qcompile.data.frames import TrainedColumns
        from qcompile.runner.models import EXPERIMENTS
        from qcompile.runner.preprocessing import Encoding

        key = self.analysis["encoding"]
        encoding = Encoding.from_arrays(key, self._store.read_arrays("encodings", f"{key}.npz"))
        backend = backend or rehearsal(self.acquisition.prepared(), self.spec.run.backend)
        spec = self.spec.at({"run.shots": self.acquisition.description()["shots"]})
        classifier = EXPERIMENTS[self.spec.model.kind].restore(
            spec, backend, self.acquisition.circuit(), encoding.projection, self.arrays
        )
        steps = [] if self.schema.image_shape else [TrainedColumns(self.schema)]
        steps += [encoding.scaler] if encoding.scaler else []
        return make_pipeline(*steps, classifier) if steps else classifier


class Record:
    """A run: its `spec`, `state` and `results`, and through `point(k)` each point's `model` and `counts`."""

    def __init__(self, store: Store, id: str) -> None:
        self.store, self.id = store, id
        self.manifest = store.read_json("runs", id, "manifest.json")

    def __repr__(self) -> str:
        return f"load_run({self.id!r})"

    @property
    def spec(self) -> dict[str, Any]:
        return self.manifest["spec"]

    @property
    def state(self) -> str:
        """done, failed, running, interrupted, waiting (for a device) or cancelled."""
        state: str = self.manifest["state"]
        return "interrupted" if state == "running" and not self.store.is_locked(self.id) else state

    @cached_property
    def _ended(self) -> dict[int, dict[str, Any]]:
        found = (self.store.find_json(*point_file(key)) for key in self.manifest["keys"])
        return {index: end for index, end in enumerate(found) if end}

    def acquisitions(self) -> list[str]:
        """The keys of those that its points have begun."""
        return list(
            dict.fromkeys(
                end["acquisition"] for end in self._ended.values() if "acquisition" in end
            )
        )

    @cached_property
    def points(self) -> list[StoredPoint]:
        """Those that have a result."""
        return [
            StoredPoint(self, index, end["analysis"])
            for index, end in self._ended.items()
            if "analysis" in end
        ]

    @property
    def failures(self) -> list[dict[str, Any]]:
        changes = self.manifest["points"]
        return [
            {"point": changes[index], "error": end["error"]}
            for index, end in self._ended.items()
            if "error" in end
        ]

    @property
    def results(self) -> list[dict[str, Any]]:
        return [point.result for point in self.points]

    @cached_property
    def data(self) -> list[DataSummary]:
        """What the run learned from: one summary or, for a sweep over data keys, each different one with its points."""
        points_of_key: dict[str, list[int]] = {key: [] for key in self.manifest["data"]}
        for point in self.points:
            points_of_key.setdefault(point.analysis["data"], []).append(point.index)
        return data_summaries(self.store, points_of_key)

    def point(self, index: int | None = None) -> StoredPoint:
        """The only point, a search's winner, or the sweep's point number `index`, from 0."""
        total = len(self.manifest["points"])
        if index is None and total > 1 and "search" not in self.manifest:
            raise InputError(
                f"run {self.id} is a sweep: choose one of its points, 0 to {total - 1}, as {self.id}:0"
            )
        if not 0 <= (index or 0) < total:
            raise InputError(f"run {self.id} has the points 0 to {total - 1}, and no point {index}")
        end = self.store.find_json(*point_file(self.manifest["keys"][index or 0])) or {}
        if "analysis" not in end:
            cause = end.get("error", f"it is {self.state}")
            raise InputError(
                f"run {self.id} has no result for that point ({cause}): try qrun resume {self.id}"
            )
        return StoredPoint(self, index or 0, end["analysis"])

    @property
    def model(self) -> Any:
        return self.point().model

    @property
    def counts(self) -> Any:
        return self.point().counts

    @cached_property
    def swept_defaults(self) -> dict[str, Any]:
        """Each key that any point sets, with the value that it has at the points that leave it alone."""
        names = {key: key.partition(".") for changes in self.manifest["points"] for key in changes}
        return {key: self.spec[table].get(name) for key, (table, _, name) in names.items()}

    def rows(self, fits: bool = False) -> list[dict[str, Any]]:
        """One flat dict for each point or, with `fits`, for each OQMD fit."""
        rows = []
        for point in self.points:
            result = {key: value for key, value in point.result.items() if key != "point"}
            start = {"point": point.index, **self.swept_defaults, **point.changes}
            if fits:
                cost = {"two_qubit": result["written_cost"]["two_qubit"]}
                rows += [
                    start | cost | _flat(fit, skipped={"confusion", "history"})
                    for fit in point.details.get("fits", ())
                ]
            else:
                rows.append(start | _flat(result, skipped={"fits"}))
        return rows

    def to_frame(self, fits: bool = False) -> Any:
        """`rows` as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows(fits))

    def summary(self) -> dict[str, Any]:
        """One line of `qrun list`."""
        spec, manifest = self.spec, self.manifest
        return {
            "id": self.id,
            "state": self.state,
            "created": manifest["created"],
            "data": spec["data"]["source"],
            "model": spec["model"]["kind"],
            "backend": spec["run"]["backend"],
            "points": len(manifest["points"]),
            "ended": len(manifest["points"] if manifest["state"] == "done" else self.points),
            "accuracy": manifest.get("accuracy"),
        }

    def to_json(self) -> dict[str, Any]:
        optional = {
            "failures": self.failures,
            "notes": self.manifest["notes"],
            "search": self.manifest.get("search"),
        }
        return {
            "id": self.id,
            "state": self.state,
            "spec": self.spec,
            "seconds": self.manifest["seconds"],
            "data": self.data,
            "results": self.results,
            **{name: value for name, value in optional.items() if value},
        }


def stored_runs(store: StoreLike = None) -> Iterator[Record]:
    """Those that this release can read."""
    store = Store(store)
    for name in store.names("runs"):
        with suppress(InputError, RunError):
            yield Record(store, name)


def load_run(run: str | os.PathLike[str], store: StoreLike = None) -> Record:
    """A record, by its id (or the start of it, or "last"), or by the path of its folder in any store."""
    return Record(*find_run(Store(store), os.fspath(run)))


RunLike = Record | StoredPoint | str | os.PathLike[str]


def run_and_index(run: RunLike, store: StoreLike = None) -> tuple[Record, int | None]:
    """From a record, one of its points, RUN, or RUN:K for point K of a sweep."""
    if isinstance(run, Record):
        return run, None
    if isinstance(run, StoredPoint):
        return run.record, run.index
    name, index = split_point(os.fspath(run))
    return load_run(name, store), index


def load_point(run: RunLike, store: StoreLike = None) -> StoredPoint:
    record, index = run_and_index(run, store)
    return record.point(index)
