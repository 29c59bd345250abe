"""Runs on the same data, side by side, and where a device run lost its accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from qcompile import progress
from qcompile.analysis.statistics import wilson_interval
from qcompile.backends.base import Backend
from qcompile.backends.outcomes import frequencies
from qcompile.backends.registry import execute, get_backend, rehearsal
from qcompile.engine.sampling import row_streams, sample_counts
from qcompile.errors import InputError
from qcompile.runner.facts import DataFacts
from qcompile.runner.models import experiment_for
from qcompile.runner.record import RunLike, StoredPoint, load_point
from qcompile.runner.workspace import Workbench
from qcompile.store.files import StoreLike
from qcompile.store.ledger import Ledger

_DISTANCE_OUTCOMES = (
    1 << 21
)  # Distances are taken on as many rows as have about this many outcomes.
_STRAY_QUBITS = 5
_OWN_SEED = 1 << 40  # for simulations here, which must share no shots with a run


def name_of(point: StoredPoint) -> str:
    return point.record.id + (f":{point.index}" if len(point.record.manifest["points"]) > 1 else "")


def _common_rows(first: StoredPoint, second: StoredPoint) -> tuple[np.ndarray, np.ndarray]:
    """Where the test rows that both scored lie in each one's predictions."""
    ids, checksums = (
        [point.rows[name][point.arrays["tested"]] for point in (first, second)]
        for name in ("test_ids", "test_checksums")
    )
    _, ours, theirs = np.intersect1d(*ids, return_indices=True)
    names = f"{name_of(first)} and {name_of(second)} cannot be compared"
    if (
        first.data["schema"]["width"] != second.data["schema"]["width"]
        or (checksums[0][ours] != checksums[1][theirs]).any()
    ):
        raise InputError(
            f"{names}: they ran on different data ({first.spec.data.source} and {second.spec.data.source})"
        )
    if len(ours) < 2:
        raise InputError(
            f"{names}: they share no test rows. Give both the same data.seed and data.test_size"
        )
    if (first.truth[ours].astype(str) != second.truth[theirs].astype(str)).any():
        raise InputError(f"{names}: the same test rows have different labels in them")
    return ours, theirs


def paired(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """From whether each got each row right: the second's gain, its 95% interval and McNemar's exact p.

    The interval is Agresti and Min's, which keeps a width when the two never differ.
    """
    gained, lost, rows = int((second & ~first).sum()), int((first & ~second).sum()), len(first)
    centre = (gained - lost) / (rows + 2)
    margin = (
        stats.norm.ppf(0.975) * np.sqrt(gained + lost + 1 - (gained - lost) * centre) / (rows + 2)
    )
    p = stats.binomtest(gained, gained + lost).pvalue if gained + lost else 1.0
    return {
        "difference": (gained - lost) / rows,
        "interval": [max(-1, centre - margin), min(1, centre + margin)],
        "p": float(p),
    }


def _outcomes(point: StoredPoint, rows: np.ndarray) -> np.ndarray:
    if point.acquisition.description()["shots"]:
        return frequencies(point.counts[rows].toarray())
    return execute(point.acquisition.circuit(), point.acquisition.values()[rows])


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum(axis=1).mean() / 2)


def _distances(points: Sequence[StoredPoint], places: Sequence[np.ndarray]) -> dict[str, Any]:
    """The mean total variation distance, and what it would be if only their shots made the runs differ."""
    circuits = [point.acquisition.circuit() for point in points]
    if circuits[0].num_clbits != circuits[1].num_clbits:
        return {
            "distance": None,
            "no_distance": "their circuits have different numbers of outcomes",
        }
    count = max(8, _DISTANCE_OUTCOMES >> circuits[0].num_clbits)
    rows = [
        point.arrays["job_rows"][place][:count] for point, place in zip(points, places, strict=True)
    ]
    values = points[0].acquisition.values()[rows[0]]
    exact = execute(circuits[0], values)
    ideal = [
        frequencies(sample_counts(exact, row_streams(values, _OWN_SEED + number), shots))
        if shots
        else exact
        for number, shots in enumerate(point.acquisition.description()["shots"] for point in points)
    ]
    return {
        "distance": _distance(*map(_outcomes, points, rows)),
        "shot_noise_distance": _distance(*ideal),
    }


def _rerun(point: StoredPoint, backend: Backend, shots: int | None) -> np.ndarray:
    """Whether each of the point's tested rows is right, with the same kind of readout, on a simulator."""
    bench = Workbench(point.record.store, read_only=True)
    bench.adopt(point.spec.data, DataFacts(point.rows, point.data), {})
    changes: dict[str, Any] = {
        "run.shots": shots,
        "model.entropy": False,
        "controls.pca": False,
        "controls.fourier": False,
    }
    if point.spec.model.kind == "reservoir":
        changes |= {"train.readout": point.result["readout"], "train.runs": 1}
        changes |= (
            {} if backend.default_shots else {"train.mitigate": False, "train.device_rows": None}
        )
    experiment = experiment_for(point.spec.at(changes), bench)
    experiment.backend = backend
    if "weights" in point.details:
        experiment.fits_key = point.details["weights"]  # type: ignore[attr-defined]
    # Of a run that was cut short, only the rows that it reached, so that the steps differ in nothing else.
    arrays = experiment.analyse(
        point.acquisition.counted_rows() if "counted_rows" in point.result else None
    ).arrays
    return (
        arrays["classes"][arrays["predictions"]][np.isin(arrays["tested"], point.arrays["tested"])]
        == point.truth
    )


def loss_steps(point: StoredPoint) -> list[dict[str, Any]]:
    """Exact, then shots, then the noise model at the stored calibration, then the device.

    A step's `interval` is that of its `difference` from the step before.
    """
    prepared, shots = point.acquisition.prepared(), point.result["shots"]
    steps = {
        "exact": _rerun(point, get_backend(), None),
        "shots": _rerun(point, get_backend(), shots),
    }
    if Ledger(point.record.store).attempts(point.acquisition.key):
        steps["noise model"] = _rerun(point, rehearsal(prepared, "native"), shots)
    steps["device" if "noise model" in steps else "noise model"] = point.predictions == point.truth
    rows, before = [], None
    for name, right in steps.items():
        step = {
            "step": name,
            "accuracy": float(right.mean()),
            "accuracy_interval": wilson_interval(right),
        }
        rows.append(step | ({} if before is None else paired(before, right)))
        before = right
    return rows


def stray_qubits(point: StoredPoint, against_model: bool) -> list[dict[str, Any]]:
    """Those whose chance of reading 1 is furthest from what the noise model, or else the exact circuit, gives."""
    acquisition, shots = point.acquisition, point.result["shots"]
    prepared, circuit = acquisition.prepared(), acquisition.circuit()
    rows = point.arrays["job_rows"][: max(8, min(500, _DISTANCE_OUTCOMES >> circuit.num_clbits))]
    values = acquisition.values()[rows]
    expected = (
        execute(circuit, values, rehearsal(prepared, "native"), shots=shots, seed=_OWN_SEED)
        if against_model
        else execute(circuit, values)
    )
    ones = (np.arange(expected.shape[1])[:, None] >> np.arange(circuit.num_clbits) & 1).astype(
        np.float32
    )
    chances = expected @ ones
    errors = _outcomes(point, rows) @ ones - chances
    noise = np.sqrt((chances * (1 - chances)).mean(axis=0).clip(0) * (1 + against_model) / shots)
    strays = [
        {
            "qubit": qubit,
            "bit": bit,
            "rms": float(np.sqrt((errors[:, bit] ** 2).mean())),
            "shot_noise": float(noise[bit]),
            "bias": float(errors[:, bit].mean()),
        }
        for bit, qubit in prepared.read_qubits().items()
    ]
    return sorted(strays, key=lambda stray: stray["shot_noise"] ** 2 - stray["rms"] ** 2)[
        :_STRAY_QUBITS
    ]


def compare(*named: RunLike, store: StoreLike = None) -> dict[str, Any]:
    """Each run's stored model against the first's, on the test rows that they share, as in `qrun compare --json`."""
    if not named:
        raise InputError("there is nothing to compare: pass one run or more")
    points = [load_point(run, store) for run in named]
    first, runs, pairs, losses = points[0], [], [], []
    places = [_common_rows(first, point) for point in points[1:]]
    for point in points:
        right = point.predictions == point.truth
        runs.append(
            {
                "run": name_of(point),
                "model": point.spec.model.kind,
                "backend": point.spec.run.backend,
                "shots": point.result.get("shots"),
                "readout": point.result.get("readout", point.spec.model.decoder),
                "two_qubit": point.result["cost"]["two_qubit"],
                "test_rows": len(right),
                "accuracy": float(right.mean()),
                "interval": wilson_interval(right),
            }
        )
    for point, (ours, theirs) in zip(points[1:], places, strict=True):
        guesses, truth = (
            [first.predictions[ours].astype(str), point.predictions[theirs].astype(str)],
            first.truth[ours].astype(str),
        )
        pair = {
            "first": name_of(first),
            "second": name_of(point),
            "rows": len(ours),
            "agreement": float(np.mean(guesses[0] == guesses[1])),
        }
        pairs.append(
            pair
            | paired(guesses[0] == truth, guesses[1] == truth)
            | _distances([first, point], [ours, theirs])
        )
    for point, run in zip(points, runs, strict=True):
        if (device := point.acquisition.device()) and device.noisy:
            with progress.task(f"Splitting the loss of {name_of(point)} into steps"):
                steps = loss_steps(point)
                real = steps[-1]["step"] == "device"
                against = "the noise model" if real else "the exact circuit"
                losses.append(
                    {
                        **{key: run[key] for key in ("run", "model", "readout", "test_rows")},
                        "device": device.name,
                        "steps": steps,
                        "against": against,
                        "stray_qubits": stray_qubits(point, real),
                    }
                )
    return {"runs": runs, "pairs": pairs, "losses": losses}
