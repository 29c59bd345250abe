"""A chip that a backend runs on, and a circuit made ready for it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.gates import read_gates
from qcompile.errors import InputError

if TYPE_CHECKING:
    import networkx as nx

DEFAULT_SHOTS = 1024
USUAL_REP_DELAY = 250e-6
LONGEST_REP_DELAY = 0.01  # Above any device's, and below any delay in µs or ms.


@dataclass(frozen=True)
class Options:
    """The spec's [run] keys that shape how a backend runs a circuit."""

    qubits: tuple[int, ...] | None = None  # physical qubits that the circuit must stay on
    effort: str = "quick"
    fractional: bool = False
    dynamical_decoupling: bool = False
    twirling: bool = False
    rows_per_job: int | None = None
    repeat: int = 0  # Another number makes another acquisition of the same thing.
    rep_delay: float | None = None  # seconds between shots, in place of the device's default
    instance: str | None = None  # the name or CRN of the IBM instance that pays

    def for_compiling(self) -> "Options":
        """Only those that decide the compiled circuit."""
        return Options(self.qubits, self.effort, self.fractional)


@dataclass(frozen=True)
class Device:
    layout: "nx.Graph"
    noisy: bool = True  # False for a layout that is only compiled for
    rep_delay: float = USUAL_REP_DELAY  # seconds between shots
    rep_delay_range: tuple[float, float] | None = None  # as a live device gives it

    @property
    def name(self) -> str:
        return str(self.layout.name)

    def to_json(self) -> dict[str, Any]:
        from qcompile.layouts.graph import to_document

        return {
            "layout": to_document(self.layout),
            "noisy": self.noisy,
            "rep_delay": self.rep_delay,
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Device":
        from qcompile.layouts.files import from_document

        return cls(
            from_document(document["layout"], document["layout"]["name"]),
            document["noisy"],
            document["rep_delay"],
        )

    def require_rep_delay(self, rep_delay: float | None) -> None:
        """Raise `InputError` if the device is known not to take this pause between shots."""
        from qcompile.backends.fleet import family_of

        family = family_of(self.name)
        allowed = self.rep_delay_range or (family and family.rep_delay_range)
        if (
            rep_delay is not None
            and allowed
            and not round(allowed[0], 9) <= rep_delay <= round(allowed[1], 9)
        ):
            raise InputError(
                f"run.rep_delay is {rep_delay:g} seconds, and {self.name} (run.backend) takes {allowed[0]:g} to "
                f"{allowed[1]:g}: choose a delay in that range"
            )

    def require_fits(self, circuit: QuantumCircuit, options: Options) -> "nx.Graph":
        """The layout that the circuit may use."""
        from qcompile.layouts.graph import confined, working_part

        layout = confined(self.layout, list(options.qubits)) if options.qubits else self.layout
        allowed = len(set(options.qubits or layout))
        if allowed < min(circuit.num_qubits, len(layout)):
            raise InputError(
                f"the circuit has {circuit.num_qubits} qubits, and run.qubits allows {allowed} of {self.layout.name}: "
                "list more qubits, or choose a smaller circuit"
            )
        working_part(layout, circuit.num_qubits)
        return layout


class Origin(NamedTuple):
    """What tells the circuit that was compiled from any other."""

    fingerprint: str
    parameters: tuple[str, ...]  # Values find their way into the compiled circuit by these names.

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> "Origin":
        """The origin of whatever is compiled from this circuit."""
        return cls(fingerprint(circuit), tuple(parameter.name for parameter in circuit.parameters))


@dataclass(frozen=True)
class Prepared:
    """The circuit that really runs. Its parameters are some of the logical circuit's."""

    circuit: QuantumCircuit
    device: Device | None = None
    placement: tuple[int, ...] | None = None  # where each logical qubit starts
    origin: Origin | None = (
        None  # None for a circuit compiled elsewhere, whose maker vouches for it
    )
    options: Options = Options()  # those that it was compiled with

    def stands_for(self, circuit: QuantumCircuit) -> bool:
        """Whether this is a compilation of that circuit, as far as is known."""
        return self.origin is None or self.origin == Origin.of(circuit)

    def read_qubits(self) -> dict[int, int]:
        """The physical qubit that each classical bit reads."""
        return read_gates(self.circuit).measured

    def bit_flip_rates(self) -> np.ndarray:
        """Each classical bit's chance of being misread."""
        from qcompile.backends.pruning import Pruned

        assert self.device
        return Pruned.of(self.circuit, self.device.layout).bit_flip_rates


def prepare(circuit: QuantumCircuit, device: Device | None, options: Options) -> Prepared:
    """Compiled for the device, unless it already has the device's width, gates and live couplers."""
    if device is None:
        if options.qubits or options.fractional:
            raise InputError(
                "run.qubits and run.fractional need a chip: name a device in run.backend, or give a run.layout"
            )
        return Prepared(circuit)
    from qcompile.compiler.basis import basis_of
    from qcompile.compiler.check import device_fault
    from qcompile.compiler.compile import compile_circuit
    from qcompile.compiler.delays import has_delay_in_seconds, with_delays_in_ticks
    from qcompile.layouts.graph import alive_part, confined

    device.require_rep_delay(options.rep_delay)
    basis = basis_of(device.layout, None, options.fractional)
    origin = Origin.of(circuit)
    if circuit.num_qubits == len(device.layout):
        usable = alive_part(
            confined(device.layout, list(options.qubits)) if options.qubits else device.layout
        )
        if circuit.num_clbits and not device_fault(circuit, usable, basis):
            # The client sends QPY, which would turn 5 µs into 5 dt.
            in_ticks = (
                with_delays_in_ticks(circuit, device.layout)
                if has_delay_in_seconds(circuit)
                else circuit
            )
            return Prepared(in_ticks, device, None, origin, options.for_compiling())
    compiled = compile_circuit(
        circuit, device.require_fits(circuit, options), effort=options.effort, basis=basis
    )
    return Prepared(compiled.circuit, device, compiled.placement, origin, options.for_compiling())
