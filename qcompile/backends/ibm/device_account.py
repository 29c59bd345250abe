"""What all of a backend's purchases share."""

from dataclasses import dataclass, field

from qcompile.backends.device import Options
from qcompile.backends.ibm.finding import LiveChip
from qcompile.store.ledger import Ledger


@dataclass(frozen=True)
class DeviceAccount:
    """A device, the options that it runs with, and the ledger whose budget pays for it."""

    live: LiveChip
    options: Options
    ledger: Ledger
    # The attempts that this process sent, until a failure among them has been reported.
    watched_tags: set[str] = field(default_factory=set)
    _warned_of: set[str] = field(default_factory=set)

    def new_warning(self, device: str) -> str | None:
        """Return the service's warning about the device, but only the first time it is asked."""
        if device in self._warned_of:
            return None
        self._warned_of.add(device)
        return self.live.warning(device)
