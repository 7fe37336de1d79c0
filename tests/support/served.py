"""Real servers, and a stock gRPC client of them."""

import contextlib
import importlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
from google.protobuf import json_format
from waiting import DEADLINE

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("ORRERY_BUILD_DIR", ROOT / "build")) / "bin"
SCENES = ROOT / "tests/snapshots/scenes"
Code = grpc.StatusCode

with tempfile.TemporaryDirectory() as _stubs:
    _protos = sorted(ROOT.glob("proto/orrery/v1/*.proto"))
    subprocess.run(["protoc", f"-I{ROOT / 'proto'}", f"--python_out={_stubs}", *_protos], check=True)
    sys.path.insert(0, _stubs)
    api = importlib.import_module("orrery.v1.service_pb2")
    errors = importlib.import_module("orrery.v1.status_details_pb2")
    sys.path.remove(_stubs)

METHODS = api.DESCRIPTOR.services_by_name["SimulationService"].methods_by_name

SWING = {
    "dt": 0.01,
    "equations": [
        {
            "name": "s",
            "parameters": {"k": 4},
            "coordinates": [{"name": "x", "initial": "1", "force": "-k * x"}],
        }
    ],
}


def example(name):
    return json.loads((ROOT / "examples" / name).read_text())


def message(kind, fields):
    return json_format.ParseDict(fields, getattr(api, kind)())


def refusal(call):
    """The code and the message with which it fails."""
    try:
        result = call()
        if hasattr(result, "__next__"):
            list(result)
    except grpc.RpcError as error:
        return error.code(), error.details()
    return Code.OK, ""


def error_info(call):
    """The ErrorInfo with which it fails."""
    try:
        result = call()
        if hasattr(result, "__next__"):
            list(result)
    except grpc.RpcError as error:
        details = errors.StatusDetails.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
        return errors.ErrorInfo.FromString(details.details[-1].value)
    raise AssertionError("the call did not fail")


class Client:
    """Each call of the service is a method that takes the request's fields, or an iterator of requests."""

    def __init__(self, address, token=None, roots=None, options=()):
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0), *options]
        self.channel = (
            grpc.secure_channel(address, grpc.ssl_channel_credentials(roots), options)
            if roots
            else grpc.insecure_channel(address, options)
        )
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def __getattr__(self, name):
        method = METHODS[name]
        sends = name in ("Interact", "RestoreSnapshot")
        receives = name in ("Interact", "Run", "Watch", "SaveSnapshot")
        stub = getattr(self.channel, f"{'stream' if sends else 'unary'}_{'stream' if receives else 'unary'}")(
            f"/orrery.v1.SimulationService/{name}",
            lambda request: request.SerializeToString(),
            getattr(api, method.output_type.name).FromString,
        )

        def call(requests=(), timeout=DEADLINE, **fields):
            kind = method.input_type.name
            payload = (message(kind, entry) if isinstance(entry, dict) else entry for entry in requests)
            return stub(payload if sends else message(kind, fields), timeout, self.metadata)

        setattr(self, name, call)
        return call

    def create(self, scene=SWING, **fields):
        return self.CreateSession(scene=scene, **fields).session.id

    def get(self, session):
        return self.GetSession(session_id=session).session

    def step(self, session, steps=1, **fields):
        return self.Step(session_id=session, steps=steps, **fields).frame

    def ids(self):
        return [session.id for session in self.ListSessions().sessions]

    def save(self, session):
        return b"".join(part.data for part in self.SaveSnapshot(session_id=session))

    def restore(self, data, size=1 << 20):
        parts = (api.RestoreSnapshotRequest(data=data[i : i + size]) for i in range(0, len(data), size))
        return self.RestoreSnapshot(parts).session


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Server(contextlib.AbstractContextManager):
    """It comes back at the same address after each stop."""

    def __init__(self, *flags, **options):
        self.address = "127.0.0.1:0"
        self.errors = tempfile.TemporaryFile("a+")
        self.start(*flags, **options)

    def start(self, *flags, **options):
        self.flags = flags or getattr(self, "flags", ())
        command = [
            BIN / "orrery-server",
            "--exit-with-stdin",
            "--listen",
            self.address,
            *map(str, self.flags),
        ]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors, **options}
        self.process = subprocess.Popen(command, text=True, **options)
        self.said = []
        while not (line := self.process.stdout.readline()).startswith("listening on"):
            assert line, self.log_text()
            self.said.append(line)
        self.address = line.split()[-1]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.communicate(timeout=DEADLINE)
        assert self.process.returncode == (-how if how == signal.SIGKILL else 0), self.log_text()[-3000:]

    def restart(self, how=signal.SIGTERM, *flags):
        self.stop(how)
        self.start(*flags)
        return self.client()

    def client(self, token=None):
        return Client(self.address, token)

    def log_text(self):
        # A seek would move the place that the server shares, and its next line would move that back.
        file = self.errors.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def log(self, event):
        lines = [json.loads(line) for line in self.log_text().split("\n")[:-1]]
        return [line for line in lines if line["event"] == event]

    def status(self, key):
        """A number of /proc/PID/status; sizes are in KiB."""
        return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()
        self.errors.close()
