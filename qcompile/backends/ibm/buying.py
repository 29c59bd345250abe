"""Buys one acquisition's counts: a pilot first, and then the rest as the bills allow."""

import logging

from qcompile import progress
from qcompile.backends.base import Job
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.checks import require_sendable
from qcompile.backends.ibm.device_account import DeviceAccount
from qcompile.backends.ibm.ledger_view import LedgerView
from qcompile.backends.ibm.rows import RowOrder, stretches
from qcompile.backends.ibm.sending import Sender
from qcompile.backends.ibm.service import Clock, Instance
from qcompile.backends.ibm.spending import Funds, NextAttempt, Spending
from qcompile.backends.pricing import Price, Tariff
from qcompile.errors import Detached, InputError, RunError
from qcompile.store.ledger import Attempt, OverBudgetError, State

_LONGEST_WAIT = 7 * 24 * 3600  # seconds, after which a purchase detaches

# The seconds between polls grow while nothing arrives.
_FIRST_PAUSE = 1.0
_PAUSE_GROWTH = 1.5
_LONGEST_PAUSE = 60.0

# The service may call a runtime job done a moment before it has the result.
_RESULT_TRIES = 4
_RESULT_PAUSE = 5

_ACCEPTED_STATES = (State.SENT, State.DONE, State.FAILED, State.CANCELLED)


class Purchase:
    """The runtime jobs of one acquisition. Hold the acquisition's lock for anything but `price`."""

    def __init__(self, account: DeviceAccount, job: Job) -> None:
        assert job.acquisition and job.shots and job.prepared.device
        self._account = account
        self._ledger = account.ledger
        self._job = job
        self._key = job.acquisition.key
        self._device = job.prepared.device.name
        self._shots = job.shots
        self._total_rows = len(job.values)
        self._tariff = Tariff(job.prepared, job.shots, account.options)
        self._tracker = Tracker(account.live.service, account.ledger)
        self._rows = RowOrder(job)
        self._is_checked = False

    def price(self, tried: int = 0) -> Price:
        """Return what the unsent rows will cost. See `Tariff` for `tried`."""
        view = self._view()
        unsent = self._unsent(view)
        if not unsent:
            return Price()
        return self._spending(unsent, view, Clock.now()).price(tried)

    def pin(self) -> None:
        """Put on disk all that is needed to make sense of the results."""
        self._job.pin()
        self._rows.pin()

    def catch_up(self) -> None:
        """Collect what has finished, and write down what has been billed."""
        for attempt in self._view().of_acquisition:
            lacks_counts = self._lacks_counts(attempt)
            if attempt.state == State.DONE and lacks_counts:
                self._tracker.poll(attempt)  # The service may have dropped it since.
            self._tracker.refresh(attempt)
            if attempt.state == State.DONE and lacks_counts:
                self._collect(attempt)

    def buy(self, wait: bool, until_sent: bool = False) -> None:
        """Send and collect until every row has its counts or, with `until_sent`, has been sent.

        Raises
        ------
        Detached
            If that needs waiting, and `wait` is false.
        OverBudgetError
            If the budget cannot pay for the rest. All that was sent has then been collected.
        RunError
            If a runtime job failed. The others have then been collected.
        """
        if self._rows.counted.all():
            return
        # A process that died while sending left these.
        for attempt in self._view().in_state(State.SENDING):
            self._tracker.reconcile(attempt)

        pause = _FIRST_PAUSE
        deadline = Clock.now() + _LONGEST_WAIT
        shown_rows = 0
        with progress.task(f"Collecting rows from {self._device}", self._total_rows) as advance:
            while True:
                self._look_for_lost_attempts()
                self.catch_up()
                counted_rows = int(self._rows.counted.sum())
                if counted_rows > shown_rows:
                    advance(counted_rows - shown_rows)
                    shown_rows = counted_rows
                    pause = _FIRST_PAUSE
                if counted_rows == self._total_rows:
                    return

                view = self._view()
                failure = self._unreported_failure(view)
                has_open_attempts = False
                if not failure and self._unsent(view) and self._ledger.budget is not None:
                    has_open_attempts = self._send_what_fits()
                    view = self._view()

                if until_sent and (failure or not self._unsent(view)):
                    return
                if not has_open_attempts and not self._expects_results(view):
                    if failure:
                        raise self._report_failure(failure, view)
                    raise self._out_of_funds(view)
                if not wait or Clock.now() > deadline:
                    raise Detached(f"jobs are with {self._device}")
                Clock.sleep(pause)
                pause = min(_PAUSE_GROWTH * pause, _LONGEST_PAUSE)

    # How things stand.

    def _view(self) -> LedgerView:
        return LedgerView(self._ledger, self._key)

    def _unsent(self, view: LedgerView) -> list[range]:
        """Return the stretches of the order of rows that still have to be sent."""
        return stretches(self._rows.unsent(view.of_acquisition))

    def _spending(self, unsent: list[range], view: LedgerView, now: float) -> Spending:
        lengths = [len(stretch) for stretch in unsent]
        return Spending(self._tariff, lengths, self._total_rows, view.history, now)

    def _lacks_counts(self, attempt: Attempt) -> bool:
        return not self._rows.counted[self._rows.rows_of(attempt)].all()

    def _expects_results(self, view: LedgerView) -> bool:
        """Tell whether an attempt is still with the device, or is done and not yet collected."""
        if view.in_state(State.SENT):
            return True
        return any(self._lacks_counts(attempt) for attempt in view.in_state(State.DONE))

    # Collecting.

    def _look_for_lost_attempts(self) -> None:
        """Adopt each lost attempt that has turned up, or cancel it if its rows were sent again."""
        for attempt in self._view().in_state(State.LOST):
            # Adopting one attempt can make the next unwanted, so each takes a new view.
            wanted = self._rows.is_wanted(attempt, self._view().of_acquisition)
            self._tracker.reconcile(attempt, wanted)

    def _collect(self, attempt: Attempt) -> None:
        """Fetch a finished attempt's result, and store its counts."""
        for _ in range(_RESULT_TRIES):
            result = self._tracker.result(attempt)
            if result is not None:
                self._rows.save_counts(attempt, result, self._tariff.shots)
                return
            Clock.sleep(_RESULT_PAUSE)
        raise RunError(
            f"job {attempt.job} is done, and its result is empty: resume later to fetch it"
        )

    # Sending.

    def _send_what_fits(self) -> bool:
        """Send as many runtime jobs as the funds and the bills so far allow.

        Returns whether there are attempts to wait for, of this acquisition or of others that share
        its budget.
        """
        with self._ledger.locked():
            # The bills of other acquisitions may free some of the budget.
            view = self._view()
            for attempt in view.of_budget:
                if attempt.acquisition != self._key and attempt.usage is None:
                    self._tracker.refresh(attempt)
            instance_seconds = self._instance_seconds(view)
            found = self._account.live.find(self._device)
            circuit = self._job.prepared.circuit
            options = self._account.options
            with Sender(self._tracker, found, circuit, self._shots, options) as sender:
                while True:
                    now = Clock.now()
                    view = self._view()
                    unsent = self._unsent(view)
                    funds = self._funds(instance_seconds, view, now)
                    if not unsent:
                        return funds.has_open_attempts
                    planned = self._spending(unsent, view, now).next_attempt(funds)
                    if not planned:
                        return funds.has_open_attempts
                    self._send(sender, planned, unsent, view)

    def _payer(self, view: LedgerView) -> Instance:
        """Return the instance that pays.

        A budget that began on one instance does not follow the saved account to a paid one.
        """
        payer = self._account.live.payer(self._device)
        earlier = {attempt.instance for attempt in view.of_budget if attempt.instance}
        has_changed = earlier and payer.name not in earlier
        if has_changed and not payer.is_free and not self._account.options.instance:
            raise InputError(
                f"this run began on the instance {', '.join(sorted(earlier))}, and {payer} would "
                "pay now: submit it again with run.instance set to the one that you mean. Its "
                "counts are kept"
            )
        return payer

    def _instance_seconds(self, view: LedgerView) -> float | None:
        """Return what the paying instance has left, or None if it has no limit or cannot matter."""
        if self._ledger.budget is None:
            return None
        return self._tracker.service.seconds_left(self._payer(view))

    def _funds(self, instance_seconds: float | None, view: LedgerView, now: float) -> Funds:
        """Return what there is to spend, within both the budget and the instance's limit."""
        open_attempts = [attempt for attempt in view.history if attempt.is_open(now)]
        room = self._ledger.room(now)
        if instance_seconds is not None:
            held = sum(attempt.held(now) for attempt in open_attempts)
            room = min(room, instance_seconds - held)
        return Funds(room, has_open_attempts=bool(open_attempts))

    def _send(
        self, sender: Sender, planned: NextAttempt, unsent: list[range], view: LedgerView
    ) -> None:
        """Send the first of the unsent rows as one runtime job."""
        self._check_and_pin()
        payer = self._payer(view)
        template = Attempt(
            tag=self._key,
            device=self._device,
            chunk=len(view.in_state(*_ACCEPTED_STATES)),
            estimate=planned.estimate,
            time=Clock.now(),
            start=unsent[0].start,
            rows=planned.rows,
            cap=planned.cap,
            kind=self._tariff.kind,
            row_seconds=self._tariff.row_seconds,
            instance=payer.name,
            is_pilot=planned.is_pilot,
        )
        values = self._job.prepared_values[self._rows.rows_of(template)]
        unsent_rows = sum(len(stretch) for stretch in unsent)
        has_followers = not planned.is_pilot and planned.rows < unsent_rows
        what = "pilot job" if planned.is_pilot else "job"
        with progress.task(f"Sending a {what} to {self._device}, on the instance {payer}"):
            attempt = sender.send(template, values, has_followers)
            self._account.watched_tags.add(attempt.tag)

    def _check_and_pin(self) -> None:
        """Before the first rows are sent, check the job, pass on any warning, and store it."""
        if self._is_checked:
            return
        today = self._account.live.find(self._device).device
        require_sendable(self._job, today, self._tariff)
        warning = self._account.new_warning(self._device)
        if warning:
            logging.getLogger("qcompile").warning("qcompile: %s", warning)
        self.pin()
        self._is_checked = True

    # Stopping short.

    def _unreported_failure(self, view: LedgerView) -> Attempt | None:
        """Return an attempt of this process that ended badly, unless the user has been told.

        Until then, nothing more is sent.
        """
        for attempt in view.in_state(State.FAILED, State.CANCELLED):
            if attempt.tag in self._account.watched_tags:
                return attempt
        return None

    def _report_failure(self, failed: Attempt, view: LedgerView) -> RunError:
        """Return the error that tells the user, after which the rows may be sent again."""
        self._account.watched_tags.difference_update(attempt.tag for attempt in view.of_acquisition)
        cause = f" ({failed.error})" if failed.error else ""
        lacking = self._total_rows - self._rows.counted.sum()
        manner = " in smaller jobs" if failed.was_stopped else ""
        return RunError(
            f"job {failed.job} on {failed.device} {failed.state}{cause}. {lacking:,} of "
            f"{self._total_rows:,} rows lack counts: resume to send those{manner}"
        )

    def _out_of_funds(self, view: LedgerView) -> OverBudgetError:
        """Return the error that says what the rest needs, and which limit stands in its way."""
        spending = self._spending(self._unsent(view), view, Clock.now())
        price = spending.price()
        counted_rows = self._rows.counted.sum()
        if counted_rows:
            needs = (
                f"{counted_rows:,} of {self._total_rows:,} rows are stored, and the rest would "
                f"take up to {price.least_budget} QPU seconds"
            )
            if spending.forecast.exceeds_list_price:
                needs = f"{self._device} bills more than was planned. {needs}"
        else:
            needs = f"this needs room for {price.least_budget} QPU seconds"

        room = self._ledger.room(Clock.now())
        instance_seconds = self._instance_seconds(view)
        if instance_seconds is not None and instance_seconds < room:
            return OverBudgetError(
                f"{needs}, and your IBM instance has {instance_seconds:.0f} left: use fewer rows "
                "or shots or another run.instance, or go on once it has more"
            )
        if self._ledger.has_left(price.least_budget) and room < price.least_budget:
            return OverBudgetError(
                f"{needs}. IBM has not billed the earlier jobs yet, so the most that they could "
                "cost stays reserved: go on once it has"
            )
        return self._ledger.refusal(needs, price.least_budget, price.advised_budget)
