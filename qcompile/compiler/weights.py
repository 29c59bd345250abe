"""The weights of the beam search's score."""

from typing import NamedTuple


class Weights(NamedTuple):
    """The shape of the score."""

    unpaid: float  # an owed pair is worth this, plus its gathering cost to the power `concavity`
    concavity: float
    mixed: float  # the same two for a variable that is not alone on a wire
    mixed_concavity: float
    straggling: float  # a pair weighs (pairs its variable still owes) to minus this power
    cz: float
    alone: float  # the weight of being alone, for a variable that owes much
    alone_finished: float  # and what is added as it comes to owe nothing
    alone_fading: float
    unfinished: float
    cz_bonus: float
    idle: float
    deeper: float
    clutter: float  # for a second variable on a wire
    more_clutter: float  # and for each further one
    owing: float  # for each end of an owed pair, with no weight
    distance: float  # a linear part of a pair's value, which keeps far pairs in sight
    span: float  # for each wire that a variable must still cross
    gate: float  # the score that a usual gate's cost is worth


# Fitted by an evolution strategy, on reservoirs, feature maps and random graphs of 9 to 16 qubits. The columns are for
# sparse and for dense blocks on a lattice; for both on a thin patch (a line, a tree or heavy-hex); and for a patch that
# is nearly fully coupled, where wide parities are cheap and pay π/4 couplings.
_FITTED = {
    "unpaid": (0.34, 0.3, 0.16, 0.17, 0.22),
    "concavity": (0.63, 0.33, 0.66, 0.28, 0.06),
    "mixed": (0.19, 0.05, 0.12, 0.052, 0.3),
    "mixed_concavity": (0.49, 0.72, 0.54, 0.77, 0.28),
    "straggling": (0.33, 0.68, 0.41, 0.62, 0.58),
    "cz": (1.1, 0.8, 1.1, 0.93, 0.2),
    "alone": (0.009, 0.015, 0.009, 0.016, 0.015),
    "alone_finished": (0.87, 0.075, 1.6, 0.17, 0.8),
    "alone_fading": (3.6, 4.9, 3.1, 4.9, 1.8),
    "unfinished": (0.14, 0.25, 0.11, 0.31, 0.02),
    "cz_bonus": (0.7, 0.78, 0.85, 0.83, 0.7),
    "idle": (0.002, 0.002, 0.006, 0.002, 0.001),
    "deeper": (0.009, 0.01, 0.012, 0.006, 0.015),
    "clutter": (0.105, 0.025, 0.052, 0.06, 0.6),
    "more_clutter": (1.1, 0.22, 1.1, 0.26, 0.005),
    "owing": (0.06, 0.4, 0.02, 0.145, 1.5),
    "distance": (0.013, 0.005, 0.004, 0.002, 0.003),
    "span": (0, 0, 0.67, 0.21, 0),
    "gate": (0.8, 0.6, 0.8, 0.6, 0.6),
}
_THIN, _FULL = 1.15, 3  # couplers a wire


def weights_for(dense: bool, wires: int, couplers: int) -> Weights:
    column = (
        4 if couplers >= _FULL * wires and not dense else dense + 2 * (couplers <= _THIN * wires)
    )
    return Weights(**{name: values[column] for name, values in _FITTED.items()})
