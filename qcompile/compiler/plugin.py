"""The Qiskit plugin: `transpile(circuit, backend, layout_method="qcompile")`.

Qiskit imports this module in every `transpile` call, so it loads the compiler only when it is chosen.
"""

from typing import Any

from qiskit.passmanager import ConditionalController
from qiskit.transpiler import PassManager
from qiskit.transpiler.preset_passmanagers.plugin import (
    PassManagerStagePlugin,
    PassManagerStagePluginManager,
)


class LayoutPlugin(PassManagerStagePlugin):
    """Places and routes by parity networks where that takes fewer gates, and otherwise as Qiskit's default does."""

    def pass_manager(
        self, pass_manager_config: Any, optimization_level: int | None = None
    ) -> PassManager:
        from qcompile.compiler.layout_pass import ParityLayout

        config = pass_manager_config
        default = PassManagerStagePluginManager().get_passmanager_stage(
            "layout", "default", config, optimization_level
        )
        if config.initial_layout is not None or config.coupling_map is None:
            return default
        ours = ParityLayout(
            config.target, config.coupling_map, optimization_level or 0, config.seed_transpiler or 0
        )
        fallback = ConditionalController(
            default.to_flow_controller(), condition=lambda found: not found["layout"]
        )
        return PassManager([ours, fallback])
