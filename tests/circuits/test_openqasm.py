from pathlib import Path

import numpy as np
import pytest
from helpers import random_values, statevector_outcomes
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import Operator

from qcompile import execute, oqmd_circuit
from qcompile.circuits.openqasm import from_openqasm, to_openqasm
from qcompile.engine.parameter_names import restore_vectors, warn_if_reordered

VERSION_2 = 'OPENQASM 2.0; include "qelib1.inc";\n'
VERSION_3 = 'OPENQASM 3.0; include "stdgates.inc";\n'


def turning(parameters):
    """Every order of the angles gives other outcomes."""
    circuit = QuantumCircuit(2)
    for index, parameter in enumerate(parameters):
        circuit.ry((1 + index / 10) * parameter, 0)
        circuit.rx(0.4, [0, 1])
        circuit.cx(0, 1)
    return circuit


def as_one_gate(circuit):
    return QuantumCircuit(2).compose(circuit.to_gate())


@pytest.mark.parametrize(
    ("start", "scale"),
    [
        (VERSION_2 + "gate rzz(t) a,b { cx a,b; rz(2*t) b; cx a,b; } qreg q[2];", 2),
        (VERSION_3 + "gate rzz(t) a,b { cx a,b; rz(2*t) b; cx a,b; } qubit[2] q;", 2),
        (VERSION_2 + "// gate rzz(t) a,b { cx a,b; }\nqreg q[2];", 1),
        (VERSION_2 + "opaque rzz(t) a,b; qreg q[2];", 1),
    ],
)
def test_a_files_own_definition_counts_and_qiskits_serves_otherwise(start, scale, qrun):
    Path("in.qasm").write_text(start + "h q; rzz(0.7) q[0],q[1]; h q;")
    qrun("compile", "in.qasm", "--layout", "line:2", "-o", "out.qpy")
    with Path("out.qpy").open("rb") as file:
        found = statevector_outcomes(qpy.load(file)[0], [[]])
    both = np.sin(0.35 * scale) ** 2
    np.testing.assert_allclose(found, [[1 - both, 0, 0, both]], atol=1e-7)


@pytest.mark.parametrize(
    "start",
    [
        "// converted from OPENQASM 2\n" + VERSION_3 + "qubit[2] q;",
        "/* was\nOPENQASM 2.0; */" + VERSION_3 + "qubit[2] q;",
        '// OPENQASM 2.0;\ninclude "stdgates.inc"; qubit[2] q;',
        "// for OPENQASM 3.0\n" + VERSION_2 + "qreg q[2];",
        'OPENQASM\t2.0; include "qelib1.inc"; qreg q[2];',
        'include "qelib1.inc"; qreg q[2];',
    ],
)
def test_only_the_code_tells_the_version(start):
    expected = qasm2.loads(VERSION_2 + "qreg q[2]; h q[0]; cx q[0],q[1];")
    assert Operator(from_openqasm(start + "h q[0]; cx q[0],q[1];")) == Operator(expected)


def test_a_gates_arguments_are_bound_in_the_order_of_its_definition():
    text = VERSION_3 + "gate turn(z, a) q { rx(z) q; rz(a) q; } qubit[1] q; turn(1, 2) q[0];"
    expected = QuantumCircuit(1)
    expected.rx(1, 0)
    expected.rz(2, 0)
    assert Operator(from_openqasm(text)) == Operator(expected)


LONG = turning(ParameterVector("x", 12))


@pytest.mark.parametrize("circuit", [LONG, as_one_gate(LONG)], ids=["flat", "one gate"])
def test_columns_meet_the_right_gates_in_a_file_that_qiskit_wrote(circuit):
    values = random_values(circuit, 2)
    read = from_openqasm(qasm3.dumps(circuit))
    assert [parameter.name for parameter in read.parameters] == [
        f"x[{index}]" for index in range(12)
    ]
    np.testing.assert_allclose(
        execute(read, values), statevector_outcomes(circuit, values), atol=1e-6
    )


@pytest.mark.parametrize(
    "circuit",
    [
        LONG,
        as_one_gate(LONG),
        turning([*ParameterVector("θ", 11), *ParameterVector("x", 3)]),
        turning([*ParameterVector("x", 11), Parameter("a"), Parameter("y10"), Parameter("y2")]),
        turning([*ParameterVector("x", 2), *ParameterVector("x2", 2)]),
        turning([Parameter("t"), Parameter("t0"), Parameter("tA")]),
    ],
)
def test_a_file_that_we_wrote_keeps_its_columns_in_either_reader(circuit):
    values, text = random_values(circuit, 2), to_openqasm(circuit)
    for read in qasm3.loads(text), from_openqasm(text):
        np.testing.assert_allclose(
            execute(read, values), statevector_outcomes(circuit, values), atol=1e-6
        )


def test_a_circuit_that_went_through_qiskit_alone_can_be_put_back_in_order():
    loaded, values = qasm3.loads(qasm3.dumps(LONG)), random_values(LONG, 2)
    with pytest.warns(UserWarning, match=r"_x_11_ before _x_1_.* qcompile\.restore_vectors$"):
        warn_if_reordered(loaded)
    warn_if_reordered(qasm3.loads(to_openqasm(LONG)))  # A warning would be an error here.
    np.testing.assert_allclose(
        execute(restore_vectors(loaded), values), statevector_outcomes(LONG, values), atol=1e-6
    )


def test_a_feature_map_from_openqasm_gets_its_features_in_order():
    circuit = oqmd_circuit(
        feature_map=qasm3.loads(qasm3.dumps(LONG)), ansatz=QuantumCircuit(2), rotations="none"
    )
    values = random_values(LONG, 2)
    np.testing.assert_allclose(
        execute(circuit, values), statevector_outcomes(LONG, values), atol=1e-6
    )


def test_a_delay_keeps_its_unit_or_is_not_written(qrun):
    Path("in.qasm").write_text(VERSION_3 + "qubit[1] q; h q[0]; delay[50us] q[0]; h q[0];")
    assert "write .qasm" in qrun.refusal("compile", "in.qasm", "-o", "out.qpy")
    qrun("compile", "in.qasm", "-o", "out.qasm")
    delay = qasm3.load("out.qasm").data[1].operation
    assert (delay.duration, delay.unit) == (50, "us")
