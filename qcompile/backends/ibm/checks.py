"""The checks of a job before any of it is sent to a real device.

IBM's client sends anything, and the service would charge for finding out what is wrong.
"""

from qcompile.backends.base import Job
from qcompile.backends.device import Device
from qcompile.backends.pricing import Tariff
from qcompile.compiler.basis import basis_of
from qcompile.compiler.check import device_fault
from qcompile.engine.angles import AngleColumns, LinearAngles
from qcompile.engine.meaning import is_symbolic
from qcompile.errors import InputError
from qcompile.layouts.graph import alive_part
from qcompile.machine import require_memory, slices

_ROWS_AT_ONCE = 4096

# The memory that decoding and counting a result takes.
_BYTES_A_BIT = 3
_BYTES_A_SHOT = 32


def require_sendable(job: Job, today: Device, tariff: Tariff) -> None:
    """Raise an error unless the device can run the job today, and its results fit in memory."""
    circuit = job.prepared.circuit
    values = job.prepared_values

    fault = device_fault(circuit, alive_part(today.layout), basis_of(today.layout, None))
    if fault:
        raise InputError(
            f"{today.name} cannot run the compiled circuit today: {fault}. Use --again to compile "
            "afresh"
        )
    if not circuit.cregs:
        raise InputError(
            "a device needs measurements into a classical register: call measure_all() on the "
            "circuit"
        )

    # Evaluating the angles raises an error for a row that makes one of them invalid.
    angles = [value for item in circuit.data for value in item.params if is_symbolic(value)]
    evaluate = LinearAngles(AngleColumns(circuit.parameters), angles)
    for part in slices(len(values), _ROWS_AT_ONCE):
        evaluate(values[part])

    rows_a_result = min(len(values), tariff.usual_rows(len(values)))
    bytes_a_shot = _BYTES_A_BIT * circuit.num_clbits + _BYTES_A_SHOT
    require_memory(
        rows_a_result * tariff.shots * bytes_a_shot,
        "one job's result",
        "set run.rows_per_job lower",
    )
