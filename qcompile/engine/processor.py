"""The vector registers of the processor that numba compiles for. The kernels take their shapes from these."""

from typing import NamedTuple

import llvmlite.binding
from numba import config
from numba.core.codegen import get_host_cpu_features


class Registers(NamedTuple):
    """A processor's vector registers."""

    lanes: int  # float32 values in each
    number: int


AVX512 = Registers(lanes=16, number=32)
AVX2 = Registers(lanes=8, number=16)
NEON = Registers(lanes=4, number=32)
SSE = Registers(lanes=4, number=16)


def registers_of(triple: str, features: str) -> Registers:
    """The registers of an LLVM target, such as "x86_64-linux-gnu" with the features "+avx2,+fma,-avx512f"."""
    if triple.startswith(("aarch64", "arm64")):
        return NEON
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return AVX512
    if "+avx2" in enabled or "+avx" in enabled:
        return AVX2
    return SSE


# numba keys its cache by the same triple and features, so a cached kernel always has the shapes that these give.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTERS = registers_of(llvmlite.binding.get_process_triple(), _FEATURES)
CONVERTS_HALVES = REGISTERS != SSE and "-f16c" not in _FEATURES.split(
    ","
)  # between float16 and float32
