"""What all of a backend's purchases share."""

from dataclasses import dataclass, field

from qcompile.backends.device import Options
from qcompile.backends.ibm.finding import LiveChip
from qcompile.store.ledger import Ledger


@dataclass
class DeviceAccount:
    """A device, the options that it runs with, and the budget that pays for it."""

    live: LiveChip
    options: Options
    ledger: Ledger
    sent_tags: set[str] = field(
        default_factory=set
    )  # of this process's jobs, until a failure has been reported
    _warned_of: set[str] = field(default_factory=set)

    def new_warning(self, device: str) -> str | None:
        """The service's warning about the device, the first time that it is asked for."""
        if device in self._warned_of:
            return None
        self._warned_of.add(device)
        return self.live.warning(device)
