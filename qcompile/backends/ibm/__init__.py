"""A real device through IBM Runtime, within a budget, with recovery from every kind of failure.

A job's rows go to the service as several *runtime jobs*. Each try at sending one is an *attempt*,
which is written in the ledger before it is sent.
"""
