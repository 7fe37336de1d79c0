import json
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import frames, orrery
from served import SCENES, Code, Server, example, refusal
from waiting import DEADLINE, eventually


def moments(*arguments):
    return [(frame["step"], frame["hash"]) for frame in frames(*arguments, "--arrays", "none")]


@pytest.mark.parametrize("scene", sorted(SCENES.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_run_goes_on_from_its_snapshot(scene):
    whole = moments("run", scene, "--steps", 9, "--threads", 1)
    orrery("run", scene, "--steps", 5, "--save", "deep/half.snapshot")
    assert moments("run", "deep/half.snapshot", "--steps", 4, "--threads", 3) == whole[5:]


def test_a_snapshot_is_taken_wherever_a_scene_is(server):
    orrery("run", "scene.json", "--save", "six.snapshot")
    assert "at step 6" in orrery("check", "six.snapshot").stdout
    with Path("six.snapshot").open() as file:
        session = orrery("create", "-", stdin=file).stdout.strip()
    twin = orrery("fork", session).stdout.strip()
    assert moments("step", twin, "--steps", 2) == moments("step", session, "--steps", 2)
    orrery("save", twin, "eight.snapshot")
    assert moments("run", "eight.snapshot", "--steps", 0) == moments("step", session, "--steps", 0)
    assert "--set" in orrery("run", "six.snapshot", "--set", "dt=1", code=2).stderr
    assert len(json.loads(orrery("list", "--json").stdout)["sessions"]) == 2


def test_bad_files_are_refused_with_their_reason():
    orrery("run", "scene.json", "--save", "good")
    good = Path("good").read_bytes()
    cases = [
        (good[:3], "cut short"),
        (good[:-1], "cut short"),
        (b"x" + good[1:], "damaged"),
        (good[:500] + bytes([good[500] ^ 1]) + good[501:], "damaged"),
        (good[:8] + b"\xff" + good[9:], "newer"),
    ]
    with Server() as server:
        for data, reason in cases:
            Path("bad").write_bytes(data)
            assert reason in orrery("run", "bad", code=2).stderr
            code, text = refusal(lambda data=data: server.client().restore(data))
            assert code == (Code.FAILED_PRECONDITION if reason == "newer" else Code.INVALID_ARGUMENT)
            assert reason in text
        assert server.client().restore(good, size=7).step == 6


def test_a_failed_save_keeps_the_old_file(server):
    Path("kept").write_text("old")
    orrery("save", "nobody", "kept", code=2)
    assert [path.name for path in Path().glob("kept*")] == ["kept"]
    assert Path("kept").read_text() == "old"
    assert "cannot write" in orrery("run", "scene.json", "--save", "kept/inside", code=2).stderr


def test_ctrl_c_saves_what_has_been_computed():
    command = ["orrery", "run", "scene.json", "--steps", "1000000", "--save", "cut", "--out", "series.csv"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        eventually(lambda: Path("series.csv").exists() and Path("series.csv").read_text().count("\n") > 3)
        process.send_signal(signal.SIGINT)
        process.wait(DEADLINE)
    [(step, saved)] = moments("run", "cut", "--steps", 0)
    assert moments("run", "scene.json", "--steps", step)[-1] == (step, saved)


def test_a_large_snapshot_travels_in_parts_that_a_stock_client_takes():
    with Server() as server:
        client = server.client()
        session = client.create(example("mpm_block.json"))
        client.step(session)
        parts = list(client.SaveSnapshot(session_id=session))
        assert len(parts) > 4
        assert sum(len(part.data) for part in parts) == parts[0].total_bytes
        twin = client.restore(b"".join(part.data for part in parts)).id
        assert client.step(twin).hash == client.step(session).hash
