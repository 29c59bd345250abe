"""A user's trained circuit as a point of a run."""

from typing import Any, cast

import numpy as np

from qcompile.circuits.own import OwnCircuit
from qcompile.models.own_search_space import own_circuit_candidates
from qcompile.models.results import Changes
from qcompile.models.variational.classifier import VariationalClassifier
from qcompile.models.variational.model import VariationalModel
from qcompile.models.variational.settings import VariationalSettings

_NO_WEIGHTS = (
    "all of the circuit's parameters take data, so only the decoder is trained. To train some of "
    "them, name only the others in model.inputs"
)


class OwnCircuitModel(VariationalModel):
    """The model of `model.kind = "variational"`."""

    @property
    def _table(self) -> VariationalSettings:
        return cast(VariationalSettings, self.settings.model)

    def _classifier(self, **training: Any) -> VariationalClassifier:
        circuit = self.circuit_file.circuit if self.circuit_file else None
        arguments = self._table.model_dump(exclude={"kind", "circuit"})
        return VariationalClassifier(circuit, **arguments, **training)

    def notes(self) -> list[str]:
        assert self.circuit_file
        own = OwnCircuit.of(self.circuit_file.circuit, self._table.inputs)
        if not own.others:
            return [_NO_WEIGHTS]
        return own.guess_note("trained") if self._table.inputs is None else []

    def search_candidates(self, generator: np.random.Generator) -> list[Changes]:
        return own_circuit_candidates(self._table)
