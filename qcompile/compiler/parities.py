"""Checks circuits of any width, by following each rotation's parity: the Pauli it acts on, seen from the input.

Clifford gates only change which Pauli that is. Running one circuit and then the inverse of the other, each rotation
must meet its undoing, and nothing but a relabelling of wires may be left.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.synthesis import OneQubitEulerDecomposer

from qcompile.compiler.basis import SCAFFOLD
from qcompile.compiler.steps import QUARTER_TURN, quarter_turns

Pauli = tuple[int, int, int]  # i^k · X^x · Z^z as (x, z, k), with x and z bit masks
Turn = tuple[
    tuple[tuple[int, str], ...], Any
]  # exp(−i·angle·P/2): P as (wire, axis) pairs, and the angle

_NEGLIGIBLE = 1e-7
_AXES = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z", "rzz": "zz"}
_IDLE = {"measure", "barrier", "delay", "id"}
# CZ and CX as quarter turns, up to a global phase.
_CONTROLLED = {"cz": "z", "cx": "x"}


def _product(a: Pauli, b: Pauli) -> Pauli:
    return a[0] ^ b[0], a[1] ^ b[1], (a[2] + b[2] + 2 * (a[1] & b[0]).bit_count()) % 4


def _anticommute(a: Sequence[Any], b: Sequence[Any]) -> int:
    return ((a[0] & b[1]) ^ (a[1] & b[0])).bit_count() & 1


def euler_turns(operation: Any) -> list[tuple[str, Any]]:
    """A one-qubit gate as rotations, in time order."""
    if operation.name in _AXES:
        return [(_AXES[operation.name], operation.params[0])]
    if operation.is_parameterized() and operation.name != "u":
        return [
            turn for inner in operation.definition.data for turn in euler_turns(inner.operation)
        ]
    theta, phi, lam = operation.params if operation.name == "u" else _euler_angles(operation)
    return [("z", lam), ("y", theta), ("z", phi)]


def _euler_angles(operation: Any) -> Any:
    return (
        OneQubitEulerDecomposer("ZYZ").angles(operation.to_matrix())
        if operation.params
        else _plain_angles(operation.name)
    )


@cache
def _plain_angles(name: str) -> Any:
    return OneQubitEulerDecomposer("ZYZ").angles(get_standard_gate_name_mapping()[name].to_matrix())


def _turns(circuit: QuantumCircuit, wires: Sequence[int]) -> Iterator[Turn]:
    place = dict(zip(circuit.qubits, wires, strict=False))
    for instruction in circuit.data:
        name, on = instruction.name, [place[qubit] for qubit in instruction.qubits]
        if name in _IDLE:
            continue
        if name in _CONTROLLED:
            control, target = (on[0], "z"), (on[1], _CONTROLLED[name])
            yield from [
                ((control,), QUARTER_TURN),
                ((target,), QUARTER_TURN),
                ((control, target), -QUARTER_TURN),
            ]
        elif name == "rzz":
            yield ((on[0], "z"), (on[1], "z")), instruction.params[0]
        elif len(on) == 1:
            yield from (
                (((on[0], axis),), angle) for axis, angle in euler_turns(instruction.operation)
            )
        else:
            yield from _turns(instruction.operation.definition, on)


class _Frame:
    """The gates so far, as rotations on the input followed by one Clifford."""

    def __init__(self, width: int) -> None:
        self.pulled: dict[tuple[int, str], Pauli] = {
            (wire, "x"): (1 << wire, 0, 0) for wire in range(width)
        }
        self.pulled |= {(wire, "z"): (0, 1 << wire, 0) for wire in range(width)}
        self.rotations: list[tuple[int, int, float]] = []

    def turn(self, axes: tuple[tuple[int, str], ...], angle: float) -> None:
        pauli: Pauli = (0, 0, 0)
        for wire, axis in axes:
            for factor in "xz" if axis == "y" else axis:
                pauli = _product(pauli, self.pulled[wire, factor])
            pauli = _product(pauli, (0, 0, axis == "y"))
        sign = 1 if (pauli[2] - (pauli[0] & pauli[1]).bit_count()) % 4 == 0 else -1
        if abs(np.sin(2 * angle)) > _NEGLIGIBLE:
            angle += sign * self._take_earlier(pauli)
        quarters = round(angle / QUARTER_TURN) if abs(np.sin(2 * angle)) <= _NEGLIGIBLE else 0
        if abs(angle - quarters * QUARTER_TURN) > _NEGLIGIBLE:
            self.rotations.append((*pauli[:2], sign * angle))
        for _ in range(quarters % 4):
            for wire, axis in axes:
                for other in {"x", "z"} - {axis}:
                    self.pulled[wire, other] = _product(
                        _product((0, 0, 1), pauli), self.pulled[wire, other]
                    )

    def _take_earlier(self, pauli: Pauli) -> float:
        """The angle of an earlier rotation about the same Pauli, if nothing between them is in the way."""
        for index in reversed(range(len(self.rotations))):
            if self.rotations[index][:2] == pauli[:2]:
                return self.rotations.pop(index)[2]
            if _anticommute(self.rotations[index], pauli):
                break
        return 0.0


def same_by_parities(
    logical: QuantumCircuit,
    compiled: QuantumCircuit,
    end: Sequence[int],
    values: Mapping[Any, float],
) -> bool:
    """True proves that, at these values, `compiled` leaves `logical`'s state on the wires `end`."""
    frame = _Frame(compiled.num_qubits)
    bound_logical, bound_compiled = (
        circuit.assign_parameters(values, strict=False) for circuit in (logical, compiled)
    )
    for axes, angle in _turns(bound_compiled, range(compiled.num_qubits)):
        frame.turn(axes, float(angle))
    for axes, angle in reversed(list(_turns(bound_logical, end))):
        frame.turn(axes, -float(angle))
    back_to_zero = all(frame.pulled[wire, "z"][0::2] == (0, 0) for wire in end)
    return back_to_zero and not any(x for x, _, _ in frame.rotations)


def with_rotations_apart(circuit: QuantumCircuit) -> QuantumCircuit:
    """A barrier after each rotation that is no Clifford, so that translation cannot blend it with the next."""
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if len(instruction.qubits) != 1 or not instruction.params or instruction.name in _IDLE:
            result._append(instruction)
            continue
        for axis, angle in euler_turns(instruction.operation):
            getattr(result, f"r{axis}")(angle, instruction.qubits)
            if quarter_turns(angle) is None:
                result.barrier(instruction.qubits, label=SCAFFOLD)
    return result
