"""What a trained circuit reports, from the outcomes of its test rows."""

from collections.abc import Iterable

import numpy as np

from qcompile.backends.outcomes import Outcomes
from qcompile.errors import InputError
from qcompile.learn.classification import Classification
from qcompile.learn.training import deviation_between
from qcompile.models.results import Analysis, Details, ModelResult
from qcompile.models.variational.decoder import Decoder
from qcompile.models.variational.fits import Fit

_NOT_RUN = -1


class VariationalResult(ModelResult):
    """The accuracy is the mean over the starts. The stored model has the lowest training loss."""

    peak_accuracy: float  # of the best start, which is picked on test rows
    loss: float
    starts: int
    weights: int  # how many the circuit has


def analysis_of(
    fits: list[Fit],
    decoder: Decoder,
    task: Classification,
    outcomes: Iterable[Outcomes],
    weights_key: str,
) -> Analysis:
    """Score each start. The outcomes are those of the test rows with each one's weights in turn."""
    truth = task.held_out_targets
    predictions = _predictions(fits, decoder, outcomes, len(truth))
    was_run = predictions != _NOT_RUN
    if not was_run.any(axis=1).all():
        raise InputError(
            "a start has no counted test row yet, so there is nothing to score it on: "
            "resume the run"
        )
    reports = [
        fit.report(predicted[scored], truth[scored], decoder.classes)
        for fit, predicted, scored in zip(fits, predictions, was_run, strict=True)
    ]

    accuracies = np.array([report["accuracy"] for report in reports])
    kept = int(np.argmin([fit.loss for fit in fits]))
    result = VariationalResult(
        accuracy=float(accuracies.mean()),
        spread=deviation_between(accuracies),
        balanced_accuracy=float(np.mean([report["balanced_accuracy"] for report in reports])),
        model_accuracy=reports[kept]["accuracy"],
        peak_accuracy=float(accuracies.max()),
        loss=fits[kept].loss,
        starts=len(fits),
        weights=decoder.weights,
    )
    tested = np.flatnonzero(was_run[kept])
    arrays = {
        "classes": task.classes,
        "point": fits[kept].point,
        "loss": np.array(fits[kept].loss),
        "predictions": predictions[kept, tested],
        "tested": tested,
        "job_rows": kept * len(truth) + tested,
    }
    return Analysis(result, Details(fits=reports, weights=weights_key), arrays)


def _predictions(
    fits: list[Fit], decoder: Decoder, outcomes: Iterable[Outcomes], test_rows: int
) -> np.ndarray:
    """The class numbers as (starts, test rows)."""
    predictions = np.full((len(fits), test_rows), _NOT_RUN)
    for block in outcomes:
        distributions = block.distribution()
        starts, rows = np.divmod(block.rows, test_rows)
        for start in np.unique(starts):
            own = starts == start
            _, table = decoder.split(fits[start].point)
            scores = decoder.log_probabilities(distributions[own], table)
            predictions[start, rows[own]] = scores.argmax(axis=1)
    return predictions
