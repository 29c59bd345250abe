"""What the synthesis of a ZZ block is asked, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Pair = tuple[int, int]


@dataclass(frozen=True)
class Demand:
    """The pairs of logical qubits that a block couples, lower qubit first."""

    angled: frozenset[Pair]  # their parity must appear on a wire
    cz: frozenset[Pair]  # π/4 couplings
    direct: frozenset[Pair] = frozenset()  # angled pairs that one fractional gate may pay

    @property
    def pairs(self) -> frozenset[Pair]:
        return self.angled | self.cz

    def among(self, qubits: Iterable[int]) -> "Demand":
        inside = set(qubits)
        return Demand(
            *(
                frozenset(pair for pair in pairs if inside.issuperset(pair))
                for pairs in vars(self).values()
            )
        )

    def without(self, paid: Iterable[Pair]) -> "Demand":
        gone = frozenset(paid)
        return Demand(self.angled - gone, self.cz - gone, self.direct - gone)


class Move(NamedTuple):
    """A CNOT between physical qubits, or a diagonal gate there: a CZ or a fractional RZZ."""

    control: int
    target: int
    diagonal: bool = False


def swap_moves(first: int, second: int) -> list[Move]:
    return [Move(first, second), Move(second, first), Move(first, second)]


@dataclass(frozen=True)
class Network:
    start: tuple[
        int, ...
    ]  # the physical qubit of each logical one; spare qubits follow the circuit's own
    moves: tuple[Move, ...]

    @property
    def end(self) -> tuple[int, ...]:
        """Every network leaves each logical qubit alone on some wire."""
        held = {wire: 1 << qubit for qubit, wire in enumerate(self.start)}
        for control, target, diagonal in self.moves:
            held[target] ^= 0 if diagonal else held[control]
        return tuple(sorted(held, key=held.__getitem__))

    def reversed(self) -> "Network":
        """It passes through the same parities, so it serves the same block from the other end."""
        return Network(self.end, self.moves[::-1])

    @property
    def depth(self) -> int:
        times: dict[int, int] = {}
        for control, target, _ in self.moves:
            times[control] = times[target] = max(times.get(control, 0), times.get(target, 0)) + 1
        return max(times.values(), default=0)
