"""Holds a whole run to a budget of QPU seconds that the user gave."""

import math
from collections.abc import Callable

from qcompile.backends.pricing import Billing, Price
from qcompile.errors import InputError
from qcompile.runner.prepared_run import PreparedRun, billing_of, total_price
from qcompile.store.ledger import OverBudgetError

# It is shown the run, its price and a budget that would cover it, and says whether to go ahead.
Approve = Callable[[PreparedRun, Price, float], bool]


def arrange_budget(
    prepared: PreparedRun, run: str, budget: float | None, approve: Approve | None, sends: bool
) -> None:
    """Give the run's ledger its budget, or refuse a run that does not fit in it.

    Parameters
    ----------
    budget
        None keeps the one that the run was given before. If that is too small, `approve` is asked.
    sends
        Whether the jobs that are not yet paid for are to be sent.
    """
    if budget is not None and not (math.isfinite(budget) and budget >= 0):
        raise InputError(f"the budget must be a number of QPU seconds, not {budget!r}")
    ledger = prepared.workspace.ledger
    ledger.open_account(run, budget)
    unpaid = prepared.unpaid_jobs() if sends else []
    price = total_price(unpaid)
    # Once a run has begun, the results of its jobs are worth fetching whatever the rest costs.
    has_begun = bool(ledger.attempts())
    if unpaid and not has_begun:
        _require_instance_time(billing_of(unpaid), price)

    if unpaid and not ledger.has_left(price.least_budget):
        if budget is None and approve:
            offer = math.ceil(ledger.spent() + price.advised_budget)
            if not approve(prepared, price, offer):
                raise InputError("the plan was declined, so nothing was sent")
            ledger.open_account(run, offer)
        elif not has_begun:
            needs = f"this needs room for {price.least_budget} QPU seconds"
            raise ledger.refusal(needs, price.least_budget, price.advised_budget)
    if ledger.budget is not None:
        ledger.grant(ledger.budget)


def for_the_whole_run(error: OverBudgetError, prepared: PreparedRun, run: str) -> OverBudgetError:
    """Restate the error of one acquisition for a sweep or a training, and say how to go on."""
    ledger = prepared.workspace.ledger
    unpaid = prepared.unpaid_jobs()
    rest = total_price(unpaid)
    if len(unpaid) > 1 and not ledger.has_left(rest.least_budget):
        needs = (
            "what was bought is stored, and the rest of the run would take up to "
            f"{rest.least_budget} QPU seconds"
        )
        error = ledger.refusal(needs, rest.least_budget, rest.advised_budget)
    error.add_note(f"Go on with qrun resume {run} --budget SECONDS")
    if ledger.spent() and not _trains_on_a_device(prepared):
        error.add_note(f"To use the rows that are stored: qrun resume {run} --partial")
    return error


def _trains_on_a_device(prepared: PreparedRun) -> bool:
    """Whether a real device does more for some point than to score it."""
    for index in prepared.paid:
        _, *others = prepared.model(index).backends().values()
        if any(backend.is_paid for backend in others):
            return True
    return False


def _require_instance_time(billing: list[Billing], price: Price) -> None:
    left_in_instance = {payer["instance"]: payer["seconds_left"] for payer in billing}
    limits = [seconds for seconds in left_in_instance.values() if seconds is not None]
    all_have_limits = len(limits) == len(left_in_instance)
    if all_have_limits and sum(limits) < price.least_budget:
        raise InputError(
            f"this needs room for {price.least_budget} QPU seconds, and your IBM instance has "
            f"{sum(limits):.0f} left: use fewer rows or shots, or another run.instance"
        )
