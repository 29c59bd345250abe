"""Finds the part of a circuit that no weight precedes, whose states training computes only once."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, Qubit

from qcompile.engine.angles import values_for
from qcompile.engine.gates import measures
from qcompile.engine.lanes import LANES
from qcompile.engine.meaning import Role, definition_of, is_symbolic, role_of
from qcompile.engine.row_by_row import state_function
from qcompile.machine import aligned_empty, slices

_WITHOUT_EFFECT = (Role.IDENTITY, Role.BARRIER, Role.DELAY)
_AMPLITUDES_A_BLOCK = 1 << 17  # in each lane, simulated at once


@dataclass(frozen=True)
class Stages:
    """A circuit in two parts, without the qubits that it neither uses nor measures.

    Attributes
    ----------
    encoding
        The gates that no weight precedes, to be run from |0…0⟩.
    trained
        The other gates, and the measurements.
    """

    encoding: QuantumCircuit
    trained: QuantumCircuit


def split_stages(circuit: QuantumCircuit, input_count: int) -> Stages:
    """Split a circuit whose first `input_count` parameters are inputs, and the others weights."""
    weights = set(circuit.parameters[input_count:])
    instructions = list(_opened(circuit, circuit, weights))
    qubits = list(circuit.qubits)
    if measures(circuit):
        used = {qubit for instruction in instructions for qubit in instruction.qubits}
        qubits = [qubit for qubit in qubits if qubit in used]

    encoding = QuantumCircuit(qubits)
    trained = QuantumCircuit(qubits, list(circuit.clbits))
    past_encoding: set[Qubit] = set()  # qubits on which the trained part has begun
    for instruction in instructions:
        if past_encoding.isdisjoint(instruction.qubits) and _can_encode(instruction, weights):
            encoding._append(instruction)
        else:
            trained._append(instruction)
            past_encoding.update(instruction.qubits)
    return Stages(encoding, trained)


def encoded_states(
    encoding: QuantumCircuit, parameters: Sequence[Parameter], inputs: np.ndarray
) -> np.ndarray:
    """Return the encoding's state for each row of `inputs`, whose columns are `parameters`.

    The shape is (tiles, amplitudes, real and imaginary, lanes), as the kernels read it.
    """
    size = 1 << encoding.num_qubits
    states_of = state_function(encoding)
    rows = tile_rows(len(inputs))
    values = values_for(encoding, parameters, inputs)
    states = aligned_empty((len(rows), size, 2, LANES), np.float64)
    for tiles in slices(len(rows), max(1, _AMPLITUDES_A_BLOCK // size)):
        by_row = states_of(values[rows[tiles].ravel()])
        by_lane = by_row.reshape(-1, LANES, size).transpose(0, 2, 1)
        states[tiles, :, 0] = by_lane.real
        states[tiles, :, 1] = by_lane.imag
    return states


def tile_rows(count: int) -> np.ndarray:
    """Return the (tiles, lanes) numbers of `count` rows. The last row fills the lanes left over."""
    tiles = -(-count // LANES)
    return np.minimum(np.arange(tiles * LANES), count - 1).reshape(tiles, LANES)


def takes_any(instruction: CircuitInstruction, parameters: Set[Parameter]) -> bool:
    """Return whether any of the instruction's angles has one of these parameters in it."""
    return any(
        is_symbolic(value) and not parameters.isdisjoint(value.parameters)
        for value in instruction.params
    )


def _can_encode(instruction: CircuitInstruction, weights: Set[Parameter]) -> bool:
    is_classical = bool(instruction.clbits) or role_of(instruction) is Role.CONTROL_FLOW
    return not is_classical and not takes_any(instruction, weights)


def _opened(
    circuit: QuantumCircuit, outer: QuantumCircuit | CircuitInstruction, weights: Set[Parameter]
) -> Iterator[CircuitInstruction]:
    """Yield the instructions that have an effect, on the bits of `outer`.

    A block with weights or measurements gives way to its definition, which may begin the encoding.
    """
    place = dict(zip(circuit.qubits + circuit.clbits, [*outer.qubits, *outer.clbits], strict=True))
    for inner in circuit.data:
        role = role_of(inner)
        if role in _WITHOUT_EFFECT:
            continue
        instruction = inner
        if outer is not circuit:
            instruction = inner.replace(
                qubits=[place[qubit] for qubit in inner.qubits],
                clbits=[place[clbit] for clbit in inner.clbits],
            )
        if role is Role.DEFINED and (inner.clbits or takes_any(inner, weights)):
            yield from _opened(definition_of(inner.operation), instruction, weights)
        else:
            yield instruction
