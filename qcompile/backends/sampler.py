"""The native engine as a Qiskit primitive."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import (
    BaseSamplerV2,
    BitArray,
    DataBin,
    PrimitiveJob,
    PrimitiveResult,
    SamplerPubResult,
)
from qiskit.primitives.containers.sampler_pub import SamplerPub

from qcompile.backends.base import checked_values
from qcompile.engine.gates import outcome_bits
from qcompile.engine.lowered import simulation_of
from qcompile.engine.row_by_row import RowByRowSimulation
from qcompile.engine.sampling import row_streams, sample_shots
from qcompile.engine.simulate import Simulation
from qcompile.errors import InputError, whole_number
from qcompile.machine import slices

_OUTCOMES_AT_ONCE = 1 << 24


class ExactCounts:
    """Stands where a `BitArray` would, with probabilities for counts: all that qiskit-machine-learning reads."""

    num_shots = None

    def __init__(self, probabilities: np.ndarray, digits: Sequence[int | None]) -> None:
        """Bit k of the register is the binary digit `digits[k]` of an outcome, or always 0."""
        self._probabilities, self.digits = probabilities, tuple(digits)
        self.shape, self.num_bits = probabilities.shape[:-1], len(digits)

    def __getitem__(self, index: Any) -> "ExactCounts":
        return ExactCounts(self._probabilities[index], self.digits)

    def with_digits(self, digits: Sequence[int | None]) -> "ExactCounts":
        return ExactCounts(self._probabilities, digits)

    def get_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[str, float]:
        """The probability of each bit string at `loc`, or their sum over all rows."""
        rows = self._probabilities if loc is None or not self.shape else self._probabilities[loc]
        weights = rows if rows.ndim == 1 else rows.reshape(-1, rows.shape[-1]).sum(axis=0)
        strings, groups = _bit_strings(self.digits, len(weights))
        return {
            text: p
            for text, p in zip(strings, np.bincount(groups, weights).tolist(), strict=True)
            if p
        }

    def get_int_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[int, float]:
        return {int(text, 2): probability for text, probability in self.get_counts(loc).items()}

    get_probabilities = get_counts


@cache
def _bit_strings(digits: tuple[int | None, ...], outcomes: int) -> tuple[list[str], np.ndarray]:
    texts = [
        "".join("0" if d is None else "01"[k >> d & 1] for d in reversed(digits))
        for k in range(outcomes)
    ]
    strings, groups = np.unique(texts, return_inverse=True)
    return strings.tolist(), groups


class _ExactResult(SamplerPubResult):
    def join_data(self, names: Iterable[str] | None = None) -> ExactCounts:
        registers = [self.data[name] for name in (self.data if names is None else names)]
        return registers[0].with_digits(
            [digit for register in registers for digit in register.digits]
        )


def _bit_array(outcomes: np.ndarray, digits: Sequence[int | None]) -> BitArray:
    packed = np.zeros((*outcomes.shape, -(-len(digits) // 8)), np.uint8)
    if list(digits) == list(range(len(digits))):
        for byte in range(packed.shape[-1]):
            packed[..., -1 - byte] = (
                outcomes >> 8 * byte & (1 << min(8, len(digits) - 8 * byte)) - 1
            )
    else:
        for bit, digit in enumerate(digits):
            if digit is not None:
                packed[..., -1 - bit // 8] |= ((outcomes >> digit & 1) << bit % 8).astype(np.uint8)
    return BitArray(packed, len(digits))


class Sampler(BaseSamplerV2):
    """A `BaseSamplerV2` on the native engine.

    With `exact=True`, a PUB that names no shots gives float64 probabilities where its counts would be, which `VQC` and
    `SamplerQNN` accept. A `seed` fixes the whole sequence of calls; no two calls share shots.

    Where no register is named `meas`, `data.meas` joins those that are measured into, for qiskit-machine-learning.
    """

    def __init__(
        self, *, default_shots: int = 1024, seed: int | None = None, exact: bool = False
    ) -> None:
        self.default_shots, self.seed, self.exact = (
            whole_number("default_shots", default_shots),
            seed,
            exact,
        )
        self._generator = np.random.default_rng(seed)

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> PrimitiveJob:
        if shots is None and not self.exact:
            shots = self.default_shots
        requests = [_request(pub, shots) for pub in pubs]
        job = PrimitiveJob(
            self._run, requests, np.random.default_rng(self._generator.integers(1 << 62))
        )
        job._submit()
        return job

    def _run(
        self, requests: list[tuple[QuantumCircuit, np.ndarray, int | None]], generator: Any
    ) -> PrimitiveResult:
        # Gradients arrive as many PUBs of one circuit, which run here as one array.
        alike: dict[tuple[int, int | None], list[int]] = {}
        for index, (circuit, _, shots) in enumerate(requests):
            alike.setdefault((id(circuit), shots), []).append(index)
        results = {}
        for indices in alike.values():
            circuit, _, shots = requests[indices[0]]
            blocks = [requests[index][1] for index in indices]
            flat = [
                block.reshape(int(np.prod(block.shape[:-1])), circuit.num_parameters)
                for block in blocks
            ]
            simulation = simulation_of(circuit, np.float64 if self.exact else None)
            outcomes = _outcomes(
                simulation, checked_values(circuit, np.concatenate(flat)), shots, generator
            )
            digit_of = {
                bit: simulation.kept.index(qubit) for bit, qubit in simulation.measured.items()
            }
            digits = {
                _field_name(reg.name): [digit_of.get(circuit.find_bit(bit).index) for bit in reg]
                for reg in circuit.cregs
            }
            field, result = (_bit_array, SamplerPubResult) if shots else (ExactCounts, _ExactResult)
            parts = np.split(outcomes, np.cumsum([len(rows) for rows in flat[:-1]], dtype=int))
            for index, block, part in zip(indices, blocks, parts, strict=True):
                shaped = part.reshape(*block.shape[:-1], part.shape[-1])
                data = _data_bin(shaped, digits, field)
                results[index] = result(
                    data, metadata={"shots": shots, "circuit_metadata": circuit.metadata}
                )
        return PrimitiveResult(
            [results[index] for index in range(len(requests))], metadata={"version": 2}
        )


def _field_name(register: str) -> str:
    """A `DataBin` keeps names such as `values` and `shape` for itself."""
    return f"{register}_" if hasattr(DataBin, register) else register


def _data_bin(
    outcomes: np.ndarray, digits: dict[str, list[int | None]], field: Callable[..., Any]
) -> DataBin:
    """A field for each register, which `field` makes from the outcomes and the register's digits."""
    fields = {name: field(outcomes, register) for name, register in digits.items()}
    data = DataBin(**fields, shape=outcomes.shape[:-1])
    if "meas" in fields:
        return data
    # qiskit-machine-learning reads rows from `meas`. Without it, every row gets the mean of all, and gradients fail.
    # As a mere attribute it is not among the keys, so `join_data` is as in Qiskit.
    written = [
        register for register in digits.values() if any(digit is not None for digit in register)
    ]
    joined = [digit for register in written for digit in register]
    object.__setattr__(data, "meas", field(outcomes, joined))
    return data


def _request(pub: Any, shots: int | None) -> tuple[QuantumCircuit, np.ndarray, int | None]:
    plain = isinstance(pub, tuple) and len(pub) == 2 and isinstance(pub[0], QuantumCircuit)
    if plain and isinstance(pub[1], np.ndarray) and pub[1].shape[-1:] == (pub[0].num_parameters,):
        circuit, values = pub  # Qiskit's own coercion costs more than running a row.
    else:
        pub = SamplerPub.coerce(pub, shots)
        circuit, values, shots = (
            pub.circuit,
            pub.parameter_values.as_array(pub.circuit.parameters),
            pub.shots,
        )
    if not circuit.cregs or outcome_bits(circuit) != circuit.num_clbits:
        raise InputError(
            "a sampler needs measurements into a classical register: call measure_all() on the circuit"
        )
    return circuit, values, None if shots is None else whole_number("shots", shots)


def _outcomes(
    simulation: Simulation | RowByRowSimulation,
    values: np.ndarray,
    shots: int | None,
    generator: Any,
) -> np.ndarray:
    if not shots:
        return simulation.kept_probabilities(values)
    streams = row_streams(values, int(generator.integers(1 << 62)))
    drawn = np.empty(
        (len(values), shots), np.min_scalar_type((1 << max(8, len(simulation.kept))) - 1)
    )
    for part in slices(
        len(values), max(1, _OUTCOMES_AT_ONCE // (shots + (1 << len(simulation.kept))))
    ):
        drawn[part] = sample_shots(
            simulation.kept_probabilities(values[part]), streams[part], shots
        )
    return drawn
