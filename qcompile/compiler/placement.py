"""First placements: qubits that share gates go near each other, on the chip's better parts.

This is a quadratic assignment problem. A placement costs the sum over pairs of their weight times
the length between their wires, plus the cost of each wire in use. Annealing lowers that.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.network import Pair
from qcompile.engine.lanes import inlined, kernel
from qcompile.engine.sampling import uniform

_WEIGHT_PER_GATE = 8
# How much a wire's readout error, and its loss in a layer's wait, count beside those weights.
_READOUT_ERROR_WEIGHT = 4
_IDLE_WEIGHT = 80
_OFF_MODULE_COST = 100 * GATE
_TEMPERATURE = 1.5 * GATE  # at the start, for each unit of the largest weight
_NEAREST_WIRES = 10  # to a partner, among which a qubit moves
_MOST_ROOTS = 200  # from which patches are grown
_BARRED = 1 << 50  # the cost of a wire that cannot be chosen
_DEAD = -1  # the region of a wire that does not work
_DRAWS_PER_STEP = 4
_ORDERING_STEPS_PER_PAIR = 12

# Up to this many qubits, each placement is annealed with weights of its own, drawn from these.
_MOST_VARIED_QUBITS = 24
_LEAST_WEIGHTS = (8, 16, 24, 32)
_BACKGROUND_WEIGHTS = (1, 2, 4)


class _Wires(NamedTuple):
    """What annealing knows of the wires."""

    lengths: np.ndarray  # between each two
    nearest: np.ndarray  # for each, the wires to which a qubit may move in order to be near it
    costs: np.ndarray  # of using each
    regions: np.ndarray  # A qubit moves only between wires of the same region.


class _ModuleSite(NamedTuple):
    """A module of the circuit, and the wires of the layout's module that it is given."""

    qubits: Sequence[int]
    wires: list[int]


@inlined
def _cost_at(
    qubit: int,
    wire: int,
    skipped: int,
    places: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Return what a qubit's pairs would cost with it on `wire`, but for its pair with `skipped`."""
    total = 0
    for index in range(starts[qubit], starts[qubit + 1]):
        partner = partners[index, 0]
        if partner != skipped:
            weight = partners[index, 1]
            total += weight * lengths[wire, places[partner]]
    return total


@kernel
def _anneal_in_place(
    places: np.ndarray,
    holders: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    lengths: np.ndarray,
    nearest: np.ndarray,
    wire_costs: np.ndarray,
    regions: np.ndarray,
    steps: int,
    temperature: float,
    stream: np.uint64,
) -> None:
    """Improve `places`, each qubit's wire, and its inverse `holders`, by threshold accepting.

    In each step a qubit moves near one of its partners, and trades places with whatever is there.
    Rows `starts[q]` to `starts[q + 1]` of `partners` have qubit q's partners and their weights.
    """
    count = len(starts) - 1
    for position in range(steps):
        draw = _DRAWS_PER_STEP * position
        qubit = int(uniform(stream, draw) * count)
        # One choice beyond its partners stands for the qubit itself.
        choices = starts[qubit + 1] - starts[qubit] + 1
        choice = starts[qubit] + int(uniform(stream, draw + 1) * choices)
        guide = qubit if choice == starts[qubit + 1] else partners[choice, 0]
        rank = int(uniform(stream, draw + 2) * nearest.shape[1])
        old = places[qubit]
        new = nearest[places[guide], rank]
        other = holders[new]
        if regions[old] != regions[new] or other == qubit:
            continue

        change = _cost_at(qubit, new, other, places, starts, partners, lengths)
        change -= _cost_at(qubit, old, other, places, starts, partners, lengths)
        if other < count:
            change += _cost_at(other, old, qubit, places, starts, partners, lengths)
            change -= _cost_at(other, new, qubit, places, starts, partners, lengths)
        else:  # The wire was spare.
            change += wire_costs[new] - wire_costs[old]

        cooled = temperature * (steps - position) / steps
        if change <= int(cooled * uniform(stream, draw + 3)):
            places[qubit] = new
            places[other] = old
            holders[new] = qubit
            holders[old] = other


def _annealed(
    placement: Sequence[int],
    weights: np.ndarray,
    wires: _Wires,
    steps: int,
    temperature: float,
    generator: np.random.Generator,
) -> np.ndarray:
    """Return the placement after annealing. `weights` has a row for each qubit that is no spare."""
    places = np.array(placement)
    holders = np.zeros(len(wires.lengths), np.int64)
    holders[places] = np.arange(len(places))
    rows, columns = np.nonzero(weights)
    starts = np.searchsorted(rows, np.arange(len(weights) + 1))
    partners = np.stack([columns, weights[rows, columns]], axis=1)
    stream = generator.integers(1 << 63, dtype=np.uint64)
    _anneal_in_place(places, holders, starts, partners, *wires, steps, temperature, stream)
    return places


def best_order(
    weights: np.ndarray, lengths: np.ndarray, temperature: float, generator: np.random.Generator
) -> np.ndarray:
    """Return a permutation p with a low sum of weights[i, j] × lengths[p[i], p[j]].

    It is annealed from the identity, starting at the given temperature.
    """
    count = len(weights)
    whole_weights = np.round(GATE * weights).astype(np.int64)
    whole_lengths = np.round(GATE * lengths).astype(np.int64)
    anywhere = np.tile(np.arange(count), (count, 1))
    zeros = np.zeros(count, np.int64)
    wires = _Wires(whole_lengths, nearest=anywhere, costs=zeros, regions=zeros)
    steps = max(count, _ORDERING_STEPS_PER_PAIR * int(np.count_nonzero(weights)))
    scaled_temperature = float(temperature * GATE**2)
    return _annealed(range(count), whole_weights, wires, steps, scaled_temperature, generator)


class Placer:
    """Finds placements of a circuit's qubits on a chip.

    Parameters
    ----------
    chip
        The chip to place them on.
    count
        The number of logical qubits. A placement lists their wires, and then the spare ones.
    gates
        About how many two-qubit gates each pair needs.
    modules
        Groups of qubits, each to stay on a module of its own if the layout has modules that fit.
    """

    def __init__(
        self, chip: Chip, count: int, gates: Mapping[Pair, int], modules: Sequence[Sequence[int]]
    ) -> None:
        self._chip = chip
        self._count = count
        self._weights = np.zeros((count, count), np.int64)
        for (low, high), number in gates.items():
            self._weights[low, high] = self._weights[high, low] = _WEIGHT_PER_GATE * number
        self._sites = _module_sites(chip, modules)

        # Parity networks serve distant pairs at far less than their distance suggests.
        lengths = np.round(GATE * np.sqrt(chip.distances / GATE)).astype(np.int64)
        by_distance = np.argsort(chip.distances, axis=1, kind="stable")
        nearest = by_distance[:, : min(_NEAREST_WIRES, len(chip.qubits))].copy()
        idle_costs = np.array([chip.idle_costs.get(wire, 0) for wire in range(chip.width)])
        costs = _READOUT_ERROR_WEIGHT * chip.readout_error_costs + _IDLE_WEIGHT * idle_costs
        regions = np.full(chip.width, _DEAD)
        regions[chip.qubits] = 0
        if self._sites:
            for number, wires in enumerate(chip.modules):
                regions[wires] = number
        self._wires = _Wires(lengths, nearest, costs, regions)

    def off_module_costs(self) -> np.ndarray | None:
        """Return a new table of each qubit's cost on each wire, which keeps it on its module.

        It is None if the circuit's modules have not been given modules of the layout.
        """
        if not self._sites:
            return None
        regions = self._wires.regions
        costs = np.zeros((len(self._chip.qubits), self._chip.width), np.int64)
        for qubits, wires in self._sites:
            elsewhere = np.flatnonzero(regions != regions[wires[0]])
            costs[np.ix_(np.array(qubits), elsewhere)] = _OFF_MODULE_COST
        return costs

    def cost(self, placement: Sequence[int]) -> int:
        """Return the cost that annealing lowers, by which placements can be ranked."""
        places = np.array(placement[: self._count])
        lengths = self._wires.lengths[np.ix_(places, places)]
        pairs_cost = (self._weights * lengths).sum() // 2
        return int(pairs_cost + self._wires.costs[places].sum())

    def placements(
        self, number: int, steps: int, generator: np.random.Generator
    ) -> list[tuple[int, ...]]:
        """Return `number` placements, each annealed for `steps` steps from a good patch."""
        patches = [self._modular_patch()] if self._sites else self._compact_patches()
        wanted = number if self._chip.noisy else number // 2
        patches = patches[: max(1, wanted)]
        found = []
        for attempt in range(number):
            patch = patches[attempt % len(patches)]
            spare = sorted(set(self._chip.qubits) - set(patch))
            weights, wires = self._drawn_problem(generator)
            temperature = _TEMPERATURE * weights.max(initial=1)
            places = _annealed([*patch, *spare], weights, wires, steps, temperature, generator)
            found.append(tuple(places.tolist()))
        return found

    def _drawn_problem(self, generator: np.random.Generator) -> tuple[np.ndarray, _Wires]:
        """Return the weights and wires for one annealing.

        A small block is searched from many placements, so these should differ: π/4 couplings may
        count in full, and distance more steeply.
        """
        if self._count > _MOST_VARIED_QUBITS:
            return self._weights, self._wires
        raised = np.maximum(self._weights, generator.choice(_LEAST_WEIGHTS))
        weights = np.where(self._weights > 0, raised, 0)
        # Every qubit also pulls on every other a little, which keeps the patch in one piece.
        weights += generator.choice(_BACKGROUND_WEIGHTS)
        np.fill_diagonal(weights, 0)
        is_steep = generator.integers(2)
        if is_steep:
            return weights, self._wires._replace(lengths=self._chip.distances)
        return weights, self._wires

    def _modular_patch(self) -> list[int]:
        """Return a wire for each logical qubit, with each module's qubits on its site."""
        wire_of: dict[int, int] = {}
        for qubits, wires in self._sites:
            wire_of.update(zip(qubits, wires, strict=False))
        taken = set(wire_of.values())
        spare = (wire for wire in self._chip.qubits if wire not in taken)
        return [wire_of[qubit] if qubit in wire_of else next(spare) for qubit in range(self._count)]

    def _compact_patches(self) -> list[list[int]]:
        """Return sets of `count` wires, each grown greedily from a root, the cheapest first."""
        ordered_pairs = max(1, self._count * (self._count - 1))
        mean_weight = max(1, self._weights.sum() // ordered_pairs)
        wire_costs = np.where(self._wires.regions == _DEAD, _BARRED, self._wires.costs)
        stride = 1 + len(self._chip.qubits) // _MOST_ROOTS
        grown = {}
        for root in self._chip.qubits[::stride]:
            wires = [root]
            total = int(wire_costs[root])
            costs_to_add = wire_costs.copy()
            while len(wires) < self._count:
                costs_to_add += mean_weight * self._wires.lengths[wires[-1]]
                costs_to_add[wires[-1]] = _BARRED
                cheapest = int(costs_to_add.argmin())
                wires.append(cheapest)
                total += int(costs_to_add[cheapest])
            grown[frozenset(wires)] = (total, wires)
        return [wires for _, wires in sorted(grown.values())]


def _module_sites(chip: Chip, modules: Sequence[Sequence[int]]) -> list[_ModuleSite]:
    """Give each of the circuit's modules one of the layout's, or give none if any does not fit.

    A site lists first the wires that are next to a link.
    """

    def lacks_link(wire: int) -> bool:
        return not any(coupler.get("link") for coupler in chip.graph[wire].values())

    free = list(chip.modules) if len(chip.modules) > 1 else []
    sites = []
    for qubits in modules:
        large_enough = [wires for wires in free if len(wires) >= len(qubits)]
        if not large_enough:
            return []
        wires = large_enough[0]
        free.remove(wires)
        sites.append(_ModuleSite(qubits, sorted(wires, key=lacks_link)))
    return sites
