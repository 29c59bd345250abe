"""One training of a circuit from one start, and how a run stores it."""

from dataclasses import dataclass, field

import numpy as np

from qcompile.errors import RunError
from qcompile.learn.classification import confusion_matrix, metrics_of
from qcompile.learn.training_data import Checkpoint
from qcompile.models.results import History, StartReport
from qcompile.store.files import Store
from qcompile.store.runs import fit_files

_OVERFIT_MARGIN = 0.05 + 1e-12  # The paper's five points, of which rounding may not make more.
_LOSS_ROUNDING = 1e-9


@dataclass(frozen=True)
class Fit:
    """The history of one training: at the start, at every few steps, and at the end.

    Its losses and accuracies are exact, and the optimiser never sees them.
    """

    seed: int | None
    evaluations: int  # of the loss or its gradient
    steps: list[int]
    points: np.ndarray = field(repr=False)  # one row for each of those steps
    losses: list[float]
    accuracies: list[float]  # on held-out rows, if there are any

    @property
    def point(self) -> np.ndarray:
        """Where the training ended."""
        return self.points[-1]

    @property
    def loss(self) -> float:
        """The training loss there, in bits a row."""
        return self.losses[-1]

    @property
    def has_diverged(self) -> bool:
        """Whether the fit ended worse than it began, or on no number at all."""
        return not self.loss <= self.losses[0] + _LOSS_ROUNDING

    def require_descent(self, optimizer: str) -> None:
        """Raise a `RunError` if the fit has diverged."""
        if self.has_diverged:
            raise RunError(
                f"training by {optimizer} from seed {self.seed} raised the loss from "
                f"{self.losses[0]:.4g} to {self.loss:.4g} bits, so it gives no model: raise "
                "train.iterations or train.shots, or choose another train.optimizer"
            )

    def report(self, predictions: np.ndarray, truth: np.ndarray, class_count: int) -> StartReport:
        """The OQMD paper's measures, given the final predictions for the held-out rows."""
        metrics = metrics_of(predictions, truth)
        # Held-out rows may have classes that no training row has.
        all_classes = np.arange(max(class_count, truth.max() + 1))
        confusion = confusion_matrix(predictions, truth, all_classes)
        times_predicted = confusion.sum(axis=0)[:class_count]
        best_accuracy = max(self.accuracies)
        return StartReport(
            seed=self.seed,
            accuracy=metrics.accuracy,
            balanced_accuracy=metrics.balanced_accuracy,
            loss=self.loss,
            improvement=best_accuracy - self.accuracies[0],
            all_classes=bool(times_predicted.all()),
            overfit=best_accuracy > self.accuracies[-1] + _OVERFIT_MARGIN,
            evaluations=self.evaluations,
            confusion=confusion.tolist(),
            history=History(steps=self.steps, loss=self.losses, accuracy=self.accuracies),
        )


def load_fits(checkpoint: Checkpoint) -> list[Fit]:
    """The stored fits, or none if their files are missing or damaged."""
    histories_file, points_file = fit_files(checkpoint.key)
    document = checkpoint.store.find_json(*histories_file)
    arrays = checkpoint.store.find_arrays(*points_file)
    if not document or not arrays:
        return []
    histories = document["fits"]
    ends = np.cumsum([len(history["steps"]) for history in histories])
    points_of_fits = np.split(arrays["points"], ends[:-1])
    return [
        Fit(points=points, **history)
        for history, points in zip(histories, points_of_fits, strict=True)
    ]


def stored_checkpoint(store: Store, key: str) -> Checkpoint:
    """The checkpoint of a finished run. Missing files are an error, and are not trained again."""
    histories_file, points_file = fit_files(key)
    store.read_json(*histories_file)
    store.read_arrays(*points_file)
    return Checkpoint(store, key)


def save_fits(checkpoint: Checkpoint, fits: list[Fit]) -> None:
    """Store the fits and flush them, since a run on a real device may take them up later."""
    histories_file, points_file = fit_files(checkpoint.key)
    histories = [dict(vars(fit)) for fit in fits]
    points = np.vstack([history.pop("points") for history in histories])
    checkpoint.store.write_arrays({"points": points}, *points_file, durable=True)
    checkpoint.store.write_json({"fits": histories}, *histories_file, durable=True)
