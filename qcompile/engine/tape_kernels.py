"""Runs a tape of arithmetic forwards for the angles, and backwards for their gradient.

A slot is one vector, with a lane for each row of a tile. A node is (code, result, left, right,
addend), where all but the code are numbers of slots. `tape` writes the nodes.
"""

import math

from qcompile.engine.lanes import LANES, Pointer, advance, broadcast, inlined, load, step, store

NODE_SIZE = 5

MULTIPLY_ADD = 0  # left·right + addend, so that w·x + b is a single node
POWER = 1
SINE = 2
COSINE = 3
TANGENT = 4
ARCSINE = 5
ARCCOSINE = 6
ARCTANGENT = 7
EXPONENTIAL = 8
LOGARITHM = 9
ABSOLUTE = 10
SIGN = 11


@inlined
def _sign(x: float) -> float:
    return 0.0 if x == 0 else math.copysign(1.0, x)


@inlined
def _value_and_slope(code: int, x: float) -> tuple[float, float]:
    """Return a function of one argument at x, and its derivative there."""
    if code == SINE:
        return math.sin(x), math.cos(x)
    if code == COSINE:
        return math.cos(x), -math.sin(x)
    if code == TANGENT:
        tangent = math.tan(x)
        return tangent, 1 + tangent * tangent
    if code == ARCSINE:
        return math.asin(x), 1 / math.sqrt(1 - x * x)
    if code == ARCCOSINE:
        return math.acos(x), -1 / math.sqrt(1 - x * x)
    if code == ARCTANGENT:
        return math.atan(x), 1 / (1 + x * x)
    if code == EXPONENTIAL:
        exponential = math.exp(x)
        return exponential, exponential
    if code == LOGARITHM:
        return math.log(x), 1 / x
    if code == ABSOLUTE:
        return abs(x), _sign(x)
    return _sign(x), 0.0


@inlined
def _power_and_slopes(base: float, exponent: float) -> tuple[float, float, float]:
    """Return a power, and its derivatives by the base and by the exponent."""
    power = math.pow(base, exponent)
    by_base = 0.0 if exponent == 0 else exponent * math.pow(base, exponent - 1)
    by_exponent = 0.0 if power == 0 else power * math.log(base)
    return power, by_base, by_exponent


@step
def _apply_function(code: int, result: Pointer, left: Pointer, right: Pointer) -> None:
    """Write a function's value, and in the next two slots its slopes by `left` and `right`."""
    for lane in range(LANES):
        if code == POWER:
            value, by_left, by_right = _power_and_slopes(left[lane], right[lane])
        else:
            value, by_left = _value_and_slope(code, left[lane])
            by_right = 0.0
        result[lane] = value
        result[LANES + lane] = by_left
        result[2 * LANES + lane] = by_right


@inlined
def _fields(nodes: Pointer, index: int) -> tuple[int, int, int, int, int]:
    """Return a node's code, and where each of its four slots starts."""
    node = advance(nodes, index * NODE_SIZE)
    return node[0], node[1] * LANES, node[2] * LANES, node[3] * LANES, node[4] * LANES


@step
def run_tape(nodes: Pointer, first: int, last: int, slots: Pointer) -> None:
    """Write the results of the nodes from `first` up to `last` into their slots."""
    for index in range(first, last):
        code, result, left, right, addend = _fields(nodes, index)
        if code == MULTIPLY_ADD:
            store(slots, result, load(slots, left) * load(slots, right) + load(slots, addend))
        else:
            arguments = advance(slots, left), advance(slots, right)
            _apply_function(code, advance(slots, result), *arguments)


@step
def reverse_tape(nodes: Pointer, first: int, last: int, slots: Pointer, by_slot: Pointer) -> None:
    """Move the gradient in `by_slot` from each node's result to its arguments, last node first."""
    for index in range(last - 1, first - 1, -1):
        code, result, left, right, addend = _fields(nodes, index)
        by_result = load(by_slot, result)
        store(by_slot, result, broadcast(0.0))
        if code == MULTIPLY_ADD:
            left_slope = load(slots, right)
            right_slope = load(slots, left)
            store(by_slot, addend, load(by_slot, addend) + by_result)
        else:
            left_slope = load(slots, result + LANES)
            right_slope = load(slots, result + 2 * LANES)
        store(by_slot, left, load(by_slot, left) + by_result * left_slope)
        store(by_slot, right, load(by_slot, right) + by_result * right_slope)
