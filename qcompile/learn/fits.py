"""One training of an OQMD classifier from one start, with the paper's monitoring."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qcompile.errors import RunError
from qcompile.learn.objectives import ExactObjective
from qcompile.learn.optimizers import Objective, TableFit, minimize
from qcompile.progress import Advance

_OVERFIT_MARGIN = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Fit:
    """The history is taken exactly, at the start, at every few steps and at the end. The optimiser never sees it."""

    seed: int | None
    evaluations: int
    steps: list[int]
    points: np.ndarray  # the weights at those steps
    losses: list[float]
    accuracies: list[float]  # on held-out rows, if there are any

    @property
    def point(self) -> np.ndarray:
        return self.points[-1]

    @property
    def loss(self) -> float:
        return self.losses[-1]

    @property
    def has_diverged(self) -> bool:
        """Whether the fit ended worse than it began, or on no number at all."""
        return not self.loss <= self.losses[0] + _ROUNDING

    def require_descent(self, optimizer: str) -> None:
        """Raise a `RunError` if the fit has diverged."""
        if self.has_diverged:
            raise RunError(
                f"training by {optimizer} from seed {self.seed} raised the loss from {self.losses[0]:.4g} to "
                f"{self.loss:.4g} bits, so it gives no model: raise train.iterations or train.shots, or choose "
                "another train.optimizer"
            )

    def report(self, predictions: np.ndarray, truth: np.ndarray, classes: int) -> dict[str, Any]:
        """The paper's measures, from the final predictions for the held-out rows, on whatever backend made them."""
        size = max(classes, int(truth.max()) + 1)
        confusion = np.bincount(truth * size + predictions, minlength=size * size).reshape(
            size, size
        )
        present = confusion.sum(axis=1) > 0
        return {
            "seed": self.seed,
            "accuracy": float((predictions == truth).mean()),
            "balanced_accuracy": float(
                (confusion.diagonal()[present] / confusion.sum(axis=1)[present]).mean()
            ),
            "loss": self.loss,
            "improvement": max(self.accuracies) - self.accuracies[0],
            "all_classes": bool(confusion.sum(axis=0)[:classes].all()),
            "overfit": max(self.accuracies) > self.accuracies[-1] + _OVERFIT_MARGIN + 1e-12,
            "evaluations": self.evaluations,
            "confusion": confusion.tolist(),
            "history": {"steps": self.steps, "loss": self.losses, "accuracy": self.accuracies},
        }


def train_from(
    start: np.ndarray,
    seed: int | None,
    objective: Objective,
    table: TableFit | None,
    exact: ExactObjective,
    held_out: ExactObjective | None,
    optimizer: str,
    iterations: int,
    monitor: int,
    is_paid: bool,
    advance: Advance,
) -> Fit:
    history = {0: start}

    def watch(step: int, point: np.ndarray) -> None:
        advance(1)
        if not step % monitor:
            history[step] = point

    optimum = minimize(optimizer, objective, start, iterations, seed, watch, table, is_paid)
    advance(iterations - optimum.steps)
    history[optimum.steps] = optimum.point
    points = np.array(list(history.values()))
    accuracies = (
        [float((held_out.predictions(point) == held_out.labels).mean()) for point in points]
        if held_out
        else []
    )
    return Fit(seed, optimum.evaluations, list(history), points, exact.losses(points), accuracies)
