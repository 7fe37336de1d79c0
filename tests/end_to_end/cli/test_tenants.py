import signal
import subprocess
import urllib.request
from pathlib import Path
from ssl import create_default_context

import pytest
from conftest import orrery
from served import METHODS, SWING, Client, Code, Server, refusal
from waiting import DEADLINE, eventually

TOKENS = "\ufeff# The team\r\nann-1 ann\r\n  ann-2\tann  # her laptop\n\nbob-1 bob\nloner-1\nloner-2"


@pytest.fixture
def shared():
    Path("tokens").write_text(TOKENS)
    with Server("--token-file", "tokens", "--data-dir", "data", "--log-level", "debug") as server:
        yield server


def outcome(client, name, session):
    """The code that a call about this session ends with."""
    fields = METHODS[name].input_type.fields_by_name
    request = {key: value for key, value in {"session_id": session, "scene": SWING}.items() if key in fields}
    if name == "Interact":
        errors = []
        code = refusal(lambda: errors.extend(answer.error.code for answer in client.Interact([request])))[0]
        return next(own for own in Code if own.value[0] == errors[0]) if errors else code
    if name == "Watch":
        return refusal(lambda: next(client.Watch(**request)))[0]
    return refusal(lambda: getattr(client, name)(**request))[0]


def start(*flags):
    command = ["orrery-server", "--exit-with-stdin", *flags]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=DEADLINE)


def test_every_call_is_refused_with_no_token_and_with_another_tenants(shared):
    session = shared.client("ann-1").create()
    before = shared.client("ann-2").get(session)
    for name, method in METHODS.items():
        for token in [None, "ann", "ann-11", f"watch-{session}-", f"watch-{session}-{'0' * 32}"]:
            assert outcome(shared.client(token), name, session) == Code.UNAUTHENTICATED, name
        if "session_id" in method.input_type.fields_by_name:
            assert outcome(shared.client("bob-1"), name, session) == Code.NOT_FOUND, name
    assert shared.client("ann-1").get(session) == before
    assert "token" in orrery("list", "--server", shared.address, code=4).stderr


def test_a_tenant_sees_only_its_own_also_after_a_restart(shared):
    own = {token: shared.client(token).create() for token in ["ann-1", "bob-1", "loner-1", "loner-2"]}
    assert len(own["ann-1"]) == 32
    shared.restart()
    for token, session in own.items():
        assert shared.client(token).ids() == [session]
        assert shared.client(token).GetServerInfo().sessions == 1
    assert own["ann-1"] in orrery("list", "--server", shared.address, "--token-file", "tokens").stdout


def test_a_watch_token_only_watches_one_session(shared):
    owner = shared.client("ann-1")
    session, other = owner.create(), owner.create()
    token = orrery("share", session, "--server", shared.address, "--token", "ann-2").stdout.strip()
    guest = shared.client(token)
    for name in METHODS:
        watches = name in ("GetSession", "Watch")
        assert outcome(guest, name, session) == (Code.OK if watches else Code.PERMISSION_DENIED), name
        assert outcome(guest, name, other) == (Code.NOT_FOUND if watches else Code.PERMISSION_DENIED), name
    assert (
        "step 0"
        in orrery("watch", session, "--frames", 1, "--server", shared.address, "--token", token).stdout
    )

    stream = guest.Watch(session_id=session)
    next(stream)
    assert owner.ShareSession(session_id=session, renew=True).watch_token != token
    assert refusal(lambda: stream)[0] == outcome(guest, "GetSession", session) == Code.UNAUTHENTICATED

    shared.stop()
    assert shared.log("caller_refused")
    for secret in ["ann-1", "ann-2", token.split("-")[2]]:
        assert secret not in shared.log_text()


def test_sighup_reads_the_tokens_again_unless_they_are_bad(shared):
    session = shared.client("ann-1").create()
    Path("tokens").write_text("one two three")
    shared.process.send_signal(signal.SIGHUP)
    eventually(lambda: shared.log("tokens_not_read"))
    assert shared.client("ann-1").ids() == [session]
    Path("tokens").write_text("ann-3 ann")
    shared.process.send_signal(signal.SIGHUP)
    eventually(lambda: shared.log("tokens_read"))
    assert shared.client("ann-3").ids() == [session]
    assert refusal(shared.client("ann-1").ids)[0] == Code.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# none", "no token"),
        ("s3cret a\ns3cret b", "line 2"),
        ("s3cret a b", "line 1"),
        ("s3cret\xe9", "ASCII"),
    ],
)
def test_a_bad_token_file_is_refused_and_not_quoted(text, cause):
    Path("tokens").write_text(text)
    result = start("--listen", "127.0.0.1:0", "--token-file", "tokens")
    assert (result.returncode, cause in result.stderr, "s3cret" in result.stderr) == (2, True, False)


def test_off_loopback_it_needs_tokens_or_to_be_told():
    refused = start("--listen", "0.0.0.0:0")
    assert (refused.returncode, "--allow-anonymous" in refused.stderr) == (2, True)
    assert start("--listen", "0.0.0.0:0", "--allow-anonymous").returncode == 0
    assert start("--listen", "localhost:0").returncode == 0


def test_a_token_is_made_and_printed_once():
    with Server("--create-token", "--token-file", "data/tokens", "--data-dir", "data") as server:
        [token] = [line.split()[-1] for line in server.said]
        session = server.client(token).create()
        server.restart()
        assert (server.said, server.client(token).ids()) == ([], [session])
        assert Path("data/tokens").stat().st_mode & 0o077 == 0


def test_tls():
    for name in ["own", "other"]:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=orrery"
        more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command.split(), *more], check=True, capture_output=True)
    with Server("--tls-cert", "own.pem", "--tls-key", "own.key", "--http", "127.0.0.1:0") as server:
        assert Client(server.address, roots=Path("own.pem").read_bytes()).ids() == []
        orrery("run", "scene.json", "--server", server.address, "--tls-ca", "own.pem")
        for flags in [[], ["--tls"], ["--tls-ca", "other.pem"]]:
            orrery("list", "--server", server.address, *flags, code=4)
        url = server.process.stdout.readline().split()[-1]
        assert urllib.request.urlopen(
            f"{url}/healthz", context=create_default_context(cafile="own.pem")
        ).read()
    wrong = start("--listen", "127.0.0.1:0", "--tls-cert", "own.pem", "--tls-key", "other.key")
    assert (wrong.returncode, "other.key" in wrong.stderr) == (2, True)


def test_a_tenant_with_no_token_left_is_paused_and_cannot_be_watched(shared):
    client = shared.client("bob-1")
    session = client.create()
    guest = shared.client(client.ShareSession(session_id=session).watch_token)
    client.Play(session_id=session)
    for count, text in enumerate(["", "bob-2 bob"], 1):
        Path("tokens").write_text(text)
        shared.process.send_signal(signal.SIGHUP)
        eventually(lambda count=count: len(shared.log("tokens_read")) == count)
        assert refusal(lambda: guest.get(session))[0] == (Code.OK if text else Code.UNAUTHENTICATED)
    assert not guest.get(session).HasField("playing")


def test_guests_and_other_tenants_leave_an_owner_room():
    Path("tokens").write_text("ann\nbob")
    with Server("--token-file", "tokens", "--max-tenant-streams", 4, "--max-memory", "8MiB") as server:
        ann, bob = server.client("ann"), server.client("bob")
        sessions = [ann.create() for _ in range(30)]
        guest = server.client(ann.ShareSession(session_id=sessions[0]).watch_token)
        streams = [guest.Watch(session_id=sessions[0]) for _ in range(4)]
        codes = [refusal(lambda stream=stream: next(stream))[0] for stream in streams]
        assert codes.count(Code.RESOURCE_EXHAUSTED) == 1
        assert ann.save(sessions[0])
        while refusal(bob.create)[0] == Code.OK:
            pass
        held = [client.GetServerInfo().memory_bytes for client in (ann, bob)]
        assert 2**23 - sum(held) >= held[0] // 8
