"""`compile_circuit`: the one call that compiles, checks and caches."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx
import qiskit
from qiskit import QuantumCircuit

from qcompile import __version__, progress
from qcompile.compiler import causes
from qcompile.compiler.basis import basis_of, tidied
from qcompile.compiler.check import (
    CheckError,
    Verdict,
    check_fences,
    check_outcomes,
    device_fault,
    require_supported,
)
from qcompile.compiler.contest import Contest
from qcompile.compiler.cost import Cost, cost_of, is_dense_unitary, modules_of
from qcompile.compiler.delays import with_delays_in_ticks
from qcompile.compiler.dense import WIDEST_FITTED
from qcompile.compiler.fences import with_only_fences
from qcompile.compiler.synthesis import EFFORTS
from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.gates import measures
from qcompile.engine.meaning import NotUnitaryError, unambiguous
from qcompile.engine.rewriting import with_parameters
from qcompile.errors import InputError, RunError, unknown, whole_number
from qcompile.layouts.graph import to_document, working_part
from qcompile.layouts.load import LayoutLike, load_layout
from qcompile.machine import cache_folder
from qcompile.store.files import Store
from qcompile.store.keys import key_of

_CACHE_FORMAT = 2  # Raise it whenever the same request should compile to other gates.


@dataclass(frozen=True)
class Result:
    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]
    method: str
    cost: Cost
    qiskit: Cost
    verdict: Verdict


class Compiled:
    """A circuit compiled for a layout.

    `circuit` is on the layout's qubits and has the original's outcome distribution. `cost` counts it, `written` counts
    the original, and `qiskit` is the cost of Qiskit's level 3. `checked` says whether the outcomes were checked, and
    `reason` how, or why not. Logical qubit q starts on `placement[q]` and ends on `final_placement[q]`.

    A dense unitary on more than five qubits is counted by formula until `circuit` is read.
    """

    def __init__(
        self,
        original: QuantumCircuit,
        layout: nx.Graph,
        basis: tuple[str, ...],
        make: Callable[[], Result],
    ) -> None:
        self.original, self.layout, self.basis, self._make = original, layout, basis, make
        self.written = cost_of(original)
        self._result = None if _widest_unitary(original) > WIDEST_FITTED else make()

    def __repr__(self) -> str:
        return f"<Compiled for {self.layout.name}: {self.cost}>"

    @property
    def _made(self) -> Result:
        self._result = self._result or self._make()
        return self._result

    @property
    def circuit(self) -> QuantumCircuit:
        return self._made.circuit

    @property
    def placement(self) -> tuple[int, ...]:
        return self._made.start

    @property
    def final_placement(self) -> tuple[int, ...]:
        return self._made.end

    @property
    def cost(self) -> Cost:
        return (
            self._result.cost
            if self._result
            else replace(self.written, two_qubit=causes.unrouted_gates(self.original))
        )

    @property
    def qiskit(self) -> Cost | None:
        return self._result.qiskit if self._result else None

    @property
    def method(self) -> str:
        return self._result.method if self._result else "formula"

    @property
    def checked(self) -> bool:
        return bool(self._result and self._result.verdict.checked)

    @property
    def reason(self) -> str:
        return (
            self._result.verdict.reason
            if self._result
            else "a large dense unitary was counted by formula, with full coupling"
        )

    @property
    def by_cause(self) -> dict[str, dict[str, int]]:
        return causes.split_by_cause(self.original, self.cost)

    @cached_property
    def lower_bound(self) -> int | None:
        """None where gates cancelled between blocks, so that the bound's premise fails."""
        bound = causes.lower_bound(self.original, "rzz" in self.basis)
        return bound if bound is not None and bound <= self.cost.two_qubit else None

    def summary(self) -> dict[str, Any]:
        placements = (
            {"placement": list(self.placement), "final_placement": list(self.final_placement)}
            if self._result
            else {}
        )
        return {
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
            **placements,
        }


def _widest_unitary(circuit: QuantumCircuit) -> int:
    return max((len(item.qubits) for item in circuit.data if is_dense_unitary(item)), default=0)


def compile_circuit(
    circuit: QuantumCircuit,
    layout: LayoutLike,
    *,
    effort: str = "quick",
    basis: Sequence[str] | str | None = None,
    seed: int = 0,
) -> Compiled:
    """Compile any Qiskit circuit for a layout, with its parameters kept symbolic.

    `layout` is a networkx graph on 0…N−1, a file, a device's name, or a name such as "grid:4x5". `effort` is "quick" or
    "thorough". The basis is the device's, else cz, rz, sx and x; add "rzz" for fractional gates. A circuit with no
    measurement is measured whole. Nothing crosses a delay, or a barrier that more than measurements follow. Results
    are cached on disk.
    """
    if not isinstance(circuit, QuantumCircuit) or not circuit.num_qubits:
        raise InputError(
            f"the circuit must be a QuantumCircuit with at least one qubit, not {circuit!r}"
        )
    if effort not in EFFORTS:
        raise unknown("effort", effort, ["quick", "thorough"])
    graph, seed = load_layout(layout), whole_number("the seed", seed, least=0)
    gates, working, original = (
        basis_of(graph, basis),
        working_part(graph, circuit.num_qubits),
        circuit.copy(),
    )
    measured = _as_compiled(original, graph)

    def make() -> Result:
        cache, key = Store(cache_folder()), _cache_key(measured, graph, gates, effort, seed)
        if not (result := key and _cached(cache, key, measured)):
            with progress.task(f"Compiling for {graph.name}"):
                result = _compiled(measured, graph, working, gates, effort, seed)
            if key:
                with suppress(RunError):  # A cache that cannot be written only costs time.
                    _keep(cache, key, result)
        return result

    return Compiled(original, graph, gates, make)


def _as_compiled(circuit: QuantumCircuit, graph: nx.Graph) -> QuantumCircuit:
    """The circuit as the contest, the check and the cache's key all read it."""
    plain = unambiguous(circuit)
    measured = plain if measures(plain) else _measured_whole(plain)
    require_supported(measured, graph)
    return with_delays_in_ticks(with_only_fences(measured), graph)


def _measured_whole(circuit: QuantumCircuit) -> QuantumCircuit:
    measured = QuantumCircuit(circuit.num_qubits, name=circuit.name, metadata=circuit.metadata)
    for instruction in circuit.data:
        measured.append(
            instruction.operation,
            [circuit.find_bit(qubit).index for qubit in instruction.qubits],
            copy=False,
        )
    measured.measure_all()
    return measured


def _compiled(
    circuit: QuantumCircuit,
    graph: nx.Graph,
    working: nx.Graph,
    basis: tuple[str, ...],
    effort: str,
    seed: int,
) -> Result:
    contest = Contest(circuit, graph, working, basis, EFFORTS[effort], seed)
    best, theirs = contest.winner()
    if fault := device_fault(best.circuit, working, basis):
        raise CheckError(fault)
    check_fences(circuit, best.circuit)
    with progress.task("Checking the compiled circuit"):
        verdict = check_outcomes(
            circuit, best.circuit, contest.plain, best.end, decisive=best.method != theirs.method
        )
    return Result(best.circuit, best.start, best.end, best.method, best.cost, theirs.cost, verdict)


def _cache_key(
    circuit: QuantumCircuit, graph: nx.Graph, basis: tuple[str, ...], effort: str, seed: int
) -> str | None:
    if (
        circuit.has_control_flow_op()
    ):  # Its conditions could not be tied to another circuit's registers.
        return None
    try:
        gates = fingerprint(circuit)
    except NotUnitaryError:
        return None
    return key_of(
        gates=gates,
        qubits=circuit.num_qubits,
        modules=modules_of(circuit),
        layout=to_document(graph),
        basis=basis,
        angles=[
            str(value) for item in circuit.data if item.is_parameterized() for value in item.params
        ],
        names=[parameter.name for parameter in circuit.parameters],
        effort=effort,
        seed=seed,
        format=_CACHE_FORMAT,
        versions=[__version__, qiskit.__version__],
    )


def _keep(cache: Store, key: str, result: Result) -> None:
    cache.write_circuit(result.circuit, "compiled", f"{key}.qpy")
    facts = {name: asdict(getattr(result, name)) for name in ("cost", "qiskit", "verdict")}
    document = {
        "start": result.start,
        "end": result.end,
        "method": result.method,
        "gates": fingerprint(result.circuit),
    }
    cache.write_json(facts | document, "compiled", f"{key}.json")


def _cached(cache: Store, key: str, original: QuantumCircuit) -> Result | None:
    """The circuit that was checked, if it is still whole, with this circuit's own parameters and registers."""
    try:
        facts, stored = (
            cache.read_json("compiled", f"{key}.json"),
            cache.read_circuit("compiled", f"{key}.qpy"),
        )
    except RunError:
        return None
    if fingerprint(stored) != facts["gates"]:
        return None
    return Result(
        with_parts_of(original, stored),
        tuple(facts["start"]),
        tuple(facts["end"]),
        facts["method"],
        Cost(**facts["cost"]),
        Cost(**facts["qiskit"]),
        Verdict(**facts["verdict"]),
    )


def with_parts_of(original: QuantumCircuit, stored: QuantumCircuit) -> QuantumCircuit:
    by_name = {parameter.name: parameter for parameter in original.parameters}
    return tidied(
        with_parameters(stored, [by_name[old.name] for old in stored.parameters]), original
    )
