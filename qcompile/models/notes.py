"""Tells the user of an estimator what a run would show as a note."""

import logging
from functools import cache


@cache
def say_once(note: str) -> None:
    """Log a note once in a process, since a grid search fits the same model many times."""
    logging.getLogger("qcompile").warning("qcompile: %s", note)
