"""What a search tries for a user's circuit, whose gates are not ours to change."""

from qcompile.circuits.own import input_bounds
from qcompile.models.results import Changes
from qcompile.models.settings import OwnCircuitSettings

_LAYERS = (1, 2, 3, 4)
_RANGE_FACTORS = (1, 0.5, 0.25, 2)


def own_circuit_candidates(settings: OwnCircuitSettings) -> list[Changes]:
    """Each number of layers with the spec's input range, narrower ones and a wider one."""
    low, high = input_bounds(settings.input_range)
    ranges = [[factor * low, factor * high] for factor in _RANGE_FACTORS]
    return [
        {"model.layers": layers, "model.input_range": input_range}
        for layers in _LAYERS
        for input_range in ranges
    ]
