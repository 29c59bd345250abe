"""Lets our synthesis and Qiskit's level 3 compete for one circuit on one layout."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import networkx as nx
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.compiler.basis import tidied
from qcompile.compiler.blocks import (
    Block,
    Segment,
    as_steps,
    has_fixed_rotations,
    pair_weights,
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
from qcompile.compiler.timing import log_fidelity, schedule
from qcompile.compiler.transpiler import Transpiler
from qcompile.engine.gates import read_gates
from qcompile.engine.meaning import NotUnitaryError

# Qiskit's seeds differ by less than this, so with such a lead over one of them the others need not run.
_SAFE_LEAD = 0.78
_MOST_BLOCKS = 64
_GATES_FOR_ALL_SEEDS = 750


class Entry(NamedTuple):
    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]
    method: str
    cost: Cost
    price: tuple[float, ...]


def _final_measurements(circuit: QuantumCircuit) -> dict[int, int] | None:
    """The qubit that each bit reads, if the circuit is unitary but for measurements that may all come last."""
    try:
        measured = read_gates(circuit).measured
    except NotUnitaryError:
        return None
    return None if measures_before_a_fence(circuit) else measured


class Contest:
    def __init__(
        self,
        circuit: QuantumCircuit,
        layout: nx.Graph,
        working: nx.Graph,
        basis: Sequence[str],
        effort: Effort,
        seed: int,
    ) -> None:
        """`circuit` has its measurements and, if it has any fence, no other barrier."""
        self._circuit, self._layout, self._basis, self._effort, self._seed = (
            circuit,
            layout,
            basis,
            effort,
            seed,
        )
        self._working = working
        self._measured = _final_measurements(circuit)
        # An rzz inside control flow would escape being folded into the device's range.
        gates = [gate for gate in basis if gate != "rzz" or not circuit.has_control_flow_op()]
        dynamic = self._measured is None or "delay" in circuit.count_ops()
        self._qiskit = Transpiler(
            working, len(layout), gates, dynamic=dynamic, fenced=has_fences(circuit)
        )

    @cached_property
    def _chip(self) -> Chip:
        fractional = "rzz" in self._basis and has_fixed_rotations(self._segments)
        return Chip(self._working, len(self._layout), fractional)

    @cached_property
    def _steps(self) -> Steps:
        assert self._measured
        return Steps.of(self._circuit).for_outcomes(self._measured.values())

    @cached_property
    def _segments(self) -> list[Segment]:
        return segments_of(without_dense(self._steps))

    @cached_property
    def plain(self) -> QuantumCircuit | None:
        """The gates that affect the outcomes, each coupling in its cheapest form."""
        if not self._measured:
            return None
        circuit = QuantumCircuit(self._circuit.num_qubits)
        for segment in self._segments:
            as_steps(segment, circuit.num_qubits).append_to(circuit, range(circuit.num_qubits))
        return self._with_measurements(circuit, range(circuit.num_qubits))

    def _with_measurements(self, gates: QuantumCircuit, end: Sequence[int]) -> QuantumCircuit:
        assert self._measured
        circuit = QuantumCircuit(gates.num_qubits, self._circuit.num_clbits).compose(gates)
        circuit.global_phase = 0
        for bit, qubit in sorted(self._measured.items()):
            circuit.measure(end[qubit], bit)
        return circuit

    def _entry(
        self, circuit: QuantumCircuit, start: Sequence[int], end: Sequence[int], method: str
    ) -> Entry:
        count = self._circuit.num_qubits
        circuit = circuit if circuit.has_control_flow_op() else tidied(circuit, self._circuit)
        cost = cost_of(circuit, self._layout)
        gates = cost.two_qubit + (LINK_FACTOR - 1) * (cost.link_gates or 0)
        loss = -math.log(cost.fidelity) if cost.fidelity else 0
        if cost.fidelity == 0:  # It is too small for a float.
            loss = -log_fidelity(schedule(circuit, self._layout)[0], self._layout)
        price = loss or gates, gates, cost.two_qubit_depth, cost.one_qubit
        return Entry(circuit, tuple(start[:count]), tuple(end[:count]), method, cost, price)

    def _by_qiskit(self, circuit: QuantumCircuit, seed: int) -> Entry:
        done = self._qiskit.placed(circuit, 3, seed)
        return self._entry(done.circuit, done.start, done.end, "Qiskit's level 3")

    def _finished(self, routed: Routed) -> list[Entry]:
        """In the basis: where it stands and, with error rates, on the best place that Qiskit finds for its shape."""
        circuit, method = self._with_measurements(routed.circuit, routed.end), "parity networks"
        used = sorted(
            {
                circuit.find_bit(qubit).index
                for instruction in circuit.data
                for qubit in instruction.qubits
            }
        )
        wide = len(used) > WIDEST_SIMULATED
        source = with_rotations_apart(circuit) if wide else circuit
        done = self._qiskit.in_place(source, 1 if wide else 2, self._seed)
        entries = [self._entry(done, routed.start, routed.end, method)]
        if self._chip.noisy and not wide and not self._chip.modules:
            idle = [wire for wire in routed.start[: self._circuit.num_qubits] if wire not in used]
            narrow = QuantumCircuit(len(used + idle), circuit.num_clbits)
            for instruction in circuit.data:
                narrow.append(
                    instruction.operation,
                    [used.index(circuit.find_bit(q).index) for q in instruction.qubits],
                    instruction.clbits,
                    copy=False,
                )
            moved = self._qiskit.placed(narrow, 2, self._seed)
            start = dict(zip(used + idle, moved.start, strict=True))
            end = dict(zip(used + idle, moved.end, strict=True))
            count = self._circuit.num_qubits
            if all(wire in end for wire in routed.end[:count]):
                entries.append(
                    self._entry(
                        moved.circuit,
                        [start[w] for w in routed.start[:count]],
                        [end[w] for w in routed.end[:count]],
                        method,
                    )
                )
        return entries

    def _ours(self) -> list[Entry]:
        if not self._measured:
            return []
        blocks, modules = (
            sum(isinstance(segment, Block) for segment in self._segments),
            modules_of(self._circuit),
        )
        if blocks > _MOST_BLOCKS or not any(map(pair_weights, self._segments)):
            return []
        router = Router(
            self._segments,
            self._circuit.num_qubits,
            0,
            self._chip,
            modules,
            self._effort,
            self._seed,
            "rzz" in self._basis,
        )
        return [entry for routed in router.candidates() for entry in self._finished(routed)]

    def winner(self) -> tuple[Entry, Entry]:
        """The best entry, and the best that Qiskit made of the circuit as written."""
        entries = self._ours()
        lead = min((entry.price[0] for entry in entries), default=float("inf"))
        with progress.task("Comparing with Qiskit's level 3"):
            theirs = [self._by_qiskit(self._circuit, self._seed)]
            size = max(theirs[0].cost.two_qubit, 1)
            seeds = range(
                self._seed,
                self._seed
                + max(
                    2,
                    min(
                        self._effort.qiskit_seeds,
                        self._effort.qiskit_seeds * _GATES_FOR_ALL_SEEDS // size,
                    ),
                ),
            )
            seeds = seeds[: self._effort.qiskit_seeds]
            if lead > _SAFE_LEAD * theirs[0].price[0] and not self._needs_no_routing(theirs[0]):
                theirs += [self._by_qiskit(self._circuit, seed) for seed in seeds[1:]]
            best = min(entries + theirs, key=lambda entry: entry.price)
            if self.plain is not None and (best.price[0] < lead or self._has_dense):
                entries += [
                    self._by_qiskit(self.plain, seed)
                    for seed in seeds[: 1 if self._needs_no_routing(best) else 1 + len(seeds) // 4]
                ]
        return min(entries + theirs, key=lambda entry: entry.price), min(
            theirs, key=lambda entry: entry.price
        )

    @property
    def _has_dense(self) -> bool:
        return any(map(is_dense, self._steps.items))

    def _needs_no_routing(self, entry: Entry) -> bool:
        """Then Qiskit embedded the circuit by graph matching, and its other seeds would do the same."""
        if not self._measured or entry.start != entry.end:
            return False
        pairs = (pair for segment in self._segments for pair in pair_weights(segment))
        return (
            all(
                self._chip.graph.has_edge(entry.start[low], entry.start[high])
                for low, high in pairs
            )
            and not self._chip.modules
        )
