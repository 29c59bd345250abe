"""The optional NVIDIA GPU: the switch that turns it on, and its memory."""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from qcompile import progress
from qcompile.errors import InputError
from qcompile.machine import size_text

GpuArray = Any  # numba-cuda's device array

MOST_THREADS, _REGISTERS = 512, 65_536  # of a block
_SWITCH = "QRUN_GPU"


def use_gpu(on: bool = True) -> None:
    """Run the engine and the softmax readout on an NVIDIA GPU, in this process and those that it starts."""
    if on:
        cuda()
    os.environ[_SWITCH] = str(int(on))


def in_use() -> bool:
    value = os.environ.get(_SWITCH) or "0"
    if value not in ("0", "1"):
        raise InputError(f"{_SWITCH} must be 0 or 1, not {value!r}")
    return value == "1"


@cache
def cuda() -> Any:
    """numba-cuda, once it is known to have a GPU."""
    try:
        import numba_cuda  # noqa: F401 - without it, numba offers an older target of its own
    except ImportError:
        raise InputError("the GPU needs the gpu extra: in a checkout, run pip install '.[gpu]'") from None
    import numba.cuda

    if not numba.cuda.is_available():
        raise InputError(f"no NVIDIA GPU with a working driver was found: leave out --gpu, use_gpu and {_SWITCH}")
    numba.cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # Small jobs cannot fill a GPU, and that is no fault.
    return numba.cuda


def holds(array: object) -> bool:
    return hasattr(array, "copy_to_host")


def put(array: np.ndarray | GpuArray) -> GpuArray:
    return array if holds(array) else cuda().to_device(np.ascontiguousarray(array))


def empty(shape: tuple[int, ...], dtype: DTypeLike, what: str) -> GpuArray:
    require_room(math.prod(shape) * np.dtype(dtype).itemsize, what)
    return cuda().device_array(shape, dtype)


def require_room(size: int, what: str) -> None:
    context = cuda().current_context()
    if size > context.get_memory_info().free:
        context.memory_manager.deallocations.clear()  # numba-cuda frees memory late.
        if size > (free := context.get_memory_info().free):
            raise InputError(
                f"{what} would need {size_text(size)} on the GPU, and {size_text(free)} is free: use fewer rows or "
                "qubits, or run without the GPU"
            )


def most_blocks(function: Any, threads: int, arguments: Sequence[Any]) -> int:
    """How many blocks of a kernel the GPU runs at once."""
    return function.compile(tuple(map(function.typeof_pyval, arguments))).max_cooperative_grid_blocks(threads)


def loading(function: Any, what: str) -> AbstractContextManager[object]:
    """Says why the first call of a kernel takes a while."""
    return nullcontext() if function.overloads else progress.task(f"Loading {what} for the GPU (compiled once)")


def kernel(function: Any) -> Any:
    return cuda().jit(function, cache=True, max_registers=_REGISTERS // MOST_THREADS)


def inlined(function: Any) -> Any:
    return cuda().jit(function, device=True)
