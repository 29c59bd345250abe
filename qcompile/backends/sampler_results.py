"""The results of our `Sampler`, in the containers of Qiskit's primitives.

The engine gives an outcome as one number, with a binary digit for each measured qubit. A classical
register is described by its *digits*: for each of its bits, the digit of that number which the bit
reads, or None if nothing is measured into it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit.primitives import BitArray, DataBin, SamplerPubResult

Digits = Sequence[int | None]

_BYTE = 8


def pub_result(
    outcomes: np.ndarray, registers: dict[str, Digits], shots: int | None, circuit_metadata: Any
) -> SamplerPubResult:
    """Return the result of one PUB.

    Parameters
    ----------
    outcomes
        In the PUB's shape, with a last axis of each shot's outcome or, if `shots` is None, of each
        outcome's probability.
    registers
        The digits of each classical register, by its name.
    """
    metadata = {"shots": shots, "circuit_metadata": circuit_metadata}
    if shots:
        return SamplerPubResult(_data_bin(outcomes, registers, _bit_array), metadata=metadata)
    return _ExactResult(_data_bin(outcomes, registers, ExactCounts), metadata=metadata)


def _data_bin(
    outcomes: np.ndarray,
    registers: dict[str, Digits],
    make_field: Callable[[np.ndarray, Digits], Any],
) -> DataBin:
    """Return a field for each register, made from the outcomes and the register's digits."""
    fields = {_field_name(name): make_field(outcomes, digits) for name, digits in registers.items()}
    data = DataBin(**fields, shape=outcomes.shape[:-1])
    if "meas" in fields:
        return data

    # qiskit-machine-learning reads its rows from `meas`. Without that, every row gets the mean of
    # all, and gradients fail. A mere attribute is not among the keys, so `join_data` ignores it.
    joined: list[int | None] = []
    for digits in registers.values():
        if any(digit is not None for digit in digits):
            joined.extend(digits)
    object.__setattr__(data, "meas", make_field(outcomes, joined))
    return data


def _field_name(register: str) -> str:
    """Avoid the names that a `DataBin` keeps for itself, such as `values` and `shape`."""
    return f"{register}_" if hasattr(DataBin, register) else register


def _bit_array(outcomes: np.ndarray, digits: Digits) -> BitArray:
    """Pack one register's shots. Its bit 0 is the lowest bit of the last byte."""
    # BitArray's own constructors take many times as long: `from_samples` loops over the shots in
    # Python, and `from_bool_array` goes through a byte for each bit.
    bits = len(digits)
    byte_count = math.ceil(bits / _BYTE)
    packed = np.zeros((*outcomes.shape, byte_count), np.uint8)
    lowest_first = packed[..., ::-1]
    if list(digits) == list(range(bits)):  # as after `measure_all`: whole bytes can be copied
        for byte in range(byte_count):
            first_bit = _BYTE * byte
            mask = (1 << min(_BYTE, bits - first_bit)) - 1
            lowest_first[..., byte] = (outcomes >> first_bit) & mask
    else:
        for bit, digit in enumerate(digits):
            if digit is not None:
                byte, place = divmod(bit, _BYTE)
                values = (outcomes >> digit) & 1
                lowest_first[..., byte] |= (values << place).astype(np.uint8)
    return BitArray(packed, bits)


class ExactCounts:
    """Stands where a register's `BitArray` would, with probabilities in place of counts.

    It has those parts of a `BitArray` that qiskit-machine-learning reads.
    """

    num_shots = None

    def __init__(self, probabilities: np.ndarray, digits: Digits) -> None:
        self._probabilities = probabilities
        self.digits = tuple(digits)
        self.shape = probabilities.shape[:-1]
        self.num_bits = len(digits)

    def __getitem__(self, index: Any) -> ExactCounts:
        return ExactCounts(self._probabilities[index], self.digits)

    def with_digits(self, digits: Digits) -> ExactCounts:
        """Return the same outcomes as another register reads them."""
        return ExactCounts(self._probabilities, digits)

    def get_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[str, float]:
        """Return the probability of each bit string at `loc`, or their sums over all rows."""
        weights = self._probabilities
        if loc is not None and self.shape:
            weights = weights[loc]
        if weights.ndim > 1:
            weights = weights.reshape(-1, weights.shape[-1]).sum(axis=0)
        strings, string_of_outcome = _bit_strings(self.digits, len(weights))
        totals = np.bincount(string_of_outcome, weights).tolist()
        return {string: total for string, total in zip(strings, totals, strict=True) if total}

    def get_int_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[int, float]:
        """Return `get_counts`, with each bit string read as a number."""
        return {int(string, 2): total for string, total in self.get_counts(loc).items()}

    get_probabilities = get_counts


@cache
def _bit_strings(digits: tuple[int | None, ...], outcomes: int) -> tuple[list[str], np.ndarray]:
    """Return the strings that a register can read, and for each outcome the index of its string."""
    readings = [_bit_string(outcome, digits) for outcome in range(outcomes)]
    strings, string_of_outcome = np.unique(readings, return_inverse=True)
    return strings.tolist(), string_of_outcome


def _bit_string(outcome: int, digits: Digits) -> str:
    """Return what a register reads at this outcome, with its bit 0 last."""
    bits = ["1" if digit is not None and (outcome >> digit) & 1 else "0" for digit in digits]
    return "".join(reversed(bits))


class _ExactResult(SamplerPubResult):
    """A PUB's result whose registers are `ExactCounts`."""

    def join_data(self, names: Iterable[str] | None = None) -> ExactCounts:
        if names is None:
            names = self.data.keys()
        registers = [self.data[name] for name in names]
        digits = [digit for register in registers for digit in register.digits]
        return registers[0].with_digits(digits)
