"""A device that a backend runs on, the options of a run, and a circuit made ready for both.

The compiler and networkx are imported where they are used, so that a backend with no chip starts
without them.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qcompile.engine.fingerprint import fingerprint
from qcompile.engine.gates import Event, measures, read_steps
from qcompile.engine.meaning import Role
from qcompile.errors import InputError

if TYPE_CHECKING:
    import networkx as nx

DEFAULT_SHOTS = 1024
USUAL_REP_DELAY = 250e-6
# In seconds: above any device's delay, and below any that was given in µs or ms by mistake.
LONGEST_REP_DELAY = 0.01
_NANOSECOND_DIGITS = 9


@dataclass(frozen=True)
class Options:
    """The keys of a spec's [run] table that shape how a backend runs a circuit."""

    qubits: tuple[int, ...] | None = None  # physical qubits that the circuit must stay on
    effort: str = "quick"  # how hard the compiler searches
    fractional: bool = False  # whether to compile to the device's rx and rzz gates too
    dynamical_decoupling: bool = False
    twirling: bool = False
    rows_per_job: int | None = None  # the most rows in one runtime job
    repeat: int = 0  # Another number makes another acquisition of the same thing.
    rep_delay: float | None = None  # seconds between shots, in place of the device's default
    instance: str | None = None  # the name or CRN of the IBM instance that pays

    def for_compiling(self) -> Options:
        """Return only the options that decide the compiled circuit."""
        return Options(qubits=self.qubits, effort=self.effort, fractional=self.fractional)


@dataclass(frozen=True)
class Device:
    """A chip's layout with its calibration, and the pause that it takes between shots."""

    layout: nx.Graph
    noisy: bool = True  # False for a layout that is only compiled for
    rep_delay: float = USUAL_REP_DELAY  # seconds between shots
    rep_delay_range: tuple[float, float] | None = None  # as a live device gives it

    @property
    def name(self) -> str:
        """The name of its layout, such as "ibm_fez"."""
        return str(self.layout.name)

    def to_json(self) -> dict[str, Any]:
        """Return the device as an acquisition stores it."""
        from qcompile.layouts.graph import to_document

        return {
            "layout": to_document(self.layout),
            "noisy": self.noisy,
            "rep_delay": self.rep_delay,
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Device:
        """Rebuild the device that `to_json` described."""
        from qcompile.layouts.files import from_document

        layout = from_document(document["layout"], document["layout"]["name"])
        return cls(layout, document["noisy"], document["rep_delay"])

    def require_rep_delay(self, rep_delay: float | None) -> None:
        """Raise `InputError` if the device is known not to take this pause between shots."""
        from qcompile.backends.fleet import family_of

        family = family_of(self.name)
        allowed = self.rep_delay_range
        if family and not allowed:
            allowed = family.rep_delay_range
        if rep_delay is None or not allowed:
            return
        # The client converts the range from µs, which leaves rounding errors.
        shortest = round(allowed[0], _NANOSECOND_DIGITS)
        longest = round(allowed[1], _NANOSECOND_DIGITS)
        if not shortest <= rep_delay <= longest:
            raise InputError(
                f"run.rep_delay is {rep_delay:g} seconds, and {self.name} (run.backend) takes "
                f"{allowed[0]:g} to {allowed[1]:g}: choose a delay in that range"
            )

    def allowed_layout(self, options: Options) -> nx.Graph:
        """Return the layout, confined to `options.qubits` if there are any."""
        from qcompile.layouts.graph import confined

        return confined(self.layout, list(options.qubits)) if options.qubits else self.layout

    def require_fits(self, circuit: QuantumCircuit, options: Options) -> nx.Graph:
        """Return the layout that the circuit may use, or raise `InputError` if it is too small."""
        from qcompile.layouts.graph import working_part

        layout = self.allowed_layout(options)
        allowed = len(set(options.qubits or layout))
        if allowed < min(circuit.num_qubits, len(layout)):
            raise InputError(
                f"the circuit has {circuit.num_qubits} qubits, and run.qubits allows {allowed} of "
                f"{self.layout.name}: list more qubits, or choose a smaller circuit"
            )
        working_part(layout, circuit.num_qubits)  # It raises if too few working qubits are joined.
        return layout


class Origin(NamedTuple):
    """What tells the circuit that was compiled from any other."""

    fingerprint: str
    parameters: tuple[str, ...]  # Values find their way into the compiled circuit by these names.

    @classmethod
    def of(cls, circuit: QuantumCircuit) -> Origin:
        """Return the origin of whatever is compiled from this circuit."""
        names = tuple(parameter.name for parameter in circuit.parameters)
        return cls(fingerprint(circuit), names)


@dataclass(frozen=True)
class Prepared:
    """The circuit that really runs, with the device that it was compiled for.

    Attributes
    ----------
    circuit
        Its parameters are some of the logical circuit's.
    device
        None if the backend has no chip.
    placement
        The physical qubit on which each logical qubit starts, or None if nothing was compiled.
    origin
        The logical circuit. None for a circuit compiled elsewhere, whose maker vouches for it.
    options
        Those that it was compiled with.
    """

    circuit: QuantumCircuit
    device: Device | None = None
    placement: tuple[int, ...] | None = None
    origin: Origin | None = None
    options: Options = Options()

    @property
    def is_noisy(self) -> bool:
        """Whether it has a device whose noise is to be simulated."""
        return self.device is not None and self.device.noisy

    def stands_for(self, circuit: QuantumCircuit) -> bool:
        """Tell whether this is a compilation of that circuit, as far as is known."""
        return self.origin is None or self.origin == Origin.of(circuit)

    def read_qubits(self) -> dict[int, int]:
        """Return the physical qubit that each classical bit reads last, outside control flow."""
        if not measures(self.circuit):
            return {qubit: qubit for qubit in range(self.circuit.num_qubits)}
        return {
            step.clbits[0]: step.qubits[0]
            for step in read_steps(self.circuit)
            if isinstance(step, Event) and step.role is Role.MEASURE
        }

    def bit_flip_rates(self) -> np.ndarray:
        """Return each classical bit's chance of a readout error."""
        from qcompile.backends.pruning import Pruned

        assert self.device
        return Pruned.of(self.circuit, self.device.layout).bit_flip_rates


def prepare(circuit: QuantumCircuit, device: Device | None, options: Options) -> Prepared:
    """Compile the circuit for the device, unless there is none or it can run there as it is."""
    if device is None:
        if options.qubits or options.fractional:
            raise InputError(
                "run.qubits and run.fractional need a chip: name a device in run.backend, or give "
                "a run.layout"
            )
        return Prepared(circuit)

    from qcompile.compiler.basis import basis_of
    from qcompile.compiler.check import device_fault
    from qcompile.compiler.compile import compile_circuit
    from qcompile.compiler.delays import has_delay_in_seconds, with_delays_in_ticks
    from qcompile.layouts.graph import alive_part

    device.require_rep_delay(options.rep_delay)
    basis = basis_of(device.layout, None, options.fractional)
    origin = Origin.of(circuit)

    # A circuit with the device's width, gates and working couplers has been compiled already.
    if circuit.num_qubits == len(device.layout):
        usable = alive_part(device.allowed_layout(options))
        if circuit.num_clbits and not device_fault(circuit, usable, basis):
            if has_delay_in_seconds(circuit):
                # The client sends QPY, which would turn 5 µs into 5 dt.
                circuit = with_delays_in_ticks(circuit, device.layout)
            return Prepared(circuit, device, None, origin, options.for_compiling())

    layout = device.require_fits(circuit, options)
    compiled = compile_circuit(circuit, layout, effort=options.effort, basis=basis)
    return Prepared(compiled.circuit, device, compiled.placement, origin, options.for_compiling())
