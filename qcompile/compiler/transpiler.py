"""Qiskit's preset passes, run for the working part of a layout."""

from collections.abc import Callable, Sequence
from functools import partial

import networkx as nx
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.transpiler import (
    StagedPassManager,
    Target,
    TranspilerError,
    generate_preset_pass_manager,
)

from qcompile.compiler.basis import target_of
from qcompile.compiler.fractional import unfit_rzz_positions, with_ordinary_gates, with_rzz_as_made
from qcompile.compiler.routing import Routed
from qcompile.errors import InputError
from qcompile.layouts.graph import renumbered

_IN_PLACE = {"layout_method": "trivial", "routing_method": "none"}


class Transpiler:
    """Puts circuits in a layout's basis. Those that it returns are as wide as the layout."""

    def __init__(
        self, working: nx.Graph, width: int, basis: Sequence[str], *, dynamic: bool, fenced: bool
    ) -> None:
        """`working` is part of a layout of `width` qubits. The flags say what the circuits may hold."""
        self._working, self._width, self._basis, self._fenced = working, width, basis, fenced
        priced = with_rzz_as_made(working)
        self._target = target_of(priced, width, basis, dynamic)
        self._compact_target = target_of(
            renumbered(priced, sorted(working)), len(working), basis, dynamic
        )
        self._placing_target = self._target
        self._wires = list(range(width))  # the layout's number for each qubit of the placing target
        # Sabre counts couplers as the target's qargs minus its qubits, and panics if that is negative. So a small part
        # of a large chip is shown to it as a chip of its own.
        if len(self._target.qargs) < width:
            self._wires = sorted(working)
            self._placing_target = self._compact_target

    def in_place(self, circuit: QuantumCircuit, level: int, seed: int) -> QuantumCircuit:
        """Translate and optimise a circuit that is already routed."""
        translated = self._run(circuit, self._in_place_passes, level, seed)
        return self._without_unfit_rzz(translated, seed)

    def placed(self, circuit: QuantumCircuit, level: int, seed: int) -> Routed:
        """Place, route, translate and optimise a circuit."""
        done = self._run(circuit, partial(self._placing_passes, circuit), level, seed)
        start = done.layout.initial_index_layout(True) if done.layout else range(circuit.num_qubits)
        end = done.layout.final_index_layout() if done.layout else start
        if done.num_qubits < self._width:
            done = self._widened(done)
        return Routed(
            self._without_unfit_rzz(done, seed),
            tuple(self._wires[qubit] for qubit in start),
            tuple(self._wires[qubit] for qubit in end),
        )

    def _widened(self, circuit: QuantumCircuit) -> QuantumCircuit:
        wide = QuantumCircuit(
            QuantumRegister(self._width, "q"), circuit.clbits, *circuit.cregs, name=circuit.name
        )
        return wide.compose(circuit, self._wires[: circuit.num_qubits])

    def _without_unfit_rzz(self, circuit: QuantumCircuit, seed: int) -> QuantumCircuit:
        unfit = unfit_rzz_positions(circuit, self._working)
        if not unfit:
            return circuit
        # A higher level would join the CNOTs into an rzz again.
        return self._run(with_ordinary_gates(circuit, unfit), self._in_place_passes, 1, seed)

    def _in_place_passes(self, level: int, seed: int) -> StagedPassManager:
        return _preset(self._target, level, seed, **_IN_PLACE)

    def _placing_passes(self, circuit: QuantumCircuit, level: int, seed: int) -> StagedPassManager:
        passes = _preset(self._placing_target, level, seed)
        if self._fenced:
            # Where it may route, the first stage drops a swap and relabels all that follows, across any barrier.
            passes.init = _preset(self._compact_target, level, seed, **_IN_PLACE).init
        elif self._has_wide_gate_on_left_out_qubits(circuit):
            # That stage comes before placement, yet it builds a wide gate from what the qubits of those numbers offer.
            passes.init = _preset(self._compact_target, level, seed).init
        return passes

    def _has_wide_gate_on_left_out_qubits(self, circuit: QuantumCircuit) -> bool:
        wide = [item for item in circuit.data if len(item.qubits) > 2 and item.name != "barrier"]
        return any(
            circuit.find_bit(qubit).index not in self._working
            for item in wide
            for qubit in item.qubits
        )

    def _run(
        self,
        circuit: QuantumCircuit,
        passes_for: Callable[[int, int], StagedPassManager],
        level: int,
        seed: int,
    ) -> QuantumCircuit:
        try:
            try:
                return passes_for(level, seed).run(circuit)
            except (
                TypeError
            ):  # Above level 1, Qiskit trips over some angles whose parameters cancel.
                return passes_for(1, seed).run(circuit)
        except TranspilerError as error:
            raise InputError(
                f"Qiskit cannot put the circuit in the basis {', '.join(self._basis)}: {error.message[:200]}"
            ) from error


def _preset(target: Target, level: int, seed: int, **options: str) -> StagedPassManager:
    passes = generate_preset_pass_manager(level, target=target, seed_transpiler=seed, **options)
    passes.scheduling = None  # All that it would do is change the delays' units.
    return passes
