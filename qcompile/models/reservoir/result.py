"""What a reservoir reports."""

from typing import NotRequired, TypedDict

from qcompile.learn.choice import TrainedReadout
from qcompile.models.results import ModelResult, Scores


class ReadoutScores(Scores):
    """How a readout did on the test rows, and how its kind was chosen."""

    readout: str
    readout_validation: NotRequired[dict[str, float]]  # each kind's accuracy on validation rows


class Entropy(TypedDict):
    """The entanglement of a module with the rest, in bits, over the test rows."""

    entropy: float
    entropy_sd: float


class ReservoirResult(ModelResult, ReadoutScores, total=False):
    """The accuracy is the paper's η. A user's circuit has none of the fields below."""

    links: int
    connected: bool  # whether the links join all modules
    entropy: float
    entropy_sd: float
    entropy_by_module: list[Entropy]  # with more than two modules


def readout_scores(trained: TrainedReadout) -> ReadoutScores:
    """The scores of a readout that was trained with test rows held out."""
    evaluation = trained.evaluation
    assert evaluation
    scores = ReadoutScores(
        accuracy=evaluation.eta,
        spread=evaluation.eta_deviation,
        balanced_accuracy=evaluation.balanced_accuracy,
        readout=trained.kind,
    )
    if trained.validation:
        scores["readout_validation"] = trained.validation
    return scores
