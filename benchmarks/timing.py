"""What the benchmarks share.

Importing it gives each run a fresh cache and store, and NumPy its best BLAS kernels. With --avx2 on
the command line, a machine that has AVX-512 stands in for one that has not, for us and for the
peers.
"""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
    os.environ.pop(variable, None)
SCRATCH = Path(tempfile.mkdtemp(prefix="qrun-bench-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
os.environ |= {"QRUN_CACHE": str(SCRATCH / "cache"), "QRUN_STORE": str(SCRATCH / "store")}
if "--avx2" in sys.argv:
    sys.argv.remove("--avx2")
    os.environ |= {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "NUMBA_CACHE_DIR": str(SCRATCH / "kernels"),
        "OPENBLAS_CORETYPE": "Haswell",
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    }
ROOT = Path(__file__).parent.parent


def data_folder(variable="QRUN_TEST_MNIST", name="mnist"):
    return os.environ.get(variable, name)


def targets(avx512, narrower):
    """The floor and the aim for the processor that the kernels are compiled for."""
    from qcompile.engine.processor import AVX512, REGISTERS

    return avx512 if REGISTERS == AVX512 else narrower


def seconds(work, repeats=1):
    """The least of several timings."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def seconds_a_call(work, calls):
    """For work that is too short for the clock: the least of four timings of that many calls."""
    return seconds(lambda: [work() for _ in range(calls)], 4) / calls


def process(*arguments, **environment):
    """Runs Python. Returns the seconds, the peak memory in GB, and what it printed."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | environment,
        )
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    return time.perf_counter() - started, usage.ru_maxrss / 1e6, output


def qrun(*arguments, store=None, **environment):
    """With an empty store, unless one is given."""
    store = store or tempfile.mkdtemp(dir=SCRATCH)
    return process("-m", "qrun", *arguments, QRUN_STORE=store, **environment)


def report(work, value, floor=None, aim=None, lower_is_better=False, unit="×", detail=""):
    """Prints one measurement, and how it stands against its floor and its aim."""

    def meets(target):
        return value <= target if lower_is_better else value >= target

    line = f"{work}: {value:.4g}{unit}"
    if floor is not None:
        if aim is not None and meets(aim):
            verdict = "meets the aim"
        elif meets(floor):
            verdict = "meets the floor"
        else:
            verdict = "MISSES THE FLOOR"
        aim_text = "" if aim is None else f", aim {aim:g}"
        line += f" [floor {floor:g}{aim_text}: {verdict}]"
    if detail:
        line += f"  {detail}"
    print(line, flush=True)


def main(**parts):
    """Runs the parts named on the command line, or all."""
    for name in sys.argv[1:] or parts:
        parts[name]()
