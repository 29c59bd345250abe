"""The optimisers of SciPy and qiskit-machine-learning, under one rule for their budget.

A *step* is one loss for an optimiser that uses no gradient (COBYLA, Powell), and one of its
iterations for any other. `iterations` caps the steps. An optimiser that converges stops sooner.

A *point* is all that is trained: the circuit's angles, and then a learned decoder's table, if there
is one. Such a table has hundreds of entries, too many to find from losses alone. But for fixed
outcomes it is a convex problem that needs no circuit. So COBYLA, Powell and SPSA move only the
angles, in *rounds*, and between rounds one step fits the table.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import scipy.optimize

from qcompile.errors import unknown

GRADIENT_FREE = ("COBYLA", "Powell")
FROM_LOSSES_ALONE = (*GRADIENT_FREE, "SPSA")  # SPSA estimates a gradient from two losses.
OPTIMIZERS = (*GRADIENT_FREE, "L-BFGS-B", "CG", "SLSQP", "TNC", "ADAM", "SPSA")

_TOLERANCE = 1e-6
_UNLIMITED = 10**9  # For a library's own limit, so that our count of steps is what stops it.
_ADAM_RATE = 0.01

# A round's losses for each angle. COBYLA spends the first on its linear model, and Powell spends
# about this many on one line search.
_ROUND_STEPS_PER_ANGLE = 8
_SPSA_ROUND_STEPS = 20
_SPSA_PACE_UNDER_A_TABLE = 0.1  # A fitted table makes the loss steep in the angles.

# Spall's usual exponents for SPSA. Its gain holds about steady for the first tenth of the budget.
_SPSA_GAIN_DECAY = 0.602
_SPSA_PERTURBATION_DECAY = 0.101
_SPSA_STEADY_DIVISOR = 10
_SPSA_FIRST_GAIN = 2  # It is divided by the root of the number of entries that move.
_SPSA_FIRST_PERTURBATION = 0.2

_global_generator_lock = threading.Lock()

# Is told each step's number, from 1, and the point after it.
Watch = Callable[[int, np.ndarray], None]


class Objective(Protocol):
    """The function that is minimised."""

    def loss(self, point: np.ndarray) -> float:
        """Return the loss at one point."""

    def losses(self, points: np.ndarray) -> list[float]:
        """Return the loss at each row of `points`."""

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss at one point, and its gradient."""


class Optimum(NamedTuple):
    """Where an optimiser ended, after how many steps, and at how many points it took the loss."""

    point: np.ndarray
    steps: int
    evaluations: int


class TableFit(NamedTuple):
    """How a learned decoder's table is fitted between rounds.

    Attributes
    ----------
    angles : int
        How many entries of a point come before the table.
    with_best_table : callable
        Takes a point. Returns the loss with the best table for its angles, and the point that has
        that table.
    """

    angles: int
    with_best_table: Callable[[np.ndarray], tuple[float, np.ndarray]]


def optimizer_name(name: object) -> str:
    """Return the entry of `OPTIMIZERS` that `name` spells, in any case and with "_" or "-".

    Raises
    ------
    InputError
        If there is none.
    """
    spelling = str(name).upper().replace("_", "-")
    for known in OPTIMIZERS:
        if spelling == known.upper():
            return known
    raise unknown("optimizer", name, OPTIMIZERS)


class _BudgetSpent(Exception):
    """Stops any library at the same count, whatever its own limit means."""


class _Descent:
    """Stands between a library and the objective, where it counts steps and keeps the point.

    The library sees only the first entries of the point, which are called `moved` here. The rest
    are held fixed. Until `begin_round` says otherwise, all entries move.
    """

    def __init__(
        self, objective: Objective, start: np.ndarray, budget: int, watch: Watch, is_paid: bool
    ) -> None:
        self.point = start
        self.budget = budget
        self.steps = 0
        self.evaluations = 0
        self._objective = objective
        self._watch = watch
        self._is_paid = is_paid
        self._best_paid_point = start
        self.begin_round(len(start), budget)

    def begin_round(self, moving: int, last_step: int) -> None:
        """Let the first `moving` entries of the point move, up to the step `last_step`."""
        self.round_start = self.point[:moving]
        self._held = self.point[moving:]
        self._last_step = last_step
        self._lowest_loss = np.inf

    def _whole_point(self, moved: np.ndarray) -> np.ndarray:
        return np.concatenate([moved, self._held])

    def count_step(self, point: np.ndarray) -> None:
        """Record a step to this whole point."""
        self.point = point
        self.steps += 1
        self._watch(self.steps, point)

    def step(self, moved: np.ndarray) -> None:
        """Record one of the library's steps, and stop the library if it is the round's last."""
        self.count_step(self._whole_point(moved))
        if self.steps >= self._last_step:
            raise _BudgetSpent

    def loss_as_step(self, moved: np.ndarray) -> float:
        """Return the loss, and count it as a step to the best point so far."""
        self.evaluations += 1
        loss = self._objective.loss(self._whole_point(moved))
        best = moved if loss < self._lowest_loss else self.point[: len(moved)]
        self._lowest_loss = min(loss, self._lowest_loss)
        self.step(best)
        return loss

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and the gradient at a whole point. This is not a step."""
        # A line search takes many evaluations for one step, and would go on past the plan's price.
        if self._is_paid and self.evaluations >= self.budget:
            self.point = self._best_paid_point
            raise _BudgetSpent
        self.evaluations += 1
        loss, gradient = self._objective.with_gradient(point)
        if self._is_paid and loss < self._lowest_loss:
            self._lowest_loss = loss
            self._best_paid_point = point.copy()
        return loss, gradient

    def losses(self, moved: np.ndarray) -> float | np.ndarray:
        """Return the loss at one point or the losses at a batch of them, as SPSA asks for both."""
        points = np.array([self._whole_point(each) for each in np.atleast_2d(moved)])
        self.evaluations += len(points)
        losses = self._objective.losses(points)
        is_batch = np.ndim(moved) == 2
        return np.array(losses) if is_batch else losses[0]

    def fit_table(self, table: TableFit) -> tuple[float, np.ndarray]:
        """Return the loss and the point with the best table for the present angles."""
        self.evaluations += 1
        return table.with_best_table(self.point)

    def end_at(self, point: np.ndarray) -> None:
        """Take the whole point that a library returns on converging. This is not a step."""
        self.point = point


def minimize(
    name: str,
    objective: Objective,
    start: np.ndarray,
    iterations: int,
    seed: int | None,
    watch: Watch,
    table: TableFit | None = None,
    is_paid: bool = False,
) -> Optimum:
    """Minimise an objective with one of the optimisers.

    Parameters
    ----------
    name : str
        An entry of `OPTIMIZERS`.
    objective : Objective
        The loss, and its gradient if the optimiser uses one.
    start : ndarray
        The first point.
    iterations : int
        The most steps to take.
    seed : int or None
        Seeds SPSA. The others draw no random numbers.
    watch : callable
        Is told each step's number and point. It cannot change the course.
    table : TableFit, optional
        Makes an optimiser of `FROM_LOSSES_ALONE` go in rounds, between which the table is fitted.
    is_paid : bool
        Whether each call of the objective costs money. Then `iterations` also caps the gradients
        that are asked for, and an optimiser that is stopped so ends at the best point it has seen.

    Returns
    -------
    Optimum
        The last point, and the steps and evaluations that it took.
    """
    descent = _Descent(objective, start, iterations, watch, is_paid)
    if table is None:
        _descend(name, descent, seed)
    else:
        _descend_in_rounds(name, descent, seed, table)
    return Optimum(descent.point, descent.steps, descent.evaluations)


def _descend_in_rounds(name: str, descent: _Descent, seed: int | None, table: TableFit) -> None:
    """Fit the table and move the angles by turns.

    The first and the last step fit the table. A round that ends no lower is undone.
    """
    is_spsa = name == "SPSA"
    round_steps = _SPSA_ROUND_STEPS if is_spsa else _ROUND_STEPS_PER_ANGLE * (table.angles + 1)
    pace = _SPSA_PACE_UNDER_A_TABLE
    lowest_loss = np.inf
    best_point = descent.point
    while True:
        loss, fitted_point = descent.fit_table(table)
        has_gained = loss < lowest_loss - _TOLERANCE
        if has_gained:
            lowest_loss = loss
            best_point = fitted_point
        else:
            pace /= 2
        descent.count_step(best_point)

        # SPSA is random, so it may gain at another try. The others would only repeat the round.
        has_converged = not has_gained and not is_spsa
        last_step = min(descent.steps + round_steps, descent.budget - 1)
        if has_converged or last_step <= descent.steps or table.angles == 0:
            return

        # The step goes into the seed's high bits, so no round repeats a neighbouring seed's draws.
        round_seed = None if seed is None else seed + (descent.steps << 32)
        descent.begin_round(table.angles, last_step)
        _descend(name, descent, round_seed, pace)


def _descend(name: str, descent: _Descent, seed: int | None, pace: float = 1.0) -> None:
    """Run one optimiser until it converges or the round ends. `pace` scales SPSA's gain."""
    if not len(descent.round_start):
        return
    with suppress(_BudgetSpent):
        if name in GRADIENT_FREE:
            _scipy_without_gradient(name, descent)
        elif name == "ADAM":
            _adam(descent)
        elif name == "SPSA":
            _spsa(descent, seed, pace)
        else:
            _scipy_with_gradient(name, descent)


def _scipy_without_gradient(name: str, descent: _Descent) -> None:
    start = descent.round_start
    # COBYLA warns unless its limit is at least two more than the number of entries.
    limit = descent.budget + len(start) + 2 if name == "COBYLA" else _UNLIMITED
    scipy.optimize.minimize(
        descent.loss_as_step,
        start,
        method=name,
        tol=_TOLERANCE,
        options={"maxiter": limit},
    )


def _scipy_with_gradient(name: str, descent: _Descent) -> None:
    limit_option = "maxfun" if name == "TNC" else "maxiter"
    result = scipy.optimize.minimize(
        descent.with_gradient,
        descent.round_start,
        method=name,
        jac=True,
        tol=_TOLERANCE,
        callback=descent.step,
        options={limit_option: _UNLIMITED},
    )
    descent.end_at(result.x)


def _adam(descent: _Descent) -> None:
    from qiskit_machine_learning.optimizers import ADAM

    def no_loss(point: np.ndarray) -> float:
        # ADAM asks for losses only to report them, and on a device each would be another call.
        return 0.0

    def gradient_at(point: np.ndarray) -> np.ndarray:
        _, gradient = descent.with_gradient(point)
        return gradient

    def after_step(step: int, point: np.ndarray, loss: float) -> None:
        descent.step(point)

    optimizer = ADAM(maxiter=_UNLIMITED, tol=_TOLERANCE, lr=_ADAM_RATE, callback=after_step)
    optimizer.minimize(no_loss, descent.round_start, gradient_at)


@contextmanager
def _seeded_global_generator(seed: int | None) -> Iterator[None]:
    """Seed the global generator that SPSA draws from, and afterwards put it back as it was."""
    from qiskit_machine_learning.utils import algorithm_globals

    with _global_generator_lock:
        before = dict(vars(algorithm_globals))
        algorithm_globals.random_seed = seed
        try:
            yield
        finally:
            vars(algorithm_globals).update(before)


def _spsa(descent: _Descent, seed: int | None, pace: float) -> None:
    """Run SPSA from fixed first gains, since calibrating them would take fifty more losses.

    The gains go on decaying from where the last round left them.
    """
    from qiskit_machine_learning.optimizers import SPSA

    first_gain = pace * _SPSA_FIRST_GAIN / np.sqrt(len(descent.round_start))
    steady_steps = 1 + descent.budget / _SPSA_STEADY_DIVISOR
    first_step = descent.steps

    def gains() -> Iterator[float]:
        for step in count(first_step):
            yield first_gain / (1 + step / steady_steps) ** _SPSA_GAIN_DECAY

    def perturbations() -> Iterator[float]:
        for step in count(first_step):
            yield _SPSA_FIRST_PERTURBATION / (1 + step) ** _SPSA_PERTURBATION_DECAY

    def after_step(evaluations: int, point: np.ndarray, *details: object) -> None:
        descent.step(point)

    # With a callback in place of the termination checker, SPSA would take a third loss each step.
    optimizer = SPSA(
        maxiter=descent.budget,
        learning_rate=gains,
        perturbation=perturbations,
        termination_checker=after_step,
    )
    optimizer.set_max_evals_grouped(2)  # A step's two losses come in one call.
    with _seeded_global_generator(seed):
        optimizer.minimize(descent.losses, descent.round_start)
