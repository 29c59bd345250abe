"""Library optimisers under one budget rule.

A step is one loss for an optimiser that uses no gradient (COBYLA, Powell), and one of its iterations for any other.
`iterations` caps the steps. An optimiser that converges stops sooner.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.optimize

from qcompile.errors import unknown

GRADIENT_FREE = ("COBYLA", "Powell")
OPTIMIZERS = (*GRADIENT_FREE, "L-BFGS-B", "CG", "SLSQP", "TNC", "ADAM", "SPSA")
_TOLERANCE = 1e-6
_ADAM_RATE = 0.01
_UNLIMITED = 10**9
_global_stream_lock = threading.Lock()


class Objective(Protocol):
    def loss(self, point: np.ndarray) -> float: ...

    def losses(self, points: np.ndarray) -> list[float]: ...

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]: ...


class Optimum(NamedTuple):
    point: np.ndarray
    steps: int
    evaluations: int


def optimizer_name(name: object) -> str:
    for known in OPTIMIZERS:
        if str(name).upper().replace("_", "-") == known.upper():
            return known
    raise unknown("optimizer", name, OPTIMIZERS)


class _BudgetSpent(Exception):
    """Stops any library at the same count, whatever its own limit means."""


class _Descent:
    def __init__(
        self, objective: Objective, start: np.ndarray, budget: int, watch: Callable[[int, np.ndarray], None]
    ) -> None:
        self._objective, self._budget, self._watch = objective, budget, watch
        self.point, self.steps, self.evaluations, self._lowest = start, 0, 0, np.inf

    def step(self, point: np.ndarray) -> None:
        self.point, self.steps = np.array(point), self.steps + 1
        self._watch(self.steps, self.point)
        if self.steps >= self._budget:
            raise _BudgetSpent

    def loss_as_step(self, point: np.ndarray) -> float:
        self.evaluations += 1
        loss = self._objective.loss(np.ascontiguousarray(point))
        best, self._lowest = point if loss < self._lowest else self.point, min(loss, self._lowest)
        self.step(best)
        return loss

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        self.evaluations += 1
        return self._objective.with_gradient(point)

    def losses(self, points: np.ndarray) -> Any:
        self.evaluations += len(batch := np.atleast_2d(points))
        return np.array(self._objective.losses(batch)) if np.ndim(points) == 2 else self._objective.loss(points)


def minimize(
    name: str,
    objective: Objective,
    start: np.ndarray,
    iterations: int,
    seed: int | None,
    watch: Callable[[int, np.ndarray], None],
) -> Optimum:
    """`watch` is told each step's number and point, and cannot change the course."""
    descent = _Descent(objective, start, iterations, watch)
    with suppress(_BudgetSpent):
        if not len(start):
            pass
        elif name in GRADIENT_FREE:
            scipy.optimize.minimize(
                descent.loss_as_step,
                start,
                method=name,
                tol=_TOLERANCE,
                options={"maxiter": _UNLIMITED if name == "Powell" else iterations + len(start) + 2},
            )
        elif name == "ADAM":
            _adam(descent, start)
        elif name == "SPSA":
            _spsa(descent, start, iterations, seed)
        else:
            options = {"maxfun" if name == "TNC" else "maxiter": _UNLIMITED}
            found = scipy.optimize.minimize(
                descent.with_gradient,
                start,
                method=name,
                jac=True,
                tol=_TOLERANCE,
                callback=descent.step,
                options=options,
            )
            descent.point = found.x
    return Optimum(descent.point, descent.steps, descent.evaluations)


def _adam(descent: _Descent, start: np.ndarray) -> None:
    from qiskit_machine_learning.optimizers import ADAM

    # It asks for losses only to report them, and on a device each would be another call.
    optimizer = ADAM(_UNLIMITED, _TOLERANCE, _ADAM_RATE, callback=lambda step, point, loss: descent.step(point))
    optimizer.minimize(lambda point: 0.0, start, lambda point: descent.with_gradient(point)[1])


@contextmanager
def _own_global_stream(seed: int | None) -> Iterator[None]:
    """SPSA draws from its library's global generator, which the caller gets back as it was."""
    from qiskit_machine_learning.utils import algorithm_globals

    with _global_stream_lock:
        before = dict(vars(algorithm_globals))
        algorithm_globals.random_seed = seed
        try:
            yield
        finally:
            vars(algorithm_globals).update(before)


def _spsa(descent: _Descent, start: np.ndarray, iterations: int, seed: int | None) -> None:
    """With Spall's usual decay and fixed first gains, since calibrating them would take fifty more losses."""
    from qiskit_machine_learning.optimizers import SPSA

    optimizer = SPSA(
        iterations,
        learning_rate=lambda: (
            2 / np.sqrt(len(start)) / (1 + step / (1 + iterations / 10)) ** 0.602 for step in count()
        ),
        perturbation=lambda: (0.2 / (1 + step) ** 0.101 for step in count()),
        termination_checker=lambda evaluations, point, *rest: descent.step(point),
    )
    optimizer.set_max_evals_grouped(2)
    with _own_global_stream(seed):
        optimizer.minimize(descent.losses, start)
