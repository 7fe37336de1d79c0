"""A cloth that swings from two corners, against Jolt. Usage: cloth.py BIN_FOLDER [ROUNDS]"""

import subprocess
import sys

import numpy as np
from cli import BIN, frames
from solver_scenes import cloth

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
POINTS, STEPS = 128, 60


def our_stretch():
    run = frames(cloth(POINTS, STEPS), "--arrays", "position")[1:]
    at = np.array([frame["groups"]["cloth0"]["position"] for frame in run]).reshape(-1, POINTS, POINTS, 3)
    lengths = [np.linalg.norm(np.diff(at, axis=axis), axis=3) for axis in (1, 2)]
    return np.mean([abs(length * (POINTS - 1) - 1).mean() for length in lengths])


def ours(threads, points=POINTS, steps=STEPS, self_collision=False):
    last = frames(
        cloth(points, steps, self_collision), "--threads", threads, "--every", 1000, "--arrays", "none"
    )[-1]
    return last["compute_seconds"] / last["step"], last["diagnostics"]["cloth0"]["substeps"] / last["step"]


def jolt(iterations):
    command = [BIN / "jolt_cloth", *map(str, (POINTS, STEPS, iterations, 1))]
    seconds, stretch = map(float, subprocess.check_output(command).split())
    return seconds / STEPS, stretch


stretch = our_stretch()
entrants = {
    "1 thread": lambda: ours(1),
    "2 threads": lambda: ours(2),
    "with self-collision": lambda: ours(1, self_collision=True),
    "ten times the points": lambda: ours(1, points=405, steps=6),
}
if (BIN / "jolt_cloth").exists():
    # Its stretch falls with the square of its iterations. They are rounded down, in its favour.
    iterations = 64
    for _ in range(2):
        iterations = int(iterations * (jolt(iterations)[1] / stretch) ** 0.5)
    entrants["Jolt"] = lambda: jolt(iterations)
else:
    print("Jolt is not installed, and is skipped")
rounds = [[run() for run in entrants.values()] for _ in range(ROUNDS)]
best = dict(zip(entrants, map(min, zip(*rounds, strict=True)), strict=True))
print(f"{POINTS} x {POINTS} points with a mean stretch of {stretch:.3%}, best of {ROUNDS}")
for name, (seconds, detail) in best.items():
    note = f"{iterations} iterations, stretch {detail:.3%}" if name == "Jolt" else f"{detail:.0f} substeps"
    ratio = seconds / best["1 thread"][0]
    print(f"  {name:21} {1000 * seconds:7.1f} ms a step, {ratio:5.2f}x the first; {note}")
