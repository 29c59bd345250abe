"""The vector registers of the processor that numba compiles for.

The kernels take their shapes from these, so that one source suits every processor.
"""

from typing import NamedTuple

import llvmlite.binding
from numba import config
from numba.core.codegen import get_host_cpu_features


class Registers(NamedTuple):
    """A processor's vector registers: how many float32 values each holds, and their number."""

    lanes: int
    number: int


AVX512 = Registers(lanes=16, number=32)
AVX2 = Registers(lanes=8, number=16)
NEON = Registers(lanes=4, number=32)
SSE = Registers(lanes=4, number=16)


def registers_of(triple: str, features: str) -> Registers:
    """Return the vector registers of an LLVM target.

    Parameters
    ----------
    triple : str
        The target's name, such as "x86_64-linux-gnu".
    features : str
        The features that are switched on and off, such as "+avx2,+fma,-avx512f".
    """
    if triple.startswith(("aarch64", "arm64")):
        return NEON
    switches = features.split(",")
    if "+avx512f" in switches:
        return AVX512
    if "+avx2" in switches or "+avx" in switches:
        return AVX2
    return SSE


# numba keys its cache by the same triple and features, so a cached kernel always has the shapes
# that these give.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTERS = registers_of(llvmlite.binding.get_process_triple(), _FEATURES)

# Whether the processor has instructions that convert between float16 and float32.
CONVERTS_HALVES = REGISTERS != SSE and "-f16c" not in _FEATURES.split(",")
