import gc
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import orrery
import pytest
from conftest import ROOT, SCENE, frames
from conftest import orrery as cli
from waiting import eventually

FALL = {"dt": 0.01, "bodies": [{"name": "ball", "mass": 2, "shape": {"sphere": {"radius": 0.1}}}]}


@pytest.fixture
def client():
    with orrery.local(threads=1, max_memory="256MiB") as client:
        yield client


def test_a_step_applies_commands_and_gives_arrays(client):
    with client.create(FALL) as session:
        push = {"push_body": {"body": "ball", "impulse": np.float32([4, 0, 0])}}
        frame = session.step(np.int64(50), [push], rays=[{"origin": (1, 0, 9), "direction": (0, 0, -1)}])
        assert frame["bodies"]["velocity"] == pytest.approx(np.array([[2, 0, -9.81 * 0.5]]))
        assert frame.diagnostics["bodies"]["momentum_x"] == pytest.approx(4)
        assert (frame.step, frame.time, frame.hits[0].body) == (50, 0.5, "ball")
        frame["bodies"]["position"] += 1
        assert list(session.step(0, arrays="mass")["bodies"]) == ["mass"]
        assert session.step(0, arrays=[])["bodies"] == {}
        added = session.step(
            0, {"add_body": {"name": "b", "shape": {"box": {"size": [1, 1, 1]}}, "position": [9, 0, 0]}}
        )
        assert list(added.layout.groups[0].shapes.names) == ["ball", "b"]
        assert pickle.loads(pickle.dumps(added)).groups["bodies"]["id"].tolist() == [0, 1]
    assert client.sessions() == []


def test_run_gives_the_frames_and_the_table_of_the_cli(client):
    printed = frames("run", "scene.json", "--every", 4, "--out", "a.csv")
    ours = list(client.create("scene.json").run(every=4))
    assert [frame.hash for frame in ours] == [frame["hash"] for frame in printed]
    assert (ours[-1]["water"]["position"] == np.float32(printed[-1]["groups"]["water"]["position"])).all()
    table = orrery.table(ours)
    assert list(table.columns) == Path("a.csv").read_text().split("\n")[0].split(",")
    assert (table.to_numpy() == np.loadtxt("a.csv", delimiter=",", skiprows=1)).all()


def test_large_frames_are_joined_and_can_be_thinned(client):
    system = {
        "name": "s",
        "copies": 400_000,
        "variables": [{"name": name, "initial": "i", "rate": "0"} for name in "xyz"],
    }
    session = client.create({"equations": [system], **FALL})
    for frame in [*session.run(1), session.step()]:
        assert all((frame["s"][name] == np.arange(400_000)).all() for name in "xyz")
    thin = next(session.watch(max_points=1000))
    assert (thin["s"]["x"] == np.arange(0, 400_000, 400)).all()
    assert len(thin["bodies"]["id"]) == 1


def test_it_can_step_at_once_after_leaving_a_run(client):
    session = client.create(FALL)
    for _ in range(20):
        for _frame in session.run(10**9):
            break
        assert session.step(0).step + 1 == session.step().step


def test_snapshots_forks_and_resets_have_the_same_bits(client):
    session = client.create("scene.json", {"liquids[0].viscosity": np.float32(0.01)})
    first, third = session.step(0).hash, session.step(3).hash
    copies = [
        session.fork(),
        client.restore(session.snapshot("out/a.snapshot")),
        client.create("out/a.snapshot"),
    ]
    assert {copy.step(2).hash for copy in copies} == {session.step(2).hash}
    watcher = session.watch([])
    next(watcher)
    session.reset()
    assert next(watcher).hash == first
    assert session.step(3).hash == third


@pytest.mark.parametrize(
    "change",
    [
        ('"spacing"', '"spaceing"'),
        ("0.01,\n    ", "-1,\n    "),
        ('"dt"', '"dt" "'),
        ('"box"', '"mesh": {"file": "no.obj"}, "_"'),
    ],
)
def test_errors_in_a_file_read_as_the_clis(client, change):
    Path("bad.json").write_text(SCENE.replace(*change))
    with pytest.raises(orrery.SceneError) as caught:
        client.create("bad.json")
    assert str(caught.value) == cli("check", "bad.json", code=2).stderr.replace("orrery: ", "").strip()
    assert caught.value.problems[0].line > 1


def test_files_that_a_scene_names_are_read(client):
    path = ROOT / "examples/robot_arm.yaml"
    assert client.create(path).step(2).hash == frames("run", path, "--steps", 2)[-1]["hash"]
    cup = {"fixed": True, "shape": {"mesh": {"file": ROOT / "examples/meshes/cup.stl"}}}
    assert client.check({"bodies": [cup]}).groups[0].count == 1
    with pytest.raises(orrery.SceneError, match="no.obj"):
        client.create({"bodies": [{"shape": {"mesh": {"file": "no.obj"}}}]})


def test_errors_are_typed(client):
    session, water = client.create(FALL), json.loads(SCENE)
    for kind, text, call in [
        (orrery.SceneError, r"^gravty: unknown field. Did you mean", lambda: client.create({"gravty": 1})),
        (
            orrery.SceneError,
            r"^gravity\[2\]: must be a finite",
            lambda: client.create({"gravity": [0, 0, np.nan]}),
        ),
        (orrery.SceneError, r"^overrides: dt", lambda: client.create(FALL, {"dt": -1})),
        (orrery.InvalidInput, "cannot be read", lambda: client.create("none.yaml")),
        (
            orrery.InvalidInput,
            r"commands\[0\].push_body.forse: unknown",
            lambda: session.step(1, {"push_body": {"forse": 1}}),
        ),
        (orrery.InvalidInput, r"push_body.force", lambda: session.step(1, {"push_body": {"force": "up"}})),
        (orrery.InvalidInput, "whole number", lambda: session.step(1.5)),
        (orrery.InvalidInput, "cut short", lambda: client.restore(session.snapshot()[:-9])),
        (orrery.LimitExceeded, "--max-memory", lambda: client.create(water, {"liquids[0].spacing": 5e-4})),
        (orrery.WrongState, "expected_step", lambda: session.step(expected_step=7)),
        (orrery.SessionNotFound, "", lambda: client.session("0" * 32)),
        (
            orrery.ServerUnavailable,
            "cannot reach",
            lambda: orrery.connect(f"unix:{os.environ['TMPDIR']}/none", timeout=0),
        ),
        (orrery.InvalidInput, "--threads", lambda: orrery.local(threads=0)),
    ]:
        with pytest.raises(kind, match=text or None):
            call()
    assert session.info().step == 0
    with pytest.warns(orrery.SceneWarning, match="outside"):
        client.create(water, {"liquids[0].fill[0].box.max": [0.1, 1, 0.1]})


def typed(error):
    error = pickle.loads(pickle.dumps(error))
    return type(error), error.reason, error.limit, error.step, error.groups


def typed_error_of(call):
    with pytest.raises(orrery.OrreryError) as caught:
        call()
    return typed(caught.value)


def test_an_error_has_its_reason_limit_step_and_groups(client):
    session = client.create(FALL)
    session.step(2)
    assert typed_error_of(lambda: session.step(-1)) == (orrery.InvalidInput, "BAD_INPUT", None, None, ())
    assert typed_error_of(lambda: client.session("0" * 32))[:2] == (orrery.SessionNotFound, "NO_SESSION")

    # It blows up at t = 1 s.
    variable = {"name": "u", "initial": "1", "rate": "u^2"}
    doomed = client.create({"dt": 0.3, "equations": [{"name": "s", "variables": [variable]}]})
    kind, reason, _, step, groups = typed_error_of(lambda: doomed.step(9))
    assert (kind, reason, step, groups) == (orrery.SimulationFailed, "SIMULATION_FAILED", 4, ("s",))
    client.close()
    assert typed_error_of(session.step) == (orrery.ServerUnavailable, None, None, None, ())


def test_a_request_with_an_id_is_carried_out_once(client):
    session = client.create(FALL)
    push = {"push_body": {"body": "ball", "impulse": [4, 0, 0]}}
    first, again = (session.step(2, push, request_id="push") for _ in range(2))
    assert (first.repeated, again.repeated, again.hash) == (False, True, first.hash)

    session.reset(request_id="reset")
    session.step(3)
    session.reset(request_id="reset")
    assert session.info().step == 3

    batch = session.fork_many(2)
    first, again = (batch.step(1, push, request_id="all", summaries=True) for _ in range(2))
    assert (first.repeated, again.repeated, again.hashes) == ([], [0, 1], first.hashes)


def test_refusals_are_typed_also_in_a_batch(client):
    session = client.create(FALL)
    session.step(2)
    unexpected = (orrery.WrongState, "UNEXPECTED_STEP", None, 2, ())
    assert typed_error_of(lambda: session.step(expected_step=7)) == unexpected
    assert typed(orrery.Batch([session]).step(own={0: {"expected_step": 7}}).errors[0]) == unexpected
    too_large = typed_error_of(lambda: client.create("scene.json", {"liquids[0].spacing": 5e-4}))
    assert too_large[:3] == (orrery.LimitExceeded, "OVER_LIMIT", "MEMORY")


def test_a_limit_in_mid_step_is_a_failed_simulation():
    stiff = {"name": "s", "coordinates": [{"name": "x", "initial": "1", "force": "-1e14 * x"}]}
    with orrery.local(max_substeps=100) as client:
        error = typed_error_of(client.create({"equations": [stiff]}).step)
    assert error == (orrery.SimulationFailed, "SIMULATION_FAILED", "SUBSTEPS", 1, ("s",))


def test_a_request_over_the_servers_limit_goes_in_parts():
    with orrery.local(max_message_size="2KiB", max_upload_size="2MiB") as client:
        row = [{"shape": {"sphere": {"radius": 0.1}}, "position": [x, 0, 0]} for x in range(300)]
        session = client.create({"bodies": row})
        rays = [{"origin": [x, 0, 5], "direction": [0, 0, -1]} for x in range(300)]
        assert [hit.id for hit in session.step(0, rays=rays).hits] == list(range(300))
        scene = session.scene()
        copies = [session, client.restore(session.snapshot()), client.create(scene)]
        assert len({copy.step(2).hash for copy in copies}) == 1
        scene.name = "x" * (3 << 20)
        assert typed_error_of(lambda: client.create(scene))[:3] == (
            orrery.LimitExceeded,
            "OVER_LIMIT",
            "UPLOAD_SIZE",
        )


def test_a_failed_session_can_be_reset(client):
    session = client.create(
        {"dt": 0.5, "equations": [{"name": "s", "variables": [{"name": "u", "initial": "1", "rate": "u^2"}]}]}
    )
    with pytest.raises(orrery.SimulationFailed, match="step"):
        list(session.run(100))
    session.reset()
    assert session.step(1, {"set": {"group": "s", "name": "u", "values": 0}})["s"]["u"] == 0


def test_tokens_play_and_watching():
    Path("tokens").write_text("secret")
    with (
        orrery.local(token_file="tokens") as stranger,
        orrery.connect(stranger.address, token="secret") as owner,
    ):
        with pytest.raises(orrery.AccessDenied):
            orrery.connect(stranger.address)
        session = owner.create(FALL)
        with orrery.connect(owner.address, token=session.share()).session(session.id) as seen:
            session.play(0, steps=30)
            assert any(frame.step == 30 for frame in seen.watch())
            with pytest.raises(orrery.AccessDenied):
                seen.reset()
        assert len(owner.sessions()) == 1


def test_a_private_server_ends_with_its_last_session_or_its_process():
    session = orrery.local().create(FALL)
    gc.collect()
    assert session.step().step == 1
    del session
    gc.collect()
    assert os.listdir(os.environ["TMPDIR"]) == []
    script = "import orrery, os; client = orrery.local(); os.abort()"
    subprocess.run(
        [sys.executable, "-Bc", script], env={**os.environ, "PYTHONPATH": str(ROOT / "client/python")}
    )
    [folder] = Path(os.environ["TMPDIR"]).iterdir()
    eventually(lambda: not any(folder.iterdir()))


@pytest.mark.skipif(
    grpc.__version__.startswith("1.51.") and sys.version_info >= (3, 13),
    reason="Debian 13's gRPC never returns from a fork after a call",
)
def test_a_forked_process_is_told_to_spawn_and_does_not_hang(client):
    if (child := os.fork()) == 0:
        try:
            orrery.connect(client.address)
        except orrery.WrongState as error:
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore::orrery.SceneWarning")
def test_a_robot_file_is_a_scene_of_that_robot():
    arm = ROOT / "examples/robots/arm.urdf"
    with orrery.local() as client:
        expected = client.create({"robots": [{"file": arm, "hold": True}]}).step(3).hash
        assert client.check(arm).memory_bytes > 0
        assert client.create(arm, {"robots[0].hold": True}).step(3).hash == expected
        assert orrery.sweep(arm, {"robots[0].hold": [True]}, steps=3, client=client)["hash"][0] == expected
        portable = orrery.scenes.SceneText(arm, None)
        portable.make_portable()
        assert b'"joints"' in portable.content
