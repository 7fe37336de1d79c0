import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import SCENE, frames, orrery
from served import Code, Server, refusal
from waiting import DEADLINE, eventually

WATER = json.loads(SCENE)
NEVER = ("--data-dir", "data", "--checkpoint-interval", "never")
OFTEN = ("--data-dir", "data", "--checkpoint-interval", "5ms")


def test_sigterm_keeps_every_session_as_it_is():
    with Server(*NEVER) as server:
        client = server.client()
        sessions = [client.create(WATER), client.create(keep_seconds=99), client.create(), client.create()]
        frame = client.step(sessions[0], 7)
        client.step(sessions[1], 0, commands=[{"set": {"group": "s", "name": "k", "values": [9]}}])
        changed = client.step(sessions[1], 0).hash
        token = client.ShareSession(session_id=sessions[1]).watch_token
        client.Play(session_id=sessions[2])
        client.DeleteSession(session_id=sessions.pop())

        client = server.restart()
        assert client.ids() == sessions
        back = client.step(sessions[0], 0)
        assert (back.step, back.hash, back.compute_seconds) == (7, frame.hash, frame.compute_seconds)
        assert client.get(sessions[0]).recovered_step == 7
        assert client.step(sessions[1], 0).hash == changed
        assert server.client(token).get(sessions[1]).keep_seconds == 99
        start = client.get(sessions[2]).step
        eventually(lambda: client.get(sessions[2]).step > start + 3)


def test_after_a_kill_a_session_is_where_it_was_and_says_so():
    with Server(*NEVER) as server:
        session = server.client().create(WATER)
        tenth = server.client().step(session, 10).hash
        client = server.restart(signal.SIGKILL, *OFTEN)
        assert "recovered   at step 10" in orrery("info", session, "--server", server.address).stdout
        client.ResetSession(session_id=session)
        client.step(session, 4)
        eventually(lambda: client.get(session).checkpoint_step == 4)
        client = server.restart(signal.SIGKILL)
        assert client.get(session).recovered_step == 4
        assert client.step(session, 6).hash == tenth


def test_a_bad_file_harms_no_other_session_and_no_earlier_checkpoint():
    with Server(*NEVER) as server:
        client = server.client()
        good, damaged, newer, lost = sessions = [client.create() for _ in range(4)]
        for session in sessions:
            client.step(session, 5)
        server.stop()
        for path in [f"{damaged}.snapshot", f"{lost}.snapshot", f"{lost}.previous"]:
            os.truncate(f"data/{path}", 100)
        data = Path(f"data/{newer}.snapshot").read_bytes()
        Path(f"data/{newer}.snapshot").write_bytes(data[:8] + b"\xff" + data[9:])
        Path(f"data/{'a' * 32}.snapshot").write_bytes(data)
        Path(f"data/{'b' * 32}.snapshot").mkdir()
        Path(f"data/{good}.part").write_text("half")
        Path("data/notes.txt").write_text("mine")

        server.start()
        assert [(s.id, s.step) for s in server.client().ListSessions().sessions] == [(good, 5), (damaged, 0)]
        assert "was damaged" in server.client().get(damaged).recovery_warning
        assert not server.client().get(good).recovery_warning
        eventually(lambda: len(server.log("checkpoint_unreadable")) == 5)
        left = {path.name for path in Path("data").iterdir()}
        assert {f"{damaged}.damaged", f"{newer}.snapshot", f"{lost}.previous", "notes.txt"} <= left
        assert f"{good}.part" not in left
        assert frames("run", f"data/{good}.snapshot", "--steps", 0)[0]["step"] == 5


def test_a_checkpoint_that_finds_no_room_leaves_the_last_one_and_the_session():
    with Server(*OFTEN) as server:
        client = server.client()
        large, small = client.create(WATER), client.create()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (700, -1))
        client.step(large, 3)
        client.step(small, 3)
        eventually(lambda: client.get(large).checkpoint_failure and client.get(small).checkpoint_step == 3)
        assert client.get(large).checkpoint_step == 0
        assert refusal(lambda: client.create(WATER))[0] == Code.RESOURCE_EXHAUSTED
        assert frames("run", f"data/{large}.snapshot", "--steps", 0)[0]["step"] == 0

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        eventually(lambda: client.get(large).checkpoint_step == 3)
        assert not client.get(large).checkpoint_failure


def test_sessions_that_do_not_fit_wait_on_the_disk():
    with Server(*NEVER) as server:
        sessions = [server.client().create() for _ in range(3)]
        assert len(server.restart(signal.SIGTERM, *NEVER, "--max-sessions", 1).ids()) == 1
        assert server.restart(signal.SIGTERM, *NEVER).ids() == sessions


def test_two_servers_cannot_share_a_directory():
    with Server(*NEVER):
        command = ["orrery-server", "--listen", "127.0.0.1:0", *NEVER]
        second = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
        assert (second.returncode, "another server is using it" in second.stderr) == (2, True)


def test_idle_sessions_expire_unless_they_are_kept_or_in_use():
    with Server(*NEVER, "--idle-timeout", "1s") as server:
        client = server.client()
        kept, told = client.create(keep_seconds="Infinity"), client.create()
        orrery("keep", told, "2h", "--server", server.address)
        playing = client.create()
        client.Play(session_id=playing)
        idle = client.create()
        eventually(lambda: idle not in client.ids())
        assert client.ids() == [kept, told, playing]
        assert not client.get(kept).HasField("expires_in_seconds")
        assert 7000 < client.get(told).expires_in_seconds < 7200
        eventually(lambda: not list(Path("data").glob(f"{idle}*")))


def test_a_retry_never_steps_twice():
    with Server() as server:
        client = server.client()
        session = client.create()
        assert client.step(session, 2, expected_step=0).step == 2
        before = client.step(session, 0).hash
        push = [{"set": {"group": "s", "name": "x", "values": [5]}}]
        code, text = refusal(lambda: client.step(session, 2, expected_step=0, commands=push))
        assert (code, "at step 2" in text) == (Code.FAILED_PRECONDITION, True)
        assert refusal(lambda: client.Run(session_id=session, expected_step=1))[0] == code
        orrery("step", session, "--expect", 1, "--server", server.address, code=2)
        assert client.step(session, 0).hash == before


# A slow reader leaves the server ahead of its output, and one with no data directory forgets the session.
@pytest.mark.parametrize("flags", [OFTEN, NEVER, ()], ids=["often", "never", "no_directory"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_run_carries_on_with_no_frame_missing_or_repeated(flags, how):
    job = ["run", "scene.json", "--steps", "1500", "--every", "3"]
    expected = [(frame["step"], frame["hash"]) for frame in frames(*job, "--arrays", "none")]
    chance = random.Random(how)
    with Server(*flags) as server:
        more = ["--jsonl", "--server", server.address, "--reconnect", "2m", "--save", "end"]
        with subprocess.Popen(["orrery", *job, *more], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            lines = []
            for _ in range(3):
                lines += [run.stdout.readline() for _ in range(chance.randint(1, 30))]
                time.sleep(chance.uniform(0, 0.05))
                server.restart(how)
            lines += run.stdout.readlines()
            assert run.wait(DEADLINE) == 0, run.stderr.read()
            assert b"going on from step" in run.stderr.read()
        assert [(frame["step"], frame["hash"]) for frame in map(json.loads, lines)] == expected
        assert frames("run", "end", "--steps", 0)[0]["hash"] == expected[-1][1]
        assert server.client().ids() == []


def test_run_gives_up_on_a_server_that_stays_away():
    with Server(*NEVER) as server:
        command = ["orrery", "run", "scene.json", "--steps", "1000000", "--server", server.address]
        with subprocess.Popen([*command, "--reconnect", "0.3"], stderr=subprocess.DEVNULL) as run:
            eventually(lambda: any(s.step > 0 for s in server.client().ListSessions().sessions))
            server.stop(signal.SIGKILL)
            assert run.wait(DEADLINE) == 4


PILE = {
    "ground": {},
    "bodies": [
        {
            "shape": {"box": {"size": [0.2, 0.2, 0.2]}},
            "position": [0, 0, 0.1],
            "velocity": [0, 0, -2],
            "repeat": {"counts": [7, 7, 7], "pitch": [0.25, 0.25, 0.25]},
        }
    ],
}


def test_sessions_that_have_grown_come_back_on_a_server_that_they_fill():
    with Server("--data-dir", "data") as server:
        client = server.client()
        sessions = [client.create(PILE) for _ in range(3)]
        planned = client.GetServerInfo().memory_bytes
        for session in sessions:
            client.step(session, 8)
        held = client.GetServerInfo().memory_bytes
        assert held > planned
        assert (
            server.restart(signal.SIGTERM, "--data-dir", "data", "--max-memory", f"{held}B").ids() == sessions
        )


def test_a_renewed_token_and_a_keep_outlive_a_crash_at_once():
    with Server("--data-dir", "data") as server:
        client = server.client()
        session = client.create()
        old, new = (
            client.ShareSession(session_id=session, renew=renew).watch_token for renew in [False, True]
        )
        client.KeepSession(session_id=session, keep_seconds=99)
        client = server.restart(signal.SIGKILL)
        assert server.client(new).get(session).keep_seconds == 99
        assert refusal(lambda: server.client(old).get(session))[0] == Code.UNAUTHENTICATED
        client.DeleteSession(session_id=session)
        eventually(lambda: [path.name for path in Path("data").rglob("*") if path.is_file()] == ["lock"])


def test_a_run_that_cannot_be_saved_keeps_its_session():
    with Server("--max-snapshot-size", "1KiB") as server:
        result = orrery("run", "scene.json", "--save", "a.snapshot", "--server", server.address, code=2)
        [session] = server.client().ids()
        assert f"orrery save {session}" in result.stderr


def test_it_outlives_a_hangup_under_nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with Server() as server:
        signal.signal(signal.SIGHUP, before)
        server.process.send_signal(signal.SIGHUP)
        assert server.client().step(server.client().create()).step == 1
        assert not server.log("stopping")
