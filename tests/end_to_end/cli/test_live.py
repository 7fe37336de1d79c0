import json
import time

import pytest
from conftest import SCENE, orrery
from served import Client, Code, Server, api, refusal
from waiting import eventually

SET = [{"set": {"group": "s", "name": "x", "values": [0.5]}}]


@pytest.fixture
def client(server):
    return Client(server)


def test_interact_answers_in_order_and_outlives_errors(client):
    session, twin = client.create(), client.create()
    requests = [
        {"session_id": session, "steps": 2},
        {"steps": -1},
        {"steps": 1, "commands": [{"add_body": {}}]},
        {"steps": 1, "expected_step": 0},
        {"session_id": "nobody"},
        {"session_id": session, "steps": 1, "commands": SET, "arrays": ["x"]},
        *[{"steps": 1}] * 300,
    ]
    answers = list(client.Interact(requests))
    assert [answer.error.code for answer in answers[:6]] == [0, 3, 3, 9, 5, 0]
    assert answers[5].commands_step == 2
    assert "x" in answers[5].frame.groups["s"].arrays
    assert [answer.frame.step for answer in answers[5:]] == list(range(3, 304))
    client.step(twin, 2)
    assert client.step(twin, 301, commands=SET).hash == answers[-1].frame.hash


def test_a_session_that_plays_takes_commands_between_steps(client):
    session, twin = client.create(), client.create()
    assert client.Play(session_id=session, speed=0).session.state == api.SESSION_STATE_PLAYING
    eventually(lambda: client.get(session).step > 10)
    assert refusal(lambda: client.step(session))[0] == Code.FAILED_PRECONDITION
    assert refusal(lambda: client.Run(session_id=session))[0] == Code.FAILED_PRECONDITION
    applied = client.Step(session_id=session, commands=SET).commands_step
    eventually(lambda: client.get(session).step > applied)
    paused = client.Pause(session_id=session).session
    assert paused.state == api.SESSION_STATE_IDLE
    client.step(twin, applied)
    assert client.step(twin, paused.step - applied, commands=SET).hash == client.step(session, 0).hash


def test_real_time_is_never_ahead_of_the_clock(client):
    session = client.create()
    start = time.monotonic()
    assert "playing" in orrery("play", session, "--speed", 0.5, "--steps", 20).stdout
    for frame in (part.frame for part in client.Watch(session_id=session)):
        assert frame.time <= 0.5 * (time.monotonic() - start) + 0.011
        if frame.step == 20:
            break
    assert "idle at step 20" in orrery("pause", session).stdout
    assert refusal(lambda: client.Play(session_id=session, speed="NaN"))[0] == Code.INVALID_ARGUMENT


def test_a_watcher_sees_a_command_that_takes_no_step(client):
    session = client.create()
    frames = (part.frame for part in client.Watch(session_id=session))
    before = next(frames).hash
    assert client.step(session, 0, commands=SET).hash == next(frames).hash != before


def test_a_session_can_be_saved_and_forked_while_it_plays():
    with Server() as server:
        client = server.client()
        session, steady = client.create(json.loads(SCENE)), client.create(json.loads(SCENE))
        client.Play(session_id=session, speed=0)
        eventually(lambda: client.get(session).step > 2)
        for copy in [client.restore(client.save(session)), client.ForkSession(session_id=session).session]:
            assert copy.state == api.SESSION_STATE_IDLE
            assert (
                client.step(copy.id).hash == client.step(steady, copy.step + 1 - client.get(steady).step).hash
            )
            eventually(lambda copy=copy: client.get(session).step > copy.step)
