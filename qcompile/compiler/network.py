"""The terms that a block of couplings needs, and the parity networks that apply them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Pair = tuple[int, int]


@dataclass(frozen=True)
class Terms:
    """The pairs of logical qubits that a block couples, each with its lower qubit first.

    Attributes
    ----------
    general
        The pairs with a general angle, whose parity must appear on a wire.
    cz
        The π/4 couplings, each of which is a CZ but for one-qubit phases.
    fractional
        Those of the general pairs that one fractional gate, a device's own RZZ, may apply.
    """

    general: frozenset[Pair]
    cz: frozenset[Pair]
    fractional: frozenset[Pair] = frozenset()

    @property
    def pairs(self) -> frozenset[Pair]:
        """The coupled pairs of both kinds."""
        return self.general | self.cz

    def among(self, qubits: Iterable[int]) -> Terms:
        """Return the terms whose two qubits are both among these."""
        inside = set(qubits)
        return self.without(pair for pair in self.pairs if not inside.issuperset(pair))

    def without(self, pairs: Iterable[Pair]) -> Terms:
        """Return the terms that are left once these pairs are taken out."""
        removed = frozenset(pairs)
        return Terms(self.general - removed, self.cz - removed, self.fractional - removed)


class Move(NamedTuple):
    """A CNOT between two wires or, if `diagonal`, a CZ or a fractional RZZ between them."""

    control: int
    target: int
    diagonal: bool = False


def swap_moves(first: int, second: int) -> list[Move]:
    """Return the three CNOTs that exchange two wires."""
    return [Move(first, second), Move(second, first), Move(first, second)]


@dataclass(frozen=True)
class ParityNetwork:
    """A sequence of moves from the placement `start` that leaves each qubit alone on some wire."""

    start: tuple[int, ...]
    moves: tuple[Move, ...]

    def first_parities(self) -> dict[int, int]:
        """Return the parity that each wire holds before the first move."""
        return {wire: 1 << qubit for qubit, wire in enumerate(self.start)}

    @property
    def end(self) -> tuple[int, ...]:
        """The placement after the last move."""
        parities = self.first_parities()
        for control, target, diagonal in self.moves:
            if not diagonal:
                parities[target] ^= parities[control]
        # Each parity is a single bit again, so their order is that of the logical qubits.
        return tuple(sorted(parities, key=parities.__getitem__))

    def reversed(self) -> ParityNetwork:
        """Return the network run backwards, which meets the same parities and so the same terms."""
        return ParityNetwork(self.end, self.moves[::-1])

    @property
    def depth(self) -> int:
        """The number of layers of two-qubit gates."""
        depths: dict[int, int] = {}
        for control, target, _ in self.moves:
            layer = max(depths.get(control, 0), depths.get(target, 0)) + 1
            depths[control] = depths[target] = layer
        return max(depths.values(), default=0)
