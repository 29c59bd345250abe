"""The weights of the beam search's score, which estimates the work that a state has left.

`beam_scores` gives the score's formula, and `beam_state` defines its words.
"""

from typing import NamedTuple


class Weights(NamedTuple):
    """The coefficients of the score. Below, c is a gathering cost and k a count of pending pairs.

    Attributes
    ----------
    pair_base, pair_exponent, pair_slope
        A pending pair's value is `pair_base + c**pair_exponent + pair_slope * c`. The linear part
        keeps far pairs in sight.
    pending_decay
        Each of a pair's two variables weighs that value by `k**-pending_decay`, so that a
        variable's last pairs count most.
    cz_factor
        The weight of a π/4 coupling, beside that of a general one.
    restore_base, restore_exponent
        The value of a variable that is not alone on a wire is `restore_base + c**restore_exponent`.
    restore_busy, restore_done, restore_decay
        That value weighs `restore_busy + restore_done / (1 + k)**restore_decay`, so it counts for
        little until the variable has few pairs left.
    unfinished
        Added for each variable that has a pending pair.
    pending_end
        Added for each end of a pending pair.
    cz_bonus
        The share of their estimated worth that a diagonal gate earns for the terms it applies.
    idle
        Added for each layer that one wire of a move waits for the other.
    depth
        Added for each layer of the network.
    second_variable, further_variable
        Added for a second variable in a wire's parity, and for each one after that.
    span
        Added for each wire that a variable must still cross to meet its partners.
    gate
        The score that a usual gate's cost is worth.
    """

    pair_base: float
    pair_exponent: float
    restore_base: float
    restore_exponent: float
    pending_decay: float
    cz_factor: float
    restore_busy: float
    restore_done: float
    restore_decay: float
    unfinished: float
    cz_bonus: float
    idle: float
    depth: float
    second_variable: float
    further_variable: float
    pending_end: float
    pair_slope: float
    span: float
    gate: float


# Each kind of search has weights of its own. A block is dense if most of its pairs are coupled. A
# thin patch is a line, a tree or heavy-hex. A full one is nearly fully coupled: wide parities are
# cheap there, and apply many π/4 couplings at once.
COLUMNS = ("sparse-lattice", "dense-lattice", "sparse-thin", "dense-thin", "full")

# Fitted by an evolution strategy, on reservoirs, feature maps and random graphs of 9 to 16 qubits.
# benchmarks/fit_compiler_weights.py fits a column anew, but is not claimed to reproduce these.
FITTED = {
    "pair_base": (0.34, 0.3, 0.16, 0.17, 0.22),
    "pair_exponent": (0.63, 0.33, 0.66, 0.28, 0.06),
    "restore_base": (0.19, 0.05, 0.12, 0.052, 0.3),
    "restore_exponent": (0.49, 0.72, 0.54, 0.77, 0.28),
    "pending_decay": (0.33, 0.68, 0.41, 0.62, 0.58),
    "cz_factor": (1.1, 0.8, 1.1, 0.93, 0.2),
    "restore_busy": (0.009, 0.015, 0.009, 0.016, 0.015),
    "restore_done": (0.87, 0.075, 1.6, 0.17, 0.8),
    "restore_decay": (3.6, 4.9, 3.1, 4.9, 1.8),
    "unfinished": (0.14, 0.25, 0.11, 0.31, 0.02),
    "cz_bonus": (0.7, 0.78, 0.85, 0.83, 0.7),
    "idle": (0.002, 0.002, 0.006, 0.002, 0.001),
    "depth": (0.009, 0.01, 0.012, 0.006, 0.015),
    "second_variable": (0.105, 0.025, 0.052, 0.06, 0.6),
    "further_variable": (1.1, 0.22, 1.1, 0.26, 0.005),
    "pending_end": (0.06, 0.4, 0.02, 0.145, 1.5),
    "pair_slope": (0.013, 0.005, 0.004, 0.002, 0.003),
    "span": (0, 0, 0.67, 0.21, 0),
    "gate": (0.8, 0.6, 0.8, 0.6, 0.6),
}

_THIN_COUPLERS_PER_WIRE = 1.15  # at most
_FULL_COUPLERS_PER_WIRE = 3  # at least


def column_for(dense: bool, wires: int, couplers: int) -> str:
    """Return which of `COLUMNS` suits a block, dense or not, on a patch of this size."""
    if couplers >= _FULL_COUPLERS_PER_WIRE * wires and not dense:
        return "full"
    if couplers <= _THIN_COUPLERS_PER_WIRE * wires:
        return "dense-thin" if dense else "sparse-thin"
    return "dense-lattice" if dense else "sparse-lattice"


def fitted_weights(column: str) -> Weights:
    """Return the weights in one of `COLUMNS`."""
    index = COLUMNS.index(column)
    return Weights(**{name: row[index] for name, row in FITTED.items()})
