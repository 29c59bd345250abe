"""Cuts a circuit into segments: blocks of commuting couplings, and the runs of gates between."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from qcompile.compiler.network import Pair, Terms
from qcompile.compiler.steps import Coupling, Step, Steps, cz_count
from qcompile.engine.meaning import is_symbolic

_SMALLEST_BLOCK = 3  # Fewer couplings have no gates to share.


@dataclass(frozen=True)
class Block:
    """Couplings that commute, as the angle of each pair of logical qubits."""

    angles: dict[Pair, Any]

    def couplings(self) -> list[Step]:
        """Return the block as one step for each pair."""
        return [Coupling(pair, angle) for pair, angle in self.angles.items()]

    def terms(self, fractional: bool = False) -> Terms:
        """Return the pairs that need two-qubit gates, on a device with `fractional` ones or not."""
        general = frozenset(pair for pair, angle in self.angles.items() if cz_count(angle) == 2)
        cz = frozenset(pair for pair, angle in self.angles.items() if cz_count(angle) == 1)
        if not fractional:
            return Terms(general, cz)
        # A device takes an RZZ only from 0 to π/2, which cannot be promised of an angle that
        # depends on the data.
        fixed = frozenset(pair for pair in general if not is_symbolic(self.angles[pair]))
        return Terms(general, cz, fixed)


Segment = Block | Steps


def segments_of(steps: Steps) -> list[Segment]:
    """Return the steps as runs and blocks in turn. The first and last are runs, maybe empty."""
    runs, blocks = _by_level(steps)
    segments: list[Segment] = []
    run: list[Step] = []
    global_phase = steps.global_phase  # The first run carries it.
    for level in sorted(runs | blocks):
        if level in runs:
            run += runs[level]
            continue
        block = Block(blocks[level])
        if len(block.terms().pairs) < _SMALLEST_BLOCK:
            run += block.couplings()
            continue
        segments += [Steps(steps.width, run, global_phase), block]
        run = []
        global_phase = 0.0
    segments.append(Steps(steps.width, run, global_phase))
    return segments


def _by_level(steps: Steps) -> tuple[dict[int, list[Step]], dict[int, dict[Pair, Any]]]:
    """Put each step on the earliest level that it can take: odd for couplings, else even.

    Returns the steps of each even level, and the summed angles of each odd one.
    """
    runs: dict[int, list[Step]] = {}
    blocks: dict[int, dict[Pair, Any]] = {}
    last_gate = [0] * steps.width
    last_non_diagonal = [0] * steps.width
    for step in steps.items:
        # Diagonal gates commute, so one has only to follow the gates that are not.
        must_follow = last_non_diagonal if step.diagonal else last_gate
        level = max(must_follow[qubit] for qubit in step.qubits)
        if isinstance(step, Coupling):
            level += 1
            angles = blocks.setdefault(level, {})
            pair = (step.qubits[0], step.qubits[1])
            angles[pair] = angles[pair] + step.angle if pair in angles else step.angle
        else:
            level += level % 2
            runs.setdefault(level, []).append(step)
        for qubit in step.qubits:
            last_gate[qubit] = max(last_gate[qubit], level)
            if not step.diagonal:
                last_non_diagonal[qubit] = level
    return runs, blocks


def as_steps(segment: Segment, width: int) -> Steps:
    """Return a segment of either kind as steps on `width` qubits."""
    return Steps(width, segment.couplings()) if isinstance(segment, Block) else segment


def _items_of(segment: Segment) -> list[Step]:
    return segment.couplings() if isinstance(segment, Block) else segment.items


def has_fixed_rotations(segments: list[Segment]) -> bool:
    """Return whether any coupling has an angle that one fractional gate can make, and no CZ."""
    for segment in segments:
        for step in _items_of(segment):
            if not isinstance(step, Coupling) or is_symbolic(step.angle):
                continue
            if cz_count(step.angle) == 2:
                return True
    return False


def gates_by_pair(segment: Segment) -> Counter[Pair]:
    """Return the two-qubit gates that each pair takes where nothing is shared or routed."""
    gates: Counter[Pair] = Counter()
    for step in _items_of(segment):
        if len(step.qubits) != 2:
            continue
        pair = (min(step.qubits), max(step.qubits))
        if isinstance(step, Coupling):
            gates[pair] += cz_count(step.angle)
        elif step.operation.name != "barrier":
            gates[pair] += 1
    return +gates  # This leaves out the pairs that take none.
