"""IBM Runtime on loopback, for IBM's own client. It decodes real payloads, simulates them, and can be made to fail."""

import base64
import json
import sys
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qs, urlparse

import numpy as np
from ibm_quantum_schemas.common.tensor import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0.models import ParamsModel
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

from qcompile import Sampler
from qcompile.backends.ibm.service import Clock

TOKEN = "very-secret-token-0123456789"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/acc:inst::"
DEVICES = {"manila": 9, "torino": 3, "sherbrooke": 5}  # with their queues
SPEED_UP = 400
_allowed_ports = []


def _guard(event, arguments):
    if _allowed_ports and event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if event == "socket.connect" else arguments
        if tuple(address[:2]) not in [("127.0.0.1", port) for port in _allowed_ports]:
            raise PermissionError(f"the tests may reach only the mock, not {address}")


sys.addaudithook(_guard)


def only_reach(*ports):
    """Refuse every other connection and name look-up in this process. With no port, lift the guard."""
    _allowed_ports[:] = ports


def fast_now():
    return time.time() * SPEED_UP


def speed_up(set_attribute=setattr):
    set_attribute(Clock, "now", staticmethod(fast_now))
    set_attribute(Clock, "sleep", staticmethod(lambda seconds: time.sleep(seconds / SPEED_UP)))


def environment(port, home):
    base = f"http://127.0.0.1:{port}"
    proxies = {name: "" for kind in ("http", "https", "all") for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY")}
    return proxies | {
        "IAM_URL": base,
        "GLOBAL_SEARCH_URL": base,
        "GLOBAL_CATALOG_URL": f"{base}/catalog",
        "HOME": str(home),
        "QISKIT_IBM_URL": f"{base}/experimental",
        "QISKIT_IBM_TOKEN": TOKEN,
        "QISKIT_IBM_INSTANCE": CRN,
    }


def _snapshot(device, kind):
    name = device.removeprefix("ibm_")
    folder = files("qiskit_ibm_runtime.fake_provider.backends") / name
    return json.loads((folder / f"{kind}_{name}.json").read_text()) | {"backend_name": device}


class Mock(ThreadingHTTPServer):
    """`faults[step]` lists what the next requests of that step meet: an HTTP status, "drop" or "hang" before the
    request takes effect, or ("after", one of those) once it has."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jobs, self.faults, self.sessions, self.too_fast = [], defaultdict(deque), [], 0
        self.failing, self.hidden, self.held = set(), set(), False  # job numbers; whether the queue stands still
        self.usage, self.billing_pending, self.overrun, self.flips, self.enforce_pace = {}, False, 1.0, {}, True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A killed client is part of the tests.
            super().handle_error(request, address)

    @property
    def charged(self):
        return sum(job["seconds"] for job in self.jobs if self.status(job) in ("Completed", "Failed"))

    def status(self, job):
        if job["status"] == "Queued" and not self.held and job["polls"] > 1:
            stopped = job["seconds"] > job["request"]["cost"]
            job["seconds"] = min(job["seconds"], job["request"]["cost"])
            job["status"] = "Failed" if stopped or job["number"] in self.failing else "Completed"
        return job["status"]

    def submit(self, request):
        if self.enforce_pace and sum(job["time"] > fast_now() - 45 for job in self.jobs) >= 5:
            self.too_fast += 1
            return 429, {}
        program, _ = quantum_program_from_2_0(ParamsModel.model_validate(request["params"]))
        [item], configuration = program.items, _snapshot(request["backend"], "conf")
        couplers, executions = {tuple(pair) for pair in configuration["coupling_map"]}, item.size() * program.shots
        for instruction in item.circuit.data:
            on = tuple(item.circuit.find_bit(qubit).index for qubit in instruction.qubits)
            known = instruction.name in [*configuration["basis_gates"], "measure", "barrier", "delay"]
            if not known or (len(on) == 2 and instruction.name != "barrier" and on not in couplers):
                return 400, {"errors": [{"message": f"{instruction.name} on {on} is not ISA"}]}
        if executions > 10_000_000 or not 0 < request["cost"] <= 10_800 or max(map(len, request["tags"])) > 86:
            return 400, {"errors": [{"message": "beyond a limit"}]}
        seconds = self.overrun * (2 + executions * configuration.get("default_rep_delay", 250) * 1e-6)
        job = {"number": len(self.jobs), "request": request, "program": program, "executions": executions, "polls": 0}
        self.jobs.append(job | {"status": "Queued", "seconds": seconds, "time": fast_now()})
        return 200, {"id": f"job{job['number']}", "backend": request["backend"]}

    def results(self, job):
        program, generator = job["program"], np.random.default_rng(job["number"])
        [item], extra = program.items, {}
        if hasattr(item, "samplex"):
            extra = broadcast_sample(item.samplex.finalize(), item.samplex_arguments, item.shape, generator)
        values = extra.pop("parameter_values") if extra else item.circuit_arguments
        data = (
            Sampler(seed=job["number"])
            .run([(item.circuit, values.astype(float))], shots=program.shots)
            .result()[0]
            .data
        )
        bits = {name: register.to_bool_array(order="little") for name, register in data.items()}
        for bit, chance in self.flips.items():
            bits["meas"][..., bit] ^= generator.random(bits["meas"].shape[:-1]) < chance
        tensors = {name: CompressedTensorModel.from_numpy(array).model_dump() for name, array in (extra | bits).items()}
        echoed = {
            key: job["request"]["params"]["quantum_program"][key] for key in ("passthrough_data", "semantic_role")
        }
        return {
            "schema_version": "v2.0",
            "data": [{"results": tensors, "metadata": {}}],
            "metadata": {"chunk_timing": []},
        } | echoed

    def described(self, job):
        state = {"status": self.status(job)} | (
            {"reason": f"a made-up fault for {TOKEN}"} if job["status"] == "Failed" else {}
        )
        return {"id": f"job{job['number']}", "program": {"id": "executor"}, "state": state} | {
            key: job["request"][key] for key in ("backend", "tags")
        }

    def answer(self, step, parts, query, body):
        job = self.jobs[int(parts[1].removeprefix("job"))] if parts[0] == "jobs" and parts[1:] else None
        match step:
            case "POST identity token":
                claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
                parts = [
                    base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                    for part in ({"alg": "HS256"}, claims, "")
                ]
                return 200, {"access_token": ".".join(parts)}
            case "POST v3 search":
                return 200, {
                    "items": [
                        {"crn": CRN, "name": "mock", "service_plan_unique_id": "plan", "doc": {"extensions": {"a": 1}}}
                    ]
                }
            case "GET catalog plan":
                return 200, {"overview_ui": {"en": {"display_name": "Open"}}, "metadata": {"pricing": {"type": "free"}}}
            case "GET backends":
                sizes = {name: _snapshot(name, "conf")["n_qubits"] for name in DEVICES}
                return 200, {
                    "devices": [
                        {
                            "name": f"ibm_{name}",
                            "status": {"name": "online"},
                            "qubits": sizes[name],
                            "queue_length": queue,
                        }
                        for name, queue in DEVICES.items()
                    ]
                }
            case "GET backends configuration" | "GET backends properties":
                return 200, _snapshot(parts[1], "conf" if step.endswith("configuration") else "props")
            case "GET backends status":
                return 200, {"state": True, "status": "active"}
            case "GET instances usage":
                return 200, self.usage
            case "POST sessions":
                self.sessions.append(json.loads(body))
                return 200, {"id": "batch"}
            case "PATCH sessions batch":
                return 204, None
            case "POST jobs":
                return self.submit(json.loads(body))
            case "GET jobs":
                found = [
                    self.described(job)
                    for job in self.jobs
                    if query["tags"][0] in job["request"]["tags"] and job["number"] not in self.hidden
                ]
                return 200, {
                    "jobs": found[int(query.get("offset", [0])[0]) :],
                    "count": len(found) + 7,
                }  # overstated on purpose
            case "GET jobs job":
                job["polls"] += 1
                return 200, self.described(job)
            case "GET jobs results":
                return (200, self.results(job)) if job["status"] == "Completed" else (204, None)
            case "GET jobs metrics":
                seconds = job["seconds"] if job["status"] != "Cancelled" else 0
                return 200, {
                    "usage": {
                        "status": "pending" if self.billing_pending else "complete",
                        "qpu_charge_time_seconds": seconds * (not self.billing_pending),
                    }
                }
            case "POST jobs cancel":
                if self.status(job) != "Queued":
                    return 409, {}
                job["status"] = "Cancelled"
                return 204, None
        return 404, {}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def respond(self):
        url, body = urlparse(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = url.path.removeprefix("/experimental").strip("/").split("/")
        step = " ".join([self.command, parts[0], *parts[1:][-1:]]).rstrip("0123456789")
        fault = self.server.faults[step].popleft() if self.server.faults[step] else None
        status, document = None, {"errors": [{"message": f"a made-up fault, with the key {TOKEN}"}]}
        if not fault or isinstance(fault, tuple):
            status, answer = self.server.answer(step, parts, parse_qs(url.query), body)
            document = document if fault else answer
        if (fault := fault[1] if isinstance(fault, tuple) else fault) in ("drop", "hang"):
            time.sleep(1.5 * (fault == "hang"))
            return
        content = b"" if (fault or status) == 204 else json.dumps(document).encode()
        self.send_response(fault or status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond
