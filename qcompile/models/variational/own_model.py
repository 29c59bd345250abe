"""A user's trained circuit as a point of a run."""

from functools import partial
from typing import Any, cast

import numpy as np

from qcompile.errors import InputError
from qcompile.models.own_search_space import own_circuit_candidates
from qcompile.models.results import Changes
from qcompile.models.variational.classifier import VariationalClassifier
from qcompile.models.variational.model import VariationalModel
from qcompile.models.variational.settings import VariationalSettings


class OwnCircuitModel(VariationalModel):
    """The model of `model.kind = "variational"`."""

    @property
    def _table(self) -> VariationalSettings:
        return cast(VariationalSettings, self.settings.model)

    def _classifier(self, **training: Any) -> VariationalClassifier:
        circuit = self.circuit_file.circuit if self.circuit_file else None
        arguments = self._table.model_dump(exclude={"kind", "circuit"})
        return VariationalClassifier(circuit, **arguments, **training)

    def check(self) -> None:
        super().check()
        if not self.has_exact_outcomes:
            raise InputError(
                "model.circuit has a later reset, a gate after a measurement or control flow, and "
                "only gates with final measurements can be trained: remove those, or use it with "
                "model.kind=reservoir"
            )

    def notes(self) -> list[str]:
        return self.once_for_circuit("notes", partial(self.estimator.circuit_notes, self.circuit))

    def search_candidates(self, generator: np.random.Generator) -> list[Changes]:
        assert self.circuit_file
        return own_circuit_candidates(self._table, self.circuit_file.circuit)
