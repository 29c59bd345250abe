"""Checks circuits of any width, by following the Pauli of each rotation back to the input.

That Pauli is the rotation's parity, in a wider sense of the word. Clifford gates only change which
Pauli it is. Running one circuit and then the inverse of the other, each rotation must meet its
inverse, and nothing but a relabelling of wires may be left.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.synthesis import OneQubitEulerDecomposer

from qcompile.compiler.steps import QUARTER_TURN, quarter_turns
from qcompile.compiler.tidy import TEMPORARY_BARRIER

# i^k · X^x · Z^z as (x, z, k), where x and z are bit masks.
Pauli = tuple[int, int, int]
# A Pauli on the wires, as each wire that it acts on and its axis there: "x", "y" or "z".
Axes = tuple[tuple[int, str], ...]

_IDENTITY: Pauli = (0, 0, 0)
_TIMES_I: Pauli = (0, 0, 1)
_NEGLIGIBLE = 1e-7
_AXIS_OF = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z"}
_TARGET_AXIS_OF = {"cz": "z", "cx": "x"}
_NOT_ROTATIONS = {"measure", "barrier", "delay", "id"}


def same_by_parities(
    logical: QuantumCircuit,
    compiled: QuantumCircuit,
    end: Sequence[int],
    values: Mapping[Any, float],
) -> bool:
    """Return whether `compiled` is proved to leave the state of `logical` on the wires `end`.

    The proof is for these values of the parameters. False proves nothing where rotations have been
    blended into others.
    """
    logical = logical.assign_parameters(values, strict=False)
    compiled = compiled.assign_parameters(values, strict=False)
    frame = _PauliFrame(compiled.num_qubits)
    for axes, angle in _rotations(compiled, range(compiled.num_qubits)):
        frame.rotate(axes, float(angle))
    for axes, angle in reversed(list(_rotations(logical, end))):
        frame.rotate(axes, -float(angle))
    return frame.leaves_zero_on(end)


def with_rotations_apart(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy with a temporary barrier after each rotation that is no Clifford.

    Translation then cannot blend it with the next, so `same_by_parities` can follow the result.
    """
    result = circuit.copy_empty_like()
    append_about = {"x": result.rx, "y": result.ry, "z": result.rz}
    for instruction in circuit.data:
        has_angles = len(instruction.qubits) == 1 and instruction.params
        if not has_angles or instruction.name in _NOT_ROTATIONS:
            result._append(instruction)
            continue
        for axis, angle in _euler_rotations(instruction.operation):
            append_about[axis](angle, instruction.qubits)
            if quarter_turns(angle) is None:
                result.barrier(instruction.qubits, label=TEMPORARY_BARRIER)
    return result


def _euler_rotations(operation: Any) -> list[tuple[str, Any]]:
    """Return a one-qubit gate as rotations in time order, each an axis and an angle."""
    if operation.name in _AXIS_OF:
        return [(_AXIS_OF[operation.name], operation.params[0])]
    if operation.name == "u":
        theta, phi, lam = operation.params
    elif operation.is_parameterized():
        rotations = []
        for inner in operation.definition.data:
            rotations += _euler_rotations(inner.operation)
        return rotations
    elif operation.params:
        theta, phi, lam = _euler_angles(operation)
    else:
        theta, phi, lam = _euler_angles_by_name(operation.name)
    return [("z", lam), ("y", theta), ("z", phi)]


def _euler_angles(operation: Any) -> tuple[float, float, float]:
    return OneQubitEulerDecomposer("ZYZ").angles(operation.to_matrix())


@cache
def _euler_angles_by_name(name: str) -> tuple[float, float, float]:
    return _euler_angles(get_standard_gate_name_mapping()[name])


def _rotations(circuit: QuantumCircuit, wires: Sequence[int]) -> Iterator[tuple[Axes, Any]]:
    """Yield the circuit on these wires as rotations exp(−i·angle·P/2), but for a global phase."""
    wire_of = dict(zip(circuit.qubits, wires, strict=False))
    for instruction in circuit.data:
        name = instruction.name
        on = [wire_of[qubit] for qubit in instruction.qubits]
        if name in _NOT_ROTATIONS:
            continue
        if name in _TARGET_AXIS_OF:
            control = (on[0], "z")
            target = (on[1], _TARGET_AXIS_OF[name])
            yield (control,), QUARTER_TURN
            yield (target,), QUARTER_TURN
            yield (control, target), -QUARTER_TURN
        elif name == "rzz":
            yield ((on[0], "z"), (on[1], "z")), instruction.params[0]
        elif len(on) == 1:
            for axis, angle in _euler_rotations(instruction.operation):
                yield ((on[0], axis),), angle
        else:
            yield from _rotations(instruction.operation.definition, on)


def _product(left: Pauli, right: Pauli) -> Pauli:
    left_x, left_z, left_power = left
    right_x, right_z, right_power = right
    swaps = (left_z & right_x).bit_count()  # Each Z that passes an X changes the sign.
    return left_x ^ right_x, left_z ^ right_z, (left_power + right_power + 2 * swaps) % 4


def _is_clifford(angle: float) -> bool:
    """Return whether the angle is near enough to a whole number of quarter turns."""
    return abs(np.sin(2 * angle)) <= _NEGLIGIBLE


class _PauliFrame:
    """The gates so far, as a list of rotations on the input followed by one Clifford."""

    def __init__(self, width: int) -> None:
        # The Clifford, as what each wire's X and Z are when seen from the input.
        self._at_input: dict[tuple[int, str], Pauli] = {}
        for wire in range(width):
            self._at_input[wire, "x"] = (1 << wire, 0, 0)
            self._at_input[wire, "z"] = (0, 1 << wire, 0)
        self._rotations: list[tuple[int, int, float]] = []  # each as x, z and an angle

    def rotate(self, axes: Axes, angle: float) -> None:
        """Add a rotation, merged with an earlier one about the same Pauli if it can reach that."""
        pauli = self._seen_from_input(axes)
        x, z, power = pauli
        # Each Y is iXZ. What is left of the power of i is a sign.
        sign = 1 if (power - (x & z).bit_count()) % 4 == 0 else -1
        if not _is_clifford(angle):
            angle += sign * self._take_earlier(x, z)

        quarters = round(angle / QUARTER_TURN) if _is_clifford(angle) else 0
        if abs(angle - quarters * QUARTER_TURN) > _NEGLIGIBLE:
            self._rotations.append((x, z, sign * angle))
        for _ in range(quarters % 4):
            self._quarter_turn(axes, pauli)

    def leaves_zero_on(self, wires: Sequence[int]) -> bool:
        """Return whether the gates are proved to take |0…0⟩ to a state with these wires in |0⟩."""
        for wire in wires:
            x, _, power = self._at_input[wire, "z"]
            if x or power:
                return False
        # A rotation about only Zs is a phase on |0…0⟩.
        return not any(x for x, _, _ in self._rotations)

    def _seen_from_input(self, axes: Axes) -> Pauli:
        pauli = _IDENTITY
        for wire, axis in axes:
            if axis == "y":
                pauli = _product(pauli, self._at_input[wire, "x"])
                pauli = _product(pauli, self._at_input[wire, "z"])
                pauli = _product(pauli, _TIMES_I)
            else:
                pauli = _product(pauli, self._at_input[wire, axis])
        return pauli

    def _quarter_turn(self, axes: Axes, pauli: Pauli) -> None:
        """Add a quarter turn about P to the Clifford. It takes each Q that anticommutes to iPQ."""
        factor = _product(_TIMES_I, pauli)
        for wire, axis in axes:
            for other in "x", "z":
                if other != axis:
                    self._at_input[wire, other] = _product(factor, self._at_input[wire, other])

    def _take_earlier(self, x: int, z: int) -> float:
        """Remove an earlier rotation about this Pauli, and return its angle.

        It is 0 if there is none, or if one that does not commute lies between.
        """
        for index in reversed(range(len(self._rotations))):
            earlier_x, earlier_z, angle = self._rotations[index]
            if earlier_x == x and earlier_z == z:
                del self._rotations[index]
                return angle
            clashes = (earlier_x & z) ^ (earlier_z & x)
            if clashes.bit_count() % 2:
                break
        return 0.0
