"""The kinds of model that a spec can name."""

from qcompile.runner.experiment import Experiment
from qcompile.runner.oqmd_experiment import OQMDExperiment
from qcompile.runner.reservoir_experiment import ReservoirExperiment
from qcompile.runner.workspace import Workbench
from qcompile.spec.tables import Spec

EXPERIMENTS: dict[str, type[Experiment]] = {
    "reservoir": ReservoirExperiment,
    "oqmd": OQMDExperiment,
}


def experiment_for(spec: Spec, bench: Workbench) -> Experiment:
    return EXPERIMENTS[spec.model.kind](spec, bench)
