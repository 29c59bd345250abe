"""Runs the kernels' tests with another processor's shapes, then reports on its tiles.

LLVM can run any shape on any processor, so this checks the results for those that are not at hand.
The report is JSON, and says what the tiles spend on the stack in the assembly for each real target.
It needs a process and a NUMBA_CACHE_DIR of its own.
"""

import json
import re
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from qcompile.engine import processor

TARGETS = {
    "AVX512": ("x86_64-linux-gnu", "skylake-avx512"),
    "AVX2": ("x86_64-linux-gnu", "haswell"),
    "NEON": ("aarch64-linux-gnu", "neoverse-n1"),
}
MULTIPLY = re.compile(r"^\s*(?:vfmadd\w+|v?mulps|fmla|fmul)\s", re.MULTILINE)
VECTOR_ON_STACK = re.compile(
    r"^.*(?:[xyz]mm\d.*\(%rsp\)|\(%rsp\).*[xyz]mm\d|\bq\d+, \[sp)", re.MULTILINE
)


def innermost_loops(function, triple, cpu):
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=3)
    module = llvm.parse_assembly(function.inspect_llvm(function.signatures[0]))
    module.triple = triple
    module.data_layout = str(machine.target_data)
    for block in re.split(r"\n(?=\.LBB)", machine.emit_assembly(module)):
        label = block.partition(":")[0]
        body, jump_back, _ = block.partition(f"{label}\n")
        if jump_back:
            yield body


def tile_loop(function, triple, cpu):
    """The multiplications and the stack moves of vectors, in the loop of a matrix product."""
    bodies = [body for body in innermost_loops(function, triple, cpu) if "sqrt" not in body]
    return max((len(MULTIPLY.findall(body)), len(VECTOR_ON_STACK.findall(body))) for body in bodies)


def main(name, report, *tests):
    processor.REGISTERS = getattr(processor, name)
    if name == "SSE":
        processor.CONVERTS_HALVES = False
    status = pytest.main(["-q", "-x", "-p", "no:cacheprovider", *tests])

    from qcompile.learn import softmax_kernels

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    products = softmax_kernels._score, softmax_kernels._update
    loops = {
        target: [tile_loop(product, *TARGETS[target]) for product in products] for target in TARGETS
    }
    Path(report).write_text(json.dumps(loops))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
