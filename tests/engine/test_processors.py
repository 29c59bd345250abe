import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

from qcompile.engine import processor

TESTS = Path(__file__).parent.parent
READOUT_TEST = "learn/test_readout.py::test_the_kernel_equals_plain_adagrad"
OTHER_KERNEL_TESTS = [
    "engine/test_simulate.py",
    "engine/test_euler.py",
    "learn/test_readout.py::test_packed_features_round_as_numpy_does",
    "models/test_oqmd.py::test_gradients_agree_with_finite_differences_and_parameter_shift",
    "models/test_oqmd.py::test_many_rows_in_several_shares_add_up",
    "models/test_own_circuits.py::test_both_gradients_agree_with_finite_differences_of_qiskits_loss",
    "backends/test_noise.py::test_random_circuits_on_each_kind_of_gate",
]


@pytest.mark.parametrize(
    ("triple", "features", "lanes", "number"),
    [
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,+avx512f,+fma", 16, 32),
        ("x86_64-pc-windows-msvc", "+avx,+avx2,-avx512f,+avx512fp16x,+fma", 8, 16),
        ("x86_64-unknown-linux-gnu", "+avx2,+fma", 8, 16),
        ("x86_64-apple-darwin", "-avx,-avx2,+sse4.2", 4, 16),
        ("x86_64-unknown-linux-gnu", "", 4, 16),
        ("arm64-apple-darwin24.0.0", "", 4, 32),
        ("aarch64-unknown-linux-gnu", "+neon,+sve", 4, 32),
    ],
)
def test_the_registers_follow_the_target(triple, features, lanes, number):
    assert processor.registers_of(triple, features) == (lanes, number)


def test_numbas_own_settings_choose_the_target():
    code = "from qcompile.engine.lanes import LANES; print(LANES)"
    settings = os.environ | {"NUMBA_CPU_NAME": "generic"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=settings, capture_output=True, text=True, check=True
    )
    assert done.stdout == "4\n"


@pytest.mark.parametrize(
    ("name", "sums"), [("AVX512", 20), ("AVX2", 10), ("NEON", 20), ("SSE", 10)]
)
def test_each_processors_kernels_are_right_and_its_tile_stays_in_registers(name, sums, tmp_path):
    # For the processor at hand, the other tests run these shapes anyway.
    is_at_hand = getattr(processor, name) == processor.REGISTERS
    names = [READOUT_TEST] if is_at_hand else [READOUT_TEST, *OTHER_KERNEL_TESTS]
    tests = [TESTS / test for test in names]
    report = tmp_path / "loops.json"
    # Without this host's name, its loops are not unrolled to suit it.
    untuned = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": get_host_cpu_features()}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("other_processor.py"), name, report, *tests],
        env=os.environ | untuned | {"NUMBA_CACHE_DIR": str(tmp_path / "numba")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    loops = json.loads(report.read_text())
    if name == "SSE":  # It converts float16 by hand, which takes registers too.
        return
    assert loops[name] == [[sums, 0], [sums, 0]]
    if name == "AVX512":  # The check can fail: this tile is too large for the others.
        assert all(
            stack_moves > 10 for other in ("AVX2", "NEON") for _, stack_moves in loops[other]
        )
