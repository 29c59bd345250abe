"""The kinds of model that a spec can name."""

from qcompile.study.experiment import Experiment
from qcompile.study.oqmd_experiment import OQMDExperiment
from qcompile.study.reservoir_experiment import ReservoirExperiment
from qcompile.study.spec import Spec
from qcompile.study.workbench import Workbench

EXPERIMENTS: dict[str, type[Experiment]] = {
    "reservoir": ReservoirExperiment,
    "oqmd": OQMDExperiment,
}


def experiment_for(spec: Spec, bench: Workbench) -> Experiment:
    return EXPERIMENTS[spec.model.kind](spec, bench)
