"""Instances, devices that come and go, and requests that fail."""

import os

import ibm_fleet
import numpy as np
import pytest
from helpers import random_values, statevector_outcomes
from ibm_fleet import Instance
from ibm_mock import TOKEN
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit.library import PauliEvolutionGate, real_amplitudes
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.synthesis import MatrixExponential
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_machine_learning.circuit.library import raw_feature_vector

import qcompile
from qcompile import InputError, RunError, execute, get_backend, reservoir_circuit

RUN = {
    "data.source": "iris",
    "model.modules": [2, 1],
    "train.readout": "softmax",
    "train.epochs": 5,
}
RUN |= {"run.backend": "ibm:manila", "run.shots": 20}
CIRCUIT = reservoir_circuit([2, 1])
VALUES = random_values(CIRCUIT, 2)


@pytest.fixture
def two_instances(mock, monkeypatch):
    """A paid one that has every device, and then a free one. Neither is saved."""
    mock.instances = [
        Instance("lab", "Pay-As-You-Go", "paid", ("manila", "fez", "miami")),
        Instance("own", devices=("manila", "kingston")),
    ]
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    return mock


def payers(mock):
    return [job["instance"].name for job in mock.jobs]


def test_a_paid_instance_is_never_chosen_unasked(two_instances):
    qcompile.submit(RUN, budget=20)
    qcompile.submit(RUN | {"run.backend": "ibm:least-busy", "run.shots": 21}, budget=20)
    assert payers(two_instances) == ["own", "own"]
    assert two_instances.jobs[1]["request"]["backend"] == "ibm_kingston"
    with pytest.raises(InputError, match=r"lab \(pay-as-you-go plan, paid\).*run\.instance=lab"):
        qcompile.submit(RUN | {"run.backend": "ibm:fez"}, budget=20)
    with pytest.raises(InputError, match=r"run\.instance=lab"):
        execute(CIRCUIT, VALUES, get_backend("ibm:fez", budget=20))
    assert len(two_instances.jobs) == 2
    assert qcompile.submit(RUN | {"run.backend": "native:fez@live"}).state == "done"


def test_an_instance_is_chosen_by_name_or_by_saving_it(two_instances, monkeypatch):
    lab, _ = two_instances.instances
    for repeat, named in enumerate(["lab", lab.crn]):
        qcompile.submit(RUN | {"run.instance": named, "run.repeat": repeat}, budget=20)
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", lab.crn)
    qcompile.submit(RUN | {"run.repeat": 2}, budget=20)
    qcompile.submit(RUN | {"run.repeat": 3, "run.instance": "own"}, budget=20)
    assert payers(two_instances) == ["lab", "lab", "lab", "own"]
    with pytest.raises(InputError, match="did you mean 'own'"):
        qcompile.submit(RUN | {"run.repeat": 4, "run.instance": "owm"}, budget=20)


def test_the_instance_and_a_maintenance_warning_show_before_approval(
    two_instances, qrun, monkeypatch
):
    from qrun import running

    monkeypatch.setattr(running, "_approval", lambda: running._ask)
    two_instances.device_status = {"state": True, "status": "maintenance"}
    arguments = "--data", "iris", "--backend", "ibm:manila", "--set", "model.modules=[2,1]"
    said = qrun("submit", *arguments, input="n", status=2, run__instance="lab").stderr
    before_the_question = said.partition("Spend about")[0]
    assert "the instance lab: pay-as-you-go plan, PAID" in before_the_question
    assert "status of ibm_manila as maintenance" in before_the_question


def test_a_maintenance_warning_is_passed_on_with_a_budget_too(mock, caplog):
    mock.device_status = {"state": True, "status": "maintenance"}
    qcompile.submit(RUN, budget=20)
    assert caplog.text.count("status of ibm_manila as maintenance") == 1


def test_a_job_is_fetched_after_its_device_has_gone_and_another_instance_is_saved(
    two_instances, monkeypatch
):
    two_instances.held = True
    waiting = qcompile.submit(RUN, budget=20, detach=True)
    for instance in two_instances.instances:
        instance.devices = ()
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", two_instances.instances[0].crn)
    two_instances.held = False
    assert qcompile.resume(waiting.id).state == "done"
    assert len(two_instances.jobs) == 1


@pytest.mark.parametrize(
    "step",
    [
        "GET backends",
        "GET backends configuration",
        "GET backends properties",
        "GET backends status",
        "GET instances usage",
        "POST v3 search",
    ],
)
def test_reads_that_fail_are_tried_again(mock, step):
    mock.faults[step].extend([429, "drop", 429])
    assert qcompile.submit(RUN, budget=20).state == "done"
    assert len(mock.jobs) == 1 and not mock.faults[step]


@pytest.mark.parametrize("step", ["POST jobs", "GET jobs job"])
def test_a_401_is_no_lost_connection(mock, step):
    mock.faults[step].extend([401] * 5)
    with pytest.raises(RunError, match="did not accept your API key"):
        qcompile.submit(RUN, budget=20)
    assert len(mock.faults[step]) == 4


def test_an_allocation_is_no_limit_and_units_are_minutes(mock):
    [instance] = mock.instances
    instance.usage = {
        "usage_allocation_ru": 10,
        "usage_allocation_seconds": 600,
        "usage_consumed_ru": 11,
    }
    assert qcompile.submit(RUN, budget=20).manifest["seconds"]["qpu"] == mock.charged == 4
    instance.usage = {"usage_limit_ru": 10, "usage_consumed_ru": 9.95}
    with pytest.raises(InputError, match="instance has 3 left"):
        qcompile.submit(RUN | {"run.repeat": 1}, budget=20)


def test_an_instances_limit_bounds_the_jobs_caps(mock):
    mock.instances[0].usage = {"usage_limit_ru": 10, "usage_consumed_ru": 9.9}
    qcompile.submit(RUN, budget=500)
    assert mock.jobs[0]["request"]["cost"] == 6


@pytest.mark.parametrize("has_account", [True, False])
@pytest.mark.parametrize("name", ["torino", "ibm_brisbane"])
def test_a_retired_device_says_so(mock, monkeypatch, name, has_account):
    if not has_account:
        monkeypatch.delenv("QISKIT_IBM_TOKEN")
    with pytest.raises(InputError, match=r"IBM has retired .* ibm:fez"):
        qcompile.submit(RUN | {"run.backend": f"ibm:{name}"}, budget=20)
    assert qcompile.submit(RUN | {"run.backend": f"native:{name}"}).state == "done"


def test_twirling_goes_with_fractional_gates(mock):
    circuit = reservoir_circuit([3], theta_j=1.0)
    backend = get_backend("ibm:kingston", budget=60, fractional=True, twirling=True)
    found = execute(circuit, VALUES, backend, shots=2048)
    np.testing.assert_allclose(found, statevector_outcomes(circuit, VALUES), atol=0.05)
    assert "rzz" in backend.prepare(circuit).circuit.count_ops()


def test_decoupling_leaves_unused_qubits_alone(mock):
    circuit = reservoir_circuit([4])
    execute(
        circuit,
        random_values(circuit, 1),
        get_backend("ibm:fez", budget=20, dynamical_decoupling=True),
    )
    sent = mock.jobs[0]["program"].items[0].circuit
    pulsed = {
        qubit
        for item in sent.data
        if item.name not in ("delay", "barrier")
        for qubit in item.qubits
    }
    assert len(pulsed) == 4 and "delay" in sent.count_ops()


def flip_and_reset():
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.cx(0, 1)
    circuit.reset(0)
    circuit.measure_all()
    return circuit


def test_a_later_reset_runs_with_a_store_and_on_a_device_that_has_one(mock, store):
    for name in "aer", "ibm:fez", "aer:fez":
        for _ in range(2):
            found = execute(
                flip_and_reset(), None, get_backend(name, budget=20, store=store), shots=500, seed=0
            )
            assert found[0, 0b10] > 0.9
    with pytest.raises(InputError, match="uses reset, which ibm_miami does not support"):
        execute(flip_and_reset(), None, get_backend("ibm:miami", budget=20))
    assert len(mock.jobs) == 1


@pytest.mark.parametrize("qubits", [1, 156], ids=["to compile", "ready to run"])
def test_a_delay_reaches_the_device_at_its_length_and_is_priced(mock, qubits):
    circuit = QuantumCircuit(qubits, 1)
    circuit.x(0)
    circuit.delay(200.5, 0, "us")
    circuit.measure(0, 0)
    backend = get_backend("ibm:fez", budget=20)
    price = backend.price(backend.job(circuit, None, 4000, None))
    execute(circuit, None, backend, shots=4000)
    [job] = mock.jobs
    [delay] = job["program"].items[0].circuit.get_instructions("delay")
    assert delay.params[0] * ibm_fleet.configuration("fez")["dt"] * 1e-9 == pytest.approx(
        200.5e-6, rel=1e-3
    )
    assert price.qpu_seconds == pytest.approx(job["likely"], rel=0.02)
    assert backend.job(circuit, None, 4000, None).acquisition.circuit() == circuit
    execute(circuit, None, get_backend("ibm:fez"), shots=4000)
    assert len(mock.jobs) == 1


def test_amplitude_encoding_runs_with_a_store(store):
    found = execute(
        raw_feature_vector(4),
        [[3, 0, 0, 4]],
        get_backend("native", store=store),
        shots=9000,
        seed=0,
    )
    np.testing.assert_allclose(found, [[0.36, 0, 0, 0.64]], atol=0.03)


def test_columns_that_openqasm_has_reordered_are_pointed_out():
    loaded = qasm3.loads(qasm3.dumps(real_amplitudes(3, reps=3)))
    with pytest.warns(UserWarning, match="OpenQASM 3 has put"):
        execute(loaded, np.zeros(12))


def test_a_resume_does_not_move_to_a_paid_instance(two_instances, monkeypatch):
    two_instances.held = True
    waiting = qcompile.submit(RUN | {"run.shots": 500}, budget=99, detach=True)
    two_instances.held = False
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", two_instances.instances[0].crn)
    with pytest.raises(InputError, match="began on the instance own"):
        qcompile.resume(waiting.id)
    qcompile.submit(RUN | {"run.shots": 500, "run.instance": "own"}, budget=99)
    assert payers(two_instances) == ["own", "own"]


def test_a_free_instance_that_is_spent_gives_way_to_another(two_instances):
    two_instances.instances.insert(0, Instance("spent", usage={"usage_limit_reached": True}))
    qcompile.submit(RUN, budget=20)
    assert payers(two_instances) == ["own"]


@pytest.mark.parametrize("nested", [False, True])
def test_an_exact_evolution_is_stored_and_sent(mock, nested):
    circuit = QuantumCircuit(2)
    circuit.append(
        PauliEvolutionGate(SparsePauliOp(["XI", "ZX"]), 0.6, synthesis=MatrixExponential()), [0, 1]
    )
    expected = Statevector(circuit).probabilities()
    if nested:
        circuit = QuantumCircuit(2).compose(circuit, wrap=True)
    found = execute(circuit, None, get_backend("ibm:manila", budget=20), shots=5000)
    np.testing.assert_allclose(found[0], expected, atol=0.03)


@pytest.mark.parametrize(
    ("saved", "payer"),
    [({}, "own"), ({"instance": "lab"}, "lab"), ({"plans_preference": ["pay-as-you-go"]}, "lab")],
)
def test_an_account_in_a_file_chooses_the_instance(two_instances, monkeypatch, saved, payer):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    QiskitRuntimeService.save_account(
        token=TOKEN, url=os.environ["QISKIT_IBM_URL"], set_as_default=True, **saved
    )
    qcompile.submit(RUN, budget=20)
    assert payers(two_instances) == [payer]
