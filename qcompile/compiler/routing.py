"""Puts a circuit's segments on a chip: blocks by parity networks, and the gates between them by Qiskit's router."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, PassManager
from qiskit.transpiler.passes import SabreSwap

from qcompile.compiler.blocks import Block, Segment, pair_weights
from qcompile.compiler.chip import Chip
from qcompile.compiler.network import Demand, Network
from qcompile.compiler.phases import write_block
from qcompile.compiler.placement import Placer
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import Effort, Synthesis

_ROUTING_TRIALS = 16


class Routed(NamedTuple):
    """A circuit on physical qubits, with where each logical qubit starts and ends. Spare qubits may follow those."""

    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]


class Router:
    def __init__(
        self,
        segments: list[Segment],
        count: int,
        clbits: int,
        chip: Chip,
        modules: Sequence[Sequence[int]],
        effort: Effort,
        seed: int,
        fractional: bool,
    ) -> None:
        self._segments, self._clbits, self._chip, self._seed = segments, clbits, chip, seed
        self._weights = [pair_weights(segment) for segment in segments]
        self._demands = {
            index: part.demand(fractional)
            for index, part in enumerate(segments)
            if isinstance(part, Block)
        }
        self._synthesis = Synthesis(
            chip, Placer(chip, count, sum(self._weights, Counter()), modules), count, effort, seed
        )
        self._share = 1 / max(1, len(set(self._demands.values())))
        self._known: dict[tuple[Demand, tuple[int, ...]], Network] = {}

    def candidates(self) -> list[Routed]:
        """The heaviest segment chooses the placement. Later ones follow on from it, and earlier ones lead up to it."""
        anchor = max(range(len(self._segments)), key=lambda index: self._weights[index].total())
        if anchor not in self._demands:
            return [self._around(anchor, start) for start in self._synthesis.placements()[:2]]
        networks = self._synthesis.networks(self._demands[anchor], None, self._share)
        found = []
        for network in networks[: 2 if len(set(self._demands.values())) == 1 else 1]:
            for turned in [network, network.reversed()][
                : 1 + (sum(map(bool, self._weights)) > len(self._demands))
            ]:
                self._remember(self._demands[anchor], turned)
                found.append(self._around(anchor, turned.start))
        return found

    def _remember(self, demand: Demand, network: Network) -> None:
        for turned in network.reversed(), network:
            self._known[demand, turned.start] = turned

    def _around(self, anchor: int, placement: tuple[int, ...]) -> Routed:
        pieces: dict[int, Routed] = {}
        for index in range(anchor, len(self._segments)):
            pieces[index] = self._piece(
                index, pieces[index - 1].end if index > anchor else placement, backward=False
            )
        for index in reversed(range(anchor)):
            pieces[index] = self._piece(index, pieces[index + 1].start, backward=True)
        circuit = self._empty()
        for index in sorted(pieces):
            circuit.compose(pieces[index].circuit, inplace=True, copy=False)
        return Routed(circuit, pieces[0].start, pieces[len(pieces) - 1].end)

    def _empty(self) -> QuantumCircuit:
        circuit = QuantumCircuit(self._chip.width)
        circuit.add_bits(QuantumCircuit(0, self._clbits).clbits if self._clbits else [])
        return circuit

    def _piece(self, index: int, placement: tuple[int, ...], backward: bool) -> Routed:
        """One segment that starts at the placement, or, `backward`, ends at it."""
        segment, circuit = self._segments[index], self._empty()
        if isinstance(segment, Steps):
            segment.append_to(circuit, placement)
            if all(
                self._chip.graph.has_edge(placement[low], placement[high])
                for low, high in self._weights[index]
            ):
                return Routed(circuit, placement, placement)
            circuit, other_end = self._swapped(
                circuit.reverse_ops() if backward else circuit, placement
            )
            return (
                Routed(circuit.reverse_ops(), other_end, placement)
                if backward
                else Routed(circuit, placement, other_end)
            )
        demand = self._demands[index]
        if (demand, placement) not in self._known:
            self._remember(demand, self._synthesis.networks(demand, placement, self._share / 2)[0])
        network = (
            self._known[demand, placement].reversed()
            if backward
            else self._known[demand, placement]
        )
        write_block(circuit, segment, demand, network)
        return Routed(circuit, network.start, network.end)

    def _swapped(
        self, circuit: QuantumCircuit, placement: tuple[int, ...]
    ) -> tuple[QuantumCircuit, tuple[int, ...]]:
        coupling = CouplingMap()
        for wire in range(self._chip.width):
            coupling.add_physical_qubit(wire)
        for ends in self._chip.gate_costs:
            coupling.add_edge(*ends)
        manager = PassManager(SabreSwap(coupling, "decay", self._seed, trials=_ROUTING_TRIALS))
        routed = manager.run(circuit)
        final = manager.property_set["final_layout"]
        return routed, tuple(final[circuit.qubits[wire]] for wire in placement)
