"""The circuit that `qrun compile` works on: a spec's, or one from a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

from qcompile.backends.registry import get_backend
from qcompile.backends.settings import RunSettings
from qcompile.circuits.files import CIRCUIT_SUFFIXES, read_circuit
from qcompile.compiler.basis import basis_of
from qcompile.compiler.compile import Compiled, compile_circuit
from qcompile.errors import InputError
from qcompile.spec.loading import load_spec
from qcompile.spec.sweep import points_of
from qcompile.spec.tables import Spec
from qcompile.store.files import Store


class Compilations(NamedTuple):
    """A circuit, with its compilation for each layout."""

    circuit: QuantumCircuit
    model_report: Mapping[str, Any]  # whatever more its model says of it
    compiled: list[Compiled]


def compile_spec(
    path: Path | None, overrides: Mapping[str, Any], basis: str | None, store: Store
) -> Compilations:
    """Compile a spec's circuit, or a circuit file, for each layout or device in the [run] keys."""
    is_circuit_file = path is not None and path.suffix.lower() in CIRCUIT_SUFFIXES
    spec = load_spec(None if is_circuit_file else path, overrides)
    runs = _distinct_runs(spec)
    # Every layout is read before any is compiled for, so that a slip in the last costs no wait.
    backends = [
        get_backend(
            run.backend,
            store=store,
            layout=run.layout,
            qubits=run.qubits,
            fractional=run.fractional,
        )
        for run in runs
    ]
    if path and is_circuit_file:
        circuit = read_circuit(path)
        model_report: Mapping[str, Any] = {}
    else:
        circuit, model_report = _circuit_of(spec, store)

    targets = [
        (run, backend.chip.device(circuit).require_fits(circuit, backend.options))
        for run, backend in zip(runs, backends, strict=True)
        if backend.chip
    ]
    compiled = []
    for run, layout in targets:
        gates = basis_of(layout, basis, run.fractional)
        compiled.append(
            compile_circuit(circuit, layout, effort=run.effort, basis=gates, seed=run.seed)
        )
    return Compilations(circuit, model_report, compiled)


def _distinct_runs(spec: Spec) -> list[RunSettings]:
    """The [run] tables of the spec's points, less those that differ only in their shots."""
    points = points_of(spec)
    swept = sorted({key for point in points for key in point.changes if key.startswith("model.")})
    if swept:
        raise InputError(
            f"the spec sweeps {swept[0]}, and compile takes one circuit: choose it with "
            f"--set {swept[0]}=VALUE"
        )
    runs = {point.spec.run.model_dump_json(exclude={"shots"}): point.spec.run for point in points}
    return list(runs.values())


def _circuit_of(spec: Spec, store: Store) -> tuple[QuantumCircuit, Mapping[str, Any]]:
    """The data is read only if the model's circuit depends on its number of columns."""
    from qcompile.runner.point import model_at
    from qcompile.runner.workspace import Workspace

    model = model_at(spec, Workspace(store))
    return model.circuit, model.compile_report()
