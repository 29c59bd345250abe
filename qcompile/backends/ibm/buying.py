"""Buys one acquisition's counts: a pilot job first, and then the rest as the bills allow."""

import logging

from qcompile import progress
from qcompile.backends.base import Job
from qcompile.backends.ibm.attempts import Tracker
from qcompile.backends.ibm.device_account import DeviceAccount
from qcompile.backends.ibm.rows import RowOrder, stretches
from qcompile.backends.ibm.sending import Sender
from qcompile.backends.ibm.service import Clock, Instance
from qcompile.backends.ibm.spending import Funds, NextJob, Spending
from qcompile.backends.pricing import Price, Tariff
from qcompile.compiler.basis import basis_of
from qcompile.compiler.check import device_fault
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.meaning import is_symbolic
from qcompile.errors import Detached, InputError, RunError
from qcompile.layouts.graph import alive_part
from qcompile.machine import require_memory, slices
from qcompile.store.ledger import Attempt, OverBudgetError, State

DEADLINE = 7 * 24 * 3600
_POLL_SECONDS = 1.0, 60.0  # at first, and at most
_EMPTY_RESULTS = 4


class Purchase:
    """The jobs of one acquisition. Hold the acquisition's lock while using anything but `price`."""

    def __init__(self, account: DeviceAccount, job: Job) -> None:
        assert job.acquisition and job.shots and job.prepared.device
        self._account = account
        self._ledger = account.ledger
        self._job = job
        self._key = job.acquisition.key
        self._device = job.prepared.device.name
        self._shots = job.shots
        self._tariff = Tariff(job.prepared, job.shots, account.options)
        self._tracker = Tracker(account.live.service, account.ledger)
        self._rows = RowOrder(job)
        self._is_checked = False

    def _attempts(self, *states: State) -> list[Attempt]:
        attempts = self._ledger.attempts(self._key)
        return [attempt for attempt in attempts if attempt.state in states or not states]

    def _unsent(self) -> list[range]:
        return stretches(self._rows.unsent(self._attempts()))

    def _history(self) -> list[Attempt]:
        """The acquisition's attempts and the run's, oldest first."""
        return sorted(self._ledger.attempts_with([self._key]), key=lambda attempt: attempt.time)

    def _spending(self, unsent: list[range], history: list[Attempt], now: float) -> Spending:
        lengths = [len(stretch) for stretch in unsent]
        return Spending(self._tariff, lengths, len(self._job.values), history, now)

    def _lacks_counts(self, attempt: Attempt) -> bool:
        return not self._rows.counted[self._rows.rows_of(attempt)].all()

    def price(self, tried: int = 0) -> Price:
        """What the rows that have no job yet will cost. See `Tariff.price` for `tried`."""
        unsent = self._unsent()
        return (
            self._spending(unsent, self._history(), Clock.now()).price(tried) if unsent else Price()
        )

    def pin(self) -> None:
        """Put all that the jobs' results will need on disk."""
        self._job.pin()
        self._rows.pin()

    def catch_up(self) -> None:
        """Collect what has finished, and settle what has been billed."""
        for attempt in self._attempts():
            lacks_counts = self._lacks_counts(attempt)
            if attempt.state == State.DONE and lacks_counts:
                self._tracker.poll(attempt)  # The service may have dropped it since.
            self._tracker.refresh(attempt)
            if attempt.state == State.DONE and lacks_counts:
                self._collect(attempt)

    def _collect(self, attempt: Attempt) -> None:
        for _ in range(_EMPTY_RESULTS):
            result = self._tracker.result(attempt)
            if result is not None:
                self._rows.save_counts(attempt, result, self._tariff.shots)
                return
            Clock.sleep(5)
        raise RunError(
            f"job {attempt.job} is done, and its result is empty: resume later to fetch it"
        )

    def buy(self, wait: bool, until_sent: bool = False) -> None:
        """Send and collect until every row has its counts or, with `until_sent`, its job.

        Raises
        ------
        Detached
            If that needs waiting, and `wait` is false.
        OverBudgetError
            If the budget cannot pay for the rest. All that was sent has then been collected.
        RunError
            If a job failed. The others have then been collected.
        """
        if self._rows.counted.all():
            return
        for attempt in self._attempts(State.SENDING):
            self._tracker.reconcile(attempt)
        pause = _POLL_SECONDS[0]
        deadline = Clock.now() + DEADLINE
        shown = 0
        with progress.task(
            f"Collecting rows from {self._device}", len(self._job.values)
        ) as advance:
            while True:
                for attempt in self._attempts(State.LOST):
                    self._tracker.reconcile(
                        attempt, wanted=self._rows.is_wanted(attempt, self._attempts())
                    )
                self.catch_up()
                counted = int(self._rows.counted.sum())
                if counted > shown:
                    advance(counted - shown)
                    shown = counted
                    pause = _POLL_SECONDS[0]
                if self._rows.counted.all():
                    return
                failure = self._failure()
                is_waiting = not failure and self._send_what_fits()
                if until_sent and (failure or not self._unsent()):
                    return
                if (
                    not is_waiting
                    and not self._attempts(State.SENT)
                    and not self._has_results_to_fetch()
                ):
                    raise self._failed(failure) if failure else self._out_of_funds()
                if not wait or Clock.now() > deadline:
                    raise Detached(f"jobs are with {self._device}")
                Clock.sleep(pause)
                pause = min(1.5 * pause, _POLL_SECONDS[1])

    def _has_results_to_fetch(self) -> bool:
        return any(map(self._lacks_counts, self._attempts(State.DONE)))

    def _failure(self) -> Attempt | None:
        """A job that was sent in this sitting and ended badly. Until the user has seen that, no more are sent."""
        ended_badly = self._attempts(State.FAILED, State.CANCELLED)
        return next(
            (attempt for attempt in ended_badly if attempt.tag in self._account.sent_tags), None
        )

    def _failed(self, attempt: Attempt) -> RunError:
        self._account.sent_tags -= {attempt.tag for attempt in self._attempts()}
        cause = f" ({attempt.error})" if attempt.error else ""
        lacking = len(self._job.values) - self._rows.counted.sum()
        return RunError(
            f"job {attempt.job} on {attempt.device} {attempt.state}{cause}. {lacking:,} of {len(self._job.values):,} "
            f"rows lack counts: resume to send those"
            f"{' in smaller jobs' if attempt.was_stopped else ''}"
        )

    def _out_of_funds(self) -> OverBudgetError:
        spending = self._spending(self._unsent(), self._history(), Clock.now())
        price = spending.price()
        needs = f"this needs room for {price.least_budget} QPU seconds"
        if self._rows.counted.any():
            stored = f"{self._rows.counted.sum():,} of {len(self._job.values):,} rows are stored"
            needs = f"{stored}, and the rest would take up to {price.least_budget} QPU seconds"
            if spending.forecast.exceeds_list_price:
                needs = f"{self._device} bills more than was planned. {needs}"
        room = self._ledger.room(Clock.now())
        left = self._seconds_left()
        if left is not None and left < room:
            return OverBudgetError(
                f"{needs}, and your IBM instance has {left:.0f} left: use fewer rows or shots or another run.instance, "
                "or go on once it has more"
            )
        if self._ledger.has_left(price.least_budget) and room < price.least_budget:
            return OverBudgetError(
                f"{needs}. IBM has not billed the earlier jobs yet, so the most that they could cost stays reserved: "
                "go on once it has"
            )
        return self._ledger.refusal(needs, price.least_budget, price.advised_budget)

    def _payer(self) -> Instance:
        """A budget that began on one instance does not follow the saved account to a paid one."""
        payer = self._account.live.payer(self._device)
        earlier = {attempt.instance for attempt in self._ledger.attempts() if attempt.instance}
        if (
            earlier
            and payer.name not in earlier
            and not payer.is_free
            and not self._account.options.instance
        ):
            raise InputError(
                f"this run began on the instance {', '.join(sorted(earlier))}, and {payer} would pay now: submit it "
                "again with run.instance set to the one that you mean. Its counts are kept"
            )
        return payer

    def _seconds_left(self) -> float | None:
        return (
            None
            if self._ledger.budget is None
            else self._tracker.service.seconds_left(self._payer())
        )

    def _funds(self, instance_seconds: float | None, history: list[Attempt], now: float) -> Funds:
        open_attempts = [attempt for attempt in history if attempt.is_open(now)]
        room = self._ledger.room(now)
        if instance_seconds is not None:
            room = min(room, instance_seconds - sum(attempt.held(now) for attempt in open_attempts))
        return Funds(room, bool(open_attempts))

    def _send_what_fits(self) -> bool:
        """Returns whether there are jobs to wait for, of this acquisition or of others that share its budget."""
        if not self._unsent() or self._ledger.budget is None:
            return False
        with self._ledger.locked():
            for attempt in self._ledger.attempts():
                if attempt.acquisition != self._key and attempt.usage is None:
                    self._tracker.refresh(attempt)
            instance_seconds = self._seconds_left()
            found = self._account.live.find(self._device)
            with Sender(
                self._tracker, found, self._job.prepared.circuit, self._shots, self._account.options
            ) as sender:
                while True:
                    now = Clock.now()
                    unsent = self._unsent()
                    history = self._history()
                    funds = self._funds(instance_seconds, history, now)
                    job = self._spending(unsent, history, now).next_job(funds) if unsent else None
                    if not job:
                        return funds.has_open_jobs
                    self._send(sender, job, unsent)

    def _send(self, sender: Sender, job: NextJob, unsent: list[range]) -> None:
        self._check_and_pin()
        payer = self._payer()
        order = Attempt(
            tag=self._key,
            device=self._device,
            chunk=len(self._attempts(State.SENT, State.DONE, State.FAILED, State.CANCELLED)),
            estimate=job.estimate,
            time=Clock.now(),
            start=unsent[0].start,
            rows=job.rows,
            cap=job.cap,
            kind=self._tariff.kind,
            row_seconds=self._tariff.row_seconds,
            instance=payer.name,
            is_pilot=job.is_pilot,
        )
        values = self._job.prepared_values[self._rows.rows_of(order)]
        has_followers = not job.is_pilot and job.rows < sum(map(len, unsent))
        with progress.task(
            f"Sending a {'pilot ' * job.is_pilot}job to {self._device}, on the instance {payer}"
        ):
            self._account.sent_tags.add(sender.send(order, values, has_followers).tag)

    def _check_and_pin(self) -> None:
        """The client sends anything, and the service would charge for finding out."""
        if self._is_checked:
            return
        circuit, values = self._job.prepared.circuit, self._job.prepared_values
        today = self._account.live.find(self._device).device
        fault = device_fault(circuit, alive_part(today.layout), basis_of(today.layout, None))
        if fault:
            raise InputError(
                f"{today.name} cannot run the compiled circuit today: {fault}. Use --again to compile afresh"
            )
        if not circuit.cregs:
            raise InputError(
                "a device needs measurements into a classical register: call measure_all() on the circuit"
            )
        angles = [value for item in circuit.data for value in item.params if is_symbolic(value)]
        evaluate = LinearAngles(AngleColumns(circuit.parameters), angles)
        for part in slices(len(values), 4096):
            evaluate(values[part])
        executions = min(len(values), self._tariff.usual_rows(len(values))) * self._tariff.shots
        require_memory(
            executions * (3 * circuit.num_clbits + 32),
            "one job's result",
            "set run.rows_per_job lower",
        )
        warning = self._account.new_warning(self._device)
        if warning:
            logging.getLogger("qcompile").warning("qcompile: %s", warning)
        self.pin()
        self._is_checked = True
