"""How far stored outcomes lie from another run's, or from what a simulation expects."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from qcompile.backends.outcomes import frequencies
from qcompile.backends.registry import execute, rehearsal
from qcompile.engine.gates import is_unitary
from qcompile.engine.sampling import row_streams, sample_counts
from qcompile.runner.stored_point import StoredPoint

_COMPARED_OUTCOMES = 1 << 21  # As many rows are compared as have about this many outcomes.
_FEWEST_ROWS = 8
_MOST_ROWS_FOR_QUBITS = 500
_STRAY_QUBITS = 5
_OWN_SEED = 1 << 40  # for simulations here, which must share no shots with a run


class Distance(TypedDict):
    """The mean total variation distance between two runs' outcomes."""

    distance: float | None
    shot_noise_distance: NotRequired[float]  # what it would be if only their shots differed
    no_distance: NotRequired[str]  # why there is none


class StrayQubit(TypedDict):
    """The error in a qubit's chance of reading 1, over the test rows."""

    qubit: int
    bit: int
    rms: float
    shot_noise: float  # the RMS that shots alone would give
    bias: float


def distance_between(points: Sequence[StoredPoint], places: Sequence[np.ndarray]) -> Distance:
    """Compare two points' outcomes for the test rows at these places in each one's predictions."""
    circuits = [point.acquisition.circuit() for point in points]
    bits = circuits[0].num_clbits
    if bits != circuits[1].num_clbits:
        why = "their circuits have different numbers of outcomes"
        return Distance(distance=None, no_distance=why)
    count = max(_FEWEST_ROWS, _COMPARED_OUTCOMES >> bits)
    job_rows = [
        point.arrays["job_rows"][place][:count] for point, place in zip(points, places, strict=True)
    ]
    distance = _total_variation(*map(_distributions, points, job_rows, strict=True))
    if not is_unitary(circuits[0]):  # It has no exact outcomes to draw ideal shots from.
        return Distance(distance=distance)

    values = points[0].acquisition.values()[job_rows[0]]
    exact = execute(circuits[0], values)
    ideal = []
    for number, point in enumerate(points):
        shots = point.acquisition.description()["shots"]
        streams = row_streams(values, _OWN_SEED + number)
        ideal.append(frequencies(sample_counts(exact, streams, shots)) if shots else exact)
    return Distance(distance=distance, shot_noise_distance=_total_variation(*ideal))


def stray_qubits(point: StoredPoint, against_noise_model: bool) -> list[StrayQubit]:
    """The qubits furthest from what the noise model, or else the exact circuit, gives."""
    acquisition = point.acquisition
    prepared = acquisition.prepared()
    circuit = acquisition.circuit()
    shots = point.result["shots"]
    bits = circuit.num_clbits
    count = max(_FEWEST_ROWS, min(_MOST_ROWS_FOR_QUBITS, _COMPARED_OUTCOMES >> bits))
    rows = point.arrays["job_rows"][:count]
    values = acquisition.values()[rows]
    if against_noise_model:
        simulator = rehearsal(prepared, "native")
        expected = execute(circuit, values, simulator, shots=shots, seed=_OWN_SEED)
        sampled_sides = 2
    elif is_unitary(circuit):
        expected = execute(circuit, values)
        sampled_sides = 1
    else:
        expected = execute(circuit, values, "aer", shots=shots, seed=_OWN_SEED)
        sampled_sides = 2

    outcomes = np.arange(2**bits)[:, None]
    reads_one = ((outcomes >> np.arange(bits)) & 1).astype(np.float32)
    chances = expected @ reads_one
    errors = _distributions(point, rows) @ reads_one - chances
    variances = (chances * (1 - chances)).mean(axis=0).clip(0)
    shot_noise = np.sqrt(variances * sampled_sides / shots)
    qubits = [
        StrayQubit(
            qubit=qubit,
            bit=bit,
            rms=float(np.sqrt((errors[:, bit] ** 2).mean())),
            shot_noise=float(shot_noise[bit]),
            bias=float(errors[:, bit].mean()),
        )
        for bit, qubit in prepared.read_qubits().items()
    ]
    qubits.sort(key=lambda qubit: qubit["rms"] ** 2 - qubit["shot_noise"] ** 2, reverse=True)
    return qubits[:_STRAY_QUBITS]


def _distributions(point: StoredPoint, job_rows: np.ndarray) -> np.ndarray:
    """The stored frequencies, or exact probabilities, which are computed again."""
    acquisition = point.acquisition
    if acquisition.description()["shots"]:
        return frequencies(point.counts[job_rows].toarray())
    return execute(acquisition.circuit(), acquisition.values()[job_rows])


def _total_variation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum(axis=1).mean() / 2)
