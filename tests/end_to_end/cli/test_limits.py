import json
from pathlib import Path

import pytest
from conftest import SCENE, orrery
from served import SWING, Code, Server, example, refusal
from waiting import eventually

WATER = json.loads(SCENE)


def assert_over(flag, call):
    code, text = refusal(call)
    assert (code, flag in text) == (Code.RESOURCE_EXHAUSTED, True), text


def shared(*flags):
    Path("tokens").write_text("a\nb\n")
    return Server("--token-file", "tokens", *flags)


@pytest.mark.parametrize("whose", ["", "tenant-"])
@pytest.mark.parametrize(("what", "most"), [("sessions", "2"), ("memory", "70MiB")])
def test_sessions_and_their_memory(whose, what, most):
    flag, scene = f"--max-{whose}{what}", example("dam_break_large.json")
    with shared(flag, most) as server:
        client = server.client("a")
        session = client.create(scene)
        saved = client.save(session)
        assert_over(flag, lambda: [client.create(scene) for _ in range(3)])
        assert_over(flag, lambda: client.ForkSession(session_id=session))
        assert_over(flag, lambda: client.restore(saved))
        assert client.save(session) == saved
        assert (refusal(lambda: server.client("b").create(scene))[0] == Code.OK) == bool(whose)
        client.DeleteSession(session_id=session)
        client.restore(saved)


@pytest.mark.parametrize("flag", ["--max-streams", "--max-tenant-streams"])
def test_streams(flag):
    with shared(flag, 1) as server:
        client = server.client("a")
        session = client.create()
        stream = client.Watch(session_id=session)
        next(stream)
        for name in ["Run", "Watch", "SaveSnapshot"]:
            assert_over(flag, lambda name=name: getattr(client, name)(session_id=session))
        assert_over(flag, client.Interact)
        assert_over(flag, client.RestoreSnapshot)
        assert client.step(session).step == 1
        assert (refusal(server.client("b").Interact)[0] == Code.OK) == ("tenant" in flag)
        stream.cancel()
        eventually(lambda: refusal(client.Interact)[0] == Code.OK)


def test_the_sizes_of_messages_and_snapshots():
    orrery("run", "scene.json", "--save", "water.snapshot")
    with Server("--max-message-size", "2KiB", "--max-snapshot-size", "6KiB") as server:
        client = server.client()
        assert_over("--max-message-size", lambda: client.create({**SWING, "name": "x" * 3000}))
        assert_over("--max-snapshot-size", lambda: client.save(client.create(WATER)))
        assert (
            "--max-snapshot-size"
            in orrery("create", "water.snapshot", "--server", server.address, code=2).stderr
        )
        client.restore(client.save(client.create()))
        client.ForkSession(session_id=client.create(WATER))


FAST = {"name": "s", "coordinates": [{"name": "x", "initial": "1", "force": "-1e14 * x"}]}
TAP = {"disc": {"radius": 0.02}, "position": [0.1, 0.02, 0.15], "speed": 3000, "start": 0.015}
SUBSTEPS = {
    "planned": {**WATER, "dt": 10},
    "asked": {"equations": [{**FAST, "integrator": {"method": "rk4", "substeps": 101}}]},
    "adaptive": {"equations": [FAST]},
    "bodies": {"dt": 1, "bodies": [{"shape": {"sphere": {"radius": 0.01}}}]},
    "later": {**WATER, "liquids": [{**WATER["liquids"][0], "emitters": [TAP]}]},
}


@pytest.mark.parametrize("name", SUBSTEPS)
def test_substeps(name):
    with Server("--max-substeps", 100) as server:
        assert_over("--max-substeps", lambda: server.client().step(server.client().create(SUBSTEPS[name]), 3))
        assert server.client().GetServerInfo().limits.max_substeps == 100
