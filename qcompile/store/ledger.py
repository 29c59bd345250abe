"""The ledger of device jobs. An attempt is written before it is sent, so nothing is ever paid for unrecorded."""

import getpass
import platform
import secrets
from dataclasses import asdict, dataclass
from enum import StrEnum

from qcompile.errors import InputError
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of

_ACCOUNT_LENGTH = 12


class State(StrEnum):
    SENDING = "sending"  # The service may or may not have it.
    LOST = "lost"  # The service did not list it. It is still looked for, in case it turns up.
    REFUSED = "refused"
    SENT = "sent"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class OverBudgetError(InputError):
    pass


@dataclass
class Attempt:
    tag: str  # ACQUISITION-ACCOUNT-RANDOM, also the job's tag on the service
    device: str
    chunk: int
    estimate: float
    time: float
    state: str = State.SENDING
    job: str | None = None
    usage: float | None = None  # as the service reported it
    error: str | None = None

    @property
    def charge(self) -> float:
        """The estimate stays reserved until the service says what the job cost."""
        if self.state in (State.LOST, State.REFUSED):
            return 0.0
        return self.estimate if self.usage is None else self.usage


class Ledger:
    """One budget, in QPU seconds. It lives on disk, so it holds across processes, resumes and copies of this object."""

    def __init__(self, store: Store, budget: float | None = None, account: str | None = None) -> None:
        self.store, self.budget = store, budget
        self.account = account or secrets.token_hex(_ACCOUNT_LENGTH // 2)

    def attempts(self, acquisition: str | None = None) -> list[Attempt]:
        """This account's, or everyone's for one acquisition, oldest first. A damaged one is an error."""
        position, wanted = (0, acquisition) if acquisition else (1, self.account)
        names = [name for name in self.store.names("ledger") if name.split("-")[position : position + 1] == [wanted]]
        return sorted(map(self._read, names), key=lambda attempt: attempt.time)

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

    def require(self, seconds: float) -> None:
        if self.budget is None:
            raise OverBudgetError(
                f"this would take about {seconds:.0f} QPU seconds, and no budget is set: pass --budget SECONDS, or "
                "budget= to get_backend"
            )
        if (spent := self.spent()) + seconds > self.budget + 1e-9:
            raise OverBudgetError(
                f"this would take about {seconds:.0f} QPU seconds, and the budget of {self.budget:g} has "
                f"{max(0, self.budget - spent):.0f} left: use fewer rows or shots, or a budget of "
                f"{spent + seconds + 0.5:.0f} or more"
            )

    def reserve(self, acquisition: str, device: str, chunk: int, estimate: float, time: float) -> Attempt:
        with self.store.lock(f"ledger-{self.account}"):
            self.require(estimate)
            attempt = Attempt(f"{acquisition}-{self.account}-{secrets.token_hex(6)}", device, chunk, estimate, time)
            self.save(attempt)
        return attempt

    def _grant_file(self) -> tuple[str, ...]:
        """A grant is this user's, on this machine: a record that travels carries no permission to spend."""
        key = key_of(account=self.account, store=str(self.store.root), user=getpass.getuser(), host=platform.node())
        return "grants", f"{key}.json"

    def grant(self, budget: float) -> None:
        self.budget = budget
        self.store.write_json({"budget": budget}, *self._grant_file(), durable=True)

    def granted(self) -> float | None:
        return (self.store.find_json(*self._grant_file()) or {}).get("budget")

    def revoke(self) -> None:
        self.store.remove(*self._grant_file(), durable=True)
