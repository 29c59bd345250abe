"""This machine's cores, memory and scratch disk."""

import math
import os
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
import psutil
from numpy.typing import DTypeLike

from qcompile.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_LINE = 64
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 1 << 26
_this_thread = threading.local()
_blas_lock, _blas_limits = threading.Lock(), list[Any]()


def thread_count() -> int:
    """The cores this process may use, or NUMBA_NUM_THREADS, which joblib sets in its workers."""
    import numba

    return 1 if getattr(_this_thread, "is_alone", False) else int(numba.config.NUMBA_NUM_THREADS)


def work_alone() -> None:
    """From now on this thread starts no others, because its siblings keep the other cores busy."""
    _this_thread.is_alone = True


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="qcompile", initializer=work_alone)


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on all cores, in order, and never far ahead of its reader."""
    items, threads = list(items), thread_count()
    if threads == 1 or len(items) == 1:
        yield from map(work, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(_pool(os.getpid(), threads).submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 - loaded first, so that its own BLAS is found too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For linear algebra on our own threads, and for sums whose rounding must not depend on the cores.

    The limit is the whole process's, so the last thread to leave lifts it.
    """
    with _blas_lock:
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()


def slices(total: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def cache_folder() -> Path:
    return Path(os.environ.get("QRUN_CACHE") or platformdirs.user_cache_dir("qrun"))


def free_memory() -> int:
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)


def size_text(size: int) -> str:
    if size >= 1e18:
        return f"10^{math.log10(size):.0f} bytes"
    power = max(0, int(math.log10(max(size, 1)) // 3))
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_memory(size: int, what: str, way_out: str) -> None:
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise InputError(
            f"{what} would need {size_text(size)} of memory, and {size_text(free)} is free: {way_out}"
        )


def fits_in_memory(size: int) -> bool:
    return size <= _ALWAYS_FITS or size <= 0.6 * free_memory()


def require_room(size: int, what: str, way_out: str) -> None:
    """Refuse an array that fits neither in memory nor on the scratch disk."""
    if fits_in_memory(size):
        return
    cache_folder().mkdir(parents=True, exist_ok=True)
    if size > 0.9 * (disk := shutil.disk_usage(cache_folder()).free):
        raise InputError(
            f"{what} would need {size_text(size)}, and there is {size_text(free_memory())} of memory and "
            f"{size_text(disk)} of disk under {cache_folder()}: {way_out}, or set QRUN_CACHE to a larger disk"
        )


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, so that no vector access straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_full(shape: tuple[int, ...], value: float, dtype: DTypeLike = np.float32) -> np.ndarray:
    array = aligned_empty(shape, dtype)
    array[...] = value
    return array


def large_empty(shape: tuple[int, ...], dtype: DTypeLike, what: str) -> np.ndarray:
    """An array in memory if it fits, else in a nameless file that vanishes with it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if fits_in_memory(size):
        return aligned_empty(shape, dtype)
    require_room(size, what, "use fewer rows or qubits")
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        if hasattr(
            os, "posix_fallocate"
        ):  # A disk that fills under a sparse map kills the process.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.memmap(
            file, dtype, "r+" if os.fstat(file.fileno()).st_size else "w+", shape=shape
        )
