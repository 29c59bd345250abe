"""The ledger of what was sent to real devices, and of the budget that pays for it.

An acquisition is the counts of one circuit on a set of rows. They are bought in chunks, each with
one runtime job on IBM's service. An attempt at a runtime job is written down before it is sent, so
nothing is ever paid for unrecorded. All costs are in QPU seconds.
"""

import getpass
import math
import platform
import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from qcompile.errors import InputError
from qcompile.store.files import DamagedFileError, Store, StoredFile
from qcompile.store.keys import key_of

_FOLDER = "ledger"
_RANDOM_BYTES = 6  # in the name of a new account, and in the last part of a tag
_BILLING_DELAY = 600  # seconds that the bill of a finished runtime job is waited for
_ROUNDING = 1e-9  # seconds by which a sum of charges may pass the budget

# The positions of the parts of a tag, which is ACQUISITION-ACCOUNT-RANDOM.
_ACQUISITION_PART = 0
_ACCOUNT_PART = 1


class State(StrEnum):
    """How far an attempt has come."""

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
    """One try at sending one runtime job, and what has become of it so far.

    The fields are the keys of its stored file. Format 1 has only those up to `error`.

    Attributes
    ----------
    tag
        ACQUISITION-ACCOUNT-RANDOM, which is also the runtime job's tag on the service.
    device
        The name of the device.
    chunk
        The runtime job's number in its acquisition.
    estimate
        The seconds that it was expected to cost.
    time
        When it was sent, in seconds since the epoch.
    state
        A value of `State`.
    job
        The runtime job's id, once the service has given one.
    usage
        The seconds that the service billed, once it has.
    error
        Why it was refused or failed.
    start
        Its first place in the acquisition's order of rows.
    rows
        How many rows it holds.
    cap
        The seconds after which the service stops it.
    kind
        A name that runtime jobs share if they are billed alike.
    row_seconds
        The list price of a row.
    instance
        The instance of the IBM account that it was sent through.
    ended
        When it was first seen to have ended.
    is_pilot
        Whether it is a small first job, sent to learn what a row costs.
    was_stopped
        Whether the service stopped it at its cap.
    """

    tag: str
    device: str
    chunk: int
    estimate: float
    time: float
    state: str = State.SENDING
    job: str | None = None
    usage: float | None = None
    error: str | None = None
    start: int = 0
    rows: int = 0
    cap: int = 0
    kind: str = ""
    row_seconds: float = 0.0
    instance: str | None = None
    ended: float | None = None
    is_pilot: bool = False
    was_stopped: bool = False

    @property
    def acquisition(self) -> str:
        """The key of the acquisition that it belongs to."""
        return _acquisition_of(self.tag)

    @property
    def charge(self) -> float:
        """The seconds that it counts as spent: its bill, or its estimate until there is one."""
        if self.state in (State.LOST, State.REFUSED):
            return 0.0
        if self.usage is not None:
            return self.usage
        if self.was_stopped:
            return max(self.estimate, self.cap)
        return self.estimate

    def is_open(self, now: float) -> bool:
        """Return whether the runtime job, or its bill, is still waited for at the time `now`."""
        if self.state == State.SENT:
            return True
        if self.usage is not None or self.ended is None:
            return False
        return now < self.ended + _BILLING_DELAY

    def held(self, now: float) -> float:
        """Return the seconds of a budget that it takes: until its bill, the most it could cost."""
        if self.usage is not None or not self.charge:
            return self.charge
        # A pilot's cap is far above its price, and would leave no room for the run if its bill
        # never came.
        is_overdue_pilot = self.is_pilot and self.state == State.DONE and not self.is_open(now)
        if is_overdue_pilot:
            return self.charge
        return max(self.charge, self.cap)


class Ledger:
    """One budget, and the attempts that are charged to it.

    The attempts are on disk, so the budget holds across processes, resumes and copies of this
    object.

    Parameters
    ----------
    store
        Where the attempts are kept.
    budget
        The QPU seconds that may be spent in all. With None, nothing may be.
    account
        The name under which attempts are charged. The default is a new, random one.
    """

    def __init__(
        self, store: Store, budget: float | None = None, account: str | None = None
    ) -> None:
        self.store = store
        self.budget = budget
        self.account = account or secrets.token_hex(_RANDOM_BYTES)

    def open_account(self, account: str, budget: float | None) -> None:
        """Charge to this account from now on, within `budget`. Nothing is written.

        With None, the budget is what `granted` finds for the account, which may be None too.
        """
        self.account = account
        self.budget = self.granted() if budget is None else budget

    def attempts(self, acquisition: str | None = None) -> list[Attempt]:
        """Return this account's attempts, or every account's for one acquisition, oldest first.

        Raises
        ------
        DamagedFileError
            If one cannot be read. Passing over it could buy its runtime job again.
        """
        if acquisition:
            names = self._file_names(_ACQUISITION_PART, acquisition)
        else:
            names = self._file_names(_ACCOUNT_PART, self.account)
        return sorted(map(self._read, names), key=lambda attempt: attempt.time)

    def attempts_with(self, acquisitions: Iterable[str]) -> list[Attempt]:
        """Return this account's attempts, and then other accounts' for these acquisitions."""
        found = self.attempts()
        for acquisition in acquisitions:
            found += self.attempts(acquisition)
        by_tag = {attempt.tag: attempt for attempt in found}
        return list(by_tag.values())

    def acquisitions(self) -> set[str]:
        """Return the keys of all acquisitions for which any account has made an attempt."""
        return {_acquisition_of(name) for name in self.store.names(_FOLDER)}

    def begin(self, order: Attempt) -> Attempt:
        """Write down and return a new attempt: a copy of `order`, under a tag of its own."""
        tag = f"{order.acquisition}-{self.account}-{secrets.token_hex(_RANDOM_BYTES)}"
        attempt = replace(order, tag=tag)
        self.save(attempt)
        return attempt

    def save(self, attempt: Attempt) -> None:
        """Write the attempt as it stands, so that it survives a power cut."""
        self.store.write_json(asdict(attempt), _FOLDER, f"{attempt.tag}.json", durable=True)

    def spent(self) -> float:
        """Return the seconds that this account has been billed, or is expected to be."""
        return sum(attempt.charge for attempt in self.attempts())

    def reserved(self) -> float:
        """Return the part of `spent` that the service has not billed yet."""
        return sum(attempt.charge for attempt in self.attempts() if attempt.usage is None)

    def room(self, now: float) -> float:
        """Return what is left of the budget if every open runtime job runs until it is stopped."""
        held = sum(attempt.held(now) for attempt in self.attempts())
        return (self.budget or 0) - held

    def has_left(self, seconds: float) -> bool:
        """Return whether there is a budget, with these seconds still to spend."""
        if self.budget is None:
            return False
        return self.spent() + seconds <= self.budget + _ROUNDING

    def refusal(self, needs: str, least: float, advised: float) -> OverBudgetError:
        """Return the error for work that the budget does not cover, naming budgets that would.

        Parameters
        ----------
        needs
            The start of the message, which says what the work needs.
        least, advised
            The seconds that must be left for the work to go on, and those that should be.
        """
        if self.budget is None:
            return OverBudgetError(
                f"{needs}, and no budget is set: pass --budget SECONDS, or budget= to get_backend"
            )
        spent = self.spent()
        left = max(0, self.budget - spent)
        way_out = "go on with" if spent else "use fewer rows or shots, or"
        return OverBudgetError(
            f"{needs}, and the budget of {self.budget:g} has {left:.0f} left: {way_out} a "
            f"budget of {math.ceil(spent + advised)}, or at least {math.ceil(spent + least)}"
        )

    def locked(self) -> AbstractContextManager[None]:
        """Return the account's lock. Hold it from reading `room` until what takes it is sent."""
        return self.store.lock(f"ledger-{self.account}")

    def grant(self, budget: float) -> None:
        """Set the budget, and store it so that this user can resume without giving it again."""
        self.budget = budget
        self.store.write_json({"budget": budget}, *self._grant_file(), durable=True)

    def granted(self) -> float | None:
        """Return the budget that this user stored on this machine with `grant`, if any."""
        document = self.store.find_json(*self._grant_file()) or {}
        return document.get("budget")

    def revoke(self) -> None:
        """Remove the stored budget, so that a resume spends nothing until it is given another."""
        self.store.remove(*self._grant_file(), durable=True)

    def _grant_file(self) -> StoredFile:
        # A grant is this user's, on this machine: a record that travels carries no permission to
        # spend.
        key = key_of(
            account=self.account,
            store=str(self.store.root),
            user=getpass.getuser(),
            host=platform.node(),
        )
        return "grants", f"{key}.json"

    def _file_names(self, position: int, wanted: str) -> list[str]:
        """Return the names of the attempts' files whose tag has `wanted` at this position."""
        names = []
        for name in self.store.names(_FOLDER):
            parts = name.split("-")
            if position < len(parts) and parts[position] == wanted:
                names.append(name)
        return names

    def _read(self, name: str) -> Attempt:
        try:
            return Attempt(**self.store.read_json(_FOLDER, name))
        except DamagedFileError as error:
            raise error.with_way_out(
                "it records a job on a real device, so nothing can rebuild it. Restore it from a "
                "copy of the store, or remove it, after which that job is bought again if its "
                "counts are not stored"
            ) from error


def _acquisition_of(tag: str) -> str:
    """Return the acquisition's key in a tag, or in the name of a tag's file."""
    return tag.split("-")[_ACQUISITION_PART]
