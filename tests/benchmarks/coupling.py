"""What bodies and a fine mesh add to the large dam break. Usage: coupling.py BIN_FOLDER [ROUNDS [NAME...]]"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cli import BIN, EXAMPLES, frames

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
DAM = json.loads((EXAMPLES / "dam_break_large.json").read_text())


def write_obj(path, place, rows=250, columns=200):
    """A grid of 100,000 triangles over the unit square, bent by place(u, v)."""
    u, v = np.meshgrid(np.linspace(0, 1, rows + 1), np.linspace(0, 1, columns + 1), indexing="ij")
    corner = np.arange(1, u.size + 1).reshape(u.shape)[:-1, :-1].ravel()
    with path.open("w") as file:
        np.savetxt(file, np.stack(place(u.ravel(), v.ravel()), axis=1), "v %.6f %.6f %.6f")
        np.savetxt(file, corner[:, None] + [0, columns + 1, columns + 2, 1], "f %d %d %d %d")
    return [{"shape": {"mesh": {"file": str(path)}}, "fixed": True}]


def ring(u, v):
    radius = 0.12 + 0.05 * np.cos(2 * np.pi * v)
    return 0.8 + 0.05 * np.sin(2 * np.pi * v), 0.2 + radius * np.cos(2 * np.pi * u), 0.17 + radius * np.sin(2 * np.pi * u)


def riverbed(u, v):
    return 1.6 * u, 0.4 * v, 0.02 + 0.015 * np.sin(25 * u) * np.cos(9 * v)


def crowd(x, z):
    """Fifty boxes that float and fifty balls that sink, each 5 cm across."""
    repeat = {"counts": [5, 5, 2], "pitch": [0.075, 0.075, 0.15]}
    return [
        {"shape": {"box": {"size": [0.05] * 3}}, "position": [x, 0.05, z], "density": 500, "repeat": repeat},
        {"shape": {"sphere": {"radius": 0.025}}, "position": [x, 0.05, z + 0.075], "density": 1500, "repeat": repeat},
    ]


def run(bodies):
    last = frames({**DAM, "bodies": bodies}, "--every", 1000, "--arrays", "none")[-1]
    water = last["diagnostics"]["water"]
    return last["compute_seconds"], water["substeps"], water["iterations"], water["count"]


def load_seconds(bodies):
    start = time.perf_counter()
    command = [BIN / "orrery", "run", "-", "--quiet", "--steps", "0"]
    subprocess.run(command, input=json.dumps({**DAM, "bodies": bodies}), text=True, check=True, capture_output=True)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as folder:
    entrants = {
        "alone": [],
        "bodies in its way": crowd(0.7, 0.03),
        "bodies in the water": crowd(0.05, 0.2),
        "bodies out of reach": [{**body, "fixed": True} for body in crowd(0.6, 0.74)],
        "ring": write_obj(Path(folder, "ring.obj"), ring),
        "riverbed": write_obj(Path(folder, "riverbed.obj"), riverbed),
    }
    entrants = {name: bodies for name, bodies in entrants.items() if name in (sys.argv[3:] or entrants)}
    rounds = [[run(bodies) for bodies in entrants.values()] for _ in range(ROUNDS)]
    best = [min(results) for results in zip(*rounds, strict=True)]
    print(f"The large dam break, best of {ROUNDS}")
    for (name, bodies), (seconds, substeps, passes, count) in zip(entrants.items(), best, strict=True):
        print(
            f"  {name:20} {seconds:6.2f} s, {seconds / best[0][0]:4.2f}x; {count:.0f} particles, "
            f"{substeps:.0f} substeps, {passes:.0f} iterations; loads in {load_seconds(bodies):4.2f} s"
        )
