"""First placements: logical qubits that share gates go near each other, on the chip's better parts."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.network import Pair
from qcompile.engine.lanes import inlined, kernel
from qcompile.engine.sampling import uniform

_MOST_ROOTS = 200
_MOST_RACED = 24


@inlined
def _pull(
    qubit: int,
    wire: int,
    skipped: int,
    places: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    lengths: np.ndarray,
) -> int:
    total = 0
    for index in range(starts[qubit], starts[qubit + 1]):
        if partners[index, 0] != skipped:
            total += partners[index, 1] * lengths[wire, places[partners[index, 0]]]
    return total


@kernel
def _anneal(
    places: np.ndarray,
    holders: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    lengths: np.ndarray,
    nearest: np.ndarray,
    wire_costs: np.ndarray,
    homes: np.ndarray,
    steps: int,
    heat: float,
    stream: np.uint64,
) -> None:
    """Threshold accepting: a qubit moves next to one of its partners, and trades places with whatever is there."""
    count = len(starts) - 1
    for position in range(steps):
        qubit = int(uniform(stream, 4 * position) * count)
        choice = starts[qubit] + int(
            uniform(stream, 4 * position + 1) * (starts[qubit + 1] - starts[qubit] + 1)
        )
        guide = qubit if choice == starts[qubit + 1] else partners[choice, 0]
        old, new = (
            places[qubit],
            nearest[places[guide], int(uniform(stream, 4 * position + 2) * nearest.shape[1])],
        )
        other = holders[new]
        if homes[old] != homes[new] or other == qubit:
            continue
        change = _pull(qubit, new, other, places, starts, partners, lengths)
        change -= _pull(qubit, old, other, places, starts, partners, lengths)
        if other < count:
            change += _pull(other, old, qubit, places, starts, partners, lengths)
            change -= _pull(other, new, qubit, places, starts, partners, lengths)
        else:
            change += wire_costs[new] - wire_costs[old]
        if change <= int(heat * (steps - position) / steps * uniform(stream, 4 * position + 3)):
            places[qubit], places[other], holders[new], holders[old] = new, old, qubit, other


def _improve(
    places: np.ndarray, weights: np.ndarray, lengths: np.ndarray, nearest: np.ndarray, wire_costs: np.ndarray,
    homes: np.ndarray, steps: int, heat: float, generator: np.random.Generator,
) -> None:  # fmt: skip
    holders, (rows, columns) = np.zeros(len(lengths), np.int64), np.nonzero(weights)
    holders[places] = np.arange(len(places))
    starts, partners = (
        np.searchsorted(rows, np.arange(len(weights) + 1)),
        np.stack([columns, weights[rows, columns]], 1),
    )
    stream = generator.integers(1 << 63, dtype=np.uint64)
    _anneal(
        places, holders, starts, partners, lengths, nearest, wire_costs, homes, steps, heat, stream
    )


def best_order(
    weights: np.ndarray, lengths: np.ndarray, heat: float, generator: np.random.Generator
) -> np.ndarray:
    """A permutation p, annealed from the identity, with a low sum of weights[i, j] × lengths[p[i], p[j]]."""
    count = len(weights)
    order, zeros, anywhere = (
        np.arange(count),
        np.zeros(count, np.int64),
        np.tile(np.arange(count), (count, 1)),
    )
    whole = [np.round(GATE * matrix).astype(np.int64) for matrix in (weights, lengths)]
    _improve(
        order,
        whole[0],
        whole[1],
        anywhere,
        zeros,
        zeros,
        max(count, 12 * count**2 * int(np.count_nonzero(weights)) // weights.size),
        float(heat * GATE**2),
        generator,
    )
    return order


class Placer:
    """A placement gives a physical qubit to each of the `count` logical ones, and then lists the spare ones."""

    def __init__(
        self, chip: Chip, count: int, weights: Mapping[Pair, int], modules: Sequence[Sequence[int]]
    ) -> None:
        """`weights` says about how many gates each pair needs. `modules` each get a chip, if the layout has those."""
        self._chip, self._count = chip, count
        self._weights = np.zeros((count, count), np.int64)
        for (low, high), weight in weights.items():
            self._weights[low, high] = self._weights[high, low] = 8 * weight
        # Parity networks serve distant pairs at far less than their distance suggests.
        self._lengths = np.round(GATE * np.sqrt(chip.distances / GATE)).astype(np.int64)
        self._wire_costs = 4 * chip.qubit_costs + 80 * np.array(
            [chip.idle_costs.get(wire, 0) for wire in range(chip.width)]
        )
        self._rooms = _rooms(chip, modules)
        self._homes = np.full(chip.width, -1)
        self._homes[chip.qubits] = 0
        for number, wires in enumerate(chip.modules if self._rooms else ()):
            self._homes[wires] = number
        self._nearest = np.argsort(chip.distances, axis=1, kind="stable")[
            :, : min(10, len(chip.qubits))
        ].copy()

    @property
    def stray_costs(self) -> np.ndarray | None:
        """(logical, physical) costs that keep each module's qubits on its chip."""
        if not self._rooms:
            return None
        costs = np.zeros((len(self._chip.qubits), self._chip.width), np.int64)
        for qubits, wires in self._rooms:
            costs[
                np.ix_(np.array(qubits), np.flatnonzero(self._homes != self._homes[wires[0]]))
            ] = 100 * GATE
        return costs

    def cost(self, placement: Sequence[int]) -> int:
        places = np.array(placement[: self._count])
        return int(
            (self._weights * self._lengths[np.ix_(places, places)]).sum() // 2
            + self._wire_costs[places].sum()
        )

    def _patches(self) -> Iterator[list[int]]:
        """Compact sets of wires, grown from each root, the best first."""
        if self._rooms:
            places = {
                qubit: wire
                for qubits, wires in self._rooms
                for qubit, wire in zip(qubits, wires, strict=False)
            }
            spare = iter([wire for wire in self._chip.qubits if wire not in places.values()])
            yield [
                places[qubit] if qubit in places else next(spare) for qubit in range(self._count)
            ]
            return
        mean_weight = max(1, self._weights.sum() // max(1, self._count * (self._count - 1)))
        barred = np.where(self._homes < 0, 1 << 50, self._wire_costs)
        grown = {}
        for root in self._chip.qubits[:: 1 + len(self._chip.qubits) // _MOST_ROOTS]:
            wires, pulls, total = [root], barred.copy(), int(barred[root])
            while len(wires) < self._count:
                pulls += mean_weight * self._lengths[wires[-1]]
                pulls[wires[-1]] = 1 << 50
                wires.append(int(pulls.argmin()))
                total += int(pulls[wires[-1]])
            grown[frozenset(wires)] = total, wires
        yield from (wires for _, wires in sorted(grown.values()))

    def placements(
        self, number: int, steps: int, generator: np.random.Generator
    ) -> list[tuple[int, ...]]:
        """That many, each annealed for `steps` steps from one of the best patches."""
        patches = list(self._patches())[: max(1, number // (1 if self._chip.noisy else 2))]
        found = []
        for attempt in range(number):
            patch = patches[attempt % len(patches)]
            places = np.array([*patch, *sorted(set(self._chip.qubits) - set(patch))])
            # A small block is raced from many starts, so these should differ: π/4 couplings may count in full, and
            # distance more steeply. Every qubit also pulls on every other a little, which keeps the patch in one piece.
            weights, lengths = self._weights, self._lengths
            if self._count <= _MOST_RACED:
                weights = np.where(
                    weights > 0, np.maximum(weights, generator.choice([8, 16, 24, 32])), 0
                )
                weights = (weights + generator.choice([1, 2, 4])) * (
                    1 - np.eye(self._count, dtype=np.int64)
                )
                lengths = (lengths, self._chip.distances)[generator.integers(2)]
            heat = 1.5 * GATE * weights.max(initial=1)
            _improve(
                places,
                weights,
                lengths,
                self._nearest,
                self._wire_costs,
                self._homes,
                steps,
                heat,
                generator,
            )
            found.append(tuple(places.tolist()))
        return found


def _rooms(chip: Chip, modules: Sequence[Sequence[int]]) -> list[tuple[Sequence[int], list[int]]]:
    """Each module with the wires of its own chip, those next to a link first. Nothing, if the modules do not fit."""
    free, rooms = list(chip.modules) if len(chip.modules) > 1 else [], []
    for qubits in modules:
        wires = next((wires for wires in free if len(wires) >= len(qubits)), None)
        if wires is None:
            return []
        free.remove(wires)
        rooms.append(
            (
                qubits,
                sorted(
                    wires,
                    key=lambda wire: (
                        not any(data.get("link") for data in chip.graph[wire].values())
                    ),
                ),
            )
        )
    return rooms
