"""The Qiskit plugin: `transpile(circuit, backend, layout_method="qcompile")`.

Qiskit imports this module in every `transpile` call, so it loads the compiler only when chosen.
"""

from typing import Any

from qiskit.passmanager import ConditionalController
from qiskit.transpiler import PassManager
from qiskit.transpiler.preset_passmanagers.plugin import (
    PassManagerStagePlugin,
    PassManagerStagePluginManager,
)


class LayoutPlugin(PassManagerStagePlugin):
    """Places and routes by parity networks where that takes fewer gates than Qiskit's default."""

    def pass_manager(
        self, pass_manager_config: Any, optimization_level: int | None = None
    ) -> PassManager:
        """Return the layout stage: our pass, and then Qiskit's default if ours set no layout."""
        from qcompile.compiler.layout_pass import ParityLayout

        config = pass_manager_config
        default = PassManagerStagePluginManager().get_passmanager_stage(
            "layout", "default", config, optimization_level
        )
        if config.initial_layout is not None or config.coupling_map is None:
            return default
        ours = ParityLayout(
            config.target,
            config.coupling_map,
            level=optimization_level or 0,
            seed=config.seed_transpiler or 0,
        )
        fallback = ConditionalController(
            default.to_flow_controller(), condition=lambda properties: not properties["layout"]
        )
        return PassManager([ours, fallback])
