"""IBM Runtime: chunks within its limits, a ledger, and recovery from every way a request can fail."""
