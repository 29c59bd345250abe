"""A hardware-oriented compiler and runner for quantum classifiers.

Names load on first use, because Qiskit imports this package in every `transpile` call and
`qrun --help` must be quick. The imports below are for editors and type checkers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qcompile.analysis.advice import plan
    from qcompile.analysis.compare import compare
    from qcompile.analysis.search import search
    from qcompile.backends.registry import execute, get_backend
    from qcompile.backends.sampler import Sampler
    from qcompile.circuits.oqmd import oqmd_circuit
    from qcompile.circuits.reservoir import reservoir_circuit
    from qcompile.compiler.compile import Compiled, compile_circuit
    from qcompile.compiler.cost import Cost
    from qcompile.engine.parameter_names import restore_vectors
    from qcompile.errors import InputError, RunError
    from qcompile.layouts.load import load_layout
    from qcompile.learn.readout import SoftmaxReadout
    from qcompile.models.reservoir.classifier import ReservoirClassifier
    from qcompile.models.reservoir.transformer import ReservoirFeatures
    from qcompile.models.variational.classifier import VariationalClassifier
    from qcompile.models.variational.oqmd import OQMDClassifier
    from qcompile.report.writing import write_report
    from qcompile.runner.predict import predict
    from qcompile.runner.record import Record, load_run
    from qcompile.runner.stored_point import StoredPoint
    from qcompile.runner.submit import resume, submit

__version__ = "0.3.0"

_HOMES = {
    "Compiled": "compiler.compile",
    "Cost": "compiler.cost",
    "InputError": "errors",
    "OQMDClassifier": "models.variational.oqmd",
    "Record": "runner.record",
    "ReservoirClassifier": "models.reservoir.classifier",
    "ReservoirFeatures": "models.reservoir.transformer",
    "RunError": "errors",
    "Sampler": "backends.sampler",
    "SoftmaxReadout": "learn.readout",
    "StoredPoint": "runner.stored_point",
    "VariationalClassifier": "models.variational.classifier",
    "compare": "analysis.compare",
    "compile_circuit": "compiler.compile",
    "execute": "backends.registry",
    "get_backend": "backends.registry",
    "load_layout": "layouts.load",
    "load_run": "runner.record",
    "oqmd_circuit": "circuits.oqmd",
    "plan": "analysis.advice",
    "predict": "runner.predict",
    "reservoir_circuit": "circuits.reservoir",
    "restore_vectors": "engine.parameter_names",
    "resume": "runner.submit",
    "search": "analysis.search",
    "submit": "runner.submit",
    "write_report": "report.writing",
}
__all__ = [
    "Compiled",
    "Cost",
    "InputError",
    "OQMDClassifier",
    "Record",
    "ReservoirClassifier",
    "ReservoirFeatures",
    "RunError",
    "Sampler",
    "SoftmaxReadout",
    "StoredPoint",
    "VariationalClassifier",
    "compare",
    "compile_circuit",
    "execute",
    "get_backend",
    "load_layout",
    "load_run",
    "oqmd_circuit",
    "plan",
    "predict",
    "reservoir_circuit",
    "restore_vectors",
    "resume",
    "search",
    "submit",
    "write_report",
]

# A type checker that saw this would accept any misspelled name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
