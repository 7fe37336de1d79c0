"""Sessions of one scene share a model, and nothing else."""

import orrery
import pytest
from conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

CUP = {"mesh": {"file": str(ROOT / "examples/meshes/cup.stl")}}
CUPS = {
    "ground": {},
    "bodies": [
        {"name": "cup", "shape": CUP, "position": [0, 0, 0.02], "angular_velocity": [1, 0, 0]},
        {"name": "ball", "shape": {"sphere": {"radius": 0.02}}, "position": [0, 0, 0.2]},
    ],
}
GUEST = {"add_body": {"name": "guest", "shape": {"box": {"size": [0.1, 0.1, 0.1]}}, "position": [1, 0, 1]}}


@pytest.fixture
def client():
    with orrery.local(threads=2) as client:
        yield client


def test_forks_count_their_model_once_and_the_last_gives_it_back(client):
    first = client.create(CUPS)
    whole = client.info().memory_bytes
    batch = first.fork_many(20)
    each = (client.info().memory_bytes - whole) / 20
    assert each < whole / 5
    restored, created = client.restore(first.snapshot()), client.create(CUPS)
    assert client.info().memory_bytes == pytest.approx(whole + 22 * each, rel=0.05)

    first.delete()
    assert client.info().memory_bytes == pytest.approx(whole + 21 * each, rel=0.05)
    for session in [restored, created, *batch.sessions]:
        session.delete()
    assert client.info().memory_bytes == 0


def test_what_one_session_does_leaves_the_others_and_the_model_as_they_were(client):
    first = client.create(CUPS)
    hashes = [first.step(steps).hash for steps in (0, 10, 10)]
    first.reset()
    assert [first.step(0).hash, first.step(10).hash] == hashes[:2]

    twin = first.fork()
    twin.step(3, [GUEST, {"remove_body": {"body": "cup"}}])
    assert list(twin.layout.groups[0].shapes.names) == ["ball", "guest"]
    assert list(twin.fork().layout.groups[0].shapes.names) == ["ball", "guest"]
    assert first.step(10).hash == hashes[2]
    twin.reset()
    assert list(twin.layout.groups[0].shapes.names) == ["cup", "ball"]
    assert twin.step(20).hash == client.create(CUPS).step(20).hash == hashes[2]


def test_a_layout_that_the_caller_knows_is_not_sent_again(client):
    session = client.create(CUPS)
    for call in ["ForkSession", "ResetSession"]:
        assert session._call(call).session.layout == session.layout
        assert not session._call(call, known_layout_version=1).session.HasField("layout")
    assert session.fork().layout == session.fork_many(2).sessions[1].layout == session.layout

    # Another caller changes the layout behind this one's back.
    client.session(session.id).step(0, [GUEST])
    assert "guest" in session.fork().layout.groups[0].shapes.names
