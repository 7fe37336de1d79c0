"""How a server shares its cores, and what its work costs."""

import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from served import BIN, ROOT, Server, example
from waiting import eventually


def dam(particles=96_000):
    scene = example("dam_break_large.json")
    scene["liquids"][0]["spacing"] *= (96_000 / particles) ** (1 / 3)
    return scene


def latency():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--data-dir", folder, "--checkpoint-interval", "5s") as server,
    ):
        client = server.client()
        large = [client.create(scene) for scene in [dam(), dam(), dam(1_020_000)]]
        for session in large:
            client.Play(session_id=session, speed=0)
        for name, scene in [
            ("a pendulum", example("pendulum.json")),
            ("a wrecking ball", example("wrecking_ball.json")),
            ("1,500 particles", {**dam(1500), "dt": 0.002}),
        ]:
            small, times = client.create(scene), []
            for _ in range(1000):
                start = time.perf_counter()
                client.step(small)
                times.append(1000 * (time.perf_counter() - start))
                time.sleep(0.01)
            median, high, worst = np.percentile(times, [50, 99, 100])
            print(
                f"  a Step of {name} beside three dam breaks: "
                f"median {median:.1f} ms, 99% {high:.1f} ms (aim: 50), worst {worst:.0f} ms"
            )


def fairness():
    with tempfile.NamedTemporaryFile("w") as tokens:
        print("one\nmany", file=tokens, flush=True)
        with Server("--token-file", tokens.name) as server:
            clients = [server.client("one"), server.client("many")]
            for client, count in zip(clients, [1, 12], strict=True):
                for session in [client.create(dam(12_000)) for _ in range(count)]:
                    client.Play(session_id=session, speed=0)

            def computed():
                return np.array(
                    [sum(c.step(session, 0).compute_seconds for session in c.ids()) for c in clients]
                )

            before = computed()
            time.sleep(10)
            one, many = computed() - before
            print(
                f"  a tenant with one session gets {one / (one + many):.0%} of the time, beside one with 12"
            )
            assert 0.4 < one / (one + many) < 0.6


def spectators(count=100, turns=12):
    with Server() as server:
        client, audience = server.client(), server.client()
        alone, watched = client.create(dam()), client.create(dam())
        streams = [audience.Watch(session_id=watched) for _ in range(count)]
        shown = [-1] * count
        frames = [0] * count

        def read(index):
            for part in streams[index]:
                if not part.frame.more:
                    shown[index] = part.frame.step
                    frames[index] += 1

        readers = [threading.Thread(target=read, args=[index]) for index in range(count)]
        for reader in readers:
            reader.start()
        # In turns, so that the machine's moods fall on both alike.
        wall, computing = np.zeros(2), np.zeros(2)
        for turn in range(turns):
            for index, session in enumerate([alone, watched]):
                eventually(lambda index=index, turn=turn: min(shown) == 8 * turn)
                start = time.perf_counter()
                computing[index] = client.step(session, 8).compute_seconds
                wall[index] += time.perf_counter() - start
        client.DeleteSession(session_id=watched)
        for reader in readers:
            reader.join()
        print(
            f"  {count} spectators of whole frames: "
            f"{computing[1] / computing[0]:.3f}x the computing (aim: 1.1), "
            f"{wall[1] / wall[0]:.3f}x the wall time; each saw {np.mean(frames):.0f} frames of {8 * turns}"
        )


def timed(*arguments):
    start = time.perf_counter()
    output = subprocess.check_output([BIN / "orrery", *arguments], text=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, output.strip()


def snapshots():
    block = example("mpm_block.json")
    block["mpm"]["cell_size"] *= (262_144 / 1_020_000) ** (1 / 3)
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        client, path, where = server.client(), Path(folder, "snapshot"), ["--server", server.address]
        for name, scene in [("liquid", dam(1_020_000)), ("MPM", block)]:
            session = client.create(scene)
            [group] = client.step(session, 3).groups.values()
            rounds = []
            for _ in range(3):
                made = [
                    timed("save", session, path, *where),
                    timed("create", path, *where),
                    timed("fork", session, *where),
                ]
                rounds.append([seconds for seconds, _ in made])
                for _, copy in made[1:]:
                    client.DeleteSession(session_id=copy)
            client.DeleteSession(session_id=session)
            save, restore, fork = np.median(rounds, axis=0)
            print(
                f"  {group.diagnostics['count']:,.0f} particles of {name}, "
                f"{path.stat().st_size / 1e6:.0f} MB: "
                f"to a file {save:.2f} s, from it {restore:.2f} s (aim: 1), a fork {fork:.2f} s"
            )


SIZED = {
    "liquid": ("dam_break_large.json", "liquids[0].spacing=0.006"),
    "MPM": ("mpm_block.json", "mpm.cell_size=0.008"),
    "grid fluid": ("smoke_plume.yaml", "grid_fluid.cells=[96,96,144]"),
    "cloth": ("flag.yaml", "cloths[0].rectangle.points=[250,250]", "dt=0.002"),
    "soft bodies": ("soft_toys.yaml", "soft_bodies[0].spacing=0.005", "dt=0.001"),
    "bodies": ("wrecking_ball.json", "bodies[0].repeat.counts=[40,40,10]"),
    "equations": ("lorenz.yaml", "equations[0].copies=2000000"),
}


def memory():
    """The estimate, against the server's peak while it streams."""
    for name, (file, *changes) in SIZED.items():
        with Server() as server:
            client = server.client()
            client.step(client.create())
            before, base = server.status("VmRSS"), client.GetServerInfo().memory_bytes
            flags = [flag for change in changes for flag in ("--set", change)]
            _, session = timed("create", ROOT / "examples" / file, *flags, "--server", server.address)
            estimate = client.get(session).memory_bytes
            for _ in client.Run(session_id=session, steps=3):
                pass
            counted, peak = (
                client.GetServerInfo().memory_bytes - base,
                1024 * (server.status("VmHWM") - before),
            )
            print(
                f"  {name:12} peak {peak / 2**20:4.0f} MiB; estimated {estimate / peak:.2f}x that "
                f"(aim: 0.7 to 1.3), and counted {counted / peak:.2f}x by the end"
            )
            assert 0.7 < estimate / peak < 1.3
