"""The Python client beside bare gRPC, and what a liquid's surface costs. Usage: clients.py BIN"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]

sys.path += [str(ROOT / "tests/support"), str(ROOT / "client/python")]

import grpc  # noqa: E402
import orrery  # noqa: E402
from meshes import volume  # noqa: E402
from orrery.api import v1  # noqa: E402

BIN = Path(sys.argv[1])


def best(contenders, rounds):
    """They run in turn."""
    seconds = np.zeros((rounds, len(contenders)))
    for turn, index in np.ndindex(seconds.shape):
        start = time.perf_counter()
        contenders[index]()
        seconds[turn, index] = time.perf_counter() - start
    return seconds.min(axis=0)


def bare(channel, kind, name):
    """As generated stubs make it."""
    request, response = getattr(v1, f"{name}Request"), getattr(v1, f"{name}Response")
    return getattr(channel, kind)(
        f"/orrery.v1.SimulationService/{name}", request.SerializeToString, response.FromString
    )


def steps(client, channel, count=1000):
    session, stub = client.create(ROOT / "examples/cart_pole.yaml"), bare(channel, "unary_unary", "Step")
    arrays, command = ["joint_position", "joint_speed"], {"drive_joint": {"joint": "rail", "effort": 0.0}}
    least = v1.StepRequest(session_id=session.id)
    calls = [
        lambda: stub(least),
        lambda: stub(v1.StepRequest(session_id=session.id, steps=1, arrays=arrays, commands=[command])),
        lambda: session.step(1, [command], arrays)["bodies"]["joint_position"],
    ]
    empty, same, ours = best([lambda call=call: [call() for _ in range(count)] for call in calls], 9) / count
    print(f"  a cart-pole's step, with a command and two arrays: {1e6 * ours:.0f} us")
    print(
        f"    {ours / same:.2f}x the same call by bare gRPC (aim: 1.5), "
        f"{ours / empty:.2f}x one that does nothing"
    )


def large_frames(client, channel, count=20):
    variables = [{"name": name, "initial": "i", "rate": "0"} for name in "xyz"]
    scene = {
        "equations": [
            {"copies": 1_000_000, "variables": variables, "integrator": {"method": "explicit_euler"}}
        ]
    }
    session, stub = client.create(scene), bare(channel, "unary_stream", "Run")
    theirs, ours = best(
        [
            lambda: sum(1 for _ in stub(v1.RunRequest(session_id=session.id, steps=count - 1))),
            lambda: sum(len(frame.groups) for frame in session.run(count - 1, arrays=list("xyz"))),
        ],
        7,
    )
    print(
        f"  frames of 24 MB as arrays: {24 * count / ours:.0f} MB/s, "
        f"{theirs / ours:.0%} of bare gRPC's rate (aim: 70%)"
    )


def surfaces():
    for name, spacing, steps in [("splash.yaml", 0.006, 30), ("dam_break_large.json", 0.01, 60)]:
        with tempfile.TemporaryDirectory() as folder:
            run, start = [BIN / "orrery", "run", "-q"], f"{folder}/snapshot"
            subprocess.run(
                [*run, ROOT / "examples" / name, "--steps", str(steps), "--save", start], check=True
            )
            export = [*run, start, "--steps", "0", "--out", f"{folder}/a.npz"]
            plain, meshed = best(
                [
                    lambda flags=flags, export=export: subprocess.run(export + flags, check=True)
                    for flags in ([], ["--surface"])
                ],
                3,
            )
            stored = np.load(f"{folder}/a.npz")
            particles, triangles = stored["water.id"].size, stored["water.surface_triangles"]
            error = volume(stored["water.surface_points"], triangles) / (particles * spacing**3) - 1
            print(
                f"  {name} at step {steps}: {particles:,} particles, {len(triangles):,} triangles, "
                f"{meshed - plain:.2f} s, volume {error:+.3%}"
            )


command = [BIN / "orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin", "--log-level", "off"]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    address = server.stdout.readline().split()[-1]
    with orrery.connect(address) as client, grpc.insecure_channel(address) as channel:
        print("Python, over TCP on loopback")
        steps(client, channel)
        large_frames(client, channel)
print("Surfaces")
surfaces()
