"""What a search tries for a user's circuit, whose gates are not ours to change."""

import math

from qiskit import QuantumCircuit

from qcompile.circuits.own import OwnCircuit, input_bounds
from qcompile.models.results import Changes
from qcompile.models.settings import OwnCircuitSettings

_LAYERS = (1, 2, 3, 4)
_RANGE_FACTORS = (1, 0.5, 0.25, 2)
_PARTS_OF_PI = 64


def own_circuit_candidates(settings: OwnCircuitSettings, circuit: QuantumCircuit) -> list[Changes]:
    """Each number of layers with the spec's input range, narrower ones and a wider one."""
    bounds = input_bounds(settings.input_range)
    ranges = [[_readable(factor * bound) for bound in bounds] for factor in _RANGE_FACTORS]
    can_repeat = not OwnCircuit.of(circuit, settings.inputs).is_routed
    return [
        {"model.layers": layers, "model.input_range": input_range}
        for layers in (_LAYERS if can_repeat else [1])
        for input_range in ranges
    ]


def _readable(angle: float) -> float | str:
    """A plain multiple of π as text, such as "0.25*pi"."""
    half_turns = angle / math.pi
    is_plain = angle != 0 and (half_turns * _PARTS_OF_PI).is_integer()
    return f"{half_turns:.10g}*pi" if is_plain else angle
