"""The mock's devices and instances, and a runtime job's bill as IBM's docs and users have it."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

# The client has no snapshot of Phoenix, which is a lattice like Miami's with a quick reset.
_STAND_INS = {"phoenix": ("miami", {"default_rep_delay": 1.0, "rep_delay_range": [0.0, 2000.0]})}
_HERONS = ("fez", "kingston")
_QUEUES = {"manila": 9, "fez": 3, "kingston": 4, "miami": 6, "phoenix": 7, "sherbrooke": 8}
BATCH_LIFETIMES = {"free": 600, "paid": 8 * 3600}


@dataclass
class Instance:
    """One instance of the mock's account."""

    name: str = "mock"
    plan: str = "Open"
    pricing: str = "free"
    # Manila is retired in truth. Its five qubits keep the tests quick.
    devices: tuple = ("manila", "fez", "kingston", "miami", "phoenix")
    usage: dict = field(default_factory=dict)

    @property
    def crn(self):
        return f"crn:v1:bluemix:public:quantum-computing:us-east:a/acc:{self.name}::"

    def listing(self):
        return [
            {
                "name": f"ibm_{name}",
                "status": {"name": "online"},
                "qubits": configuration(name)["n_qubits"],
                "queue_length": _QUEUES[name],
            }
            for name in self.devices
        ]


def _snapshot(name, kind):
    source = _STAND_INS[name][0] if name in _STAND_INS else name
    folder = files("qiskit_ibm_runtime.fake_provider.backends") / source
    return json.loads((folder / f"{kind}_{source}.json").read_text()) | {
        "backend_name": f"ibm_{name}"
    }


@cache
def configuration(name):
    """Return a device's configuration, as the service gives it."""
    document = _snapshot(name, "conf")
    if name in _HERONS:
        # The snapshots were taken without fractional gates, and with an older range.
        document["rep_delay_range"] = [20.0, 2000.0]
        document["basis_gates"] += ["rx", "rzz"]
        document["supported_instructions"] += ["rx", "rzz"]
        like = {gate["name"]: gate for gate in document["gates"]}
        document["gates"] += [
            like[old] | {"name": new, "parameters": ["theta"]}
            for new, old in (("rx", "sx"), ("rzz", "cz"))
        ]
    return document | (_STAND_INS[name][1] if name in _STAND_INS else {})


@cache
def properties(name):
    """Return a device's calibration, as the service gives it."""
    return _snapshot(name, "props")


@cache
def _lengths(name):
    """Return each gate's seconds, by its name and qubits."""
    lengths = defaultdict(float)
    for gate in properties(name)["gates"]:
        for figure in gate["parameters"]:
            if figure["name"] == "gate_length":
                lengths[gate["gate"], frozenset(gate["qubits"])] = figure["value"] * 1e-9
    for qubit, figures in enumerate(properties(name)["qubits"]):
        for figure in figures:
            if figure["name"] == "readout_length":
                lengths["measure", frozenset([qubit])] = figure["value"] * 1e-9
    return lengths


def duration(name, circuit):
    """Return the seconds of one shot, with each gate as early as it can be."""
    busy_until = defaultdict(float)
    for instruction in circuit.data:
        qubits = frozenset(circuit.find_bit(qubit).index for qubit in instruction.qubits)
        length = _lengths(name)[instruction.name, qubits]
        if instruction.name == "delay":
            length = instruction.params[0] * configuration(name)["dt"] * 1e-9
        start = max(busy_until[qubit] for qubit in qubits)
        busy_until.update(dict.fromkeys(qubits, start + length))
    return max(busy_until.values())


def likely_bill(name, circuit, executions, rep_delay=None):
    """Return the seconds that a runtime job would be billed, before they are rounded up."""
    if rep_delay is None:
        rep_delay = configuration(name).get("default_rep_delay", 250) * 1e-6
    beyond = 5e-6 if name == "phoenix" else 9e-6
    return 3 + executions * (rep_delay + duration(name, circuit) + beyond)


def whole_seconds(seconds):
    """Round seconds up, as the service bills them."""
    return math.ceil(round(seconds, 9))
