"""The circuit that `qrun compile` works on: a spec's, or one from a file."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qpy

from qcompile.backends.registry import get_backend
from qcompile.circuits.openqasm import from_openqasm, to_openqasm
from qcompile.circuits.oqmd import CONTROL, OQMDParts
from qcompile.compiler.basis import basis_of
from qcompile.compiler.compile import Compiled, compile_circuit
from qcompile.compiler.cost import cost_of
from qcompile.compiler.delays import has_delay_in_seconds
from qcompile.errors import InputError
from qcompile.spec.sweep import points_of
from qcompile.spec.tables import Spec, load_spec
from qcompile.store.files import QPY_VERSION, Store
from qcompile.text_files import read_text

CIRCUIT_SUFFIXES = (".qpy", ".qasm", ".qasm3")


def read_circuit(path: Path) -> QuantumCircuit:
    """The one circuit of a QPY or OpenQASM file."""
    try:
        if path.suffix.lower() == ".qpy":
            circuits = qpy.load(io.BytesIO(path.read_bytes()))
        else:
            circuits = [from_openqasm(read_text(path))]
    except InputError:
        raise
    except Exception as error:  # Each parser raises its own kinds.
        raise InputError(
            f"cannot read a circuit from {path}: {str(error)[:200] or 'its syntax is wrong'}"
        ) from error
    if len(circuits) != 1:
        raise InputError(
            f"{path} holds {len(circuits)} circuits: save the one to compile by itself"
        )
    return circuits[0]


def circuit_bytes(circuit: QuantumCircuit, suffix: str) -> bytes:
    """The content of a file with this suffix: QPY, or else OpenQASM 3."""
    if suffix.lower() != ".qpy":
        return to_openqasm(circuit).encode()
    if has_delay_in_seconds(circuit):
        raise InputError(
            "QPY reads every delay back as one in dt, and this circuit has one in seconds: write .qasm"
        )
    file = io.BytesIO()
    qpy.dump(circuit, file, version=QPY_VERSION)
    return file.getvalue()


def _overhead(parts: OQMDParts) -> list[dict[str, Any]]:
    """The OQMD paper's Table 4, whose depth counts the three rotations as one layer."""
    base, added = cost_of(parts.feature_map.compose(parts.ansatz)), len(parts.rotations)
    control = {
        "cnots": base.two_qubit,
        "one_qubit": base.one_qubit,
        "depth": base.depth,
        "weights": parts.ansatz.num_parameters,
    }
    overhead = {"cnots": 0, "one_qubit": added, "depth": 1, "weights": added}
    both = {name: control[name] + overhead[name] for name in control}
    return [
        {"circuit": name, **row}
        for name, row in (("control", control), ("OQMD", both), ("overhead", overhead))
    ]


def _spec_circuit(spec: Spec, store: Store) -> tuple[QuantumCircuit, Mapping[str, Any]]:
    """The circuit, and anything more that its model reports. Only OQMD reads the data, for its number of columns."""
    from qcompile.runner.models import experiment_for
    from qcompile.runner.oqmd_experiment import OQMDExperiment
    from qcompile.runner.workspace import Workbench

    experiment = experiment_for(spec, Workbench(store))
    if isinstance(experiment, OQMDExperiment):
        has_rotations = spec.model.rotations.lower() != CONTROL
        return experiment.circuit, {
            "oqmd_overhead": _overhead(experiment.parts)
        } if has_rotations else {}
    notes = experiment.notes()
    return experiment.circuit, {"notes": notes} if notes else {}


def compile_spec(
    path: Path | None, overrides: Mapping[str, Any], basis: str | None, store: Store
) -> tuple[QuantumCircuit, Mapping[str, Any], list[Compiled]]:
    """For a spec or a circuit file, compiled for each layout or device that the [run] keys name."""
    from_file = path is not None and path.suffix.lower() in CIRCUIT_SUFFIXES
    spec = load_spec(None if from_file else path, overrides)
    if swept := sorted(
        {key for point in points_of(spec) for key in point.changes if key.startswith("model.")}
    ):
        raise InputError(
            f"the spec sweeps {swept[0]}, and compile takes one circuit: choose it with --set {swept[0]}=VALUE"
        )
    runs = list(
        {
            point.spec.run.model_dump_json(exclude={"shots"}): point.spec.run
            for point in points_of(spec)
        }.values()
    )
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
    circuit, extras = (read_circuit(path), {}) if path and from_file else _spec_circuit(spec, store)
    chips = [
        (run, backend.chip.device(circuit).require_fits(circuit, backend.options))
        for run, backend in zip(runs, backends, strict=True)
        if backend.chip
    ]
    return (
        circuit,
        extras,
        [
            compile_circuit(
                circuit,
                layout,
                effort=run.effort,
                basis=basis_of(layout, basis, run.fractional),
                seed=run.seed,
            )
            for run, layout in chips
        ],
    )
