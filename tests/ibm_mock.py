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
from qcompile.engine.gates import is_unitary

TOKEN = "very-secret-token-0123456789"
RAN_TOO_LONG = 1305
SPEED_UP = 400
_HANG_SECONDS = 1.5  # of real time

# The service's limits.
_MOST_RECENT_JOBS = 5
_PACE_SECONDS = 45  # less than its minute, since the fast clock magnifies every delay
_MOST_EXECUTIONS = 10_000_000
_LONGEST_CAP = 10_800  # seconds
_LONGEST_TAG = 86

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
    """Return the time on a clock that runs `SPEED_UP` times as fast."""
    return time.time() * SPEED_UP


def speed_up(set_attribute=setattr):
    """Put the backend on the fast clock. A test passes `monkeypatch.setattr`."""
    set_attribute(Clock, "now", staticmethod(fast_now))
    set_attribute(Clock, "sleep", staticmethod(lambda seconds: time.sleep(seconds / SPEED_UP)))


def environment(port, home):
    """Return the variables that point IBM's client at the mock on this port."""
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
        """The seconds billed for all runtime jobs that have ended."""
        return sum(job["seconds"] for job in self.jobs if self.status(job) != "Queued")

    @property
    def wasted(self):
        """The seconds billed for those that gave no counts."""
        return sum(
            job["seconds"] for job in self.jobs if self.status(job) in ("Failed", "Cancelled")
        )

    def status(self, job):
        """Return a runtime job's status. It ends at its second poll, unless the queue is held."""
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
        lifetime = ibm_fleet.BATCH_LIFETIMES[job["instance"].pricing]
        return sum(other["seconds"] for other in earlier) > lifetime

    def submit(self, request, instance):
        """Queue a runtime job or refuse it, and return the HTTP status and the reply."""
        recent = [job for job in self.jobs if job["time"] > fast_now() - _PACE_SECONDS]
        if self.enforce_pace and len(recent) >= _MOST_RECENT_JOBS:
            self.too_fast += 1
            return 429, {}
        device = request["backend"].removeprefix("ibm_")
        if device not in instance.devices:
            return 403, _error("the instance has no such device")
        if instance.usage.get("usage_limit_reached"):
            return 409, _error("the instance's limit is exceeded")

        program, options = quantum_program_from_2_0(ParamsModel.model_validate(request["params"]))
        [item] = program.items
        executions = item.size() * program.shots
        rep_delay = options.execution.rep_delay
        fault = _device_fault(device, item.circuit, rep_delay)
        if fault:
            return 400, _error(fault)
        if not _is_within_limits(request, executions):
            return 400, _error("beyond a limit")

        likely = ibm_fleet.likely_bill(device, item.circuit, executions, rep_delay)
        rows = item.shape[-1] if item.shape else 1
        job = {
            "number": len(self.jobs),
            "request": request,
            "program": program,
            "instance": instance,
            "polls": 0,
            "rows": rows,
            "executions": executions,
            "likely": likely,
            "rep_delay": rep_delay,
            "reason": {},
            "status": "Queued",
            "seconds": ibm_fleet.whole_seconds(self.overrun * likely + self.row_seconds * rows),
            "time": fast_now(),
        }
        self.jobs.append(job)
        return 200, {"id": f"job{job['number']}", "backend": request["backend"]}

    def results(self, job):
        """Simulate a runtime job, and return its result as the service encodes it."""
        program = job["program"]
        [item] = program.items
        generator = np.random.default_rng(job["number"])
        if hasattr(item, "samplex"):  # Twirling draws the values, and the flips that undo it.
            samplex = item.samplex.finalize()
            twirls = broadcast_sample(samplex, item.samplex_arguments, item.shape, generator)
            values = twirls.pop("parameter_values")
        else:
            twirls = {}
            values = item.circuit_arguments

        sampler_class = Sampler if is_unitary(item.circuit) else AerSampler
        pub = (item.circuit, values.astype(float))
        [result] = sampler_class(seed=job["number"]).run([pub], shots=program.shots).result()
        bits = {name: shots.to_bool_array(order="little") for name, shots in result.data.items()}
        for bit, chance in self.flips.items():
            bits["meas"][..., bit] ^= generator.random(bits["meas"].shape[:-1]) < chance

        tensors = {
            name: CompressedTensorModel.from_numpy(array).model_dump()
            for name, array in (twirls | bits).items()
        }
        sent = job["request"]["params"]["quantum_program"]
        return {
            "schema_version": "v2.0",
            "data": [{"results": tensors, "metadata": {}}],
            "metadata": {"chunk_timing": []},
            "passthrough_data": sent["passthrough_data"],
            "semantic_role": sent["semantic_role"],
        }

    def described(self, job):
        """Return the service's description of a runtime job."""
        return {
            "id": f"job{job['number']}",
            "program": {"id": "executor"},
            "state": {"status": self.status(job), **job["reason"]},
            "backend": job["request"]["backend"],
            "tags": job["request"]["tags"],
        }

    def answer(self, step, parts, query, body, crn):
        """Return the HTTP status and the reply for one request, whose path has these `parts`."""
        instance = next((instance for instance in self.instances if instance.crn == crn), None)
        job = None
        device = None
        match parts:
            case ["jobs", name, *_]:
                job = self.jobs[int(name.removeprefix("job"))]
            case ["backends", name, *_]:
                device = name.removeprefix("ibm_")
        if (job and job["instance"] is not instance) or (device and device not in instance.devices):
            return 404, {}
        match step:
            case "POST identity token":
                return 200, {"access_token": _web_token()}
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
                offset = int(query.get("offset", [0])[0])
                overstated_count = len(found) + 7
                return 200, {"jobs": found[offset:], "count": overstated_count}
            case "GET jobs job":
                job["polls"] += 1
                return 200, self.described(job)
            case "GET jobs results":
                return (200, self.results(job)) if job["status"] == "Completed" else (204, None)
            case "GET jobs metrics":
                if self.billing_pending or job["status"] == "Queued":
                    return 200, {"usage": {"status": "pending", "value": 0}}
                resource_units = job["seconds"] / 60
                return 200, {"usage": {"status": "complete", "value": resource_units}}
            case "POST jobs cancel":
                if self.status(job) != "Queued":
                    return 409, {}
                job |= {"status": "Cancelled", "seconds": 0}
                return 204, None
        return 404, {}


def _error(message):
    return {"errors": [{"message": message}]}


def _web_token():
    """Return an unsigned JSON web token that holds for an hour."""
    now = int(time.time())
    parts = [{"alg": "HS256"}, {"iat": now, "exp": now + 3600}, ""]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts]
    return ".".join(part.decode().rstrip("=") for part in encoded)


def _device_fault(device, circuit, rep_delay):
    """Say why the device cannot run the circuit with this pause between shots, or return None."""
    configuration = ibm_fleet.configuration(device)
    couplers = {tuple(pair) for pair in configuration["coupling_map"]}
    known = {*configuration["basis_gates"], *configuration["supported_instructions"]}
    for instruction in circuit.data:
        if instruction.name == "barrier":
            continue
        qubits = tuple(circuit.find_bit(qubit).index for qubit in instruction.qubits)
        if instruction.name not in known or (len(qubits) == 2 and qubits not in couplers):
            return f"{instruction.name} on {qubits} is not ISA"
    shortest, longest = configuration["rep_delay_range"]  # in µs
    if rep_delay is not None and not shortest <= round(rep_delay * 1e6, 6) <= longest:
        return "rep_delay is out of range"
    return None


def _is_within_limits(request, executions):
    return (
        executions <= _MOST_EXECUTIONS
        and 0 < request["cost"] <= _LONGEST_CAP
        and max(map(len, request["tags"])) <= _LONGEST_TAG
    )


class _Handler(BaseHTTPRequestHandler):
    """Passes each request to the mock, and lets it meet the next fault that is set for its step."""

    def log_message(self, *arguments):
        pass

    def respond(self):
        url = urlparse(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = url.path.removeprefix("/experimental").strip("/").split("/")
        # A step is the method with the path's first and last parts, less any number at its end.
        first, *rest = parts
        step = " ".join([self.command, first, *rest[-1:]]).rstrip("0123456789")
        request = (step, parts, parse_qs(url.query), body, self.headers["Service-CRN"])

        faults = self.server.faults[step]
        fault = faults.popleft() if faults else None
        if not fault:
            self._reply(*self.server.answer(*request))
            return
        if isinstance(fault, tuple):
            self.server.answer(*request)
            _, fault = fault
        if fault == "hang":
            time.sleep(_HANG_SECONDS)
        elif fault != "drop":
            self._reply(fault, _error(f"a made-up fault, with the key {TOKEN}"))

    def _reply(self, status, document):
        content = b"" if status == 204 else json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond
