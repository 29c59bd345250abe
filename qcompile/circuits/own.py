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
from qcompile.circuits.measurements import final_measurements, with_outcome_bits
from qcompile.circuits.parameters import Inputs, describe_parameters, input_parameters
from qcompile.circuits.stages import end_stage, repetitions
from qcompile.engine.encoding_stage import takes_any
from qcompile.engine.gates import is_unitary
from qcompile.engine.lowered import simulation_of
from qcompile.engine.meaning import unambiguous
from qcompile.engine.parameter_names import restore_vectors
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import InputError, whole_number

type CircuitLike = QuantumCircuit | str | os.PathLike[str]
type InputRange = Sequence[float | str]

_WIDEST_PROBED = 14  # qubits, so that probing takes no time to speak of
_PROBED_ROWS = 4
_ROUNDING = 1e-5  # of the largest probability
_IGNORES_DATA = (
    "the circuit's outcomes are the same whatever the data, so nothing can be learned. A Z "
    "rotation of a qubit in |0⟩, or just before its measurement, changes no outcome"
)


@dataclass(frozen=True)
class OwnCircuit:
    """A user's circuit, with its parameters told apart."""

    circuit: QuantumCircuit  # measured, and with no classical bit that nothing uses
    inputs: list[Parameter]  # in the order of the data's columns
    others: list[Parameter]  # in the order of circuit.parameters
    inputs_are_guessed: bool
    is_routed: bool  # whether a transpiler left its qubits in other places than they began

    @classmethod
    def of(cls, given: CircuitLike, inputs: Inputs) -> OwnCircuit:
        """From a circuit or its file, and the setting `model.inputs`."""
        circuit = restore_vectors(_circuit_from(given))
        chosen = input_parameters(circuit, inputs)
        takes_data = set(chosen)
        others = [parameter for parameter in circuit.parameters if parameter not in takes_data]
        first_places, last_places = transpiled_places(circuit)
        return cls(
            with_outcome_bits(circuit),
            chosen,
            others,
            inputs_are_guessed=inputs is None,
            is_routed=first_places != last_places,
        )

    def as_reservoir(self, layers: int, seed: int) -> QuantumCircuit:
        """A measured circuit whose only parameters are x.

        Each other parameter is drawn once from `seed`, uniformly from 0 to 2π, and every layer
        repeats the same circuit.
        """
        generator = np.random.default_rng(whole_number("the circuit's seed", seed, least=0))
        angles = generator.uniform(0, 2 * math.pi, len(self.others)).tolist()
        layer_count = repetitions("layers", layers)
        circuit, body, measurements = self._taken_apart(layer_count)
        layer = self._layer(body, ParameterVector("x", len(self.inputs)), angles)
        for number in range(layer_count):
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
        circuit, body, measurements = self._taken_apart(layer_count)
        for number in range(layer_count):
            own_weights = weights[number * len(self.others) : (number + 1) * len(self.others)]
            circuit.compose(self._layer(body, inputs, own_weights), inplace=True)

        encoding_length = _length_before(circuit, set(weights))
        circuit.metadata["stages"] = [["encoding", encoding_length]]
        end_stage(circuit, "ansatz")
        return _ended_by(measurements, circuit)

    def notes(self, built: QuantumCircuit, fate: str) -> list[str]:
        """What the user should know of a circuit that was built from this one.

        `fate` says what happens to the parameters that take no data.
        """
        notes = []
        if self.inputs_are_guessed and self.others:
            notes.append(
                f"the circuit has the parameters {describe_parameters(self.circuit)}. The data "
                f"enters through its only vector, and the others are {fate}: inputs "
                "(model.inputs) changes that"
            )
        if _ignores_inputs(built, len(self.inputs)):
            notes.append(_IGNORES_DATA)
        return notes

    def _taken_apart(
        self, layers: int
    ) -> tuple[QuantumCircuit, QuantumCircuit, list[CircuitInstruction]]:
        """An empty circuit on the same bits, a layer's gates, and the final measurements."""
        if layers > 1 and self.is_routed:
            raise InputError(
                "the circuit is transpiled, and its qubits end in other places than they begin, so "
                "a second layer would act on the wrong ones: pass it as it was before transpiling, "
                "or leave layers (model.layers) at 1"
            )
        # This leaves out opening resets, also those in `initialize`. Repeated, they would erase
        # the layers before.
        body = (unambiguous(self.circuit) if layers > 1 else self.circuit).copy()
        final = final_measurements(body)
        measurements = [body.data[index] for index in final]
        for index in reversed(final):
            del body.data[index]
        body.global_phase = 0  # No outcome shows it, and it may hold parameters.

        empty = QuantumCircuit(body.qubits, body.clbits, name=body.name)
        for register in (*body.qregs, *body.cregs):
            empty.add_register(register)
        return empty, body, measurements

    def _layer(
        self,
        body: QuantumCircuit,
        inputs: Sequence[Parameter],
        others: Sequence[Parameter | float],
    ) -> QuantumCircuit:
        """The gates, with these in place of the user's parameters."""
        new_of = dict(zip([*self.inputs, *self.others], [*inputs, *others], strict=True))
        for parameter in new_of:
            if parameter not in body.parameters:
                raise InputError(
                    f"the circuit has the parameter {parameter.name!r}, and no gate uses it: "
                    "remove it, or use it in an angle"
                )
        return with_parameters(body, [new_of[parameter] for parameter in body.parameters])


def transpiled_places(circuit: QuantumCircuit) -> tuple[list[int], list[int]]:
    """Where a transpiled circuit's own qubits begin and end. Any other has no such places."""
    if circuit.layout is None:
        return [], []
    first_places = circuit.layout.initial_index_layout(filter_ancillas=True)
    return first_places, circuit.layout.final_index_layout()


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


def _circuit_from(given: object) -> QuantumCircuit:
    if isinstance(given, QuantumCircuit):
        return given
    if isinstance(given, str) and given.lstrip().startswith("OPENQASM"):
        raise InputError("circuit is OpenQASM text: save it to a file, and pass the file's path")
    if isinstance(given, str | os.PathLike):
        return read_circuit(Path(given))
    hint = ". qpy.load gives a list, so add [0]" if isinstance(given, list) else ""
    raise InputError(f"circuit must be a QuantumCircuit or its file, not {given!r}{hint}")


def _length_before(circuit: QuantumCircuit, weights: set[Parameter]) -> int:
    """How many instructions come before the first that has one of the weights."""
    for index, instruction in enumerate(circuit.data):
        if takes_any(instruction, weights):
            return index
    return len(circuit)


def _ended_by(measurements: list[CircuitInstruction], circuit: QuantumCircuit) -> QuantumCircuit:
    for instruction in measurements:
        circuit.append(instruction)
    end_stage(circuit, "readout")
    return circuit


def _ignores_inputs(circuit: QuantumCircuit, input_count: int) -> bool:
    """Whether a few random rows all give the same outcomes. Only small circuits are tried."""
    if circuit.num_qubits > _WIDEST_PROBED or not is_unitary(circuit):
        return False
    values = np.random.default_rng(0).random((_PROBED_ROWS, circuit.num_parameters))
    values[:, input_count:] = values[0, input_count:]
    try:
        outcomes = simulation_of(circuit, None).probabilities(values)
    except InputError:  # An angle may have no value at inputs that the data never gives.
        return False
    return bool(np.ptp(outcomes, axis=0).max() < _ROUNDING * outcomes.max())
