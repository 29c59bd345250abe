"""What the ledger says of one acquisition and its budget, at the moment of one decision."""

from functools import cached_property

from qcompile.store.ledger import Attempt, Ledger, State


class LedgerView:
    """The attempts that one decision rests on. Each list is read from disk once, when first used.

    A view does not see what is written later. Take a new one after sending, after the service was
    asked about attempts from another view, and after waiting for a lock.
    """

    def __init__(self, ledger: Ledger, acquisition_key: str) -> None:
        self._ledger = ledger
        self._acquisition_key = acquisition_key

    @cached_property
    def of_acquisition(self) -> list[Attempt]:
        """The acquisition's attempts, whichever budget paid for them, oldest first."""
        return self._ledger.attempts(self._acquisition_key)

    @cached_property
    def of_budget(self) -> list[Attempt]:
        """The attempts that the ledger's budget pays for, in any acquisition, oldest first."""
        return self._ledger.attempts()

    @cached_property
    def history(self) -> list[Attempt]:
        """The attempts of either list, each once, oldest first."""
        by_tag = {attempt.tag: attempt for attempt in self.of_budget + self.of_acquisition}
        return sorted(by_tag.values(), key=lambda attempt: attempt.time)

    def in_state(self, *states: State) -> list[Attempt]:
        """Return the acquisition's attempts that are in one of these states."""
        return [attempt for attempt in self.of_acquisition if attempt.state in states]
