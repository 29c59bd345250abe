"""One finished point of a stored run. Its model is rebuilt only when that is asked for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qcompile.models.results import Changes, Details, Result, StartReport
from qcompile.phrases import describe
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.runs import analysis_files, data_files, preprocessing_file

if TYPE_CHECKING:
    from qcompile.backends.acquisition import Acquisition
    from qcompile.backends.base import Backend
    from qcompile.data.ranges import Ranges
    from qcompile.data.rows import Schema
    from qcompile.models.kinds import ModelKind
    from qcompile.runner.workspace import Workspace
    from qcompile.spec.tables import Spec

_DEVIATIONS_IN_RANGE = 5


class StoredPoint:
    """One point of a run, as `Record.point` returns it.

    Attributes
    ----------
    index : int
        Its place in the sweep, from 0.
    changes : dict
        The swept keys' values.
    result, details : dict
        Its entry in `Record.results`, and its learning curves.
    model
        The fitted scikit-learn model.
    predictions, truth : ndarray
        That model's labels for the test rows, and the right ones.
    counts
        A SciPy sparse array, or None for an exact run.

    Examples
    --------
    >>> import qcompile
    >>> sweep = {"data.source": "iris", "model.modules": [2, 2], "sweep.run.shots": [10, 100]}
    >>> point = qcompile.submit(None, sweep).point(1)
    >>> point.changes, point.counts.shape
    ({'run.shots': 100}, (150, 16))
    """

    def __init__(self, store: Store, manifest: Mapping[str, Any], index: int, key: str) -> None:
        self.store = store
        self.index = index
        self.key = key  # of its analysis
        self.run_id: str = manifest["id"]
        self.changes: Changes = manifest["points"][index]
        self._manifest = manifest

    def __repr__(self) -> str:
        where = f" at {describe(self.changes)}" if self.changes else ""
        return f"<StoredPoint {self.name}{where}: accuracy {self.result['accuracy']:.2%}>"

    @property
    def name(self) -> str:
        """What the command line calls it."""
        is_in_sweep = len(self._manifest["points"]) > 1
        return f"{self.run_id}:{self.index}" if is_in_sweep else self.run_id

    @cached_property
    def spec(self) -> Spec:
        """Its settings, as tables."""
        from qcompile.spec.tables import Spec

        return Spec.from_document(self._manifest["spec"]).at(self.changes)

    @property
    def settings(self) -> Changes:
        """Its settings as dotted keys, without checking them again."""
        from qcompile.spec.tables import dotted

        return dict(dotted(self._manifest["spec"])) | self.changes

    @property
    def kind(self) -> ModelKind:
        """Its kind of model."""
        from qcompile.spec.tables import kind_named

        return kind_named(self.changes.get("model.kind", self._manifest["spec"]["model"]["kind"]))

    @cached_property
    def analysis(self) -> dict[str, Any]:
        """The stored document with its result, and the keys of what that was made from."""
        results_file, _ = analysis_files(self.key)
        return self.store.read_json(*results_file)

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The stored model and its predictions."""
        _, model_file = analysis_files(self.key)
        return self.store.read_arrays(*model_file)

    @property
    def result(self) -> Result:
        """How it scored, and what its circuit costs."""
        from_search = self._manifest.get("annotations", {}).get(str(self.index), {})
        return cast(Result, {"point": self.changes, **self.analysis["result"], **from_search})

    @property
    def details(self) -> Details:
        """Its learning curves, which only reports and statistics need."""
        return self.analysis["details"]

    @property
    def starts(self) -> list[StartReport]:
        """Each training of its circuit. A model whose circuit is fixed has none."""
        return self.details.get("fits", [])

    @cached_property
    def data(self) -> dict[str, Any]:
        """The classes, the numbers of rows, the schema and the reader's notes."""
        description_file, _ = data_files(self.analysis["data"])
        return self.store.read_json(*description_file)

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """`train_ids`, `test_ids`, `train_labels`, `test_labels` and `test_checksums`."""
        _, arrays_file = data_files(self.analysis["data"])
        return self.store.read_arrays(*arrays_file)

    @cached_property
    def schema(self) -> Schema:
        """What new rows must look like."""
        from qcompile.data.rows import Schema

        stored = Schema.stored(self.data)
        return replace(stored, ranges=self._training_ranges(), given_decimal=self.spec.data.decimal)

    @property
    def predictions(self) -> np.ndarray:
        """The stored model's labels for the test rows."""
        return self.arrays["classes"][self.arrays["predictions"]]

    @property
    def truth(self) -> np.ndarray:
        """The right labels for `predictions`: of all test rows, unless the run was cut short."""
        return self.rows["test_labels"][self.arrays["tested"]]

    @property
    def acquisition(self) -> Acquisition:
        """What was run, with any counts."""
        from qcompile.backends.acquisition import Acquisition

        return Acquisition(self.store, self.analysis["acquisition"])

    @property
    def counts(self) -> Any:
        """A sparse array with a row for each row that was run, training rows first, or None."""
        acquisition = self.acquisition
        counts = acquisition.counts()
        has_every_row = counts is not None and np.diff(counts.indptr).all()
        should_have = acquisition.description()["shots"] and "counted_rows" not in self.result
        if should_have and not has_every_row:
            folder = self.store.path(*acquisition.folder, "counts")
            raise DamagedFileError(folder, "some rows lack counts")
        return counts

    @cached_property
    def model(self) -> Any:
        """The fitted model, preprocessing included. A device's predicts under its stored noise."""
        return self.model_on(None)

    def model_on(self, backend: Backend | str | None) -> Any:
        """The fitted model, which predicts on that backend, or for None as `model` does."""
        from sklearn.pipeline import make_pipeline

        from qcompile.backends.registry import rehearsal
        from qcompile.data.frames import TrainedColumns
        from qcompile.models.base import StoredModel
        from qcompile.runner.point import model_at
        from qcompile.runner.preprocessing import Preprocessing

        acquisition = self.acquisition
        preprocessing = Preprocessing.from_arrays(
            self.analysis["encoding"], self._preprocessing_arrays()
        )
        backend = backend or rehearsal(acquisition.prepared(), self.spec.run.backend)
        spec = self.spec.at({"run.shots": acquisition.description()["shots"]})
        stored = StoredModel(acquisition.circuit(), preprocessing.projection, self.arrays)
        classifier = model_at(spec, self.workspace()).restore(stored, backend)

        steps = []
        if not self.schema.image_shape:
            steps.append(TrainedColumns(self.schema))
        if preprocessing.scaler:
            steps.append(preprocessing.scaler)
        return make_pipeline(*steps, classifier) if steps else classifier

    def workspace(self) -> Workspace:
        """A workspace with the point's stored data and circuit, which stores nothing."""
        from qcompile.runner.facts import DataFacts
        from qcompile.runner.workspace import Given, Workspace, data_name

        facts = {data_name(self.spec.data): DataFacts(self.rows, self.data)}
        given = Given(facts=facts, circuit_keys=self._manifest.get("circuits", {}))
        return Workspace(self.store, given, read_only=True)

    def _preprocessing_arrays(self) -> dict[str, np.ndarray]:
        return self.store.read_arrays(*preprocessing_file(self.analysis["encoding"]))

    def _training_ranges(self) -> Ranges | None:
        from qcompile.data.ranges import Ranges

        if "train_low" in self.rows:
            return Ranges(self.rows["train_low"], self.rows["train_high"])
        # A record without ranges may still have the columns' means and deviations.
        arrays = self._preprocessing_arrays()
        if "column_mean" not in arrays:
            return None
        reach = _DEVIATIONS_IN_RANGE * arrays["column_scale"]
        return Ranges(arrays["column_mean"] - reach, arrays["column_mean"] + reach)
