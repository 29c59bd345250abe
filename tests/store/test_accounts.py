import pytest

from qcompile.store.files import Store
from qcompile.store.ledger import Ledger


@pytest.mark.parametrize(
    ("account", "budget", "expected"),
    [("granted", None, 30), ("granted", 5, 5), ("granted", 0, 0), ("new", None, None)],
)
def test_an_opened_account_has_the_given_budget_or_else_its_own_grant(
    tmp_path, account, budget, expected
):
    store = Store(tmp_path)
    Ledger(store, account="granted").grant(30)
    ledger = Ledger(store, account="earlier")
    ledger.grant(99)

    ledger.open_account(account, budget)

    assert ledger.account == account
    assert ledger.budget == expected


@pytest.mark.parametrize("budget", [None, 5])
def test_opening_an_account_writes_nothing(tmp_path, budget):
    Ledger(Store(tmp_path / "store")).open_account("new", budget)

    assert not (tmp_path / "store").exists()
