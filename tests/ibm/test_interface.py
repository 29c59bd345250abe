"""What a caller may ask of any backend, on a real device and on a simulator."""

import numpy as np
import pytest
from helpers import random_values

from qcompile import InputError, execute, get_backend, reservoir_circuit
from qcompile.backends.pricing import Billing, Price
from qcompile.errors import Detached
from qcompile.store.files import Store
from qcompile.store.ledger import Ledger

CIRCUIT = reservoir_circuit([2, 1])
VALUES = random_values(CIRCUIT, 3)


def test_a_simulators_copy_keeps_its_counts_elsewhere_or_nowhere(tmp_path):
    original = get_backend("native", store=tmp_path / "first")
    second = Store(tmp_path / "second")
    moved = execute(CIRCUIT, VALUES, original.with_store(second), shots=50, seed=0)
    unkept = execute(CIRCUIT, VALUES, original.with_store(None), shots=50, seed=0)
    np.testing.assert_array_equal(moved, unkept)
    assert len(second.names("acquisitions")) == 1
    assert original.store.root.name == "first"
    assert not original.store.names("acquisitions")


def test_a_real_device_does_not_part_its_counts_from_its_ledger():
    with pytest.raises(InputError, match="keeps its counts with its ledger"):
        get_backend("ibm:manila").with_store(None)


def test_a_simulator_has_no_ledger_queue_or_bill(store):
    backend = get_backend("native")
    assert backend.charged_to(Ledger(Store(store), 10)) is backend
    with backend.detached():
        assert execute(CIRCUIT, VALUES, backend).shape == (3, 8)
    with pytest.raises(InputError, match="native is a simulator"):
        backend.billing(backend.job(CIRCUIT, VALUES, 50, 0))


def test_a_charged_copy_spends_that_ledger_and_leaves_the_original_alone(mock, tmp_path):
    original = get_backend("ibm:manila")
    ledger = Ledger(Store(tmp_path / "shared"), budget=20)
    for _ in range(2):  # The second copy finds the counts beside the ledger.
        execute(CIRCUIT, VALUES, original.charged_to(ledger), shots=50)
    assert len(mock.jobs) == 1
    assert ledger.spent() == pytest.approx(mock.charged)
    with pytest.raises(InputError, match="no budget is set"):
        execute(CIRCUIT, VALUES, original, shots=50)


def test_a_device_is_detached_only_inside_the_context(mock):
    backend = get_backend("ibm:manila", budget=20)
    mock.held = True
    with pytest.raises(Detached), backend.detached():
        with backend.detached():
            pass
        execute(CIRCUIT, VALUES, backend, shots=50)

    mock.held = False
    assert execute(CIRCUIT, VALUES, backend, shots=50).shape == (3, 8)
    execute(CIRCUIT, VALUES, backend, shots=60)  # A new runtime job has to be waited for.
    assert len(mock.jobs) == 2


def test_billing_names_the_payer_and_sends_nothing(mock):
    backend = get_backend("ibm:manila")
    assert backend.billing(backend.job(CIRCUIT, VALUES, 50, None)) == Billing(
        device="ibm_manila",
        instance="mock",
        plan="open",
        free=True,
        seconds_left=None,
        warning=None,
    )
    assert not mock.jobs


def test_prices_jobs_and_acquisitions_print_briefly(store):
    job = get_backend("native", store=store).job(CIRCUIT, VALUES, 50, 0)
    assert repr(job) == "Job(backend='native', qubits=3, rows=3, shots=50)"
    assert repr(job.acquisition) == f"<Acquisition {job.acquisition.key} in {store.resolve()}>"
    price = Price(jobs=2, executions=300, qpu_seconds=6.4321, billed_seconds=8, spare_seconds=1)
    assert repr(price) == "Price(jobs=2, executions=300, qpu_seconds=6.4, least_budget=9)"
