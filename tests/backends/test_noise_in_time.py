"""Delays, resets and fractional gates under noise, against closed forms and Aer's own model."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qcompile import InputError, execute, get_backend
from qcompile.backends import aer_noise, native_noise
from qcompile.layouts.devices import fake_backend

T1 = 100e-6
T2 = 60e-6
DT = 4e-9


@pytest.fixture(params=["native", "native by shots", "aer", "aer by shots"])
def run(request, monkeypatch):
    """Gives a circuit's frequencies on a device with four standard errors, by each method."""
    engine = request.param.split()[0]
    shots = 5_000 if request.param == "aer by shots" else 100_000
    if request.param.endswith("by shots"):
        monkeypatch.setattr(
            native_noise if engine == "native" else aer_noise, "_WIDEST_DENSITY_MATRIX", 0
        )

    def frequencies(circuit, device):
        return execute(circuit, backend=f"{engine}:{device}", shots=shots, seed=0)[
            0
        ], 2 / shots**0.5

    return frequencies


@pytest.fixture
def chip(tmp_path):
    """Writes a profile of two qubits that only relax, with any other attributes, and names it."""

    def write(coupler=None, qubit=None, **graph):
        nodes = [{"id": number, "t1": T1, "t2": T2, **(qubit or {})} for number in range(2)]
        edges = [{"source": 0, "target": 1, **(coupler or {})}]
        (tmp_path / "chip.json").write_text(json.dumps({"nodes": nodes, "edges": edges, **graph}))
        (tmp_path / "chip.toml").write_text('layout = "chip.json"')
        return "chip.toml"

    return write


@pytest.mark.parametrize("delay", [(12_500, "dt"), (50, "us")])
def test_a_delay_relaxes_for_its_length(run, chip, delay):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.h(1)
    circuit.delay(delay[0], [0, 1], delay[1])
    circuit.h(1)
    found, tolerance = run(circuit, chip(dt=DT))
    excited = np.exp(-50e-6 / T1)
    in_phase = (1 + np.exp(-50e-6 / T2)) / 2
    np.testing.assert_allclose(
        found, np.kron([in_phase, 1 - in_phase], [1 - excited, excited]), atol=tolerance
    )


def test_a_delay_after_the_measurement_changes_nothing(run, chip):
    circuit = QuantumCircuit(2, 1)
    circuit.x(0)
    circuit.measure(0, 0)
    circuit.delay(12_500, 0)
    assert run(circuit, chip(dt=DT))[0][1] == pytest.approx(1)


def test_a_layout_with_no_dt_says_so(run, chip):
    circuit = QuantumCircuit(2, 1)
    circuit.x(0)
    circuit.delay(100, 0)
    circuit.measure(0, 0)
    with pytest.raises(InputError, match="does not say how long dt is"):
        run(circuit, chip())


@pytest.fixture(scope="module")
def scheduled_on_manila():
    """A circuit with a delay and a reset, padded by Qiskit, and its outcomes by Aer's own model."""
    circuit = QuantumCircuit(2, 2)
    circuit.ry(2.2, 0)
    circuit.cx(0, 1)
    circuit.delay(160_000, 0)
    circuit.reset(1)
    circuit.ry(0.5, 1)
    circuit.cx(0, 1)
    circuit.measure([0, 1], [0, 1])
    backend = fake_backend("manila")
    scheduled = transpile(
        circuit, backend, initial_layout=[0, 1], scheduling_method="alap", seed_transpiler=0
    )
    bare = scheduled.copy_empty_like()
    for item in scheduled.data:
        if item.name != "measure":
            bare.append(item)
    bare.save_probabilities([0, 1])
    simulator = AerSimulator(
        method="density_matrix", noise_model=NoiseModel.from_backend(backend, readout_error=False)
    )
    errors = [backend.target["measure"][qubit,].error for qubit in (1, 0)]
    confusion = np.kron(*([[1 - error, error], [error, 1 - error]] for error in errors))
    return scheduled, confusion @ simulator.run(bare).result().data()["probabilities"]


def test_delays_and_resets_give_aers_own_channel(run, scheduled_on_manila):
    circuit, expected = scheduled_on_manila
    found, tolerance = run(circuit, "manila")
    np.testing.assert_allclose(found, expected, atol=tolerance)


def measured_twice():
    circuit = QuantumCircuit(1, 3)
    circuit.x(0)
    circuit.measure(0, 2)
    circuit.delay(50, 0, "us")
    circuit.measure(0, 0)
    circuit.reset(0)
    circuit.measure(0, 1)
    return circuit


def test_aer_reads_a_qubit_midway_with_its_readout_error(chip):
    device = chip(dt=DT, qubit={"readout_error": 0.1})
    found = execute(measured_twice(), backend=f"aer:{device}", shots=10_000, seed=0)[0]
    later = 0.1 + 0.8 * np.exp(-50e-6 / T1)
    np.testing.assert_allclose(
        found, np.kron([0.1, 0.9], np.kron([0.9, 0.1], [1 - later, later])), atol=0.02
    )


def test_the_native_engine_names_the_one_that_measures_midway(chip):
    with pytest.raises(InputError, match=r"again after measuring it.*put aer:"):
        execute(measured_twice(), backend=f"native:{chip(dt=DT)}")


def test_rzz_has_its_own_error(run, chip):
    circuit = QuantumCircuit(2, 2)
    circuit.rzz(0.4, 0, 1)
    circuit.measure([0, 1], [0, 1])
    device = chip({"error": 0.01, "rzz_error": 0.3}, basis="cz rz sx x rzz")
    assert get_backend(device).prepare(circuit).circuit is circuit
    found, tolerance = run(circuit, device)
    # An average error of 0.3 depolarises a pair with the chance 0.4.
    np.testing.assert_allclose(found, [0.7, 0.1, 0.1, 0.1], atol=tolerance)
