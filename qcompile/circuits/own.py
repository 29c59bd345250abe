"""A user's own circuit, made ready to be a reservoir or to be trained.

Either way its inputs become the vector x, and any weights the vector θ. As `circuit.parameters`
is sorted by name, a row of values is then the data followed by the weights.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterVector

from qcompile.circuits.angles import parse_angle
from qcompile.circuits.files import read_circuit
from qcompile.circuits.parameters import Inputs, describe_parameters, input_parameters
from qcompile.circuits.stages import end_stage, repetitions
from qcompile.engine.gates import measures
from qcompile.engine.meaning import Role, role_of
from qcompile.engine.parameter_names import restore_vectors
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import InputError, whole_number

type CircuitLike = QuantumCircuit | str | os.PathLike[str]
type InputRange = Sequence[float | str]


@dataclass(frozen=True)
class OwnCircuit:
    """A user's circuit, measured, with its parameters told apart."""

    circuit: QuantumCircuit
    inputs: list[Parameter]  # in the order of the data's columns
    others: list[Parameter]  # in the order of circuit.parameters

    @classmethod
    def of(cls, given: CircuitLike, inputs: Inputs) -> OwnCircuit:
        """From a circuit or its file, and the setting `model.inputs`."""
        if isinstance(given, str | os.PathLike):
            given = read_circuit(Path(given))
        if not isinstance(given, QuantumCircuit):
            raise InputError(f"circuit must be a QuantumCircuit or its file, not {given!r}")
        circuit = restore_vectors(given)
        chosen = input_parameters(circuit, inputs)
        takes_data = set(chosen)
        others = [parameter for parameter in circuit.parameters if parameter not in takes_data]
        return cls(_measured(circuit), chosen, others)

    def as_reservoir(self, layers: int, seed: int) -> QuantumCircuit:
        """A measured circuit whose only parameters are x.

        Each other parameter is drawn once from `seed`, uniformly from 0 to 2π, and every layer
        repeats the same circuit.
        """
        generator = np.random.default_rng(whole_number("the circuit's seed", seed, least=0))
        angles = generator.uniform(0, 2 * math.pi, len(self.others)).tolist()
        circuit, body, measurements = self._taken_apart()
        layer = self._layer(body, ParameterVector("x", len(self.inputs)), angles)
        for number in range(repetitions("layers", layers)):
            circuit.compose(layer, inplace=True)
            end_stage(circuit, "circuit", number)
        return _ended_by(measurements, circuit)

    def as_trainable(self, layers: int) -> QuantumCircuit:
        """A measured circuit with the parameters x and θ. Each layer has weights of its own.

        The stage "encoding" is all that comes before the first weight.
        """
        layer_count = repetitions("layers", layers)
        inputs = ParameterVector("x", len(self.inputs))
        weights = ParameterVector("θ", layer_count * len(self.others))
        circuit, body, measurements = self._taken_apart()
        for number in range(layer_count):
            own_weights = weights[number * len(self.others) : (number + 1) * len(self.others)]
            circuit.compose(self._layer(body, inputs, own_weights), inplace=True)

        encoding_length = _length_before(circuit, set(weights))
        circuit.metadata["stages"] = [["encoding", encoding_length]]
        end_stage(circuit, "ansatz")
        return _ended_by(measurements, circuit)

    def guess_note(self, fate: str) -> list[str]:
        """Say which parameters were taken for the inputs. `fate` is what the others undergo."""
        if not self.others:
            return []
        return [
            f"the circuit has the parameters {describe_parameters(self.circuit)}. The data enters "
            f"through its only vector, and the others are {fate}: model.inputs changes that"
        ]

    def _taken_apart(self) -> tuple[QuantumCircuit, QuantumCircuit, list[CircuitInstruction]]:
        """An empty circuit on the same bits, the gates, and the measurements that end them."""
        empty = QuantumCircuit(self.circuit.qubits, self.circuit.clbits, name=self.circuit.name)
        for register in (*self.circuit.qregs, *self.circuit.cregs):
            empty.add_register(register)
        body = self.circuit.copy()
        final = _final_measurements(body)
        measurements = [body.data[index] for index in final]
        for index in reversed(final):
            del body.data[index]
        body.global_phase = 0  # No outcome shows it, and it may hold parameters.
        return empty, body, measurements

    def _layer(
        self,
        body: QuantumCircuit,
        inputs: Sequence[Parameter],
        others: Sequence[Parameter | float],
    ) -> QuantumCircuit:
        """The gates, with these in place of the user's parameters."""
        new_of = dict(zip([*self.inputs, *self.others], [*inputs, *others], strict=True))
        idle = [parameter.name for parameter in new_of if parameter not in body.parameters]
        if idle:
            raise InputError(
                f"the circuit's parameter {idle[0]!r} is only in its global phase, which no "
                "outcome shows: bind it, or set circuit.global_phase = 0"
            )
        return with_parameters(body, [new_of[parameter] for parameter in body.parameters])


def input_bounds(input_range: InputRange) -> tuple[float, float]:
    """The two numbers of the setting `model.input_range`, such as [0, "pi"]."""
    is_pair = isinstance(input_range, list | tuple | np.ndarray) and len(input_range) == 2
    if not is_pair:
        raise InputError(
            'input_range (model.input_range) must be two angles, such as [0, "pi"], '
            f"not {input_range!r}"
        )
    low, high = (parse_angle(bound, "each end of model.input_range") for bound in input_range)
    if low == high:
        raise InputError(
            f"both ends of input_range (model.input_range) are {low:g}, so every row would look "
            'the same: give two angles, such as [0, "pi"]'
        )
    return low, high


def _final_measurements(circuit: QuantumCircuit) -> list[int]:
    """Where the measurements that nothing follows stand, with the barriers just before them."""
    used_later: set[object] = set()
    final = []
    for index in reversed(range(len(circuit))):
        instruction = circuit.data[index]
        bits = {*instruction.qubits, *instruction.clbits}
        if role_of(instruction) in (Role.MEASURE, Role.BARRIER) and bits.isdisjoint(used_later):
            final.append(index)
        else:
            used_later |= bits
    return final[::-1]


def _length_before(circuit: QuantumCircuit, weights: set[Parameter]) -> int:
    """How many instructions come before the first that has one of the weights."""
    for index, instruction in enumerate(circuit.data):
        if not instruction.is_parameterized():
            continue
        if not weights.isdisjoint(QuantumCircuit.from_instructions([instruction]).parameters):
            return index
    return len(circuit)


def _measured(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit itself if it measures anything, and otherwise a copy that measures each qubit."""
    if measures(circuit):
        return circuit
    # It is built afresh, since classical bits that nothing writes would be part of every outcome.
    measured = QuantumCircuit(circuit.num_qubits, name=circuit.name)
    measured.global_phase = circuit.global_phase
    for instruction in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        measured.append(instruction.operation, qubits)
    measured.measure_all()
    return measured


def _ended_by(measurements: list[CircuitInstruction], circuit: QuantumCircuit) -> QuantumCircuit:
    for instruction in measurements:
        circuit.append(instruction)
    end_stage(circuit, "readout")
    return circuit
