"""One point of a run: it is named, checked, run, and its analysis stored, whatever its model."""

from dataclasses import asdict
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from qcompile import __version__
from qcompile.backends.base import Backend
from qcompile.backends.device import Device
from qcompile.compiler.cost import cost_of
from qcompile.errors import InputError, RunError
from qcompile.learn.classification import wilson_interval
from qcompile.models.base import Model
from qcompile.phrases import listing
from qcompile.runner.workspace import Workspace
from qcompile.spec.tables import Spec
from qcompile.store.keys import key_of
from qcompile.store.ledger import OverBudgetError
from qcompile.store.runs import Ending, analysis_files

_LIBRARIES = ("qiskit", "numba", "numpy", "scipy", "scikit-learn")


def model_at(spec: Spec, workspace: Workspace) -> Model:
    """The model of a spec that has no sweep."""
    return spec.kind.load()(spec, workspace)


class Point:
    """A spec that has no sweep, with its model."""

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self.spec = spec
        self.workspace = workspace
        self.model = model_at(spec, workspace)

    @cached_property
    def key(self) -> str:
        """Names the point by all that decides it, with no work done. Runs share points by it."""
        model = self.model
        identity = {
            "kind": self.spec.model.kind,
            "settings": model.identity,
            "data": model.facts.key,
            "backends": [backend.identity() for backend in model.backends().values()],
            "run": [model.shots, self.spec.run.seed],
            "version": __version__,
        }
        if model.checkpoint:
            identity["weights"] = model.checkpoint.key
        return key_of(**identity)

    def check(self) -> None:
        """Raise for whatever would stop the point. No service is asked, and nothing is stored."""
        model = self.model
        model.check()
        model.component_counts()  # A projection may not suit the data.
        for key, backend in model.backends().items():
            if not backend.chip:
                backend.prepare(model.circuit)
            elif not backend.chip.is_live:
                device = backend.chip.device(model.circuit)
                check_width = partial(self._require_fits, key, backend, device)
                self.workspace.once(("fits", id(backend), model.circuit.num_qubits), check_width)

    def run(self, only_counted_rows: bool = False) -> Ending:
        """Store the point's analysis, unless it is there.

        With `only_counted_rows`, nothing is sent, and only the rows that have counts are used.
        """
        job = self.model.job
        acquisition = job.acquisition
        assert acquisition
        job.mend()
        if only_counted_rows:
            job.backend.fetch(job)
        counted_rows = acquisition.counted_rows() if job.shots else np.arange(len(job.values))
        if only_counted_rows and not len(counted_rows):
            raise InputError(
                "no job of this run has returned counts yet, so there is nothing to analyse"
            )
        lacks_counts = len(counted_rows) < len(job.values)
        is_cut_short = only_counted_rows and lacks_counts

        preprocessing = self.workspace.preprocessing(self.spec.data, self.model.component_count)
        sources = {
            "acquisition": acquisition.key,
            "data": self.model.facts.key,
            "encoding": preprocessing.key,
        }
        key = key_of(
            **sources,
            counted_rows=len(counted_rows) if is_cut_short else None,
            kind=self.spec.model.kind,
            settings=self.model.identity,
            seed=self.spec.run.seed,
            version=__version__,
        )
        if not all(self.workspace.store.is_whole(*file) for file in analysis_files(key)):
            self._analyse(key, sources, counted_rows if is_cut_short else None)
        elif lacks_counts and not only_counted_rows:
            for _ in job.chunks():  # Running the job makes a damaged chunk good.
                pass

        ending = Ending(analysis=key, acquisition=acquisition.key)
        if is_cut_short:
            ending["partial"] = "yes"
        return ending

    def run_in_sweep(self, only_counted_rows: bool = False) -> Ending:
        """Like `run`, but a failure is reported, so that the other points can go on."""
        try:
            return self.run(only_counted_rows)
        except OverBudgetError:
            raise
        except (InputError, RunError, MemoryError) as error:
            return Ending(error=str(error) or "out of memory")

    def _analyse(self, key: str, sources: dict[str, str], counted_rows: np.ndarray | None) -> None:
        analysis = self.model.analyse(counted_rows)
        result: dict[str, Any] = dict(analysis.result)
        shots = self.model.job.shots
        if shots:
            result["shots"] = shots
            # Wilson's interval covers both which rows were drawn and which shots.
            result["interval"] = wilson_interval(result["accuracy"], len(analysis.arrays["tested"]))
        if counted_rows is not None:
            result["counted_rows"] = len(counted_rows)
        document = {
            **sources,
            "result": result | self._costs(),
            "details": analysis.details,
            "spec": self.spec.document(),
            "versions": _library_versions(),
        }
        # The results come last, since they vouch for the model.
        results_file, model_file = analysis_files(key)
        self.workspace.store.write_arrays(analysis.arrays, *model_file)
        self.workspace.store.write_json(document, *results_file)

    def _costs(self) -> dict[str, Any]:
        """The gates of the circuit as it ran, and as it is written."""
        circuit = self.model.circuit
        job = self.model.job
        written_key = "cost", job.identity["circuit"], str(circuit.metadata)
        written = self.workspace.once(written_key, lambda: asdict(cost_of(circuit)))
        device = job.prepared.device
        if not device:
            return {"cost": written, "written_cost": written}
        compiled = asdict(cost_of(job.prepared.circuit, device.layout))
        return {"cost": compiled, "written_cost": written, "device": device.name}

    def _require_fits(self, backend_key: str, backend: Backend, device: Device) -> None:
        """The layout says what is wrong, and this adds which keys disagree."""
        try:
            device.require_fits(self.model.circuit, backend.options)
        except InputError as error:
            if backend_key == "run.backend" and self.spec.run.layout:
                backend_key = "run.layout"
            keys = [self.model.width_key, backend_key]
            if backend.options.qubits:
                keys.append("run.qubits")
            raise InputError(f"{error} (see {listing(keys)})") from None


@cache
def _library_versions() -> dict[str, str]:
    return {"qcompile": __version__} | {name: version(name) for name in _LIBRARIES}
