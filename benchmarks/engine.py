"""Exact probabilities through `execute`, beside Aer, Qulacs and PennyLane with JAX."""

import timing  # isort: skip

from functools import partial
from importlib.util import find_spec

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit_aer import AerSimulator

from qcompile import ReservoirFeatures, execute, machine, reservoir_circuit
from qcompile.engine import kernels
from qcompile.engine.lanes import LANES, kernel, load, pointer, store
from qcompile.engine.rewriting import OwnAngles
from qcompile.engine.simulate import Simulation


def values_for(circuit, rows):
    return np.random.default_rng(0).random((rows, circuit.num_parameters))


def ours(circuit):
    values = values_for(circuit, max(16, min(20_000, 1 << 25 >> circuit.num_qubits)))
    # A virtual machine can be slow to back the first few results with memory.
    return timing.seconds(lambda: execute(circuit, values), 12) / len(values)


def aer(circuit):
    simulator = AerSimulator(method="statevector", precision="single", max_parallel_experiments=0)
    # Aer is much quicker with plain parameters, so it gets each angle worked out beforehand.
    unmeasured = circuit.remove_final_measurements(False)
    own = OwnAngles(transpile(unmeasured, simulator, optimization_level=0), circuit.parameters)
    bare = own.circuit
    bare.save_probabilities()
    values = values_for(circuit, max(8, min(2000, 1 << 22 >> circuit.num_qubits)))
    binds = [dict(zip(own.parameters, own.angles(values).T, strict=True))]
    results = []
    took = timing.seconds(
        lambda: results.append(simulator.run(bare, parameter_binds=binds, shots=1).result()), 2
    )
    np.testing.assert_allclose(
        results[0].data(3)["probabilities"], execute(circuit, values[3])[0], atol=1e-5
    )
    return took / len(values)


def fixed_gates(circuit):
    return [
        (item.name, [circuit.find_bit(q).index for q in item.qubits], item.params[0])
        for item in circuit.data
        if item.name in ("rzz", "rx")
    ]


def qulacs(circuit):
    import qulacs

    n = circuit.num_qubits
    program = qulacs.ParametricQuantumCircuit(n)
    state = qulacs.QuantumState(n)
    values = values_for(circuit, 1 << 21 >> n)
    for add in program.add_parametric_RY_gate, program.add_parametric_RZ_gate:
        for qubit in range(n):
            add(qubit, 0)
    for name, qubits, angle in fixed_gates(circuit):
        program.add_multi_Pauli_rotation_gate(qubits, [3, 3] if name == "rzz" else [1], -angle)

    def run():
        for row in values:
            for index, value in enumerate(row):
                program.set_parameter(index, -np.pi * value)
            state.set_zero_state()
            program.update_quantum_state(state)
            np.abs(state.get_vector()) ** 2

    return timing.seconds(run, 2) / len(values)


def pennylane(circuit):
    import jax
    import pennylane as qml

    n = circuit.num_qubits

    @qml.qnode(qml.device("default.qubit", wires=n), interface="jax")
    def model(row):
        for qubit in range(n):
            qml.RY(np.pi * row[qubit], qubit)
            qml.RZ(np.pi * row[n + qubit], qubit)
        for name, qubits, angle in fixed_gates(circuit):
            gate = qml.IsingZZ if name == "rzz" else qml.RX
            gate(angle, qubits)
        return qml.probs()

    compiled = jax.jit(jax.vmap(model))
    values = values_for(circuit, 1 << 21 >> n).astype(np.float32)
    return timing.seconds(lambda: compiled(values).block_until_ready(), 3) / len(values)


@kernel
def _multiply_adds(numbers, rounds):
    """Ten independent chains, so that no multiply-add waits for the one before it."""
    at = pointer(numbers)
    a, b, c, d, e = load(at, 0), load(at, 1), load(at, 2), load(at, 3), load(at, 4)
    f, g, h, i, j, x = load(at, 5), load(at, 6), load(at, 7), load(at, 8), load(at, 9), load(at, 10)
    for _ in range(rounds):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    store(at, 0, a + b + c + d + e + f + g + h + i + j)


def peak_rate():
    """float32 multiply-adds a second, on all cores."""
    threads = machine.thread_count()
    rounds = 20_000_000

    def work(thread):
        _multiply_adds(np.full(32, 0.5, np.float32), rounds)

    took = timing.seconds(lambda: list(machine.thread_map(work, range(threads))), 20)
    return threads * rounds * 10 * LANES / took


def multiply_adds(circuit):
    """For one row, from the program's steps."""
    program = Simulation(circuit).program
    each = {
        kernels.JOIN: 4,
        kernels.TURN: 8,
        kernels.TURN_TWO: 16,
        kernels.SCALE: 4,
        kernels.READ: 5,
        kernels.ROTATE: 4,
        kernels.ROTATE_THREE: 8,
    }
    # Beyond 12 qubits, the steps after the tile's have one row in all lanes.
    later_lanes = LANES if circuit.num_qubits > 12 else 1
    total = 0
    for index, (code, _, size, *_) in enumerate(program.steps):
        lanes = 1 if index < program.tile_steps else later_lanes
        total += each.get(code, 0) * size * lanes
    return total


def reservoirs():
    timing.report(
        "First call, with numba's cache",
        timing.seconds(lambda: execute(reservoir_circuit(), np.zeros(20))),
        unit=" s",
    )
    rate = peak_rate()
    # Qulacs has no wheel for this Python, so the bench extra leaves it to be built by hand.
    installed = [aer, qulacs, pennylane] if find_spec("qulacs") else [aer, pennylane]
    for modules, floor, aim in ([5, 5], 150, 250), ([5, 5, 5], 60, 100):
        circuit = reservoir_circuit(modules)
        took = ours(circuit)
        peers = {peer.__name__: peer(circuit) for peer in installed}
        peer_times = ", ".join(f"{name} {1e6 * time:.4g}" for name, time in peers.items())
        detail = f"{1e6 * took:.3g} µs a row; {peer_times}"
        timing.report(f"{modules} beside Aer", peers["aer"] / took, floor, aim, detail=detail)
        rows = 1 << 24 >> circuit.num_qubits
        filling = timing.seconds(lambda: list(machine.thread_map(np.ones, [1 << 23] * 2)), 5)
        writing = filling / rows / 2
        share_of_peak = multiply_adds(circuit) / took / rate
        print(
            f"  {share_of_peak:.0%} of the peak of {2e-9 * rate:.0f} GFLOPS; "
            f"just writing the result takes {writing / took:.0%} of the time"
        )


def kicked_ising(qubits, layers, reuploads):
    """A circuit as a user would write it: a chain of ZZ couplings in a field, kicked about X."""
    rng = np.random.default_rng(1)
    inputs = ParameterVector("x", qubits)
    couplings = rng.uniform(0.5, 1.5, qubits - 1)
    fields = rng.uniform(0, 1, qubits)
    circuit = QuantumCircuit(qubits)
    for layer in range(layers):
        if reuploads or layer == 0:
            for qubit in range(qubits):
                circuit.ry(inputs[qubit], qubit)
        for qubit, coupling in enumerate(couplings):
            circuit.rzz(coupling, qubit, qubit + 1)
        for qubit, field in enumerate(fields):
            circuit.rz(field, qubit)
        circuit.rx(0.9, range(qubits))
    return circuit


def own_reservoir():
    """Through `execute`, and through the estimator with its projection and scaling."""
    for reuploads in False, True:
        circuit = kicked_ising(12, 4, reuploads)
        rows = values_for(circuit, 8192)
        transformer = ReservoirFeatures(circuit=circuit, projection="columns")
        fitting = timing.seconds(partial(transformer.fit_transform, rows), 5) / len(rows)
        peer = aer(circuit)
        name = f"Kicked Ising, data in {'every' if reuploads else 'the first'} layer"
        for interface, took in ("execute", ours(circuit)), ("ReservoirFeatures", fitting):
            detail = f"{1e6 * took:.3g} µs a row; Aer {1e6 * peer:.4g}"
            timing.report(f"{name}, {interface}", peer / took, 30, 100, detail=detail)


def others():
    layer = reservoir_circuit([4, 4]).remove_final_measurements(False)
    five_layers = layer
    for _ in range(4):
        five_layers = five_layers.compose(layer)

    circuits = {}
    for sizes in [2, 2], [3, 4], [6, 7], [17], [5, 5, 5, 5]:
        circuits[f"reservoir {sizes}"] = reservoir_circuit(sizes, alpha=1.3)
    for sizes in [4, 4], [6, 6, 4]:
        circuits[f"random modules {sizes}"] = reservoir_circuit(sizes, dynamics="cue")
    circuits["five repeated layers on 8"] = five_layers
    circuits["ZZ feature map on 11"] = zz_feature_map(11)
    for size in 4, 9, 12, 16, 20:
        circuits[f"efficient_su2 on {size}"] = efficient_su2(size)

    for name, circuit in circuits.items():
        took = ours(circuit)
        timing.report(name, aer(circuit) / took, 10, 30, detail=f"{1e6 * took:.3g} µs a row")


if __name__ == "__main__":
    timing.main(reservoirs=reservoirs, own=own_reservoir, others=others)
