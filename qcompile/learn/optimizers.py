"""Library optimisers under one budget rule.

A step is one loss for an optimiser that uses no gradient (COBYLA, Powell), and one of its iterations for any other.
`iterations` caps the steps. An optimiser that converges stops sooner.

A learned decoder's table has hundreds of entries, too many to find from losses alone. But for fixed outcomes it is a
convex problem that needs no circuit. So COBYLA, Powell and SPSA move only the angles, in rounds, and between rounds
one step fits the table.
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
FROM_LOSSES_ALONE = (*GRADIENT_FREE, "SPSA")
OPTIMIZERS = (*GRADIENT_FREE, "L-BFGS-B", "CG", "SLSQP", "TNC", "ADAM", "SPSA")
_TOLERANCE = 1e-6
_ADAM_RATE = 0.01
_ROUND_AN_ANGLE = (
    8  # losses. COBYLA spends the first of them on its model, and Powell this many on one line.
)
_SPSA_ROUND = 20
_SPSA_PACE_UNDER_A_TABLE = 0.1  # A fitted table makes the loss steep in the angles.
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


class TableFit(NamedTuple):
    angles: int  # how many entries of a point come before the table
    with_best_table: Callable[[np.ndarray], tuple[float, np.ndarray]]


class _Descent:
    """Counts the steps and keeps the point. An optimiser sees only the entries before `held`, which stay fixed."""

    def __init__(
        self,
        objective: Objective,
        start: np.ndarray,
        budget: int,
        watch: Callable[[int, np.ndarray], None],
        is_paid: bool,
    ) -> None:
        self._is_paid = is_paid
        self._best_seen = start
        self._objective = objective
        self._watch = watch
        self.point = start
        self.budget = budget
        self.steps = 0
        self.evaluations = 0
        self.begin_round(len(start), budget)

    def begin_round(self, moving: int, last_step: int) -> None:
        """From now on, the first `moving` entries of the point are optimised, up to the step `last_step`."""
        self.start, self._held = np.split(self.point, [moving])
        self._last_step = last_step
        self._lowest = np.inf

    def _whole(self, moved: np.ndarray) -> np.ndarray:
        return np.concatenate([moved, self._held])

    def count_step(self, point: np.ndarray) -> None:
        self.point = point
        self.steps += 1
        self._watch(self.steps, point)

    def step(self, moved: np.ndarray) -> None:
        self.count_step(self._whole(moved))
        if self.steps >= self._last_step:
            raise _BudgetSpent

    def loss_as_step(self, moved: np.ndarray) -> float:
        self.evaluations += 1
        loss = self._objective.loss(self._whole(moved))
        best = moved if loss < self._lowest else self.point[: len(moved)]
        self._lowest = min(loss, self._lowest)
        self.step(best)
        return loss

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if (
            self._is_paid and self.evaluations >= self.budget
        ):  # A line search would go on past the plan's price.
            self.point = self._best_seen
            raise _BudgetSpent
        self.evaluations += 1
        loss, gradient = self._objective.with_gradient(point)
        if self._is_paid and loss < self._lowest:
            self._lowest, self._best_seen = loss, point.copy()
        return loss, gradient

    def losses(self, moved: np.ndarray) -> Any:
        """Of one point or of a batch, as SPSA asks."""
        points = np.array([self._whole(each) for each in np.atleast_2d(moved)])
        self.evaluations += len(points)
        losses = self._objective.losses(points)
        return np.array(losses) if np.ndim(moved) == 2 else losses[0]


def minimize(
    name: str,
    objective: Objective,
    start: np.ndarray,
    iterations: int,
    seed: int | None,
    watch: Callable[[int, np.ndarray], None],
    table: TableFit | None = None,
    is_paid: bool = False,
) -> Optimum:
    """`watch` is told each step's number and point, and cannot change the course. With `table`, it goes in rounds.

    Where each call `is_paid`, `iterations` caps the calls too.
    """
    descent = _Descent(objective, start, iterations, watch, is_paid)
    if table:
        _in_rounds(name, descent, seed, table)
    else:
        _descend(name, descent, seed)
    return Optimum(descent.point, descent.steps, descent.evaluations)


def _in_rounds(name: str, descent: _Descent, seed: int | None, table: TableFit) -> None:
    """The first and the last step fit the table. A round that ends no lower is undone."""
    length = _SPSA_ROUND if name == "SPSA" else _ROUND_AN_ANGLE * (table.angles + 1)
    lowest, best = np.inf, descent.point
    pace = _SPSA_PACE_UNDER_A_TABLE
    while True:
        loss, fitted = table.with_best_table(descent.point)
        descent.evaluations += 1
        has_gained = loss < lowest - _TOLERANCE
        if has_gained:
            lowest, best = loss, fitted
        else:
            pace /= 2
        descent.count_step(best)

        last_step = min(descent.steps + length, descent.budget - 1)
        has_converged = not has_gained and name != "SPSA"
        if last_step <= descent.steps or has_converged or not table.angles:
            return
        descent.begin_round(table.angles, last_step)
        _descend(name, descent, None if seed is None else seed + (descent.steps << 32), pace)


def _descend(name: str, descent: _Descent, seed: int | None, pace: float = 1.0) -> None:
    """Run one optimiser until it converges, or until the descent's round ends. `pace` scales SPSA's gain."""
    start = descent.start
    if not len(start):
        return
    with suppress(_BudgetSpent):
        if name in GRADIENT_FREE:
            options = {
                "maxiter": _UNLIMITED if name == "Powell" else descent.budget + len(start) + 2
            }
            scipy.optimize.minimize(
                descent.loss_as_step, start, method=name, tol=_TOLERANCE, options=options
            )
        elif name == "ADAM":
            _adam(descent, start)
        elif name == "SPSA":
            _spsa(descent, seed, pace)
        else:
            found = scipy.optimize.minimize(
                descent.with_gradient,
                start,
                method=name,
                jac=True,
                tol=_TOLERANCE,
                callback=descent.step,
                options={"maxfun" if name == "TNC" else "maxiter": _UNLIMITED},
            )
            descent.point = found.x


def _adam(descent: _Descent, start: np.ndarray) -> None:
    from qiskit_machine_learning.optimizers import ADAM

    # It asks for losses only to report them, and on a device each would be another call.
    optimizer = ADAM(
        _UNLIMITED, _TOLERANCE, _ADAM_RATE, callback=lambda step, point, loss: descent.step(point)
    )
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


def _spsa(descent: _Descent, seed: int | None, pace: float) -> None:
    """With Spall's usual decay and fixed first gains, since calibrating them would take fifty more losses."""
    from qiskit_machine_learning.optimizers import SPSA

    first_gain = pace * 2 / np.sqrt(len(descent.start))
    steady_steps, taken = 1 + descent.budget / 10, descent.steps
    optimizer = SPSA(
        descent.budget,
        learning_rate=lambda: (
            first_gain / (1 + step / steady_steps) ** 0.602 for step in count(taken)
        ),
        perturbation=lambda: (0.2 / (1 + step) ** 0.101 for step in count(taken)),
        termination_checker=lambda evaluations, point, *rest: descent.step(point),
    )
    optimizer.set_max_evals_grouped(2)
    with _own_global_stream(seed):
        optimizer.minimize(descent.losses, descent.start)
