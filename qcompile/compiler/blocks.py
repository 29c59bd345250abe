"""Cuts a circuit into blocks of commuting ZZ couplings and the runs of other gates between them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from qcompile.compiler.network import Demand, Pair
from qcompile.compiler.steps import Coupling, Step, Steps, direct_cost
from qcompile.engine.meaning import is_symbolic

_SMALLEST_BLOCK = 3  # Fewer couplings share nothing.


@dataclass(frozen=True)
class Block:
    angles: dict[Pair, Any]

    def demand(self, fractional: bool = False) -> Demand:
        angled, cz = (
            frozenset(pair for pair, angle in self.angles.items() if direct_cost(angle) == cost)
            for cost in (2, 1)
        )
        # A device takes an RZZ only from 0 to π/2, which cannot be promised of an angle that depends on the data.
        return Demand(
            angled,
            cz,
            frozenset(pair for pair in angled if fractional and not is_symbolic(self.angles[pair])),
        )


Segment = Block | Steps


def segments_of(steps: Steps) -> list[Segment]:
    """Each gate goes as early as it can. Even levels hold other gates, and odd ones couplings."""
    mixed, touched = (
        [0] * steps.width,
        [0] * steps.width,
    )  # the level of a qubit's last mixing gate, and of any
    others: dict[int, list[Step]] = {}
    angles: dict[int, dict[Pair, Any]] = {}
    for step in steps.items:
        level = max((mixed if step.diagonal else touched)[qubit] for qubit in step.qubits)
        if isinstance(step, Coupling):
            block, pair = (
                angles.setdefault(level := level + 1, {}),
                (step.qubits[0], step.qubits[1]),
            )
            block[pair] = block[pair] + step.angle if pair in block else step.angle
        else:
            others.setdefault(level := level + level % 2, []).append(step)
        for qubit in step.qubits:
            touched[qubit] = max(touched[qubit], level)
            mixed[qubit] = mixed[qubit] if step.diagonal else level
    run = Steps(steps.width, [], steps.phase)
    segments: list[Segment] = [run]
    for level in sorted(others | angles):
        if level in others:
            run.items += others[level]
        elif len(Block(angles[level]).demand().pairs) >= _SMALLEST_BLOCK:
            segments += [Block(angles[level]), run := Steps(steps.width)]
        else:
            run.items += [Coupling(*term) for term in angles[level].items()]
    return segments


def as_steps(segment: Segment, width: int) -> Steps:
    return (
        Steps(width, [Coupling(*term) for term in segment.angles.items()])
        if isinstance(segment, Block)
        else segment
    )


def has_fixed_rotations(segments: list[Segment]) -> bool:
    """Whether any coupling has an angle that one fractional gate can make, and one CZ cannot."""
    steps = [step for segment in segments for step in as_steps(segment, 0).items]
    angles = [step.angle for step in steps if isinstance(step, Coupling)]
    return any(direct_cost(angle) == 2 and not is_symbolic(angle) for angle in angles)


def pair_weights(segment: Segment) -> Counter[Pair]:
    """The two-qubit gates that each pair takes where nothing is shared or routed."""
    weights: Counter[Pair] = Counter()
    for step in as_steps(segment, 0).items:
        if len(step.qubits) == 2 and (
            isinstance(step, Coupling) or step.operation.name != "barrier"
        ):
            weights[min(step.qubits), max(step.qubits)] += (
                direct_cost(step.angle) if isinstance(step, Coupling) else 1
            )
    return +weights
