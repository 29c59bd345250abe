"""The ledger of device jobs. An attempt is written before it is sent, so nothing is ever paid for unrecorded."""

import getpass
import math
import platform
import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from qcompile.errors import InputError
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of

_ACCOUNT_LENGTH = 12
_BILLING_DELAY = 600  # seconds that a finished job's bill is waited for


class State(StrEnum):
    SENDING = "sending"  # The service may or may not have it.
    LOST = "lost"  # The service did not list it. It is still looked for, in case it turns up.
    REFUSED = "refused"
    SENT = "sent"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class OverBudgetError(InputError):
    """There are too few QPU seconds for the rest of the work."""


@dataclass
class Attempt:
    """One try at sending one job. Format 1 has only the fields up to `error`."""

    tag: str  # ACQUISITION-ACCOUNT-RANDOM, also the job's tag on the service
    device: str
    chunk: int  # the job's number in its acquisition
    estimate: float
    time: float
    state: str = State.SENDING
    job: str | None = None
    usage: float | None = None  # as the service reported it
    error: str | None = None
    start: int = 0  # its first place in the acquisition's order of rows
    rows: int = 0
    cap: int = 0  # the seconds after which the service stops it
    kind: str = ""  # Jobs of one kind are billed alike.
    row_seconds: float = 0.0  # the list price of a row
    instance: str | None = None
    ended: float | None = None  # when it was first seen to have ended
    is_pilot: bool = False
    was_stopped: bool = False  # at its cap

    @property
    def acquisition(self) -> str:
        return self.tag.partition("-")[0]

    @property
    def charge(self) -> float:
        """The estimate stays reserved until the service says what the job cost."""
        if self.state in (State.LOST, State.REFUSED):
            return 0.0
        if self.usage is not None:
            return self.usage
        return max(self.estimate, self.cap) if self.was_stopped else self.estimate

    def is_open(self, now: float) -> bool:
        """Whether the job, or its bill, is still waited for."""
        awaits_bill = (
            self.usage is None and self.ended is not None and now < self.ended + _BILLING_DELAY
        )
        return self.state == State.SENT or awaits_bill

    def held(self, now: float) -> float:
        """The part of a budget that it takes. Until it is billed, that is the most that it could cost.

        A pilot's cap is far above its price, and would leave no room for the run if its bill never came.
        """
        is_overdue_pilot = self.is_pilot and self.state == State.DONE and not self.is_open(now)
        if self.usage is not None or not self.charge or is_overdue_pilot:
            return self.charge
        return max(self.charge, self.cap)


class Ledger:
    """One budget, in QPU seconds. It lives on disk, so it holds across processes, resumes and copies of this object."""

    def __init__(
        self, store: Store, budget: float | None = None, account: str | None = None
    ) -> None:
        self.store, self.budget = store, budget
        self.account = account or secrets.token_hex(_ACCOUNT_LENGTH // 2)

    def attempts(self, acquisition: str | None = None) -> list[Attempt]:
        """This account's, or everyone's for one acquisition, oldest first. A damaged one is an error."""
        position, wanted = (0, acquisition) if acquisition else (1, self.account)
        names = [
            name
            for name in self.store.names("ledger")
            if name.split("-")[position : position + 1] == [wanted]
        ]
        return sorted(map(self._read, names), key=lambda attempt: attempt.time)

    def attempts_with(self, acquisitions: Iterable[str]) -> list[Attempt]:
        """This account's, and then other accounts' for these acquisitions."""
        found = [
            *self.attempts(),
            *(attempt for key in acquisitions for attempt in self.attempts(key)),
        ]
        return list({attempt.tag: attempt for attempt in found}.values())

    def acquisitions(self) -> set[str]:
        """The keys of all that any account has sent a job for."""
        return {name.partition("-")[0] for name in self.store.names("ledger")}

    def _read(self, name: str) -> Attempt:
        try:
            return Attempt(**self.store.read_json("ledger", name))
        except DamagedFileError as error:
            raise error.with_way_out(
                "it records a job on a real device, so nothing can rebuild it. Restore it from a copy of the store, or "
                "remove it, after which that job is bought again if its counts are not stored"
            ) from error

    def save(self, attempt: Attempt) -> None:
        self.store.write_json(asdict(attempt), "ledger", f"{attempt.tag}.json", durable=True)

    def spent(self) -> float:
        return sum(attempt.charge for attempt in self.attempts())

    def reserved(self) -> float:
        """The part of `spent` that the service has not billed yet."""
        return sum(attempt.charge for attempt in self.attempts() if attempt.usage is None)

    def room(self, now: float) -> float:
        """What is left of the budget if every open job runs until it is stopped."""
        return (self.budget or 0) - sum(attempt.held(now) for attempt in self.attempts())

    def has_left(self, seconds: float) -> bool:
        """Whether there is a budget, with these seconds to spend."""
        return self.budget is not None and self.spent() + seconds <= self.budget + 1e-9

    def refusal(self, needs: str, least: float, advised: float) -> OverBudgetError:
        """Says what the work `needs`, and names budgets that would leave it the `least` and the `advised` seconds."""
        if self.budget is None:
            return OverBudgetError(
                f"{needs}, and no budget is set: pass --budget SECONDS, or budget= to get_backend"
            )
        spent = self.spent()
        way_out = "go on with" if spent else "use fewer rows or shots, or"
        return OverBudgetError(
            f"{needs}, and the budget of {self.budget:g} has {max(0, self.budget - spent):.0f} left: {way_out} a "
            f"budget of {math.ceil(spent + advised)}, or at least {math.ceil(spent + least)}"
        )

    def locked(self) -> AbstractContextManager[None]:
        """Hold this from reading the `room` until the jobs that take it are sent."""
        return self.store.lock(f"ledger-{self.account}")

    def begin(self, order: Attempt) -> Attempt:
        """Write down a new try at the job that `order` describes, under a tag of its own."""
        attempt = replace(order, tag=f"{order.acquisition}-{self.account}-{secrets.token_hex(6)}")
        self.save(attempt)
        return attempt

    def _grant_file(self) -> tuple[str, ...]:
        """A grant is this user's, on this machine: a record that travels carries no permission to spend."""
        key = key_of(
            account=self.account,
            store=str(self.store.root),
            user=getpass.getuser(),
            host=platform.node(),
        )
        return "grants", f"{key}.json"

    def grant(self, budget: float) -> None:
        self.budget = budget
        self.store.write_json({"budget": budget}, *self._grant_file(), durable=True)

    def granted(self) -> float | None:
        return (self.store.find_json(*self._grant_file()) or {}).get("budget")

    def revoke(self) -> None:
        self.store.remove(*self._grant_file(), durable=True)
