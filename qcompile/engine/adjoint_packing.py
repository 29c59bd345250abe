"""Lays out a lowered circuit in the three flat arrays that `adjoint_kernels.evaluate` takes."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from qcompile.engine.adjoint_kernels import HEADER_SIZE, Places, Sizes
from qcompile.engine.adjoint_program import AdjointProgram
from qcompile.engine.adjoint_steps import MOST_TURNS_A_LAYER
from qcompile.engine.amplitudes import STRIDE
from qcompile.engine.lanes import LANES
from qcompile.engine.tape import Tape


class Packed(NamedTuple):
    """A circuit as the kernel takes it."""

    integers: np.ndarray
    floats: np.ndarray
    room: np.ndarray  # Each share of the rows works in a copy of this.


def pack(lowered: AdjointProgram, tape: Tape, outcomes: np.ndarray, classes: int) -> Packed:
    """Return the kernel's arrays. `outcomes` has the outcome of each amplitude."""
    program = lowered.program
    gates = lowered.table
    sizes = Sizes(
        classes=classes,
        amplitudes=len(outcomes),
        forward_steps=lowered.forward_steps,
        steps=len(program.steps),
        inputs=tape.input_count,
        data_slots=len(tape.data_slots),
        slots=tape.slot_count,
        shared_nodes=tape.shared_nodes,
        nodes=len(tape.nodes),
        shared_gates=gates.shared_gates,
        row_factors=gates.row_factors,
        gates=len(gates.gates),
    )
    integer_tables = {
        "steps": program.steps,
        "integers": program.integers,
        "bounds": program.bounds,
        "spans": gates.spans,
        "pieces": gates.pieces,
        "nodes": tape.nodes,
        "data_slots": np.array(tape.data_slots, np.int64),
        "outcomes": outcomes,
    }
    float_tables = {
        "numbers": program.numbers,
        "factors": program.factors,
        "generators": gates.generators,
    }
    room_parts = {
        "spare": (sizes.amplitudes + MOST_TURNS_A_LAYER) * STRIDE,
        "sums": 2 * sizes.gates * STRIDE,
        "slots": sizes.slots * LANES,
        "by_slot": sizes.slots * LANES,
        "scores": classes * LANES,
        "half_angles": 2 * len(program.factors),
    }
    work_size = program.work_size * STRIDE
    places = Places(
        state=lowered.state_start * STRIDE,
        **_starts({name: table.size for name, table in integer_tables.items()}, HEADER_SIZE),
        **_starts({name: table.size for name, table in float_tables.items()}, 0),
        **_starts(room_parts, work_size),
    )

    room = np.zeros(work_size + sum(room_parts.values()))
    for slot, value in tape.constants.items():
        start = places.slots + slot * LANES
        room[start : start + LANES] = value
    return Packed(
        integers=np.concatenate([sizes, places, *integer_tables.values()], axis=None),
        floats=np.concatenate(list(float_tables.values()), axis=None),
        room=room,
    )


def _starts(lengths: dict[str, int], first: int) -> dict[str, int]:
    """Return where each part starts, when they are laid end to end from `first` on."""
    return dict(zip(lengths, accumulate(lengths.values(), initial=first), strict=False))
