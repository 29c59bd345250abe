"""What the analysis of a point gives, for any kind of model. Records store it as JSON."""

from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

Changes = dict[str, Any]  # dotted keys of a spec, with new values


class GateCounts(TypedDict):
    """A circuit's `Cost`."""

    two_qubit: int
    one_qubit: int
    depth: int
    two_qubit_depth: int
    parameters: int
    link_gates: int | None
    duration: float | None
    fidelity: float | None
    estimated: bool


class Scores(TypedDict):
    """How a model or a control did on the test rows, as a mean over its trainings."""

    accuracy: float
    spread: float  # the accuracy's standard deviation between the trainings
    balanced_accuracy: float


class ControlResult(Scores):
    """How classical features did in place of the circuit's."""

    control: str
    features: int
    readout: str
    readout_validation: NotRequired[dict[str, float]]


class ModelResult(Scores):
    """What every model reports. Its folder adds its own fields."""

    model_accuracy: float  # of the one training that is stored
    controls: NotRequired[list[ControlResult]]


class Result(ModelResult):
    """One entry of a record's `results`: the model's result, and what the run knows about it."""

    point: Changes
    cost: GateCounts  # as run
    written_cost: GateCounts
    device: NotRequired[str]
    shots: NotRequired[int]
    interval: NotRequired[list[float]]  # Wilson's, with shots
    counted_rows: NotRequired[int]  # if the run was cut short
    validation_accuracy: NotRequired[float]  # in a search


class History(TypedDict):
    """A training's exact loss and test accuracy, at some of its steps."""

    steps: list[int]
    loss: list[float]
    accuracy: list[float]


class StartReport(TypedDict):
    """One training of a circuit from one random start, by the OQMD paper's measures."""

    seed: int | None
    accuracy: float
    balanced_accuracy: float
    loss: float
    improvement: float  # of the best recorded accuracy over the first
    all_classes: bool  # whether each class is predicted for some row
    overfit: bool
    evaluations: int
    confusion: list[list[int]]
    history: History


class Details(TypedDict, total=False):
    """What only reports and statistics need. A model gives the parts that it has."""

    epochs: list[int]  # those at which a readout was scored
    curves: list[list[float]]  # the test accuracy at each of them, for each run
    fits: list[StartReport]
    weights: str  # the key of the checkpoint that holds the trained weights


class Analysis(NamedTuple):
    """A point's result, with its fitted model.

    `arrays` holds whatever `Model.restore` needs, and these four:

    - "classes": the labels;
    - "tested": which of the test rows were scored;
    - "predictions": the stored model's class numbers for those;
    - "job_rows": the rows of the job that gave their outcomes.
    """

    result: ModelResult
    details: Details
    arrays: dict[str, np.ndarray]
