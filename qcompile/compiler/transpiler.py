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
from qcompile.compiler.fractional import (
    unfit_rzz_positions,
    with_effective_rzz_errors,
    with_ordinary_gates,
)
from qcompile.compiler.routing import Routed
from qcompile.errors import InputError
from qcompile.layouts.graph import renumbered

_IN_PLACE = {"layout_method": "trivial", "routing_method": "none"}
_LONGEST_QUOTE = 200  # characters of Qiskit's message


class Transpiler:
    """Puts circuits in a layout's basis. Those that it returns are as wide as the layout.

    Parameters
    ----------
    working
        The part of the layout that may be used.
    width
        The number of qubits of the whole layout.
    basis
        The names of the gates that may be used.
    dynamic
        Whether the circuits may have resets, delays or control flow.
    fenced
        Whether they have fences.
    """

    def __init__(
        self, working: nx.Graph, width: int, basis: Sequence[str], *, dynamic: bool, fenced: bool
    ) -> None:
        self._working = working
        self._width = width
        self._basis = basis
        self._fenced = fenced

        graph = with_effective_rzz_errors(working)
        self._target = target_of(graph, width, basis, dynamic)
        # The working qubits alone, numbered from 0.
        compact = renumbered(graph, sorted(working))
        self._compact_target = target_of(compact, len(working), basis, dynamic)

        # SABRE counts couplers as the target's qargs minus its qubits, and panics if that is
        # negative. So a small part of a large chip is shown to it as a chip of its own.
        is_small_part = len(self._target.qargs) < width
        self._placing_target = self._compact_target if is_small_part else self._target
        # The layout's number for each qubit of that target.
        self._wires = sorted(working) if is_small_part else list(range(width))

    def in_place(self, circuit: QuantumCircuit, level: int, seed: int) -> QuantumCircuit:
        """Translate and optimise a circuit that is already routed."""
        translated = self._run(circuit, self._in_place_passes, level, seed)
        return self._without_unfit_rzz(translated, seed)

    def placed(self, circuit: QuantumCircuit, level: int, seed: int) -> Routed:
        """Place, route, translate and optimise a circuit."""
        done = self._run(circuit, partial(self._placing_passes, circuit), level, seed)
        if done.layout:
            start = done.layout.initial_index_layout(filter_ancillas=True)
            end = done.layout.final_index_layout()
        else:
            start = end = range(circuit.num_qubits)
        if done.num_qubits < self._width:
            done = self._widened(done)
        return Routed(
            self._without_unfit_rzz(done, seed),
            start=tuple(self._wires[qubit] for qubit in start),
            end=tuple(self._wires[qubit] for qubit in end),
        )

    def _widened(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Return a circuit for the placing target as one on all the layout's qubits."""
        qubits = QuantumRegister(self._width, "q")
        wide = QuantumCircuit(qubits, circuit.clbits, *circuit.cregs, name=circuit.name)
        return wide.compose(circuit, self._wires[: circuit.num_qubits])

    def _without_unfit_rzz(self, circuit: QuantumCircuit, seed: int) -> QuantumCircuit:
        unfit = unfit_rzz_positions(circuit, self._working)
        if not unfit:
            return circuit
        replaced = with_ordinary_gates(circuit, unfit)
        # A higher level would join the CNOTs into an rzz again.
        return self._run(replaced, self._in_place_passes, level=1, seed=seed)

    def _in_place_passes(self, level: int, seed: int) -> StagedPassManager:
        return _preset(self._target, level, seed, **_IN_PLACE)

    def _placing_passes(self, circuit: QuantumCircuit, level: int, seed: int) -> StagedPassManager:
        passes = _preset(self._placing_target, level, seed)
        if self._fenced:
            # Where it may route, the first stage drops a swap and relabels all that follows, across
            # any barrier.
            passes.init = _preset(self._compact_target, level, seed, **_IN_PLACE).init
        elif self._has_wide_gate_on_left_out_qubits(circuit):
            # The first stage comes before placement, yet it builds a wide gate from what the qubits
            # of those numbers offer.
            passes.init = _preset(self._compact_target, level, seed).init
        return passes

    def _has_wide_gate_on_left_out_qubits(self, circuit: QuantumCircuit) -> bool:
        for instruction in circuit.data:
            if len(instruction.qubits) <= 2 or instruction.name == "barrier":
                continue
            indices = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
            if any(index not in self._working for index in indices):
                return True
        return False

    def _run(
        self,
        circuit: QuantumCircuit,
        passes_for: Callable[[int, int], StagedPassManager],
        level: int,
        seed: int,
    ) -> QuantumCircuit:
        """Run the passes for a level and a seed, and raise Qiskit's refusal as an `InputError`."""
        try:
            try:
                return passes_for(level, seed).run(circuit)
            except TypeError:
                # Above level 1, Qiskit trips over some angles whose parameters cancel.
                return passes_for(1, seed).run(circuit)
        except TranspilerError as error:
            raise InputError(
                f"Qiskit cannot put the circuit in the basis {', '.join(self._basis)}: "
                f"{error.message[:_LONGEST_QUOTE]}"
            ) from error


def _preset(target: Target, level: int, seed: int, **options: str) -> StagedPassManager:
    passes = generate_preset_pass_manager(level, target=target, seed_transpiler=seed, **options)
    passes.scheduling = None  # All that it would do is change the delays' units.
    return passes
