from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import ROOT
from waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

FALL = {"dt": 0.01, "bodies": [{"name": "ball", "mass": 2, "shape": {"sphere": {"radius": 0.1}}}]}
SQUARE = {
    "dt": 0.1,
    "equations": [{"name": "s", "variables": [{"name": "u", "initial": "0", "rate": "u^2"}]}],
}


@pytest.fixture
def client():
    with orrery.local(threads=3, max_memory="512MiB") as client:
        yield client


def test_each_session_gets_its_own_numbers_and_arrays_come_stacked(client):
    impulses = np.random.default_rng(0).normal(size=(100, 3))
    with client.create(FALL) as first, first.fork_many(100) as batch:
        frames = batch.step(
            10,
            {"push_body": {"body": "ball", "impulse": orrery.each(impulses)}},
            own={7: {"steps": 3}},
            summaries=True,
        )
        expected = impulses / 2 - [0, 0, 0.981]
        expected[7] = [0, 0, -9.81 * 0.03]
        assert frames["bodies"]["velocity"] == pytest.approx(expected[:, None])
        assert frames.diagnostics["bodies"]["momentum_x"] == pytest.approx(2 * expected[:, 0])
        assert frames.steps.tolist() == [3 if index == 7 else 10 for index in range(100)]
        assert (
            frames.hashes[5] == first.step(10, {"push_body": {"body": "ball", "impulse": impulses[5]}}).hash
        )
    assert (client.sessions(), client.info().memory_bytes) == ([], 0)


@pytest.mark.parametrize(
    "scene", sorted(ROOT.glob("tests/snapshots/scenes/*.yaml")), ids=lambda path: path.stem
)
def test_every_solver_has_the_same_bits_in_a_batch_and_after_resets(client, scene):
    lone = client.create(scene)
    hashes = [frame.hash for frame in lone.run(2)]
    kept, batch = lone.fork(), lone.fork_many(4)
    hashes += [frame.hash for frame in lone.run(3)][1:]
    frames, last = batch.step(3, summaries=True), lone.step(0)
    assert frames.hashes == [hashes[5]] * 4
    for name, arrays in frames.groups.items():
        for key, array in arrays.items():
            np.testing.assert_array_equal(array[3], last[name][key])
    own = {index: {"reset": True, "steps": index} for index in range(3)}
    assert batch.step(0, arrays=[], own=own, summaries=True).hashes == [*hashes[:3], hashes[5]]
    assert batch.step(0, arrays=[], own=own, reset_from=kept, summaries=True).hashes == hashes[2:]
    lone.reset(kept)
    assert lone.step(2).hash == hashes[4]


def test_what_goes_wrong_with_one_is_reported_for_it_alone(client):
    sessions = [*client.create(SQUARE).fork_many(6).sessions, client.create(FALL)]
    sessions[1].delete()
    sessions[2].play()
    own = {
        3: {"commands": {"set": {"group": "s", "name": "u", "values": 99}}},
        4: {"commands": {"set": {"group": "no"}}},
        5: {"expected_step": 1},
    }
    batch = orrery.Batch(sessions)
    frames = batch.step(5, own=own)
    kinds = [
        "SessionNotFound",
        "WrongState",
        "SimulationFailed",
        "InvalidInput",
        "WrongState",
        "InvalidInput",
    ]
    assert [(index, type(error).__name__) for index, error in frames.errors.items()] == list(
        enumerate(kinds, 1)
    )
    assert frames.steps.tolist() == [5] + [-1] * 6 and np.isnan(frames["s"]["u"][1:]).all()
    assert [session.info().step for session in sessions[4:]] == [0, 0, 0]
    assert batch.step(own={3: {"reset": True}}).steps[3] == 1
    with pytest.raises(orrery.InvalidInput, match="another scene"):
        sessions[0].reset(sessions[-1])
    assert sessions[0].step().step == 7


def test_a_bad_call_does_nothing(client):
    first = client.create(FALL)
    batch = first.fork_many(2)
    for text, call in [
        ("a row for each", lambda: batch.step(1, {"push_body": {"force": orrery.each([1, 2, 3])}})),
        ("no real number", lambda: batch.step(1, {"push_body": {"body": orrery.each([1, 2])}})),
        ("must have one", lambda: batch.step(1, {"drive_joint": {"effort": orrery.each(np.ones((2, 2)))}})),
        (r"own\[0\].index", lambda: batch.step(own={2: {}})),
        ("rows vary", lambda: batch.step(arrays="contact_normal")),
        ("twice", lambda: orrery.Batch(batch.sessions * 2).step()),
        ("copies", lambda: first.fork_many(0)),
        ("--max-memory", lambda: client.create("scene.json").fork_many(5000)),
    ]:
        with pytest.raises((orrery.InvalidInput, orrery.LimitExceeded), match=text):
            call()
    assert [session.step for session in client.sessions()] == [0] * 4


def test_batches_share_sessions_with_watchers_checkpoints_and_each_other():
    Path("tokens").write_text("ann\nbob")
    with orrery.local(threads=2, data_dir="data", checkpoint_interval="2ms", token_file="tokens") as server:
        ann, bob = (orrery.connect(server.address, token=token) for token in ["ann", "bob"])
        lone = ann.create(FALL)
        batch = lone.fork_many(20)
        assert len(list(Path("data").glob("*.snapshot"))) + len(list(Path("data").glob("*.previous"))) >= 21
        with ThreadPoolExecutor(5) as pool:
            watched = pool.submit(lambda: any(frame.step == 200 for frame in batch.sessions[3].watch()))
            assert not any(pool.map(lambda _: batch.step().errors, range(200))) and watched.result()
        assert set(batch.step(0, summaries=True).hashes) == {lone.step(200).hash}

        theirs = bob.create(FALL)
        batch.sessions[0].client, batch.sessions[0]._stub = bob, bob._stub
        assert list(orrery.Batch([theirs, batch.sessions[0]]).step().errors) == [1]
        with pytest.raises(orrery.SessionNotFound):
            theirs.reset(lone)


def test_a_session_can_be_deleted_in_the_middle_of_a_batch(client):
    batch = client.create(FALL).fork_many(2)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(batch.step, 10**9, own={0: {"steps": 1}})
        eventually(lambda: batch.sessions[1].info().step > 0)
        batch.sessions[1].delete()
        assert call.result().steps.tolist() == [1, -1]


def test_a_long_batch_lets_others_watch_and_save_but_not_step(client):
    batch = client.create(FALL).fork_many(1)
    [session] = batch.sessions
    with ThreadPoolExecutor() as pool:
        pool.submit(batch.step, 10**9)
        try:
            assert any(frame.step > 0 for frame in session.watch())
            assert client.restore(session.snapshot()).info().step > 0
            assert isinstance(batch.step().errors[0], orrery.WrongState)
        finally:
            session.delete()
