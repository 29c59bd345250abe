"""A hardware-oriented compiler and runner for quantum classifiers.

Names load on first use, because Qiskit imports this package in every `transpile` call and `qrun --help` must be quick.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "InputError": "errors",
    "OQMDClassifier": "learn.oqmd",
    "ReservoirClassifier": "learn.reservoir",
    "ReservoirFeatures": "learn.reservoir_features",
    "RunError": "errors",
    "Sampler": "backends.sampler",
    "SoftmaxReadout": "learn.readout",
    "compare": "analysis.compare",
    "compile_circuit": "compiler.compile",
    "execute": "backends.registry",
    "get_backend": "backends.registry",
    "load_layout": "layouts.load",
    "load_run": "runner.record",
    "oqmd_circuit": "circuits.oqmd",
    "plan": "runner.plan",
    "predict": "runner.predict",
    "reservoir_circuit": "circuits.reservoir",
    "resume": "runner.submit",
    "search": "analysis.search",
    "submit": "runner.submit",
    "write_report": "report.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
