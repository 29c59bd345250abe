"""Runs on the same data, side by side."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from qcompile import progress
from qcompile.analysis.distances import Distance, StrayQubit, distance_between, stray_qubits
from qcompile.analysis.losses import LossStep, has_noise_model, loss_steps
from qcompile.analysis.paired import PairedDifference, paired
from qcompile.errors import InputError
from qcompile.learn.classification import wilson_interval
from qcompile.runner.point import model_at
from qcompile.runner.record import RunLike, load_point
from qcompile.runner.stored_point import StoredPoint
from qcompile.store.files import StoreLike


class ComparedRun(TypedDict):
    """One run's stored model."""

    run: str
    model: str
    circuit: str | None  # the name of a user's file
    backend: str
    shots: int | None
    readout: str | None
    two_qubit: int
    test_rows: int
    accuracy: float
    interval: list[float]


class Pair(PairedDifference, Distance):
    """A run against the first, on the test rows that they share."""

    first: str
    second: str
    rows: int
    agreement: float  # the share of those rows with the same prediction


class Loss(TypedDict):
    """Where a run with a device's noise lost accuracy."""

    run: str
    model: str
    readout: str | None
    test_rows: int
    device: str
    keeps_weights: bool  # whether each step scores the run's trained circuit, and trains nothing
    steps: list[LossStep]
    against: str  # what the qubits stray from
    stray_qubits: list[StrayQubit]


class Comparison(TypedDict):
    """What `compare` returns."""

    runs: list[ComparedRun]
    pairs: list[Pair]
    losses: list[Loss]


def compare(*runs: RunLike, store: StoreLike = None) -> Comparison:
    """Set each run's stored model against the first's, on the test rows that they share.

    Parameters
    ----------
    *runs : Record, StoredPoint or str
        One or more runs, points of sweeps, or names as on the command line.
    store : path, optional
        Where records live.

    Returns
    -------
    dict
        What `qrun compare --json` prints. "runs" has each accuracy, and "pairs" each difference
        from the first with its 95% interval. "losses" splits what a device's noise cost into steps.

    Raises
    ------
    InputError
        If the runs had different data, or share no test rows.

    Examples
    --------
    >>> import qcompile
    >>> spec = {"data.source": "iris", "model.modules": [2, 2]}
    >>> exact, sampled = qcompile.submit(spec), qcompile.submit(spec, {"run.shots": 100})
    >>> [pair] = qcompile.compare(exact, sampled)["pairs"]
    >>> pair["rows"], pair["interval"][0] <= pair["difference"] <= pair["interval"][1]
    (30, True)
    """
    if not runs:
        raise InputError("there is nothing to compare: pass one run or more")
    points = [load_point(run, store) for run in runs]
    first, *others = points
    # Runs that cannot be compared are refused before any work.
    common_rows = [_common_rows(first, other) for other in others]

    compared = [_described(point) for point in points]
    pairs = [_pair(first, other, *rows) for other, rows in zip(others, common_rows, strict=True)]
    losses = []
    for point, run in zip(points, compared, strict=True):
        device = point.acquisition.device()
        if device and device.noisy:
            losses.append(_loss(point, run, device.name))
    return Comparison(runs=compared, pairs=pairs, losses=losses)


def _common_rows(first: StoredPoint, second: StoredPoint) -> tuple[np.ndarray, np.ndarray]:
    """Where the test rows that both scored lie in each one's predictions."""

    def of_tested(point: StoredPoint, name: str) -> np.ndarray:
        return point.rows[name][point.arrays["tested"]]

    _, in_first, in_second = np.intersect1d(
        of_tested(first, "test_ids"), of_tested(second, "test_ids"), return_indices=True
    )
    same_width = first.data["schema"]["width"] == second.data["schema"]["width"]
    same_values = np.array_equal(
        of_tested(first, "test_checksums")[in_first], of_tested(second, "test_checksums")[in_second]
    )
    refusal = f"{first.name} and {second.name} cannot be compared"
    if not (same_width and same_values):
        sources = f"{first.spec.data.source} and {second.spec.data.source}"
        raise InputError(f"{refusal}: they ran on different data ({sources})")
    if len(in_first) < 2:
        raise InputError(
            f"{refusal}: they share no test rows. Give both the same data.seed and data.test_size"
        )
    if (first.truth[in_first].astype(str) != second.truth[in_second].astype(str)).any():
        raise InputError(f"{refusal}: the same test rows have different labels in them")
    return in_first, in_second


def _described(point: StoredPoint) -> ComparedRun:
    result = point.result
    circuit_path = getattr(point.spec.model, "circuit", None)
    is_right = point.predictions == point.truth
    accuracy = float(is_right.mean())
    return ComparedRun(
        run=point.name,
        model=point.spec.model.kind,
        circuit=Path(circuit_path).name if circuit_path else None,
        backend=point.spec.run.backend,
        shots=result.get("shots"),
        readout=model_at(point.spec, point.workspace()).readout_name(result),
        two_qubit=result["cost"]["two_qubit"],
        test_rows=len(is_right),
        accuracy=accuracy,
        interval=wilson_interval(accuracy, len(is_right)),
    )


def _pair(
    first: StoredPoint, second: StoredPoint, in_first: np.ndarray, in_second: np.ndarray
) -> Pair:
    # As text, since one run may have read the labels as numbers.
    first_labels = first.predictions[in_first].astype(str)
    second_labels = second.predictions[in_second].astype(str)
    truth = first.truth[in_first].astype(str)
    return {
        "first": first.name,
        "second": second.name,
        "rows": len(truth),
        "agreement": float(np.mean(first_labels == second_labels)),
        **paired(first_labels == truth, second_labels == truth),
        **distance_between([first, second], [in_first, in_second]),
    }


def _loss(point: StoredPoint, run: ComparedRun, device: str) -> Loss:
    against_model = point.acquisition.is_paid_for() and has_noise_model(point)
    with progress.task(f"Splitting the loss of {point.name} into steps"):
        return Loss(
            run=run["run"],
            model=run["model"],
            readout=run["readout"],
            test_rows=run["test_rows"],
            device=device,
            keeps_weights="weights" in point.details,
            steps=loss_steps(point),
            against="the noise model" if against_model else "the exact circuit",
            stray_qubits=stray_qubits(point, against_noise_model=against_model),
        )
