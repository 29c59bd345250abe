"""OQMD as a point of a run."""

from typing import Any, cast

import numpy as np
from qiskit import QuantumCircuit

from qcompile.circuits.oqmd import CONTROL, ROTATION_CODES, RUNGS, oqmd_circuit
from qcompile.compiler.cost import cost_of
from qcompile.models.results import Changes
from qcompile.models.variational.classifier import input_count
from qcompile.models.variational.model import VariationalModel
from qcompile.models.variational.oqmd import OQMDClassifier
from qcompile.models.variational.settings import OQMDSettings

_RUNG_KEYS = ("model.feature_map", "model.feature_reps", "model.ansatz_reps")


class OQMDModel(VariationalModel):
    """The model of `model.kind = "oqmd"`."""

    @property
    def _table(self) -> OQMDSettings:
        return cast(OQMDSettings, self.settings.model)

    def _classifier(self, **training: Any) -> OQMDClassifier:
        return OQMDClassifier(**self._table.model_dump(exclude={"kind"}), **training)

    @property
    def width_key(self) -> str:
        return "model.qubits"

    def search_candidates(self, generator: np.random.Generator) -> list[Changes]:
        """Each rung of the paper's ladder, with the control and with each code."""
        return [
            dict(zip(_RUNG_KEYS, rung, strict=True)) | {"model.rotations": code}
            for rung in RUNGS.values()
            for code in (CONTROL, *ROTATION_CODES)
        ]

    def compile_report(self) -> dict[str, Any]:
        """The paper's Table 4, whose depth counts the three rotations as one layer."""
        if self._table.rotations.lower() == CONTROL:
            return {}
        control = self._control_circuit()
        cost = cost_of(control)
        rotations = self.circuit.num_parameters - control.num_parameters
        without = {
            "cnots": cost.two_qubit,
            "one_qubit": cost.one_qubit,
            "depth": cost.depth,
            "weights": control.num_parameters - input_count(control),
        }
        added = {"cnots": 0, "one_qubit": rotations, "depth": 1, "weights": rotations}
        together = {name: without[name] + added[name] for name in without}
        rows = {"control": without, "OQMD": together, "overhead": added}
        return {"oqmd_overhead": [{"circuit": name, **row} for name, row in rows.items()]}

    def _control_circuit(self) -> QuantumCircuit:
        kept = {"feature_map", "feature_reps", "ansatz_reps", "layers"}
        arguments = self._table.model_dump(include=kept)
        return oqmd_circuit(self.circuit.num_qubits, **arguments, rotations=CONTROL)
