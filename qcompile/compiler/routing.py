"""Puts a circuit's segments on a chip: blocks by parity networks, the rest by Qiskit's router."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, PassManager
from qiskit.transpiler.passes import SabreSwap

from qcompile.compiler.blocks import Block, Segment, gates_by_pair
from qcompile.compiler.chip import Chip
from qcompile.compiler.network import ParityNetwork, Terms
from qcompile.compiler.phases import write_block
from qcompile.compiler.placement import Placer
from qcompile.compiler.steps import Steps
from qcompile.compiler.synthesis import Effort, Synthesis

_ROUTING_TRIALS = 16
_PLACEMENTS_TRIED = 2


class Routed(NamedTuple):
    """A circuit on physical qubits, and the placements at its start and at its end."""

    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]


class Router:
    """Places and routes one circuit.

    The segment with the most two-qubit gates, the *anchor*, chooses the placement. Later segments
    follow on from it, and earlier ones are routed backwards so as to lead up to it.

    Parameters
    ----------
    segments
        The circuit.
    chip
        The chip to put it on.
    qubits, clbits
        The circuit's number of qubits, and of the classical bits that its segments write.
    modules
        Groups of qubits, each to stay on a module of its own if the layout has modules that fit.
    effort, seed
        How hard to search, and the seed of the search.
    fractional
        Whether the device has an RZZ of its own.
    """

    def __init__(
        self,
        segments: list[Segment],
        chip: Chip,
        *,
        qubits: int,
        clbits: int = 0,
        modules: Sequence[Sequence[int]],
        effort: Effort,
        seed: int,
        fractional: bool,
    ) -> None:
        self._segments = segments
        self._chip = chip
        self._clbits = clbits
        self._seed = seed
        self._gates = [gates_by_pair(segment) for segment in segments]
        self._terms = {
            index: segment.terms(fractional)
            for index, segment in enumerate(segments)
            if isinstance(segment, Block)
        }
        self._distinct_blocks = len(set(self._terms.values()))
        self._share_of_effort = 1 / max(1, self._distinct_blocks)
        placer = Placer(chip, qubits, sum(self._gates, Counter()), modules)
        self._synthesis = Synthesis(chip, placer, qubits, effort, seed)
        # The networks found so far, by their terms and start, for a block that repeats.
        self._networks: dict[tuple[Terms, tuple[int, ...]], ParityNetwork] = {}

    def candidates(self) -> list[Routed]:
        """Return a few routings of the whole circuit, for the caller to compare."""
        totals = [gates.total() for gates in self._gates]
        anchor = totals.index(max(totals))
        if anchor not in self._terms:
            placements = self._synthesis.placements()[:_PLACEMENTS_TRIED]
            return [self._around(anchor, placement) for placement in placements]

        terms = self._terms[anchor]
        networks = self._synthesis.networks(terms, None, self._share_of_effort)
        # Each further placement would need a new search for every other block.
        tried = _PLACEMENTS_TRIED if self._distinct_blocks == 1 else 1
        # Gates outside the blocks may suit one end of a network better than the other.
        has_other_gates = any(
            gates for index, gates in enumerate(self._gates) if index not in self._terms
        )
        found = []
        for network in networks[:tried]:
            directions = [network, network.reversed()] if has_other_gates else [network]
            for directed in directions:
                self._remember(terms, directed)
                found.append(self._around(anchor, directed.start))
        return found

    def _remember(self, terms: Terms, network: ParityNetwork) -> None:
        """Keep a network for use from either end. If its ends are the same, it runs forwards."""
        backwards = network.reversed()
        self._networks[terms, backwards.start] = backwards
        self._networks[terms, network.start] = network

    def _around(self, anchor: int, placement: tuple[int, ...]) -> Routed:
        """Route the whole circuit, with the anchor starting from this placement."""
        later = []
        end = placement
        for index in range(anchor, len(self._segments)):
            piece = self._route_segment(index, end, backward=False)
            later.append(piece)
            end = piece.end

        earlier = []
        start = later[0].start
        for index in reversed(range(anchor)):
            piece = self._route_segment(index, start, backward=True)
            earlier.append(piece)
            start = piece.start

        circuit = self._empty_circuit()
        for piece in [*reversed(earlier), *later]:
            circuit.compose(piece.circuit, inplace=True, copy=False)
        return Routed(circuit, start, end)

    def _empty_circuit(self) -> QuantumCircuit:
        circuit = QuantumCircuit(self._chip.width)
        if self._clbits:
            circuit.add_bits(QuantumCircuit(0, self._clbits).clbits)
        return circuit

    def _route_segment(self, index: int, placement: tuple[int, ...], backward: bool) -> Routed:
        """Route one segment so that it starts at the placement or, if `backward`, ends at it."""
        segment = self._segments[index]
        circuit = self._empty_circuit()
        if isinstance(segment, Steps):
            segment.append_to(circuit, placement)
            couplers = [(placement[low], placement[high]) for low, high in self._gates[index]]
            if all(self._chip.graph.has_edge(*coupler) for coupler in couplers):
                return Routed(circuit, placement, placement)
            if not backward:
                return self._with_swaps(circuit, placement)
            mirrored = self._with_swaps(circuit.reverse_ops(), placement)
            return Routed(mirrored.circuit.reverse_ops(), start=mirrored.end, end=placement)

        terms = self._terms[index]
        if (terms, placement) not in self._networks:
            networks = self._synthesis.networks(terms, placement, self._share_of_effort / 2)
            self._remember(terms, networks[0])
        network = self._networks[terms, placement]
        if backward:
            network = network.reversed()
        write_block(circuit, segment, terms, network)
        return Routed(circuit, network.start, network.end)

    def _with_swaps(self, circuit: QuantumCircuit, placement: tuple[int, ...]) -> Routed:
        """Route a circuit on physical qubits with Qiskit's SABRE."""
        coupling = CouplingMap()
        for wire in range(self._chip.width):
            coupling.add_physical_qubit(wire)
        for ends in self._chip.gate_costs:
            coupling.add_edge(*ends)
        manager = PassManager(SabreSwap(coupling, "decay", self._seed, trials=_ROUTING_TRIALS))
        routed = manager.run(circuit)
        final_layout = manager.property_set["final_layout"]
        end = tuple(final_layout[circuit.qubits[wire]] for wire in placement)
        return Routed(routed, placement, end)
