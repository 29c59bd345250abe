"""An acquisition is named by what decides its counts, and by nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qcompile
from qcompile import execute, get_backend

REAL = {"backend": "ibm:fez"}
SIMULATED = {"backend": "native:fez"}
PROFILES = {
    "fez.toml": 'engine = "ibm"\ndevice = "Fez"',
    "line.toml": 'layout = "line:3"\n[errors]\ntwo_qubit = 0.01',
    "same.toml": 'engine = "native"\nlayout = "line:3"\n[errors]\ntwo_qubit = 0.01',
    "aer.toml": 'engine = "aer"\nlayout = "line:3"\n[errors]\ntwo_qubit = 0.01',
    "worse.toml": 'layout = "line:3"\n[errors]\ntwo_qubit = 0.02',
}


def circuit_with(between=None, name="x"):
    circuit = QuantumCircuit(2, name=name)
    circuit.ry(Parameter(name), 0)
    if between:
        between(circuit)
    circuit.cx(0, 1)
    circuit.measure_all()
    return circuit


def waits(microseconds):
    return circuit_with(lambda circuit: circuit.delay(microseconds, 0, "us"))


def key(store, backend, circuit=None, values=(0.5,), shots=100, seed=0, **options):
    for name, text in PROFILES.items():
        Path(name).write_text(text)
    return (
        get_backend(backend, store=store, **options)
        .job(circuit or circuit_with(), values, shots, seed)
        .acquisition.key
    )


SAME = [
    *((REAL, {"backend": name}) for name in ("ibm:ibm_fez", "IBM:Fez", " ibm: fez", "fez.toml")),
    (REAL, {"seed": 7}),
    (REAL, {"seed": None}),
    (REAL, {"instance": "lab"}),
    (REAL, {"rows_per_job": 5}),
    (REAL, {"budget": 30}),
    (REAL, {"rep_delay": 250e-6}),
    (REAL, {"circuit": circuit_with(name="y")}),
    (REAL | {"qubits": [1, 2, 3]}, {"qubits": [3, 1, 2]}),
    *(
        (SIMULATED, {"backend": name})
        for name in ("native:FakeFez", "Native:ibm_fez", "native:fez.toml")
    ),
    *((SIMULATED, {option: True}) for option in ("twirling", "dynamical_decoupling")),
    (SIMULATED, {"rep_delay": 1e-4}),
    ({"backend": "native"}, {"effort": "thorough"}),
    ({"backend": "native", "shots": None}, {"seed": 7}),
    ({"backend": "line.toml"}, {"backend": "same.toml"}),
    ({"backend": "aer.toml"}, {"backend": "aer:line.toml"}),
]
DIFFERENT = [
    *((REAL, {"backend": name}) for name in ("ibm:kingston", "native:fez", "native:fez@live")),
    *((REAL, {option: True}) for option in ("twirling", "dynamical_decoupling", "fractional")),
    (REAL, {"shots": 101}),
    (REAL, {"values": (0.6,)}),
    (REAL, {"repeat": 1}),
    (REAL, {"rep_delay": 1e-4}),
    (REAL, {"qubits": [1, 2, 3]}),
    (REAL, {"effort": "thorough"}),
    (REAL, {"circuit": waits(5)}),
    (REAL | {"circuit": waits(5)}, {"circuit": waits(6)}),
    (REAL, {"circuit": circuit_with(QuantumCircuit.barrier)}),
    (REAL, {"circuit": circuit_with(lambda circuit: circuit.reset(0))}),
    (SIMULATED, {"seed": 7}),
    (SIMULATED, {"circuit": waits(5)}),
    *((SIMULATED, {"backend": name}) for name in ("aer:fez", "native:fez@live", "native")),
    ({"backend": "native", "layout": "fez"}, {"backend": "native:fez", "layout": None}),
    *(({"backend": "line.toml"}, {"backend": name}) for name in ("aer.toml", "worse.toml")),
]


@pytest.mark.parametrize(("base", "change"), SAME)
def test_what_must_not_alter_the_key(store, base, change):
    assert key(store, **base) == key(store, **base | change)


@pytest.mark.parametrize(("base", "change"), DIFFERENT)
def test_what_must_alter_the_key(store, base, change):
    assert key(store, **base) != key(store, **base | change)


def test_a_profile_that_is_edited_to_another_engine_shares_nothing(store):
    before = key(store, "line.toml")
    Path("line.toml").write_text(PROFILES["aer.toml"])
    assert (
        get_backend("line.toml", store=store).job(circuit_with(), [0.5], 100, 0).acquisition.key
        != before
    )


@pytest.mark.parametrize("names", [("ibm:least-busy", "ibm:fez"), ("ibm:fez", "ibm:least-busy")])
def test_the_least_busy_device_is_also_its_own_name(mock, names):
    first = execute(circuit_with(), [0.5], get_backend(names[0], budget=9))
    second = execute(circuit_with(), [0.5], get_backend(names[1], budget=9, rep_delay=250e-6))
    np.testing.assert_array_equal(first, second)
    assert len(mock.jobs) == 1


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"run.backend": "ibm:manila"},
        {"run.seed": 0},
        {"run.backend": "IBM:Manila", "run.seed": 9},
    ],
)
def test_counts_that_format_1_paid_for_stay_found(mock, change):
    """The store is that of release 0.2.0, for ibm:ibm_manila and run.seed 3."""
    shutil.copytree(ROOT / "tests/ibm/format-1-store", "old")
    old = qcompile.load_run("last", "old")
    record = qcompile.submit(old.spec, change, store="old")
    assert record.state == "done" and not mock.jobs
    assert (record.counts != old.counts).nnz == 0
    with pytest.raises(qcompile.InputError, match="no budget"):
        qcompile.submit(old.spec, {"run.twirling": True}, store="old")


def test_format_1_jobs_that_were_stopped_are_sent_again_behind_a_pilot(mock):
    shutil.copytree(ROOT / "tests/ibm/format-1-store", "old")
    [entry] = (path for path in Path("old/ledger").iterdir() if '"chunk": 1' in path.read_text())
    entry.write_text(entry.read_text().replace('"done"', '"failed"'))
    old = qcompile.load_run("last", "old")
    [lost] = (
        path
        for path in Path("old").glob("acquisitions/*/counts/*")
        if len(np.load(path)["rows"]) == 50
    )
    lost.unlink()
    assert (qcompile.resume(old.id, store="old", budget=40).counts.sum(axis=1) == 200).all()
    assert [job["rows"] for job in mock.jobs] == [18, 32]
