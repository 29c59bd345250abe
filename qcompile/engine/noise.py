"""Describes a circuit with noise between its gates, for `trajectories` and `densities` to lower.

Such a circuit has two kinds of operation: a run of gates and noise channels on one qubit, and a
controlled phase on two.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from qiskit.circuit import Parameter

from qcompile.engine.gates import Fixed, Gate, Rotation

# The kinds of item in a run.
GATE, DAMPING, DEPHASING, DEPOLARIZING = range(4)

# The highest chance that an event gets, since certainty would divide by zero or take its logarithm.
HIGHEST_CHANCE = 1 - 1e-12
_NEGLIGIBLE_CHANCE = 1e-15


class Item(NamedTuple):
    """A gate or a noise channel on one qubit.

    Attributes
    ----------
    kind : int
        GATE, DAMPING, DEPHASING or DEPOLARIZING.
    chance : float
        The chance of the channel's event: a decay of |1⟩, a Z, or one of X, Y and Z.
    action : numpy.ndarray or Rotation
        What happens when there is no event.
    """

    kind: int
    chance: float
    action: np.ndarray | Rotation


class Run(NamedTuple):
    """All that happens to one qubit between two of its controlled phases, in time order."""

    qubit: int
    items: list[Item]


class ControlledPhase(NamedTuple):
    """The phase exp(i·angle) on |11⟩.

    After it, with the chance `strength`, the pair is replaced by the fully mixed state.
    """

    qubits: tuple[int, int]
    angle: float
    strength: float


class NoisyCircuit:
    """A circuit on `width` qubits, which is built by calls in time order, and ended by `measure`.

    Attributes
    ----------
    width : int
        The number of qubits.
    parameters : sequence of Parameter
        What the columns of a row of values stand for.
    operations : list of Run and ControlledPhase
        Each controlled phase follows a run on each of its qubits, and each qubit ends with a run.
    measured, bits, flip_rates
        What `measure` was given.
    """

    def __init__(self, width: int, parameters: Sequence[Parameter]) -> None:
        self.width = width
        self.parameters = parameters
        self.operations: list[Run | ControlledPhase] = []
        self.measured: dict[int, int] = {}
        self.bits = 0
        self.flip_rates: Sequence[float] = ()
        self._open_runs: list[list[Item]] = [[] for _ in range(width)]

    def gate(self, gate: Gate) -> None:
        """Add a gate on one qubit."""
        action = gate.matrix if isinstance(gate, Fixed) else gate
        self._open_runs[gate.qubits[0]].append(Item(GATE, 0.0, action))

    def depolarize(self, qubit: int, strength: float) -> None:
        """Replace the qubit by the fully mixed state, with the chance `strength`."""
        if strength > 0:
            # That is a random one of I, X, Y and Z, and I is no event.
            self._open_runs[qubit].append(Item(DEPOLARIZING, 3 / 4 * strength, np.eye(2)))

    def relax(self, qubit: int, excitation: float, coherence: float) -> None:
        """Add the channel that leaves these shares of the population of |1⟩ and the coherence."""
        excitation = max(excitation, 1 - HIGHEST_CHANCE)
        coherence_after_damping = math.sqrt(excitation)
        if excitation < 1:
            no_decay = np.diag([1, coherence_after_damping])
            self._open_runs[qubit].append(Item(DAMPING, 1 - excitation, no_decay))
        phase_flip = (1 - coherence / coherence_after_damping) / 2
        if phase_flip > _NEGLIGIBLE_CHANCE:
            self._open_runs[qubit].append(Item(DEPHASING, phase_flip, np.eye(2)))

    def controlled_phase(self, first: int, second: int, angle: float, strength: float) -> None:
        """Add a `ControlledPhase` on two qubits."""
        self._end_runs([first, second])
        self.operations.append(ControlledPhase((first, second), angle, strength))

    def measure(self, measured: dict[int, int], bits: int, flip_rates: Sequence[float]) -> None:
        """End the circuit with its measurements.

        Parameters
        ----------
        measured : dict
            The qubit that each classical bit holds.
        bits : int
            The number of classical bits.
        flip_rates : sequence of float
            Each qubit's chance of a readout error.
        """
        self._end_runs(range(self.width))
        self.measured = measured
        self.bits = bits
        self.flip_rates = flip_rates

    def _end_runs(self, qubits: Sequence[int]) -> None:
        for qubit in qubits:
            self.operations.append(Run(qubit, self._open_runs[qubit]))
            self._open_runs[qubit] = []
