import json
import signal
import threading

import pytest
from conftest import SCENE
from served import Code, Server, error_info, errors, refusal
from waiting import eventually

BALL = {"gravity": [0, 0, 0], "point_masses": [{"name": "p", "points": [{"position": [0, 0, 0], "mass": 2}]}]}
KICK = [{"push": {"group": "p", "impulse": [2, 0, 0]}}]


def kicks(client, session):
    """Each adds 1 m/s."""
    array = client.step(session, 0, arrays=["velocity"]).groups["p"].arrays["velocity"]
    return memoryview(array.data).cast("d")[0]


@pytest.mark.parametrize(
    "fields",
    [{"expected_step": 0}, {"request_id": "a"}, {"request_id": "a", "steps": 3, "expected_step": 0}],
    ids=["expected_step", "request_id", "both"],
)
def test_a_retry_applies_its_commands_once_also_across_restarts(fields):
    with Server("--data-dir", "data") as server:
        client = server.client()
        session = client.create(BALL)
        first = client.Step(session_id=session, commands=KICK, **fields)
        assert not first.repeated and first.commands_step == 0
        for how in [None, signal.SIGKILL, signal.SIGTERM]:
            client = server.restart(how) if how else client
            again = client.Step(session_id=session, commands=KICK, **fields)
            assert again.repeated and again.frame == first.frame
            assert kicks(client, session) == 1


def test_requests_that_are_no_retries_all_count():
    other = [{"push": {"group": "p", "impulse": [4, 0, 0]}}]
    with Server() as server:
        client = server.client()
        session = client.create(BALL)
        for fields in [{}, {}, {"request_id": "a"}, {"request_id": "b"}, {"expected_step": 0}]:
            client.step(session, 0, commands=KICK, **fields)
        client.step(session, 0, commands=other, expected_step=0)
        client.step(session, 0, commands=KICK, expected_step=0)
        assert kicks(client, session) == 8
        client.ResetSession(session_id=session)
        client.step(session, 0, commands=KICK, expected_step=0)
        assert kicks(client, session) == 1


def test_a_request_that_was_refused_can_be_sent_again():
    with Server() as server:
        client = server.client()
        session = client.create(BALL)
        info = error_info(lambda: client.step(session, commands=KICK, request_id="a", expected_step=4))
        assert (info.reason, info.HasField("step"), info.step) == (
            errors.ERROR_REASON_UNEXPECTED_STEP,
            True,
            0,
        )
        assert not client.Step(session_id=session, commands=KICK, request_id="a").repeated
        assert refusal(lambda: client.step(session, request_id="x" * 129))[1].startswith("request_id:")


def test_a_retry_finishes_the_steps_that_a_cancelled_attempt_has_left():
    with Server() as server:
        client = server.client()
        session = client.create(json.loads(SCENE))
        request = {"session_id": session, "steps": 300, "request_id": "a"}
        answered = threading.Event()

        def requests():
            yield request
            answered.wait()

        attempt = client.Interact(requests())
        eventually(lambda: client.get(session).step > 0)
        attempt.cancel()
        answered.set()
        again = client.Step(**request)
        assert (again.repeated, again.frame.step) == (True, 300)


def test_batches_and_resets_are_retried_safely_too():
    with Server() as server:
        client = server.client()
        sessions = [client.create(BALL) for _ in range(3)]
        request = {"session_ids": sessions, "steps": 2, "commands": KICK, "request_id": "a"}
        client.StepMany(**{**request, "session_ids": sessions[:1]})
        own = [{"index": 2, "reset": True, "commands": KICK}]
        answers = [client.StepMany(**request, own=own) for _ in range(2)]
        assert [list(answer.repeated) for answer in answers] == [[0], [0, 1, 2]]
        assert list(answers[1].steps) == [2, 2, 2] and [kicks(client, s) for s in sessions] == [1, 1, 1]

        client.ResetSession(session_id=sessions[0], request_id="b")
        client.step(sessions[0], 5)
        assert client.ResetSession(session_id=sessions[0], request_id="b").session.step == 5


NEXT_CALLS = {
    "Step": lambda client, session: client.step(session),
    "Run": lambda client, session: list(client.Run(session_id=session, steps=1)),
    "Reset": lambda client, session: client.ResetSession(session_id=session),
    "Play": lambda client, session: client.Play(session_id=session, steps=0),
    "StepMany": lambda client, session: client.StepMany(session_ids=[session], steps=1).errors,
}


@pytest.mark.parametrize("name", NEXT_CALLS)
def test_a_call_that_overtakes_the_cancellation_of_a_run_waits_for_it(name):
    with Server() as server:
        client, other = server.client(), server.client()
        session = other.create()
        for delay in [0, 0.02] * 3:
            run = client.Run(session_id=session, steps=10**9)
            next(run)
            timer = threading.Timer(delay, run.cancel)
            timer.start()
            answer = NEXT_CALLS[name](other, session)
            assert name != "StepMany" or not answer
            timer.join()
            other.Pause(session_id=session)


def test_a_call_during_a_run_that_goes_on_is_still_refused():
    with Server() as server:
        client = server.client()
        session = client.create()
        run = client.Run(session_id=session, steps=10**9)
        next(run)
        assert error_info(lambda: client.step(session)).reason == errors.ERROR_REASON_SESSION_BUSY
        assert refusal(lambda: client.ResetSession(session_id=session))[0] == Code.FAILED_PRECONDITION
        run.cancel()
