"""A device's noise on both engines, against Aer's own model of the device."""

import numpy as np
import pytest
from helpers import ROOT, random_circuit, random_values, randomly_measured, statevector_outcomes
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from scipy.stats import chi2

from qcompile import InputError, compile_circuit, execute, get_backend, reservoir_circuit
from qcompile.backends import aer_noise, native_noise
from qcompile.backends.misreading import misread, mitigated
from qcompile.backends.pruning import Pruned
from qcompile.engine.noise import NoisyCircuit
from qcompile.layouts.devices import device_names, fake_backend

SHOTS = 400_000


def misfit(frequencies, probabilities, shots=SHOTS):
    """The p-value of Pearson's test, over the outcomes that can happen."""
    possible = probabilities > 1e-9
    assert not frequencies[~possible].any()
    statistic = (
        shots * ((frequencies - probabilities)[possible] ** 2 / probabilities[possible]).sum()
    )
    return chi2.sf(statistic, possible.sum() - len(probabilities))


def aer_alone(device, circuit, values):
    """Aer's model of the device, Qiskit's schedule, and a density matrix. Nothing of ours."""
    backend = fake_backend(device)
    rows = []
    schedule = PassManager(
        [ALAPScheduleAnalysis(target=backend.target), PadDelay(target=backend.target)]
    )
    simulator = AerSimulator(
        method="density_matrix", noise_model=NoiseModel.from_backend(backend, readout_error=False)
    )
    for row in values:
        timed = schedule.run(circuit.assign_parameters(row))
        read = [
            timed.find_bit(item.qubits[0]).index
            for item in sorted(
                (item for item in timed.data if item.name == "measure"),
                key=lambda item: timed.find_bit(item.clbits[0]).index,
            )
        ]
        bare = timed.copy_empty_like()
        done = set()
        for item in timed.data:
            done.update(item.qubits if item.name == "measure" else ())
            if done.isdisjoint(item.qubits):
                bare.append(item)
        bare.save_probabilities(read)
        confusion = np.eye(1)
        for qubit in read:
            error = backend.target["measure"][(qubit,)].error
            confusion = np.kron([[1 - error, error], [error, 1 - error]], confusion)
        rows.append(confusion @ simulator.run(bare).result().data()["probabilities"])
    return np.array(rows)


@pytest.fixture(params=["trajectories", "density matrix"])
def either_method(request, monkeypatch):
    if request.param == "trajectories":
        monkeypatch.setattr(native_noise, "_WIDEST_DENSITY_MATRIX", 0)


@pytest.fixture(scope="module")
def on_manila():
    circuit = compile_circuit(reservoir_circuit([3, 2]), "manila").circuit
    values = random_values(circuit, 3)
    return circuit, values, aer_alone("manila", circuit, values)


@pytest.mark.parametrize("engine", ["native", "aer"])
def test_both_engines_give_aers_own_channel(on_manila, engine, either_method):
    circuit, values, expected = on_manila
    assert (
        misfit(execute(circuit, values, f"{engine}:manila", shots=SHOTS, seed=0), expected) > 1e-3
    )


def test_the_density_matrix_is_aers_to_rounding(on_manila):
    jobs = (
        get_backend(f"{engine}:manila").job(*on_manila[:2], SHOTS, 0)
        for engine in ("native", "aer")
    )
    np.testing.assert_allclose(
        *(job.runner.probabilities(job.prepared_values) for job in jobs), atol=1e-6
    )


def test_aers_statevector_method_gives_it_too(on_manila, monkeypatch):
    circuit, values, expected = on_manila
    monkeypatch.setattr(aer_noise, "_WIDEST_DENSITY_MATRIX", 0)
    assert (
        misfit(execute(circuit, values[:1], "aer:manila", shots=4000, seed=0), expected[:1], 4000)
        > 1e-3
    )


NOISY_PROFILE = """
layout = "line:4"
errors = {one_qubit = 0.012, two_qubit = 0.06, readout = 0.03}
seconds = {one_qubit = 50e-9, two_qubit = 300e-9, t1 = 20e-6, t2 = 15e-6}
"""


def without(kind, monkeypatch):
    relax = NoisyCircuit.relax
    phase = NoisyCircuit.controlled_phase
    decays = native_noise.decays
    prune = Pruned.of

    def no_waits(circuit, layout):
        pruned = prune(circuit, layout)
        pruned.gates[:] = [gate._replace(waits=(0,) * len(gate.waits)) for gate in pruned.gates]
        return pruned

    monkeypatch.setattr(
        *{
            "one-qubit depolarising": (NoisyCircuit, "depolarize", lambda *arguments: None),
            "two-qubit depolarising": (
                NoisyCircuit,
                "controlled_phase",
                lambda self, a, b, angle, strength: phase(self, a, b, angle, 0),
            ),
            "damping": (
                NoisyCircuit,
                "relax",
                lambda self, qubit, excitation, coherence: relax(self, qubit, 1, coherence),
            ),
            "dephasing": (
                NoisyCircuit,
                "relax",
                lambda self, qubit, excitation, _: relax(self, qubit, excitation, excitation**0.5),
            ),
            "relaxation in gates": (
                native_noise,
                "decays",
                lambda data, time: (1, 1) if time in (50e-9, 300e-9) else decays(data, time),
            ),
            "idling": (Pruned, "of", no_waits),
            "readout": (Pruned, "flip_rates", [0.0] * 4),
        }[kind]
    )


@pytest.mark.parametrize(
    "kind",
    [
        None,
        "one-qubit depolarising",
        "two-qubit depolarising",
        "damping",
        "dephasing",
        "relaxation in gates",
        "idling",
        "readout",
    ],
)
def test_the_agreement_fails_when_any_one_kind_of_noise_is_left_out(
    kind, tmp_path, monkeypatch, either_method
):
    (tmp_path / "noisy.toml").write_text(NOISY_PROFILE)
    circuit = reservoir_circuit([2, 2], theta_j=0.7)
    values = random_values(circuit, 4)
    job = get_backend("aer:noisy.toml").job(circuit, values, SHOTS, 0)
    expected = job.runner.probabilities(job.prepared_values)
    if kind:
        without(kind, monkeypatch)
    p = misfit(execute(circuit, values, "noisy.toml", shots=SHOTS, seed=1), expected)
    assert p < 1e-9 if kind else p > 1e-3


@pytest.mark.parametrize(
    ("seed", "backend"),
    list(enumerate(["torino", "sherbrooke", "miami", "nairobi", "strong.toml", "fractional.toml"])),
)
def test_random_circuits_on_each_kind_of_gate(seed, backend, tmp_path, either_method):
    (tmp_path / "strong.toml").write_text(
        NOISY_PROFILE.replace("20e-6", "1e-6").replace("15e-6", "2e-6")
    )
    (tmp_path / "fractional.toml").write_text(NOISY_PROFILE + "options = {fractional = true}")
    circuit = random_circuit(seed, 4, 14, widest=2)
    circuit.rzz(-2.2, 0, 1)
    circuit.h([0, 1])
    circuit = randomly_measured(circuit, seed) if seed % 2 else circuit
    values = random_values(circuit, 2)
    job = get_backend(f"aer:{backend}").job(circuit, values, SHOTS, 0)
    assert (
        misfit(
            execute(circuit, values, f"native:{backend}", shots=SHOTS, seed=0),
            job.runner.probabilities(job.prepared_values),
        )
        > 1e-3
    )


def test_fifteen_qubits_stray_from_exact_as_far_as_on_aer():
    circuit = reservoir_circuit([5, 5, 5], links="none")
    values = random_values(circuit, 1)
    exact = execute(circuit, values)[0]
    # The mean exact probability of the outcomes drawn: noise lowers it.
    native, aer = (
        execute(circuit, values, f"{engine}:torino", shots=shots, seed=0)[0] @ exact
        for engine, shots in (("native", 2000), ("aer", 100))
    )
    assert native < 0.85 * exact @ exact
    assert native == pytest.approx(aer, rel=0.35)


def test_noisy_shots_do_not_depend_on_chunks_or_threads(monkeypatch, either_method):
    circuit = reservoir_circuit([2, 2])
    values = random_values(circuit, 9)
    whole = execute(circuit, values, "native:manila", seed=3)
    assert (whole * 1024 % 1 == 0).all()
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    chunks = get_backend("native:manila").job(circuit, values, None, 3).chunks(2)
    np.testing.assert_array_equal(np.concatenate([chunk.distribution() for chunk in chunks]), whole)


def test_a_circuit_that_is_already_transpiled_runs_as_it_is():
    circuit = transpile(reservoir_circuit([2, 1]), fake_backend("manila"), seed_transpiler=1)
    assert get_backend("native:manila").prepare(circuit).circuit is circuit


def test_run_qubits_confines_the_circuit():
    prepared = get_backend("native:torino", qubits=[1, 2, 3, 4, 5]).prepare(
        reservoir_circuit([2, 2])
    )
    assert set(prepared.read_qubits().values()) <= {1, 2, 3, 4, 5}


@pytest.mark.parametrize("device", device_names())
def test_every_shipped_device_runs_or_says_that_it_is_dead(device):
    circuit = QuantumCircuit(1 if device == "armonk" else 2)
    circuit.x(0)
    if circuit.num_qubits > 1:
        circuit.cx(0, 1)
    try:
        found = [
            execute(circuit, backend=f"{engine}:{device}", shots=4000, seed=0)[0]
            for engine in ("native", "aer")
        ]
    except InputError as error:
        assert "in pieces" in str(error) and not any(
            0 <= (gate.error or 0) < 0.75
            for name in ("cx", "cz", "ecr")
            for gate in fake_backend(device).target.get(name, {}).values()
        )
        return
    assert 0.6 < found[0][-1] < 1  # Every device has some noise.
    np.testing.assert_allclose(*found, atol=0.04)


@pytest.mark.parametrize("profile", sorted(path.name for path in (ROOT / "backends").iterdir()))
def test_both_simulators_run_every_profile(profile):
    circuit = reservoir_circuit([2, 2])
    values = random_values(circuit, 2)
    native, aer = (
        execute(circuit, values, f"{engine}:{ROOT / 'backends' / profile}", shots=100_000, seed=0)
        for engine in ("native", "aer")
    )
    np.testing.assert_allclose(native, aer, atol=0.01)
    assert (
        np.abs(native - statevector_outcomes(circuit, values)).max() < 0.006
    ) == profile.startswith("ideal")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('layout = "line:4"\n[errors]\ntwo_qbit = 0.1', "did you mean 'errors.two_qubit'"),
        ('layout = "line:4"\n[errors]\nreadout = 2', "errors.readout cannot be 2"),
        ('layout = "line:4"\n[errors]\nreadout = 0,02', "not valid TOML"),
        (
            'layout = "line:4"\n[seconds]\ntwo_qubit = 68',
            "seconds.two_qubit is 68.*times are in seconds",
        ),
        (
            'layout = "line:4"\n[seconds]\ntwo_qubit = 68e-9\nt1 = 180',
            "seconds.t1 is 180.*times are in seconds",
        ),
        ('engine = "aer"', "either a device or a layout"),
        ('layout = "line:4"\n[seconds]\nt1 = 1e-4', "act only over time"),
    ],
)
def test_bad_profiles(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.toml.*{cause}"):
        get_backend("bad.toml")


def test_mitigation_undoes_misreading():
    outcomes = np.random.default_rng(0).dirichlet(np.ones(4), 3)
    rates = np.array([0.1, 0.02])
    confusion = np.kron([[0.98, 0.02], [0.02, 0.98]], [[0.9, 0.1], [0.1, 0.9]])
    np.testing.assert_allclose(misread(outcomes, rates), outcomes @ confusion)
    np.testing.assert_allclose(mitigated(outcomes @ confusion, rates), outcomes)
