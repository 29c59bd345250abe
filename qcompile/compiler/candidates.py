"""Compiles one circuit in several ways, by parity networks and by Qiskit, and picks the best."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import networkx as nx
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.compiler.blocks import (
    Block,
    Segment,
    as_steps,
    gates_by_pair,
    has_fixed_rotations,
    segments_of,
)
from qcompile.compiler.check import WIDEST_SIMULATED
from qcompile.compiler.chip import LINK_FACTOR, Chip
from qcompile.compiler.cost import Cost, cost_of, modules_of
from qcompile.compiler.dense import without_dense
from qcompile.compiler.fences import has_fences, measures_before_a_fence
from qcompile.compiler.parities import with_rotations_apart
from qcompile.compiler.routing import Routed, Router
from qcompile.compiler.steps import Steps, is_dense
from qcompile.compiler.synthesis import Effort
from qcompile.compiler.tidy import tidied
from qcompile.compiler.timing import log_fidelity, schedule
from qcompile.compiler.transpiler import Transpiler
from qcompile.engine.gates import read_gates
from qcompile.engine.meaning import NotUnitaryError

_BY_NETWORKS = "parity networks"
_BY_QISKIT = "Qiskit's level 3"
# Where ours costs no more than this share of Qiskit's first seed, its others need not run: they
# differ by less.
_SAFE_SHARE = 0.78
_MOST_BLOCKS = 64
_GATES_FOR_ALL_SEEDS = 750  # A larger circuit gets fewer of Qiskit's seeds, in proportion.


class Price(NamedTuple):
    """What candidates are ranked by, in order of importance. Lower is better."""

    loss: float  # minus the logarithm of the fidelity or, with no error rates, `gates`
    gates: int  # two-qubit gates, with each on a link counted `LINK_FACTOR` times
    two_qubit_depth: int
    one_qubit: int


class Candidate(NamedTuple):
    """A circuit in the layout's basis, with where each logical qubit starts and ends."""

    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]
    method: str
    cost: Cost
    price: Price


def cheapest(candidates: Iterable[Candidate]) -> Candidate:
    """Return the candidate of the lowest price, and the first of them in a tie."""
    return min(candidates, key=lambda candidate: candidate.price)


class CandidateSearch:
    """Makes and compares the candidates for one circuit on one layout.

    Parameters
    ----------
    circuit
        The circuit, with its measurements and, if it has any fence, no other barrier.
    layout, working
        The whole layout, and the part of it that may be used.
    basis
        The names of the gates that may be used.
    effort, seed
        How hard to search, and the seed of the search.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        layout: nx.Graph,
        working: nx.Graph,
        basis: Sequence[str],
        effort: Effort,
        seed: int,
    ) -> None:
        self._circuit = circuit
        self._layout = layout
        self._working = working
        self._fractional = "rzz" in basis
        self._effort = effort
        self._seed = seed
        self._measured = _final_measurements(circuit)
        if circuit.has_control_flow_op():
            # An rzz inside control flow would escape being folded into the device's range.
            basis = [gate for gate in basis if gate != "rzz"]
        dynamic = self._measured is None or "delay" in circuit.count_ops()
        self._transpiler = Transpiler(
            working, len(layout), basis, dynamic=dynamic, fenced=has_fences(circuit)
        )

    @cached_property
    def _chip(self) -> Chip:
        uses_rzz = self._fractional and has_fixed_rotations(self._segments)
        return Chip(self._working, len(self._layout), uses_rzz)

    @cached_property
    def _steps(self) -> Steps:
        assert self._measured
        return Steps.of(self._circuit).for_outcomes(self._measured.values())

    @cached_property
    def _segments(self) -> list[Segment]:
        return segments_of(without_dense(self._steps))

    @cached_property
    def simplified(self) -> QuantumCircuit | None:
        """The gates that affect the outcomes, not yet routed, each coupling in its cheapest form.

        It is None unless the circuit is unitary but for measurements at its end.
        """
        if not self._measured:
            return None
        qubits = range(self._circuit.num_qubits)
        gates = QuantumCircuit(len(qubits))
        for segment in self._segments:
            as_steps(segment, len(qubits)).append_to(gates, qubits)
        return self._with_measurements(gates, qubits)

    def choose(self) -> tuple[Candidate, Candidate]:
        """Return the best candidate, and the best that Qiskit made of the circuit as written."""
        ours = self._by_networks()
        our_loss = min((candidate.price.loss for candidate in ours), default=math.inf)
        with progress.task("Comparing with Qiskit's level 3"):
            first = self._by_qiskit(self._circuit, self._seed)
            seeds = self._qiskit_seeds(first.cost.two_qubit)
            as_written = [first]
            if our_loss > _SAFE_SHARE * first.price.loss and not self._needs_no_routing(first):
                as_written += [self._by_qiskit(self._circuit, seed) for seed in seeds[1:]]

            # Where Qiskit routes better, it may do better still with the circuit simplified.
            best = cheapest(ours + as_written)
            from_simplified = []
            if self.simplified is not None and (best.price.loss < our_loss or self._has_dense()):
                tries = 1 if self._needs_no_routing(best) else 1 + len(seeds) // 4
                from_simplified = [self._by_qiskit(self.simplified, seed) for seed in seeds[:tries]]
        return cheapest(ours + from_simplified + as_written), cheapest(as_written)

    def _qiskit_seeds(self, two_qubit_gates: int) -> range:
        """Return the seeds that Qiskit may be run with, for a result of about this size."""
        most = self._effort.qiskit_seeds
        affordable = most * _GATES_FOR_ALL_SEEDS // max(two_qubit_gates, 1)
        count = min(most, max(2, affordable))
        return range(self._seed, self._seed + count)

    def _has_dense(self) -> bool:
        return any(map(is_dense, self._steps.items))

    def _needs_no_routing(self, candidate: Candidate) -> bool:
        """Return whether Qiskit embedded the circuit by graph matching, as any seed would."""
        if not self._measured or candidate.start != candidate.end:
            return False
        wires = candidate.start
        for segment in self._segments:
            for low, high in gates_by_pair(segment):
                if not self._working.has_edge(wires[low], wires[high]):
                    return False
        return not self._chip.modules

    def _by_qiskit(self, circuit: QuantumCircuit, seed: int) -> Candidate:
        placed = self._transpiler.placed(circuit, level=3, seed=seed)
        return self._candidate(placed, _BY_QISKIT)

    def _by_networks(self) -> list[Candidate]:
        """Return the candidates made with parity networks: none, where those cannot help."""
        if not self._measured:
            return []
        blocks = [segment for segment in self._segments if isinstance(segment, Block)]
        if len(blocks) > _MOST_BLOCKS or not any(map(gates_by_pair, self._segments)):
            return []
        router = Router(
            self._segments,
            self._chip,
            qubits=self._circuit.num_qubits,
            modules=modules_of(self._circuit),
            effort=self._effort,
            seed=self._seed,
            fractional=self._fractional,
        )
        candidates = []
        for routed in router.candidates():
            candidates += self._translated(routed)
        return candidates

    def _translated(self, routed: Routed) -> list[Candidate]:
        """Put a routed circuit in the basis: where it is and, given error rates, elsewhere too."""
        measured = routed._replace(circuit=self._with_measurements(routed.circuit, routed.end))
        circuit = measured.circuit
        used = _used_wires(circuit)
        is_wide = len(used) > WIDEST_SIMULATED
        if is_wide:  # It will be checked by its parities, which cannot follow blended rotations.
            circuit = self._transpiler.in_place(with_rotations_apart(circuit), 1, self._seed)
        else:
            circuit = self._transpiler.in_place(circuit, 2, self._seed)
        candidates = [self._candidate(routed._replace(circuit=circuit), _BY_NETWORKS)]

        if self._chip.noisy and not is_wide and not self._chip.modules:
            moved = self._moved_by_qiskit(measured, used)
            if moved:
                candidates.append(self._candidate(moved, _BY_NETWORKS))
        return candidates

    def _moved_by_qiskit(self, routed: Routed, used: list[int]) -> Routed | None:
        """Return the circuit on the best wires that Qiskit finds for its shape, in the basis.

        It is None if a logical qubit would end on a wire that was left behind.
        """
        start = routed.start[: self._circuit.num_qubits]
        end = routed.end[: self._circuit.num_qubits]
        wires = used + [wire for wire in start if wire not in used]
        index_of = {wire: index for index, wire in enumerate(wires)}
        if any(wire not in index_of for wire in end):
            return None

        wide = routed.circuit
        narrow = QuantumCircuit(len(wires), wide.num_clbits)
        for instruction in wide.data:
            qubits = [index_of[wide.find_bit(qubit).index] for qubit in instruction.qubits]
            narrow.append(instruction.operation, qubits, instruction.clbits, copy=False)
        moved = self._transpiler.placed(narrow, level=2, seed=self._seed)
        return Routed(
            moved.circuit,
            start=tuple(moved.start[index_of[wire]] for wire in start),
            end=tuple(moved.end[index_of[wire]] for wire in end),
        )

    def _with_measurements(self, gates: QuantumCircuit, end: Sequence[int]) -> QuantumCircuit:
        """Return the gates and then the original's measurements, with qubit q read on `end[q]`."""
        assert self._measured
        circuit = QuantumCircuit(gates.num_qubits, self._circuit.num_clbits).compose(gates)
        circuit.global_phase = 0
        for bit, qubit in sorted(self._measured.items()):
            circuit.measure(end[qubit], bit)
        return circuit

    def _candidate(self, routed: Routed, method: str) -> Candidate:
        """Tidy and price a circuit that is in the basis."""
        circuit = routed.circuit
        if not circuit.has_control_flow_op():
            circuit = tidied(circuit, self._circuit)
        cost = cost_of(circuit, self._layout)
        gates = cost.two_qubit + (LINK_FACTOR - 1) * (cost.link_gates or 0)
        loss = self._loss(circuit, cost.fidelity) or gates
        price = Price(loss, gates, cost.two_qubit_depth, cost.one_qubit)
        count = self._circuit.num_qubits
        return Candidate(circuit, routed.start[:count], routed.end[:count], method, cost, price)

    def _loss(self, circuit: QuantumCircuit, fidelity: float | None) -> float:
        """Return minus the logarithm of the circuit's fidelity, or 0 if it has none."""
        if fidelity is None:
            return 0
        if fidelity == 0:  # It is too small for a float.
            gates, _ = schedule(circuit, self._layout)
            return -log_fidelity(gates, self._layout)
        return -math.log(fidelity)


def _final_measurements(circuit: QuantumCircuit) -> dict[int, int] | None:
    """Return the qubit that each bit reads.

    It is None unless the circuit is unitary but for measurements that may all come last.
    """
    try:
        measured = read_gates(circuit).measured
    except NotUnitaryError:
        return None
    return None if measures_before_a_fence(circuit) else measured


def _used_wires(circuit: QuantumCircuit) -> list[int]:
    qubits = {qubit for instruction in circuit.data for qubit in instruction.qubits}
    return sorted(circuit.find_bit(qubit).index for qubit in qubits)
