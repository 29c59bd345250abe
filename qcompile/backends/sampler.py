"""The native engine as a Qiskit primitive."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2, PrimitiveJob, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub

from qcompile.backends.base import SEED_LIMIT
from qcompile.backends.device import DEFAULT_SHOTS
from qcompile.backends.sampler_results import Digits, pub_result
from qcompile.backends.values import checked_values
from qcompile.engine.gates import outcome_bits
from qcompile.engine.lowered import simulation_of
from qcompile.engine.row_by_row import RowByRowSimulation
from qcompile.engine.sampling import row_streams, sample_shots
from qcompile.engine.simulate import Simulation
from qcompile.errors import InputError, whole_number
from qcompile.machine import slices

_NUMBERS_AT_ONCE = 1 << 24  # probabilities and shots together

_AnySimulation = Simulation | RowByRowSimulation


class _Request(NamedTuple):
    """A PUB that has been checked."""

    circuit: QuantumCircuit
    values: np.ndarray  # in the PUB's shape, with a last axis of parameters
    shots: int | None  # None for exact probabilities


class Sampler(BaseSamplerV2):
    """A Qiskit sampler that runs on the native engine.

    It goes wherever a `BaseSamplerV2` does, such as into qiskit-machine-learning's `VQC` and
    `SamplerQNN`. These read the register `meas`, so where a circuit has none of that name,
    `data.meas` joins the registers that are measured into.

    Parameters
    ----------
    default_shots : int, default 1024
        The shots of a PUB that names none.
    seed : int, optional
        Fixes the whole sequence of calls. No two calls share shots.
    exact : bool, default False
        If true, a PUB that names no shots gives float64 probabilities where its counts would be,
        which `VQC` and `SamplerQNN` accept.

    Attributes
    ----------
    default_shots, seed, exact
        As they were given.

    Raises
    ------
    InputError
        If `default_shots` is not a whole number of at least 1.

    Examples
    --------
    >>> import math
    >>> import qcompile
    >>> from qiskit.circuit import Parameter, QuantumCircuit
    >>> circuit = QuantumCircuit(2)
    >>> _ = circuit.ry(Parameter("angle"), 0)
    >>> circuit.measure_all()
    >>> sampler = qcompile.Sampler(default_shots=100, seed=0)
    >>> [result] = sampler.run([(circuit, [math.pi])]).result()
    >>> result.data.meas.get_counts()
    {'01': 100}

    An exact sampler gives probabilities.

    >>> [result] = qcompile.Sampler(exact=True).run([(circuit, [math.pi / 3])]).result()
    >>> {bits: round(chance, 6) for bits, chance in result.data.meas.get_counts().items()}
    {'00': 0.75, '01': 0.25}
    """

    def __init__(
        self, *, default_shots: int = DEFAULT_SHOTS, seed: int | None = None, exact: bool = False
    ) -> None:
        self.default_shots = whole_number("default_shots", default_shots)
        self.seed = seed
        self.exact = exact
        self._generator = np.random.default_rng(seed)

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> PrimitiveJob:
        """Start running some PUBs.

        Parameters
        ----------
        pubs : iterable
            Each is a circuit, or a tuple of a circuit, its values and perhaps its shots.
        shots : int, optional
            The shots of each PUB that names none, in place of the sampler's default.

        Returns
        -------
        PrimitiveJob
            Its `result()` holds a `SamplerPubResult` for each PUB.

        Raises
        ------
        InputError
            If a circuit measures nothing into a classical register.
        """
        if shots is None and not self.exact:
            shots = self.default_shots
        requests = [_checked_request(pub, shots) for pub in pubs]
        # Each call runs in a thread, so each gets a generator of its own.
        generator = np.random.default_rng(self._generator.integers(SEED_LIMIT))
        primitive_job = PrimitiveJob(self._run, requests, generator)
        primitive_job._submit()
        return primitive_job

    def _run(self, requests: list[_Request], generator: np.random.Generator) -> PrimitiveResult:
        # Gradients arrive as many PUBs of one circuit, which run here as one array.
        groups: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            groups[id(request.circuit), request.shots].append(index)

        results: dict[int, SamplerPubResult] = {}
        for indices in groups.values():
            group = [requests[index] for index in indices]
            results.update(zip(indices, self._run_together(group, generator), strict=True))
        in_order = [results[index] for index in range(len(requests))]
        return PrimitiveResult(in_order, metadata={"version": 2})

    def _run_together(
        self, requests: list[_Request], generator: np.random.Generator
    ) -> list[SamplerPubResult]:
        """Run requests of the same circuit and shots as one array of rows."""
        circuit = requests[0].circuit
        shots = requests[0].shots
        simulation = simulation_of(circuit, np.float64 if self.exact else None)
        blocks = [_as_rows(request.values) for request in requests]
        values = checked_values(circuit, np.concatenate(blocks))
        if shots:
            outcomes = _draw_shots(simulation, values, shots, generator)
        else:
            outcomes = simulation.kept_probabilities(values)

        registers = _register_digits(circuit, simulation)
        results = []
        start = 0
        for request, block in zip(requests, blocks, strict=True):
            rows = outcomes[start : start + len(block)]
            shaped = rows.reshape(*request.values.shape[:-1], outcomes.shape[-1])
            results.append(pub_result(shaped, registers, shots, circuit.metadata))
            start += len(block)
        return results


def _checked_request(pub: Any, shots: int | None) -> _Request:
    """Read a PUB in any of Qiskit's forms. `shots` is for one that names none."""
    if _is_circuit_and_array(pub):
        circuit, values = pub  # Qiskit's own coercion costs more than running a row.
    else:
        coerced = SamplerPub.coerce(pub, shots)
        circuit = coerced.circuit
        values = coerced.parameter_values.as_array(circuit.parameters)
        shots = coerced.shots
    if not circuit.cregs or outcome_bits(circuit) != circuit.num_clbits:
        raise InputError(
            "a sampler needs measurements into a classical register: call measure_all() on the "
            "circuit"
        )
    if shots is not None:
        shots = whole_number("shots", shots)
    return _Request(circuit, values, shots)


def _is_circuit_and_array(pub: Any) -> bool:
    """Tell whether a PUB is just a circuit, and an array with a last axis of its parameters."""
    if not isinstance(pub, tuple) or len(pub) != 2:
        return False
    circuit, values = pub
    return (
        isinstance(circuit, QuantumCircuit)
        and isinstance(values, np.ndarray)
        and values.shape[-1:] == (circuit.num_parameters,)
    )


def _as_rows(values: np.ndarray) -> np.ndarray:
    """Flatten a PUB's values to (rows, parameters)."""
    rows = math.prod(values.shape[:-1])  # NumPy cannot infer it where there are no parameters.
    return values.reshape(rows, values.shape[-1])


def _register_digits(circuit: QuantumCircuit, simulation: _AnySimulation) -> dict[str, Digits]:
    """Return, for each register, the binary digit of an outcome that each of its bits reads."""
    digit_of = {bit: simulation.kept.index(qubit) for bit, qubit in simulation.measured.items()}
    registers: dict[str, Digits] = {}
    for register in circuit.cregs:
        registers[register.name] = [digit_of.get(circuit.find_bit(bit).index) for bit in register]
    return registers


def _draw_shots(
    simulation: _AnySimulation, values: np.ndarray, shots: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the outcome of every shot, as (rows, shots)."""
    streams = row_streams(values, int(generator.integers(SEED_LIMIT)))
    width = 1 << len(simulation.kept)
    drawn = np.empty((len(values), shots), np.min_scalar_type(width - 1))
    rows_at_once = max(1, _NUMBERS_AT_ONCE // (shots + width))
    for part in slices(len(values), rows_at_once):
        probabilities = simulation.kept_probabilities(values[part])
        drawn[part] = sample_shots(probabilities, streams[part], shots)
    return drawn
