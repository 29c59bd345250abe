"""A circuit with noise channels between its gates, as runs on one qubit and controlled phases on two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qiskit.circuit import Parameter

from qcompile.engine.gates import Fixed, Gate, Rotation

GATE, DAMPING, DEPHASING, DEPOLARIZING = range(4)
SURE = 1 - 1e-12


class Item(NamedTuple):
    kind: int
    chance: float  # of an event: a decay of 1, a Z, or one of X, Y and Z
    action: np.ndarray | Rotation  # what happens when there is no event


class Run(NamedTuple):
    qubit: int
    items: list[Item]


class ControlledPhase(NamedTuple):
    """The phase exp(i·angle) on 11. Then, with the chance `strength`, the pair is replaced by the fully mixed state."""

    qubits: tuple[int, int]
    angle: float
    strength: float


class NoisyCircuit:
    """Built by calls in time order, and ended by `measure`. Each controlled phase follows a run on both its qubits."""

    def __init__(self, width: int, parameters: Sequence[Parameter]) -> None:
        self.width, self.parameters = width, parameters
        self.operations: list[Run | ControlledPhase] = []
        self._open: list[list[Item]] = [[] for _ in range(width)]

    def gate(self, gate: Gate) -> None:
        """On one qubit."""
        self._open[gate.qubits[0]].append(
            Item(GATE, 0.0, gate.matrix if isinstance(gate, Fixed) else gate)
        )

    def depolarize(self, qubit: int, strength: float) -> None:
        """With the chance `strength`, the qubit is replaced by the fully mixed state."""
        self._open[qubit] += [Item(DEPOLARIZING, 0.75 * strength, np.eye(2))] * (strength > 0)

    def relax(self, qubit: int, excitation: float, coherence: float) -> None:
        """The channel that leaves these shares of the population of 1 and of the coherence."""
        excitation = max(excitation, 1 - SURE)
        flip = (1 - coherence / math.sqrt(excitation)) / 2
        self._open[qubit] += [
            Item(DAMPING, 1 - excitation, np.diag([1, math.sqrt(excitation)]))
        ] * (excitation < 1)
        self._open[qubit] += [Item(DEPHASING, flip, np.eye(2))] * (flip > 1e-15)

    def controlled_phase(self, first: int, second: int, angle: float, strength: float) -> None:
        self._end_runs([first, second])
        self.operations.append(ControlledPhase((first, second), angle, strength))

    def measure(self, measured: dict[int, int], bits: int, flip_rates: Sequence[float]) -> None:
        """`measured` maps bits to qubits, and `flip_rates` has each qubit's chance of being misread."""
        self._end_runs(range(self.width))
        self.measured, self.bits, self.flip_rates = measured, bits, flip_rates

    def _end_runs(self, qubits: Sequence[int]) -> None:
        for qubit in qubits:
            self.operations.append(Run(qubit, self._open[qubit]))
            self._open[qubit] = []
