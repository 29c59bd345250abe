"""IBM Runtime on loopback, for IBM's own client.

It decodes real payloads, simulates them, and can be made to fail.
"""

import base64
import json
import sys
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import ibm_fleet
import numpy as np
from ibm_quantum_schemas.common.tensor import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0.models import ParamsModel
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

from qcompile import Sampler
from qcompile.backends.ibm.service import Clock

TOKEN = "very-secret-token-0123456789"
RAN_TOO_LONG = 1305
SPEED_UP = 400
_allowed_ports = []


def _guard(event, arguments):
    if _allowed_ports and event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if event == "socket.connect" else arguments
        if tuple(address[:2]) not in [("127.0.0.1", port) for port in _allowed_ports]:
            raise PermissionError(f"the tests may reach only the mock, not {address}")


sys.addaudithook(_guard)


def only_reach(*ports):
    """Refuse every other connection and name look-up in this process. No port lifts the guard."""
    _allowed_ports[:] = ports


def fast_now():
    return time.time() * SPEED_UP


def speed_up(set_attribute=setattr):
    set_attribute(Clock, "now", staticmethod(fast_now))
    set_attribute(Clock, "sleep", staticmethod(lambda seconds: time.sleep(seconds / SPEED_UP)))


def environment(port, home):
    base = f"http://127.0.0.1:{port}"
    proxies = {
        name: ""
        for kind in ("http", "https", "all")
        for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY")
    }
    return proxies | {
        "IAM_URL": base,
        "GLOBAL_SEARCH_URL": base,
        "GLOBAL_CATALOG_URL": f"{base}/catalog",
        "HOME": str(home),
        "QISKIT_IBM_URL": f"{base}/experimental",
        "QISKIT_IBM_TOKEN": TOKEN,
        "QISKIT_IBM_INSTANCE": ibm_fleet.Instance().crn,
    }


class Mock(ThreadingHTTPServer):
    """The service, whose attributes a test sets to make it misbehave.

    `faults[step]` lists what the next requests of that step meet: an HTTP status, "drop" or "hang"
    before the request takes effect, or ("after", one of those) once it has.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.jobs = []
        self.sessions = []
        self.too_fast = 0  # how many runtime jobs were refused for their pace
        self.faults = defaultdict(deque)
        self.failing = set()  # the numbers of the runtime jobs that fail
        self.hidden = set()  # and of those that are not listed
        self.held = False  # whether the queue stands still
        self.instances = [ibm_fleet.Instance()]
        self.flips = {}  # each classical bit's chance of a readout error
        self.enforce_pace = True
        self.device_status = {"state": True, "status": "active"}
        self.overrun = 1.0  # A runtime job takes this many times its likely bill,
        self.row_seconds = 0.0  # and this much more a row.
        self.late = 0  # the seconds past its cap at which it is stopped
        self.billing_pending = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        # A killed client is part of the tests.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    @property
    def charged(self):
        return sum(job["seconds"] for job in self.jobs if self.status(job) != "Queued")

    @property
    def wasted(self):
        return sum(
            job["seconds"] for job in self.jobs if self.status(job) in ("Failed", "Cancelled")
        )

    def status(self, job):
        if job["status"] != "Queued" or self.held or job["polls"] < 2:
            return job["status"]
        longest = job["request"]["cost"] + self.late
        if self._outlives_its_batch(job):
            job |= {"status": "Failed", "seconds": 0, "reason": {"reason": "the batch has ended"}}
        elif job["seconds"] > longest:
            reason = {"reason": "RAN TOO LONG", "reason_code": RAN_TOO_LONG}
            job |= {"status": "Cancelled", "seconds": longest, "reason": reason}
        elif job["number"] in self.failing:
            job |= {"status": "Failed", "reason": {"reason": f"a made-up fault for {TOKEN}"}}
        else:
            job["status"] = "Completed"
        return job["status"]

    def _outlives_its_batch(self, job):
        """A batch's jobs run one after another, and none before it is sent."""
        batch = job["request"].get("session_id")
        earlier = [
            other
            for other in self.jobs[: job["number"]]
            if batch and other["request"].get("session_id") == batch
        ]
        return (
            sum(other["seconds"] for other in earlier)
            > ibm_fleet.BATCH_LIFETIMES[job["instance"].pricing]
        )

    def submit(self, request, instance):
        if self.enforce_pace and sum(job["time"] > fast_now() - 45 for job in self.jobs) >= 5:
            self.too_fast += 1
            return 429, {}
        device = request["backend"].removeprefix("ibm_")
        if device not in instance.devices:
            return 403, {"errors": [{"message": "the instance has no such device"}]}
        if instance.usage.get("usage_limit_reached"):
            return 409, {"errors": [{"message": "the instance's limit is exceeded"}]}
        program, options = quantum_program_from_2_0(ParamsModel.model_validate(request["params"]))
        [item], configuration = program.items, ibm_fleet.configuration(device)
        couplers, executions = (
            {tuple(pair) for pair in configuration["coupling_map"]},
            item.size() * program.shots,
        )
        for instruction in item.circuit.data:
            on = tuple(item.circuit.find_bit(qubit).index for qubit in instruction.qubits)
            known = instruction.name in [
                *configuration["basis_gates"],
                *configuration["supported_instructions"],
                "barrier",
            ]
            if not known or (len(on) == 2 and instruction.name != "barrier" and on not in couplers):
                return 400, {"errors": [{"message": f"{instruction.name} on {on} is not ISA"}]}
        rep_delay = options.execution.rep_delay
        shortest, longest = configuration["rep_delay_range"]
        if rep_delay is not None and not shortest <= round(rep_delay * 1e6, 6) <= longest:
            return 400, {"errors": [{"message": "rep_delay is out of range"}]}
        if (
            executions > 10_000_000
            or not 0 < request["cost"] <= 10_800
            or max(map(len, request["tags"])) > 86
        ):
            return 400, {"errors": [{"message": "beyond a limit"}]}
        likely = ibm_fleet.likely_bill(device, item.circuit, executions, rep_delay)
        rows = item.shape[-1] if item.shape else 1
        job = {
            "number": len(self.jobs),
            "request": request,
            "program": program,
            "instance": instance,
            "polls": 0,
        }
        job |= {
            "rows": rows,
            "executions": executions,
            "likely": likely,
            "rep_delay": rep_delay,
            "reason": {},
        }
        seconds = ibm_fleet.whole_seconds(self.overrun * likely + self.row_seconds * rows)
        self.jobs.append(job | {"status": "Queued", "seconds": seconds, "time": fast_now()})
        return 200, {"id": f"job{job['number']}", "backend": request["backend"]}

    def results(self, job):
        program, generator = job["program"], np.random.default_rng(job["number"])
        [item], extra = program.items, {}
        if hasattr(item, "samplex"):
            extra = broadcast_sample(
                item.samplex.finalize(), item.samplex_arguments, item.shape, generator
            )
        values = extra.pop("parameter_values") if extra else item.circuit_arguments
        kind = AerSampler if "reset" in item.circuit.count_ops() else Sampler
        data = (
            kind(seed=job["number"])
            .run([(item.circuit, values.astype(float))], shots=program.shots)
            .result()[0]
            .data
        )
        bits = {name: register.to_bool_array(order="little") for name, register in data.items()}
        for bit, chance in self.flips.items():
            bits["meas"][..., bit] ^= generator.random(bits["meas"].shape[:-1]) < chance
        tensors = {
            name: CompressedTensorModel.from_numpy(array).model_dump()
            for name, array in (extra | bits).items()
        }
        echoed = {
            key: job["request"]["params"]["quantum_program"][key]
            for key in ("passthrough_data", "semantic_role")
        }
        return {
            "schema_version": "v2.0",
            "data": [{"results": tensors, "metadata": {}}],
            "metadata": {"chunk_timing": []},
        } | echoed

    def described(self, job):
        state = {"status": self.status(job)} | job["reason"]
        return {"id": f"job{job['number']}", "program": {"id": "executor"}, "state": state} | {
            key: job["request"][key] for key in ("backend", "tags")
        }

    def answer(self, step, parts, query, body, crn):
        instance = next((instance for instance in self.instances if instance.crn == crn), None)
        job = (
            self.jobs[int(parts[1].removeprefix("job"))]
            if parts[0] == "jobs" and parts[1:]
            else None
        )
        device = parts[1].removeprefix("ibm_") if parts[0] == "backends" and parts[1:] else None
        if (job and job["instance"] is not instance) or (device and device not in instance.devices):
            return 404, {}
        match step:
            case "POST identity token":
                claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
                parts = [
                    base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                    for part in ({"alg": "HS256"}, claims, "")
                ]
                return 200, {"access_token": ".".join(parts)}
            case "POST v3 search":
                items = [
                    {"crn": each.crn, "name": each.name, "service_plan_unique_id": f"plan{number}"}
                    for number, each in enumerate(self.instances)
                ]
                return 200, {"items": [item | {"doc": {"extensions": {"a": 1}}} for item in items]}
            case "GET catalog plan":
                owner = self.instances[int(parts[1].removeprefix("plan"))]
                pricing = {"pricing": {"type": owner.pricing}}
                return 200, {
                    "overview_ui": {"en": {"display_name": owner.plan}},
                    "metadata": pricing,
                }
            case "GET backends":
                return 200, {"devices": instance.listing()}
            case "GET backends configuration":
                return 200, ibm_fleet.configuration(device)
            case "GET backends properties":
                return 200, ibm_fleet.properties(device)
            case "GET backends status":
                return 200, self.device_status
            case "GET instances usage":
                return 200, instance.usage
            case "POST sessions":
                self.sessions.append(json.loads(body))
                return 200, {"id": f"batch{len(self.sessions)}"}
            case "PATCH sessions batch":
                return 204, None
            case "POST jobs":
                return self.submit(json.loads(body), instance)
            case "GET jobs":
                found = [
                    self.described(job)
                    for job in self.jobs
                    if query["tags"][0] in job["request"]["tags"]
                    and job["number"] not in self.hidden
                    and job["instance"] is instance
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
                if self.billing_pending or job["status"] == "Queued":
                    return 200, {"usage": {"status": "pending", "value": 0}}
                return 200, {
                    "usage": {"status": "complete", "value": job["seconds"] / 60}
                }  # in resource units
            case "POST jobs cancel":
                if self.status(job) != "Queued":
                    return 409, {}
                job |= {"status": "Cancelled", "seconds": 0}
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
            status, answer = self.server.answer(
                step, parts, parse_qs(url.query), body, self.headers["Service-CRN"]
            )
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
