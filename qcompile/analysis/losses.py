"""Where a run with a device's noise lost its accuracy: to shots, the noise model or the device."""

from typing import NotRequired, TypedDict

import numpy as np

from qcompile.analysis.paired import paired
from qcompile.backends.base import Backend
from qcompile.backends.registry import get_backend, ideal_engine, rehearsal
from qcompile.engine.gates import is_unitary
from qcompile.learn.classification import wilson_interval
from qcompile.runner.point import model_at
from qcompile.runner.stored_point import StoredPoint


class LossStep(TypedDict):
    """The accuracy at one step and, after the first, its `PairedDifference` from the one before."""

    step: str
    accuracy: float
    accuracy_interval: list[float]
    difference: NotRequired[float]
    interval: NotRequired[list[float]]
    p: NotRequired[float]


def loss_steps(point: StoredPoint) -> list[LossStep]:
    """Exact, then shots, then the noise model at the stored calibration, then any real device.

    A step that cannot be simulated for the point's circuit is left out.
    """
    shots = point.result["shots"]
    circuit = point.acquisition.circuit()
    ideal = get_backend(ideal_engine(circuit))
    is_right_at = {}
    if is_unitary(circuit):
        is_right_at["exact"] = _rerun(point, ideal, None)
    is_right_at["shots"] = _rerun(point, ideal, shots)
    as_run = point.predictions == point.truth
    if point.acquisition.is_paid_for():
        if has_noise_model(point):
            simulator = rehearsal(point.acquisition.prepared(), "native")
            is_right_at["noise model"] = _rerun(point, simulator, shots)
        is_right_at["device"] = as_run
    else:
        is_right_at["noise model"] = as_run

    steps = []
    before = None
    for name, is_right in is_right_at.items():
        accuracy = float(is_right.mean())
        interval = wilson_interval(accuracy, len(is_right))
        step = LossStep(step=name, accuracy=accuracy, accuracy_interval=interval)
        if before is not None:
            step = {**step, **paired(before, is_right)}
        steps.append(step)
        before = is_right
    return steps


def has_noise_model(point: StoredPoint) -> bool:
    """Whether the point's circuit can be simulated under its device's noise."""
    return not point.acquisition.circuit().has_control_flow_op()


def _rerun(point: StoredPoint, backend: Backend, shots: int | None) -> np.ndarray:
    """Whether each of the point's tested rows is right when its training is repeated there."""
    workspace = point.workspace()
    stored_model = model_at(point.spec, workspace)
    changes = stored_model.repeating(point.result, noisy=bool(backend.default_shots))
    spec = point.spec.at(changes | {"run.shots": shots})
    model = spec.kind.load()(spec, workspace, backend, point.details.get("weights"))
    # A run that was cut short keeps to the rows that it reached, so steps differ in nothing else.
    is_cut_short = "counted_rows" in point.result
    arrays = model.analyse(point.acquisition.counted_rows() if is_cut_short else None).arrays
    predictions = arrays["classes"][arrays["predictions"]]
    was_tested = np.isin(arrays["tested"], point.arrays["tested"])
    return predictions[was_tested] == point.truth
