"""Writes a block out on its network: the CNOTs, and the phase gates and CZs that make it exactly the block."""

from collections.abc import Iterator
from typing import Any

from qiskit import QuantumCircuit

from qcompile.compiler.blocks import Block
from qcompile.compiler.network import Demand, Network
from qcompile.compiler.steps import QUARTER_TURN, quarter_turns
from qcompile.errors import RunError


def _members(parity: int) -> Iterator[int]:
    while parity:
        yield (parity & -parity).bit_length() - 1
        parity &= parity - 1


def _cz_form(first: int, second: int, size: int) -> int:
    """The symmetric matrix, as bits, of the pairs whose CZs make up a CZ between two parities."""
    form = 0
    for one, other in (first, second), (second, first):
        for member in _members(one):
            form ^= other << member * size
    return form


def _s_form(parity: int, size: int) -> int:
    """The same for an S on a parity, which is an S on each member and a CZ on each pair of them."""
    return sum((parity ^ 1 << member) << member * size for member in _members(parity))


def _solve(target: int, forms: dict[int, int]) -> set[int]:
    """Which of the forms XOR to the target. A form is passed over if earlier ones can stand in for it."""
    basis: dict[int, tuple[int, int]] = {}

    def reduced(form: int, chosen: int) -> tuple[int, int]:
        while form and (known := basis.get(form.bit_length())):
            form, chosen = form ^ known[0], chosen ^ known[1]
        return form, chosen

    for index, given in forms.items():
        form, chosen = reduced(given, 1 << index)
        if form:
            basis[form.bit_length()] = form, chosen
    left, chosen = reduced(target, 0)
    if left:
        raise RunError(
            "the compiler's network does not pay its block's π/4 couplings: please report this circuit"
        )
    return set(_members(chosen))


def write_block(circuit: QuantumCircuit, block: Block, demand: Demand, network: Network) -> None:
    """Append the block to a circuit on physical qubits, global phase included. CZs that turn out spare are dropped."""
    size, held = len(network.start), {wire: 1 << qubit for qubit, wire in enumerate(network.start)}
    operands = []
    for control, target, diagonal in network.moves:
        operands.append((held[control], held[target]))
        held[target] ^= 0 if diagonal else held[control]
    # The move at which each parity can first take a phase: after a CNOT, or else by a fractional gate.
    sites: dict[int, int] = {}
    direct = {1 << low | 1 << high for low, high in demand.direct}
    for index in sorted(range(len(operands)), key=lambda index: network.moves[index].diagonal):
        parity = operands[index][0] ^ operands[index][1]
        if not network.moves[index].diagonal or parity in direct:
            sites.setdefault(parity, index)
    angles: dict[int, Any] = {
        sites[1 << low | 1 << high]: block.angles[low, high] for low, high in demand.angled
    }

    turns, target_form = [0] * size, 0  # quarter turns still owed to each logical qubit
    for (low, high), angle in block.angles.items():
        whole = quarter_turns(angle) or 0
        turns[low], turns[high] = turns[low] + whole, turns[high] + whole
        target_form ^= _cz_form(1 << low, 1 << high, size) if whole % 2 else 0
    s_forms = {index: _s_form(parity, size) for parity, index in sites.items()}
    diagonals = [
        index for index, move in enumerate(network.moves) if move.diagonal and index not in s_forms
    ]
    chosen = _solve(
        target_form, s_forms | {index: _cz_form(*operands[index], size) for index in diagonals}
    )
    for index in sorted(chosen):
        first, second = operands[index]
        if index in s_forms:
            angles[index] = angles.get(index, 0) + QUARTER_TURN
        for member in _members(first ^ second if index in s_forms else first & second):
            turns[member] -= 1 if index in s_forms else 2

    for wire, owed in zip(network.start, turns, strict=True):
        if owed % 4:
            circuit.p(owed % 4 * QUARTER_TURN, wire)
    for index, (control, target, diagonal) in enumerate(network.moves):
        if not diagonal:
            circuit.cx(control, target)
            if index in angles:
                circuit.p(angles[index], target)
        elif index in angles:
            circuit.rzz(angles[index], control, target)
            circuit.global_phase += angles[index] / 2
        elif index in chosen:
            circuit.cz(control, target)
