"""Kills, and a crowd of callers that stall and vanish."""

import multiprocessing
import random
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from served import BIN, SCENES, SWING, Client, Server, example
from waiting import eventually


def create(server, path):
    command = [BIN / "orrery", "create", path, "--server", server.address]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()


def kills(count=100):
    chance = random.Random(1)
    scenes = sorted(SCENES.glob("*.yaml"))
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--data-dir", folder, "--checkpoint-interval", "10ms") as server,
    ):
        sessions = [create(server, path) for path in scenes]
        seen = [{} for _ in sessions]
        promised = [0] * len(sessions)
        in_mid_checkpoint = 0

        def drive(client, index):
            try:
                for _ in range(8):
                    frame = client.step(sessions[index])
                    assert seen[index].setdefault(frame.step, frame.hash) == frame.hash
                    promised[index] = client.get(sessions[index]).checkpoint_step
                    time.sleep(0.01)
            except grpc.RpcError as error:
                assert error.code() == grpc.StatusCode.UNAVAILABLE, error

        client = server.client()
        for kill in range(count):
            with ThreadPoolExecutor(len(sessions)) as pool:
                drivers = [pool.submit(drive, client, index) for index in range(len(sessions))]
                time.sleep(chance.uniform(0, 0.15))
                # Every other kill waits for a checkpoint that is half written.
                end = time.monotonic() + 0.1
                while kill % 2 == 1 and time.monotonic() < end and not any(Path(folder).glob("*.part")):
                    pass
                server.stop(signal.SIGKILL)
                for driver in drivers:
                    driver.result()
            in_mid_checkpoint += any(Path(folder).glob("*.part"))
            server.start()
            client = server.client()
            listed = client.ListSessions().sessions
            assert [session.id for session in listed] == sessions
            for session, step in zip(listed, promised, strict=True):
                assert session.step == session.recovered_step >= step

        assert not server.log("checkpoint_unreadable") and not server.log("checkpoint_failed")
        with Server("--threads", 1) as steady:
            for path, session, hashes in zip(scenes, sessions, seen, strict=True):
                last = client.step(session)
                hashes[last.step] = last.hash
                frames = steady.client().Run(
                    session_id=create(steady, path), steps=max(hashes), arrays=["none"]
                )
                assert hashes.items() <= {part.frame.step: part.frame.hash for part in frames}.items(), path
        print(
            f"  {count} kills, {in_mid_checkpoint} in mid-checkpoint: none of {len(sessions)} sessions lost, "
            f"and all {sum(map(len, seen))} hashes are those of an uninterrupted run"
        )


def stall(address, watched, driven, ready):
    """Opens streams, reads one message of each, and waits to be killed."""
    client, forever = Client(address), threading.Event()

    def half_sent(request):
        yield request
        forever.wait()

    streams = [client.Watch(session_id=session) for session in watched]
    streams += [client.Run(session_id=session, steps=10**9) for session in driven]
    streams += [client.Interact(half_sent({"session_id": session})) for session in watched[:10]]
    for stream in streams:
        next(stream)
    for _ in range(5):
        threading.Thread(target=client.RestoreSnapshot, args=[half_sent({"data": "AAAA" * 10000})]).start()
    ready.set()
    forever.wait()


def crowd_once(server):
    client = server.client()
    water = {**example("dam_break.json"), "dt": 0.001}
    water["liquids"][0]["spacing"] *= 2
    with ThreadPoolExecutor(8) as pool:
        sessions = list(pool.map(lambda i: client.create(water if i < 20 else SWING), range(1000)))

    # Of the 200 streams, half are read, and half are a process's that stalls and is killed.
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    staller = context.Process(target=stall, args=(server.address, sessions[100:165], sessions[:20], ready))
    staller.start()
    streams = [client.Watch(session_id=session) for session in sessions[100:200]]
    assert ready.wait(60)

    def follow(stream):
        return next(part.frame.step for part in stream if part.frame.step == 30)

    with ThreadPoolExecutor(100) as readers, ThreadPoolExecutor(16) as pool:
        followed = [readers.submit(follow, stream) for stream in streams]
        for _ in range(3):
            hashes = set(pool.map(lambda session: client.step(session, 10).hash, sessions[20:]))
            assert len(hashes) == 1
        assert {reader.result() for reader in followed} == {30}
    peak = server.status("VmRSS"), server.status("Threads")
    staller.kill()
    staller.join()
    for stream in streams:
        stream.cancel()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda session: client.DeleteSession(session_id=session), sessions))
    eventually(lambda: client.GetServerInfo().memory_bytes == 0, 20)
    client.channel.close()
    return peak


def own_threads(server):
    """gRPC may keep one more for its timers."""
    return sum(
        path.read_text() == "orrery-server\n"
        for path in Path(f"/proc/{server.process.pid}/task").glob("*/comm")
    )


def crowd():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--data-dir", folder, "--checkpoint-interval", "1s") as server,
    ):
        client = server.client()
        client.DeleteSession(session_id=client.create())
        time.sleep(7)
        memory, threads = server.status("VmRSS"), server.status("Threads")
        print(f"  at the start: {memory / 1024:.1f} MiB, {threads} threads")
        after, own = [], own_threads(server)
        for _ in range(3):
            peak = crowd_once(server)
            eventually(lambda: server.status("Threads") <= threads + 2 and own_threads(server) <= own, 60)
            time.sleep(2)
            after.append(server.status("VmRSS"))
            print(
                f"  1,000 sessions and 200 streams: {peak[0] / 1024:.0f} MiB, {peak[1]} threads; "
                f"then {after[-1] / 1024:.1f} MiB, {server.status('Threads')} threads"
            )
        assert max(after) < memory + 16 * 1024 and after[-1] < after[0] + 4 * 1024
        assert [path.name for path in Path(folder).iterdir()] == ["lock"]
