"""Shares out this machine's cores, memory and scratch disk."""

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

CACHE_LINE = 64  # bytes
_ITEMS_AHEAD_PER_THREAD = 2

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 1 << 26  # Up to this many bytes, the free memory is not even looked up.
_USABLE_MEMORY_SHARE = 0.6
_USABLE_DISK_SHARE = 0.9
_SIZE_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")

_this_thread = threading.local()
_blas_lock = threading.Lock()
# One entry for each open `one_blas_thread`. The first is the limit, and the others are None.
_blas_limits: list[Any] = []


def thread_count() -> int:
    """Return how many threads the caller may use.

    That is the cores of this process, or NUMBA_NUM_THREADS, which joblib sets in its workers. It is
    1 on a thread that has called `work_alone`.
    """
    import numba

    if getattr(_this_thread, "is_alone", False):
        return 1
    return int(numba.config.NUMBA_NUM_THREADS)


def work_alone() -> None:
    """Keep this thread from starting others, because its siblings keep the other cores busy."""
    _this_thread.is_alone = True


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="qcompile", initializer=work_alone)


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, as `map` does, but on all cores.

    Nothing runs until the results are read, and the work never gets far ahead of its reader, so
    few results are held at once. A `thread_map` inside `work` stays on its own thread.
    """
    items = list(items)
    threads = thread_count()
    if threads == 1 or len(items) == 1:
        yield from map(work, items)
        return

    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            pool = _pool(os.getpid(), threads)
            running.append(pool.submit(work, item))
            if len(running) > _ITEMS_AHEAD_PER_THREAD * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401 - loaded first, so that its own BLAS is found too
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread for as long as the context is open.

    Use it for linear algebra on our own threads, and for sums whose rounding must not depend on the
    cores. The limit is the whole process's, so the first thread to enter sets it, and the last to
    leave lifts it.
    """
    with _blas_lock:
        if _blas_limits:
            _blas_limits.append(None)
        else:
            _blas_limits.append(_blas_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if limit is not None:
                limit.restore_original_limits()


def slices(total: int, step: int) -> list[slice]:
    """Cut `total` items into slices of `step`, of which the last may be shorter."""
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def cache_folder() -> Path:
    """Return the folder for downloads and scratch files: QRUN_CACHE, or the user's own cache."""
    return Path(os.environ.get("QRUN_CACHE") or platformdirs.user_cache_dir("qrun"))


def free_memory() -> int:
    """Return the bytes that this process can still take, within its container's limit if any."""
    free = int(psutil.virtual_memory().available)
    if not _CONTAINER_LIMIT.exists():
        return free
    limit = _CONTAINER_LIMIT.read_text().strip()
    if limit == "max":
        return free
    used = psutil.Process().memory_info().rss
    return min(free, int(limit) - used)


def size_text(size: int) -> str:
    """Write a number of bytes for a message, such as "1.5 GB"."""
    beyond_the_units = 1000.0 ** len(_SIZE_UNITS)
    if size >= beyond_the_units:
        return f"10^{math.log10(size):.0f} bytes"
    power = int(math.log10(max(size, 1)) // 3)
    return f"{size / 1000**power:.3g} {_SIZE_UNITS[power]}"


def require_memory(size: int, what: str, way_out: str) -> None:
    """Refuse work that needs more than the free memory.

    Parameters
    ----------
    size : int
        The bytes that it needs.
    what : str
        What needs them. The message begins with this.
    way_out : str
        What the user can change. The message ends with this.

    Raises
    ------
    InputError
        If that much is not free.
    """
    if size <= _ALWAYS_FITS:
        return
    free = free_memory()
    if size > free:
        raise InputError(
            f"{what} would need {size_text(size)} of memory, "
            f"and {size_text(free)} is free: {way_out}"
        )


def fits_in_memory(size: int) -> bool:
    """Return whether an array of `size` bytes would leave enough memory for the other work."""
    return size <= _ALWAYS_FITS or size <= _USABLE_MEMORY_SHARE * free_memory()


def require_room(size: int, what: str, way_out: str) -> None:
    """Raise an `InputError` for an array that fits neither in memory nor on the scratch disk.

    The arguments are those of `require_memory`.
    """
    if fits_in_memory(size):
        return
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    free_disk = shutil.disk_usage(folder).free
    if size > _USABLE_DISK_SHARE * free_disk:
        raise InputError(
            f"{what} would need {size_text(size)}, and there is {size_text(free_memory())} of "
            f"memory and {size_text(free_disk)} of disk under {folder}: {way_out}, "
            "or set QRUN_CACHE to a larger disk"
        )


def _bytes_of(shape: tuple[int, ...], dtype: DTypeLike) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return an unfilled array that starts on a cache line, so that no vector straddles two."""
    size = _bytes_of(shape, dtype)
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_full(shape: tuple[int, ...], value: float, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an array that starts on a cache line, filled with `value`."""
    array = aligned_empty(shape, dtype)
    array[...] = value
    return array


def large_empty(shape: tuple[int, ...], dtype: DTypeLike, what: str) -> np.ndarray:
    """Return an unfilled array: in memory if it fits, else in a file that vanishes with it.

    Raises
    ------
    InputError
        If the scratch disk has no room either. The message calls the array `what`.
    """
    size = _bytes_of(shape, dtype)
    if fits_in_memory(size):
        return aligned_empty(shape, dtype)
    require_room(size, what, "use fewer rows or qubits")
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        # The space is claimed at once: a disk that fills under a sparse map kills the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        is_allocated = os.fstat(file.fileno()).st_size > 0
        return np.memmap(file, dtype, "r+" if is_allocated else "w+", shape=shape)
