"""Kills, many sessions, and a crowd of callers that stall and vanish."""

import multiprocessing
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crashes import kill_repeatedly
from served import SWING, Client, Server, api, example
from waiting import eventually

LARGE_REPLIES = [("grpc.max_receive_message_length", -1)]
SUMMARIES = {"summaries": True, "max_reply_bytes": 2**30}


def kills(count=1000):
    counts = kill_repeatedly(count, seed=1)
    print(
        f"  {count:,} kills, {counts['in mid-checkpoint']} in mid-checkpoint, "
        f"and {counts['replays']:,} replays: none of {counts['calls']:,} calls lost or doubled, "
        f"and all {counts['hashes']:,} hashes are those of an uninterrupted run"
    )


def many_sessions(count=10_000):
    """What it takes to stop with them, to come back, and to delete them."""
    ball = {"ground": {}, "bodies": [{"shape": {"sphere": {"radius": 0.1}}, "position": [0, 0, 1]}]}
    with tempfile.TemporaryDirectory() as folder, Server("--data-dir", folder) as server:
        client = Client(server.address, options=LARGE_REPLIES)
        sessions = [client.create(ball)]
        sessions += client.ForkSession(session_id=sessions[0], copies=count - 1).session_ids
        for how in [signal.SIGTERM, signal.SIGKILL, signal.SIGTERM]:
            shown = [f.hash for f in client.StepMany(session_ids=sessions, steps=20, **SUMMARIES).summaries]
            start = time.perf_counter()
            server.stop(how)
            stopped = time.perf_counter()
            server.start()
            client = Client(server.address, options=LARGE_REPLIES)
            assert shown == [f.hash for f in client.StepMany(session_ids=sessions, **SUMMARIES).summaries]
            print(
                f"  {how.name} with {count:,} sessions: none lost; "
                f"stopped in {stopped - start:.1f} s (aim: 5), "
                f"and all were back in {time.perf_counter() - stopped:.1f} s"
            )
        eventually(lambda: {s.checkpoint_step for s in client.ListSessions().sessions} == {60})
        # The requests are serialised beforehand, or the client would take most of the time.
        requests = [api.DeleteSessionRequest(session_id=session).SerializeToString() for session in sessions]
        delete = client.channel.unary_unary("/orrery.v1.SimulationService/DeleteSession")
        start = time.perf_counter()
        for request in requests:
            delete(request)
        print(f"  deleting them one by one: {time.perf_counter() - start:.1f} s (aim: 5)")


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
        eventually(lambda: [path.name for path in Path(folder).rglob("*") if path.is_file()] == ["lock"])
