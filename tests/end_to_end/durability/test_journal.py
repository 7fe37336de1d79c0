import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROOT, SCENE
from crashes import assign, kill_repeatedly
from served import Code, Server, api, error_info, errors, refusal
from waiting import eventually

WATER = json.loads(SCENE)
NEVER = ("--data-dir", "data", "--checkpoint-interval", "never")
BOXES = {
    "ground": {},
    "bodies": [{"name": "a", "shape": {"box": {"size": [1, 1, 1]}}, "position": [0, 0, 2]}],
}
ADD = [{"add_body": {"name": "b", "shape": {"sphere": {"radius": 0.2}}, "position": [3, 0, 1]}}]


def segments():
    return sorted(Path("data/journal").glob("*.segment"))


def limit_files(server, size):
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, -1))


def test_kills_under_mixed_calls_lose_nothing_that_was_shown():
    counts = kill_repeatedly(12, seed=2)
    assert counts["replays"] > 0 and counts["hashes"] > 50


@pytest.mark.parametrize("flags", [(), ("--sync-replies",)])
def test_steps_commands_and_resets_outlive_a_kill_at_once(flags):
    with Server(*NEVER, *flags) as server:
        client = server.client()
        water, boxes, kept, reset = (client.create(scene) for scene in [WATER, BOXES, WATER, WATER])
        client.step(kept, 4)
        client.step(reset, 9)
        client.ResetSession(session_id=reset, from_session_id=kept)
        client.step(kept, 1)
        shown = {
            water: client.step(water, 10),
            boxes: client.step(boxes, 0, commands=ADD),
            reset: client.step(reset, 2),
        }
        layout = client.get(boxes).layout

        client = server.restart(signal.SIGKILL)
        assert client.get(boxes).layout == layout
        for session, frame in shown.items():
            described = client.get(session)
            assert (described.step, described.recovered_step) == (frame.step, frame.step)
            assert client.step(session, 0) == frame
            assert not client.get(session).recovery_warning


def test_a_reset_to_a_large_state_outlives_a_kill_and_its_source():
    large = {
        "equations": [
            {"name": "s", "copies": 300_000, "variables": [{"name": "x", "initial": "i", "rate": "1"}]}
        ]
    }
    with Server(*NEVER) as server:
        client = server.client()
        source, session = client.create(large), client.create(large)
        frame = client.step(source, 2)
        client.ResetSession(session_id=session, from_session_id=source)
        client.DeleteSession(session_id=source)
        assert server.restart(signal.SIGKILL).step(session, 0).hash == frame.hash


def test_the_server_answers_while_it_replays_and_a_stop_meanwhile_loses_nothing():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create(WATER)
        frame = client.step(session, 1500)
        for how in [signal.SIGKILL, signal.SIGTERM]:
            described = server.restart(how).get(session)
            assert described.HasField("replayed_step") and described.replayed_step < described.step == 1500
        client = server.client()
        eventually(lambda: client.get(session).checkpoint_step == 1500)
        assert not client.get(session).HasField("replayed_step")
        assert client.step(session, 0).hash == frame.hash
        eventually(lambda: not segments())


def test_checkpoints_bound_the_journal_whatever_their_interval():
    scene = {"equations": [{"name": "s", "copies": 2000, "variables": [{"name": "x", "rate": "1"}]}]}
    with Server(*NEVER, "--max-memory", "8MiB") as server:
        client = server.client()
        session = client.create(scene)
        for _ in range(80):
            client.step(session, commands=[assign("s", "x", [0.5] * 2000)])
        eventually(lambda: client.get(session).checkpoint_step > 0)


def test_a_torn_last_record_is_dropped():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create()
        frames = [client.step(session, commands=[assign("s", "k", [k])]) for k in (1, 2, 3)]
        server.stop(signal.SIGKILL)
        [segment] = segments()
        os.truncate(segment, len(segment.read_bytes().rstrip(b"\0")) - 5)
        server.start()
        assert server.client().step(session, 0) == frames[1]


def test_callers_are_told_of_a_hole_in_the_journal_until_a_reset():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create()
        frames = [
            client.step(session, commands=[assign("s", "k", [k])], request_id=f"try {k}") for k in (1, 2, 3)
        ]
        old, new = (
            client.ShareSession(session_id=session, renew=renew).watch_token for renew in (False, True)
        )
        server.stop(signal.SIGKILL)
        [segment] = segments()
        segment.write_bytes(segment.read_bytes().replace(b"try 2", b"try ?"))

        server.start()
        client = server.client()
        frame = client.step(session, 0)
        assert frame.hash == frames[0].hash and "after step 1 may have been lost" in frame.recovery_warning
        assert refusal(lambda: server.client(old).get(session))[0] == Code.UNAUTHENTICATED
        assert server.client(new).get(session).recovery_warning == frame.recovery_warning

        later = client.step(session, 4)
        client = server.restart(signal.SIGKILL)
        assert client.step(session, 0) == later
        client.ResetSession(session_id=session)
        assert not server.restart(signal.SIGKILL).get(session).recovery_warning


def test_callers_are_told_of_a_replay_on_another_simd_target():
    with Server(*NEVER) as server:
        client = server.client()
        info = client.GetServerInfo()
        other = next(target for target in info.simd_targets if target != info.simd_target)
        stepped, untouched = client.create(WATER), client.create(WATER)
        client.step(stepped, 3)
        client = server.restart(signal.SIGKILL, *NEVER, "--simd", other)
        warning = client.get(stepped).recovery_warning
        assert f"--simd {info.simd_target}" in warning and f"--simd {other}" in warning
        frame = client.step(stepped)
        assert (frame.step, frame.recovery_warning) == (4, warning)
        assert list(client.StepMany(session_ids=[untouched, stepped]).recovery_warnings) == [1]
        assert server.restart().get(stepped).recovery_warning == warning


def test_a_replay_that_meets_a_limit_keeps_its_journal_for_a_better_start():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create({**BOXES, "dt": 0.01})
        crowd = {"shape": {"sphere": {"radius": 0.1}}}
        many = [{"add_body": {**crowd, "position": [i % 60, i // 60, 9]}} for i in range(3000)]
        frame = client.step(session, commands=many)
        client = server.restart(signal.SIGKILL, *NEVER, "--max-memory", "512KiB")
        info = error_info(lambda: client.step(session))
        assert (info.reason, info.limit) == (errors.ERROR_REASON_SIMULATION_FAILED, errors.LIMIT_MEMORY)
        assert server.restart(signal.SIGTERM, *NEVER).step(session, 0) == frame


def test_a_failed_session_comes_back_at_its_last_whole_step():
    scene = {
        "dt": 0.1,
        "equations": [{"name": "s", "variables": [{"name": "x", "initial": "1", "rate": "x^2"}]}],
    }
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create(scene)
        frame = client.step(session, 5)
        info = error_info(lambda: client.step(session, 100))
        assert (info.reason, list(info.groups)) == (errors.ERROR_REASON_SIMULATION_FAILED, ["s"])
        assert client.get(session).failure_info == info
        assert server.restart().step(session, 0).step == info.step - 1 >= frame.step


def test_on_a_full_disk_changes_are_refused_and_nothing_else():
    with Server(*NEVER) as server:
        client = server.client()
        session, doomed = client.create(), client.create()
        frame = client.step(session, 3)
        client = server.restart()
        limit_files(server, 0)
        for call in [
            lambda: client.step(session),
            lambda: client.step(session, 0, commands=[assign("s", "x", [2])]),
            lambda: client.Run(session_id=session, steps=2),
            lambda: client.ResetSession(session_id=session),
            lambda: client.Play(session_id=session),
            lambda: client.KeepSession(session_id=session, keep_seconds=5),
            lambda: client.ShareSession(session_id=session, renew=True),
            lambda: client.ForkSession(session_id=session, copies=3),
            client.create,
        ]:
            info = error_info(call)
            assert (info.reason, info.limit) == (errors.ERROR_REASON_NOT_KEPT, errors.LIMIT_DISK)
        assert (
            client.StepMany(session_ids=[session], steps=1).errors[0].code == Code.RESOURCE_EXHAUSTED.value[0]
        )
        assert client.step(session, 0) == frame
        client.DeleteSession(session_id=doomed)
        assert client.ids() == [session] and client.GetServerInfo().sessions == 1

        limit_files(server, -1)
        frame = client.step(session)
        assert server.restart(signal.SIGKILL).step(session, 0) == frame


def test_a_stop_that_could_not_keep_a_change_says_so_and_fails():
    with Server(*NEVER, stderr=subprocess.PIPE) as server:
        client = server.client()
        session = client.create()
        client.step(session)
        # The room that the journal has set aside is of no use under this limit, as on a disk that breaks.
        limit_files(server, 0)
        assert error_info(lambda: client.step(session)).reason == errors.ERROR_REASON_NOT_KEPT
        server.process.terminate()
        log = server.process.communicate()[1]
        assert server.process.returncode == 5
        assert f'"session_not_kept","session":"{session}"' in log and "1 session were not kept" in log
        server.start()
        assert server.client().get(session).step == 1


def test_a_stop_with_no_time_for_checkpoints_loses_nothing():
    with Server(*NEVER, "--stop-timeout", "0s") as server:
        client = server.client()
        sessions = list(client.ForkSession(session_id=client.create(), copies=300).session_ids)
        shown = client.StepMany(session_ids=sessions, steps=7, summaries=True).summaries
        assert server.restart().StepMany(session_ids=sessions, summaries=True).summaries == shown


def test_a_data_directory_of_format_1_opens_whole_and_goes_on():
    source = ROOT / "tests/snapshots/v1/data_dir"
    shutil.copytree(source, "data")
    expected = json.loads(source.with_suffix(".json").read_text())
    with Server(*NEVER) as server:
        client = server.client()
        assert client.ids() == [entry["id"] for entry in expected]
        for entry in expected:
            session = server.client(entry["watch_token"]).get(entry["id"])
            assert (session.step, session.keep_seconds) == (entry["step"], entry["keep_seconds"])
            assert not session.recovery_warning
            client.KeepSession(session_id=entry["id"], keep_seconds=7)
        shown = [client.step(entry["id"], 2) for entry in expected]
        for how in [signal.SIGKILL, signal.SIGTERM]:
            client = server.restart(how)
            assert [client.step(entry["id"], 0) for entry in expected] == shown
            assert [server.client(e["watch_token"]).get(e["id"]).keep_seconds for e in expected] == [7] * len(
                shown
            )


@pytest.mark.parametrize("how", ["snapshot", "fork", "checkpoint"])
def test_a_state_that_has_diverged_fails_its_session_when_it_is_saved(how):
    speck = {"point_masses": [{"name": "p", "points": [{"position": [0, 0, 0], "mass": 1e-12}]}]}
    with Server(
        "--data-dir", "data", "--checkpoint-interval", "5ms" if how == "checkpoint" else "never"
    ) as server:
        client = server.client()
        session = client.create(speck)
        client.step(session, 3)
        refusal(
            lambda: client.step(session, 0, commands=[{"push": {"group": "p", "impulse": [1e300, 0, 0]}}])
        )
        if how != "checkpoint":
            save = client.SaveSnapshot if how == "snapshot" else client.ForkSession
            assert error_info(lambda: save(session_id=session)).step == 3
        eventually(lambda: client.get(session).state == api.SESSION_STATE_FAILED)
        assert client.get(session).failure_info.step == client.get(session).step == 3
        assert client.ResetSession(session_id=session).session.step == 0


def test_a_batch_waits_for_the_bodies_that_a_replay_adds():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create({**BOXES, "rigid": {"sleep": False}})
        client.step(session, 20_000)
        request = {"session_ids": [session], "arrays": ["position"]}
        client.step(session, 0, commands=ADD)
        shown = client.StepMany(**request)
        assert server.restart(signal.SIGKILL).StepMany(**request) == shown


def test_an_ended_token_stays_so_when_the_newest_checkpoint_is_damaged():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create()
        old, new = (client.ShareSession(session_id=session, renew=r).watch_token for r in (False, True))
        client.KeepSession(session_id=session, keep_seconds=99)
        server.stop()
        os.truncate(f"data/{session}.snapshot", 100)
        server.start()
        assert server.client(new).get(session).keep_seconds == 99
        assert refusal(lambda: server.client(old).get(session))[0] == Code.UNAUTHENTICATED


def test_a_session_that_was_shown_to_be_gone_stays_gone_though_its_files_were_left():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create()
        # Nothing can unlink this, so the removal stops before the checkpoint, as a kill could stop it.
        Path(f"data/{session}.previous").mkdir()
        assert (
            error_info(lambda: client.DeleteSession(session_id=session)).reason
            == errors.ERROR_REASON_NOT_KEPT
        )
        assert client.ids() == []
        Path(f"data/{session}.previous").rmdir()
        assert server.restart(signal.SIGKILL).ids() == []
        eventually(lambda: not list(Path("data").glob(f"{session}*")))


def test_a_moment_with_no_file_descriptors_does_no_lasting_harm():
    with Server(*NEVER) as server:
        client = server.client()
        session = client.create()
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        client.step(session)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        time.sleep(0.4)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
        assert client.step(session).step == 2


def test_commands_whose_contacts_do_not_fit_are_not_acknowledged_and_leave_no_trace():
    heap = {"shape": {"sphere": {"radius": 1}}, "repeat": {"counts": [400, 1, 1], "pitch": [0.001, 0, 0]}}
    with Server(*NEVER, "--max-memory", "4MiB") as server:
        client = server.client()
        session = client.create(BOXES)
        frame = client.step(session, 2)
        info = error_info(lambda: client.step(session, 0, commands=[{"add_body": heap}]))
        assert (info.reason, info.limit) == (errors.ERROR_REASON_SIMULATION_FAILED, errors.LIMIT_MEMORY)
        assert server.restart().step(session, 0) == frame
