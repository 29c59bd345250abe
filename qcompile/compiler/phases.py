"""Writes a block out on its parity network, with the phases and CZs that make it exact.

A general coupling is one phase gate at a moment when its parity is on a wire. The π/4 couplings
together are a quadratic form over GF(2): a set of CZs, kept here as the bits of a symmetric matrix.
An S gate on a parity has such a form too, and so has a CZ between two parities. So the gates that
make the block's form are found by solving a linear system.
"""

from collections.abc import Iterator
from typing import Any

from qiskit import QuantumCircuit

from qcompile.compiler.blocks import Block
from qcompile.compiler.network import ParityNetwork, Terms
from qcompile.compiler.steps import QUARTER_TURN, quarter_turns
from qcompile.errors import RunError


def write_block(
    circuit: QuantumCircuit, block: Block, terms: Terms, network: ParityNetwork
) -> None:
    """Append the block to a circuit on physical qubits, global phase included.

    `terms` are the block's, and `network` must apply them. Its diagonal moves that turn out not to
    be needed are left out.
    """
    size = len(network.start)
    operands = _operands(network)
    sites = _phase_sites(network, operands, terms)
    # The phase that goes with each move, by the move's index.
    angles = {sites[_parity_of(low, high)]: block.angles[low, high] for low, high in terms.general}
    turns, wanted_form = _clifford_part(block, size)

    # S gates are free, so they come first, and a CZ is chosen only where they cannot stand in.
    s_forms = {index: _s_form(parity, size) for parity, index in sites.items()}
    cz_forms = {
        index: _cz_form(*operands[index], size)
        for index, move in enumerate(network.moves)
        if move.diagonal and index not in s_forms
    }
    chosen = _solve(wanted_form, s_forms | cz_forms)

    # Each chosen gate brings one-qubit phases too, which are undone at the start.
    for index in sorted(chosen):
        first, second = operands[index]
        if index in s_forms:
            angles[index] = angles.get(index, 0) + QUARTER_TURN
            for qubit in _set_bits(first ^ second):
                turns[qubit] -= 1
        else:
            for qubit in _set_bits(first & second):
                turns[qubit] -= 2

    for wire, count in zip(network.start, turns, strict=True):
        if count % 4:
            circuit.p(count % 4 * QUARTER_TURN, wire)
    _append_moves(circuit, network, angles, chosen)


def _append_moves(
    circuit: QuantumCircuit, network: ParityNetwork, angles: dict[int, Any], chosen: set[int]
) -> None:
    """Append the moves with their phases. A diagonal one with none is a CZ, if it is `chosen`."""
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


def _operands(network: ParityNetwork) -> list[tuple[int, int]]:
    """Return the parities on each move's control and target, just before it."""
    parities = network.first_parities()
    operands = []
    for control, target, diagonal in network.moves:
        operands.append((parities[control], parities[target]))
        if not diagonal:
            parities[target] ^= parities[control]
    return operands


def _phase_sites(
    network: ParityNetwork, operands: list[tuple[int, int]], terms: Terms
) -> dict[int, int]:
    """Return the move at which each parity takes its phase.

    That is the first CNOT to form it or, failing that, a fractional gate.
    """
    sites: dict[int, int] = {}
    for index, (first, second) in enumerate(operands):
        if not network.moves[index].diagonal:
            sites.setdefault(first ^ second, index)
    fractional = {_parity_of(low, high) for low, high in terms.fractional}
    for index, (first, second) in enumerate(operands):
        if network.moves[index].diagonal and first ^ second in fractional:
            sites.setdefault(first ^ second, index)
    return sites


def _clifford_part(block: Block, size: int) -> tuple[list[int], int]:
    """Return the couplings of whole quarter turns, as such turns on each qubit and a form."""
    turns = [0] * size
    form = 0
    for (low, high), angle in block.angles.items():
        count = quarter_turns(angle) or 0
        turns[low] += count
        turns[high] += count
        if count % 2:
            form ^= _cz_form(1 << low, 1 << high, size)
    return turns, form


def _parity_of(low: int, high: int) -> int:
    return (1 << low) | (1 << high)


def _set_bits(mask: int) -> Iterator[int]:
    """Yield the position of each set bit, from the lowest."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _cz_form(first: int, second: int, size: int) -> int:
    """Return the form of a CZ between two parities. Row q starts at bit q·size."""
    form = 0
    for rows, columns in (first, second), (second, first):
        for qubit in _set_bits(rows):
            form ^= columns << (qubit * size)
    return form


def _s_form(parity: int, size: int) -> int:
    """Return the form of an S on a parity, which is an S on each qubit and a CZ on each pair."""
    form = 0
    for qubit in _set_bits(parity):
        others = parity ^ (1 << qubit)
        form |= others << (qubit * size)
    return form


def _solve(wanted: int, forms: dict[int, int]) -> set[int]:
    """Return the keys of forms that XOR to the wanted one, by Gaussian elimination.

    A form is passed over if earlier ones can stand in for it.
    """
    # By its leading bit: a reduced form, and a mask of the keys whose forms XOR to it.
    pivots: dict[int, tuple[int, int]] = {}

    def reduce(form: int, keys: int) -> tuple[int, int]:
        while form.bit_length() in pivots:
            pivot_form, pivot_keys = pivots[form.bit_length()]
            form ^= pivot_form
            keys ^= pivot_keys
        return form, keys

    for key, given in forms.items():
        form, keys = reduce(given, 1 << key)
        if form:
            pivots[form.bit_length()] = (form, keys)
    remainder, keys = reduce(wanted, 0)
    if remainder:
        raise RunError(
            "the compiler's network does not pay its block's π/4 couplings: "
            "please report this circuit"
        )
    return set(_set_bits(keys))
