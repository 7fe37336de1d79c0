"""The time and the memory of forks and resets of robots with meshes, beside one made of primitive shapes.

Usage: forks.py BIN [ROBOT.urdf...]
"""

import os
import sys
import time
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "client/python"))
os.environ["PATH"] = f"{sys.argv[1]}:{os.environ['PATH']}"

import orrery  # noqa: E402

COPIES = 1000


def least_microseconds(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * min(times)


def resident_bytes():
    """Of the private server, which is this process's only child."""
    [server] = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return int(Path(f"/proc/{server}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure(robot):
    scene = {"ground": {}, "robots": [{"file": str(robot), "position": [0, 0, 0.4], "fixed_base": False}]}
    with orrery.local(threads=1, max_sessions=10 * COPIES) as client:
        client.info()
        empty = resident_bytes()
        start = time.perf_counter()
        session = client.create(scene)
        create = 1e6 * (time.perf_counter() - start)
        session.step(30)
        one = resident_bytes()
        batch = session.fork_many(COPIES)
        each = (resident_bytes() - one) / COPIES
        fork = least_microseconds(lambda: session.fork_many(COPIES), 3) / COPIES
        resets = {i: {"reset": True} for i in range(COPIES)}
        reset = least_microseconds(lambda: batch.step(0, arrays=[], own=resets), 3) / COPIES
        calls = [least_microseconds(call, 200) for call in (session.fork, session.reset, session.pause)]
    figures = [create / 1e3, fork, reset, *calls, (one - empty) / 1024, each / 1024]
    print(f"{robot.stem:10}" + "".join(f"{figure:12.0f}" for figure in figures))


warnings.simplefilter("ignore", orrery.SceneWarning)
print("A fork and a reset among 1,000 in one call, whole calls from Python, and resident memory:")
HEADS = ["create ms", "fork µs", "reset µs", "fork() µs", "reset() µs", "pause() µs", "first KiB", "fork KiB"]
print(" " * 10 + "".join(f"{head:>12}" for head in HEADS))
for path in [ROOT / "examples/robots/arm.urdf", *map(Path, sys.argv[2:])]:
    measure(path)
