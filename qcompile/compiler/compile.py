"""`compile_circuit`: the one call that compiles, checks and caches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

import networkx as nx
from qiskit import QuantumCircuit

from qcompile import progress
from qcompile.compiler import causes
from qcompile.compiler.basis import basis_of
from qcompile.compiler.cache import CheckedCircuit, cache_key, read_cached, write_cached
from qcompile.compiler.candidates import CandidateSearch
from qcompile.compiler.check import (
    CheckError,
    check_fences,
    check_outcomes,
    device_fault,
    require_supported,
)
from qcompile.compiler.cost import Cost, cost_of, is_dense_unitary
from qcompile.compiler.delays import with_delays_in_ticks
from qcompile.compiler.dense import WIDEST_FITTED
from qcompile.compiler.fences import with_only_fences
from qcompile.compiler.synthesis import EFFORTS
from qcompile.engine.gates import measures
from qcompile.engine.meaning import unambiguous
from qcompile.errors import InputError, RunError, unknown, whole_number
from qcompile.layouts.graph import working_part
from qcompile.layouts.load import LayoutLike, load_layout
from qcompile.machine import cache_folder
from qcompile.store.files import Store


class Compiled:
    """A circuit compiled for a layout, with its costs. `compile_circuit` returns one.

    A circuit with a dense unitary on more than five qubits is not compiled until `circuit` or a
    placement is read. Until then its gates are counted by formula, with full coupling.

    Attributes
    ----------
    circuit : QuantumCircuit
        The compiled circuit, on all the layout's qubits. It has the original's outcome
        distribution, but is not the same operator, and lacks any parameter that cannot change the
        outcomes.
    original : QuantumCircuit
        A copy of the circuit as it was given.
    layout : networkx.Graph
        The layout that it is compiled for.
    basis : tuple of str
        The names of the gates that it may use.
    placement, final_placement : tuple of int
        The physical qubit on which each logical one starts, and on which it ends.
    cost : Cost
        The cost of the compiled circuit.
    written : Cost
        The cost of the original, as written.
    qiskit : Cost or None
        The cost of the best that Qiskit's level 3 made of the original.
    by_cause : dict
        The gates of each of the original's stages, and those that routing added.
    lower_bound : int or None
        A bound on the two-qubit gates, for a compiler that treats each block by itself.
    method : str
        What made the circuit: "parity networks" or "Qiskit's level 3", or else "formula".
    checked : bool
        Whether its outcomes were checked against the original's.
    reason : str
        How they were checked, or why they could not be.

    Examples
    --------
    >>> import qcompile
    >>> from qiskit import QuantumCircuit
    >>> bell = QuantumCircuit(2)
    >>> _ = bell.h(0)
    >>> _ = bell.cx(0, 1)
    >>> compiled = qcompile.compile_circuit(bell, "line:2")
    >>> compiled
    <Compiled for line:2: 1 two-qubit gate (Qiskit: 1), checked>
    >>> sorted(compiled.placement)
    [0, 1]
    """

    def __init__(
        self,
        original: QuantumCircuit,
        layout: nx.Graph,
        basis: tuple[str, ...],
        make: Callable[[], CheckedCircuit],
    ) -> None:
        self.original = original
        self.layout = layout
        self.basis = basis
        self.written = cost_of(original)
        self._make = make
        self._result = None if _widest_unitary(original) > WIDEST_FITTED else make()

    def __repr__(self) -> str:
        count = self.cost.two_qubit
        gates = "1 two-qubit gate" if count == 1 else f"{count} two-qubit gates"
        source = f"Qiskit: {self.qiskit.two_qubit}" if self.qiskit else "by formula"
        status = "checked" if self.checked else "not checked"
        return f"<Compiled for {self.layout.name}: {gates} ({source}), {status}>"

    def _made(self) -> CheckedCircuit:
        """Return the result, compiling now if that was put off."""
        if self._result is None:
            self._result = self._make()
        return self._result

    @property
    def circuit(self) -> QuantumCircuit:
        """The compiled circuit, on all the layout's qubits."""
        return self._made().circuit

    @property
    def placement(self) -> tuple[int, ...]:
        """The physical qubit on which each logical one starts."""
        return self._made().start

    @property
    def final_placement(self) -> tuple[int, ...]:
        """The physical qubit on which each logical one ends, and is measured."""
        return self._made().end

    @property
    def cost(self) -> Cost:
        """The cost of the compiled circuit."""
        if self._result is None:
            return replace(self.written, two_qubit=causes.unrouted_gates(self.original))
        return self._result.cost

    @property
    def qiskit(self) -> Cost | None:
        """The cost of Qiskit's level 3, or None while the gates are counted by formula."""
        return self._result.qiskit if self._result else None

    @property
    def method(self) -> str:
        """What made the circuit, or "formula" if nothing has yet."""
        return self._result.method if self._result else "formula"

    @property
    def checked(self) -> bool:
        """Whether the outcomes were checked against the original's."""
        return self._result is not None and self._result.verdict.checked

    @property
    def reason(self) -> str:
        """How the outcomes were checked, or why they could not be."""
        if self._result is None:
            return "a large dense unitary was counted by formula, with full coupling"
        return self._result.verdict.reason

    @property
    def by_cause(self) -> dict[str, causes.StageGates]:
        """The gates of each stage and of "routing", as written and as compiled."""
        return causes.split_by_cause(self.original, self.cost)

    @cached_property
    def lower_bound(self) -> int | None:
        """A bound on the two-qubit gates, for a compiler that treats each block by itself.

        It is None where gates cancelled between blocks, so that its premise fails, and for a
        circuit that is not unitary.
        """
        bound = causes.lower_bound(self.original, fractional="rzz" in self.basis)
        if bound is None or bound > self.cost.two_qubit:
            return None
        return bound

    def summary(self) -> dict[str, Any]:
        """Return the attributes other than circuits as JSON values, with the layout by name."""
        summary: dict[str, Any] = {
            "layout": self.layout.name,
            "basis": list(self.basis),
            "cost": asdict(self.cost),
            "written": asdict(self.written),
            "qiskit": asdict(self.qiskit) if self.qiskit else None,
            "lower_bound": self.lower_bound,
            "by_cause": self.by_cause,
            "method": self.method,
            "checked": self.checked,
            "reason": self.reason,
        }
        if self._result:
            summary["placement"] = list(self.placement)
            summary["final_placement"] = list(self.final_placement)
        return summary


def compile_circuit(
    circuit: QuantumCircuit,
    layout: LayoutLike,
    *,
    effort: str = "quick",
    basis: Sequence[str] | str | None = None,
    seed: int = 0,
) -> Compiled:
    """Compile any Qiskit circuit for a layout, with its parameters kept symbolic.

    Blocks of ZZ couplings become parity networks, and the result is compared with Qiskit's level
    3. The better is checked against the original, and cached on disk.

    Parameters
    ----------
    circuit : QuantumCircuit
        The circuit, which is not changed. One with no measurement is measured whole. No gate
        crosses a delay, or a barrier that more than measurements follow.
    layout : str, path, networkx.Graph, or a Qiskit backend, target or coupling map
        The chip: a name such as "grid:4x5", an IBM device's name, a file, or a graph on 0…N−1.
    effort : {"quick", "thorough"}, default "quick"
        How hard to search. "thorough" expands twelve times as many states.
    basis : str or sequence of str, optional
        The gates to use. The default is the layout's own, else cz, rz, sx and x. "cx" or "ecr"
        changes the two-qubit gate, and "rzz" adds fractional gates.
    seed : int, default 0
        The seed of the search. The same one gives the same circuit with any number of threads.

    Returns
    -------
    Compiled
        The compiled circuit, with its placement and costs.

    Raises
    ------
    InputError
        If an argument is not valid, if the circuit does not fit the layout, or if it has an
        operation that the layout's device lacks.
    RunError
        If the compiled circuit fails its check, which is a bug in the compiler.

    Examples
    --------
    Three qubits that all interact need routing on a line, which takes Qiskit more gates.

    >>> import qcompile
    >>> circuit = qcompile.reservoir_circuit([3], theta_j=1.0)
    >>> compiled = qcompile.compile_circuit(circuit, "line:3")
    >>> compiled.cost.two_qubit < compiled.qiskit.two_qubit
    True
    >>> compiled.checked
    True
    >>> sorted(compiled.circuit.count_ops())
    ['cz', 'measure', 'rz', 'sx']
    """
    if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
        raise InputError(
            f"the circuit must be a QuantumCircuit with at least one qubit, not {circuit!r}"
        )
    if effort not in EFFORTS:
        raise unknown("effort", effort, list(EFFORTS))
    graph = load_layout(layout)
    seed = whole_number("the seed", seed, least=0)
    gates = basis_of(graph, basis)
    working = working_part(graph, circuit.num_qubits)
    original = circuit.copy()
    prepared = _prepared(original, graph)
    make = partial(_cached_or_compiled, prepared, graph, working, gates, effort, seed)
    return Compiled(original, graph, gates, make)


def _widest_unitary(circuit: QuantumCircuit) -> int:
    widths = [len(item.qubits) for item in circuit.data if is_dense_unitary(item)]
    return max(widths, default=0)


def _prepared(circuit: QuantumCircuit, graph: nx.Graph) -> QuantumCircuit:
    """Return the circuit as the search, the check and the cache's key all read it."""
    circuit = unambiguous(circuit)
    if not measures(circuit):
        circuit = _measured_whole(circuit)
    require_supported(circuit, graph)
    return with_delays_in_ticks(with_only_fences(circuit), graph)


def _measured_whole(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy that measures every qubit, and has no classical bits but those."""
    measured = QuantumCircuit(circuit.num_qubits, name=circuit.name, metadata=circuit.metadata)
    for instruction in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        measured.append(instruction.operation, qubits, copy=False)
    measured.measure_all()
    return measured


def _cached_or_compiled(
    circuit: QuantumCircuit,
    graph: nx.Graph,
    working: nx.Graph,
    basis: tuple[str, ...],
    effort: str,
    seed: int,
) -> CheckedCircuit:
    cache = Store(cache_folder())
    key = cache_key(circuit, graph, basis, effort, seed)
    cached = read_cached(cache, key, circuit) if key else None
    if cached:
        return cached
    with progress.task(f"Compiling for {graph.name}"):
        search = CandidateSearch(circuit, graph, working, basis, EFFORTS[effort], seed)
        result = _best_checked(search, circuit, working, basis)
    if key:
        with suppress(RunError):  # A cache that cannot be written only costs time.
            write_cached(cache, key, result)
    return result


def _best_checked(
    search: CandidateSearch, circuit: QuantumCircuit, working: nx.Graph, basis: tuple[str, ...]
) -> CheckedCircuit:
    """Return the search's best candidate, or raise `CheckError` if it is wrong."""
    best, by_qiskit = search.choose()
    fault = device_fault(best.circuit, working, basis)
    if fault:
        raise CheckError(fault)
    check_fences(circuit, best.circuit)
    is_ours = best.method != by_qiskit.method
    with progress.task("Checking the compiled circuit"):
        verdict = check_outcomes(
            circuit, best.circuit, search.simplified, best.end, decisive=is_ours
        )
    return CheckedCircuit(
        circuit=best.circuit,
        start=best.start,
        end=best.end,
        method=best.method,
        cost=best.cost,
        qiskit=by_qiskit.cost,
        verdict=verdict,
    )
