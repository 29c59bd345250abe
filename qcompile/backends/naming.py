"""Which of a backend's options go into the key of an acquisition.

Paid counts are found by that key, so what these functions return for a request must never change.
"""

import math
from dataclasses import replace
from typing import Any

from qcompile.backends.device import Options


def changed_options(options: Options) -> dict[str, Any]:
    """Return the options that differ from their defaults.

    Those that only say how rows are cut into runtime jobs, and who pays, are left out.
    """
    options = replace(options, rows_per_job=None, instance=None)
    return {key: value for key, value in vars(options).items() if value != getattr(Options, key)}


def deciding_options(
    options: Options, device: str | None, is_real: bool, pinned_delay: float | None = None
) -> dict[str, Any]:
    """Return the changed options that can change the counts.

    Parameters
    ----------
    device
        The device's name, or None where nothing is compiled.
    is_real
        Whether the device itself runs the circuit, and not a simulator.
    pinned_delay
        The device's default pause between shots, if a stored acquisition gives it.
    """
    if options.qubits:
        options = replace(options, qubits=tuple(sorted(set(options.qubits))))
    if not is_real:  # No simulator models these.
        options = replace(options, dynamical_decoupling=False, twirling=False, rep_delay=None)
    delay = options.rep_delay
    if device is None:
        options = replace(options, effort=Options.effort)
    elif delay is not None and _is_default_delay(delay, device, pinned_delay):
        options = replace(options, rep_delay=None)
    return changed_options(options)


def _is_default_delay(delay: float, device: str, pinned_delay: float | None) -> bool:
    """Tell whether asking for this pause between shots is the same as asking for none.

    A key is made without an account, so it can go only by the table of known devices. A stored
    acquisition also knows the default of a device that the table lacks.
    """
    from qcompile.backends.fleet import family_of

    if pinned_delay is not None and math.isclose(delay, pinned_delay):
        return True
    family = family_of(device)
    return family is not None and delay == family.rep_delay
