"""What the clients make of a server that is frozen, has a proxy before it, or has restarted."""

import os
import signal
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor

import grpc
import orrery
import pytest
from conftest import orrery as cli
from orrery.api import v1

WARNING = "it was replayed with another SIMD target"


def test_calls_end_when_the_server_freezes(monkeypatch):
    monkeypatch.setattr(orrery.connection, "_PING_MS", 1000)
    monkeypatch.setattr(orrery.connection, "_PING_TIMEOUT_MS", 1000)
    monkeypatch.setattr(orrery.api, "_PATIENCE_SECONDS", 1, raising=False)
    command = ["orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin", "--log-level", "off"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            with orrery.connect(address, timeout=60) as client:
                session = client.create({"rigid": {}})
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                for call in [session.step, session.info, orrery.Batch([session]).delete]:
                    with pytest.raises(orrery.ServerUnavailable):
                        call()
        finally:
            process.kill()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_goes_through_no_proxy(server, monkeypatch, host):
    # The server itself stands for the proxy, since it refuses to be one.
    for name in ["no_proxy", "no_grpc_proxy", "grpc_proxy", "https_proxy"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://{server}")
    address = server.replace("127.0.0.1", host)
    with orrery.connect(address) as client:
        assert client.sessions() == []
    cli("list", "--server", address)


@pytest.fixture
def restarted():
    """The address of a stand-in for a server whose every session has a warning."""
    layout = v1.Layout(version=1)
    frame = v1.Frame(layout_version=1, recovery_warning=WARNING)

    def session(request):
        return v1.Session(id=request.session_id, layout=layout, recovery_warning=WARNING, replayed_step=41)

    answers = {
        "GetServerInfo": lambda request: v1.GetServerInfoResponse(),
        "GetSession": lambda request: v1.GetSessionResponse(session=session(request)),
        "ResetSession": lambda request: v1.ResetSessionResponse(
            session=v1.Session(id=request.session_id, layout=layout)
        ),
        "ForkSession": lambda request: v1.ForkSessionResponse(
            session=v1.Session(id="b"), session_ids=["b", "c"]
        ),
        "Step": lambda request: v1.StepResponse(frame=frame),
        "StepMany": lambda request: v1.StepManyResponse(steps=[0, 0], recovery_warnings=[1]),
    }
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(
            lambda request, _, answer=answer: answer(request).SerializeToString(),
            getattr(v1, f"{name}Request").FromString,
        )
        for name, answer in answers.items()
    }
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("orrery.v1.SimulationService", handlers)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0)


def test_python_gives_a_recovery_warning_once_for_each_session(restarted):
    with orrery.connect(restarted) as client, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        session = client.session("a")
        assert session.step().recovery_warning == WARNING
        batch = session.fork_many(2)
        batch.step()
        batch.step()
        session.reset()
        session.step()
    told = [str(entry.message) for entry in caught if entry.category is orrery.RecoveryWarning]
    assert told == [f"session {id}: {WARNING}" for id in "aca"]


def test_the_cli_gives_a_recovery_warning_once(restarted):
    assert cli("step", "a", "--server", restarted).stderr == f"orrery: warning: session a: {WARNING}\n"
    shown = cli("info", "a", "--server", restarted).stdout
    assert WARNING in shown
    assert "at step 41 of its journal" in shown
