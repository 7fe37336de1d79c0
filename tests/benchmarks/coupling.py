"""What bodies and a fine mesh add to the large dam break. Usage: coupling.py BIN_FOLDER [ROUNDS [NAME...]]"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cli import new_server, orrery
from solver_scenes import example

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
DAM = example("dam_break_large")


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
    return (
        0.8 + 0.05 * np.sin(2 * np.pi * v),
        0.2 + radius * np.cos(2 * np.pi * u),
        0.17 + radius * np.sin(2 * np.pi * u),
    )


def riverbed(u, v):
    return 1.6 * u, 0.4 * v, 0.02 + 0.015 * np.sin(25 * u) * np.cos(9 * v)


def crowd(x, z):
    """Fifty boxes that float and fifty balls that sink, each 5 cm across."""
    repeat = {"counts": [5, 5, 2], "pitch": [0.075, 0.075, 0.15]}
    return [
        {"shape": {"box": {"size": [0.05] * 3}}, "position": [x, 0.05, z], "density": 500, "repeat": repeat},
        {
            "shape": {"sphere": {"radius": 0.025}},
            "position": [x, 0.05, z + 0.075],
            "density": 1500,
            "repeat": repeat,
        },
    ]


def race(entrants):
    """They take five steps each in turn, so that the machine's moods fall on all alike."""
    with new_server() as (address, _):
        scenes = [{**DAM, "bodies": bodies} for bodies in entrants.values()]
        sessions = [orrery("create", "-", "--server", address, scene=scene).strip() for scene in scenes]
        flags = ["--server", address, "--steps", 5, "--jsonl", "--arrays", "none"]
        turns = [[json.loads(orrery("step", s, *flags)) for s in sessions] for _ in range(DAM["steps"] // 5)]
    totals = [[frame["compute_seconds"] for frame in turn] for turn in turns]
    return np.diff(totals, axis=0, prepend=0), [frame["diagnostics"]["water"] for frame in turns[-1]]


def load_seconds(bodies):
    start = time.perf_counter()
    orrery("run", "-", "--quiet", "--steps", 0, scene={**DAM, "bodies": bodies})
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
    rounds = [race(entrants) for _ in range(ROUNDS)]
    best = np.min([seconds for seconds, _ in rounds], axis=0).sum(axis=0)
    print(f"The large dam break, each five steps the best of {ROUNDS}")
    for (name, bodies), seconds, water in zip(entrants.items(), best, rounds[0][1], strict=True):
        print(
            f"  {name:20} {seconds:6.2f} s, {seconds / best[0]:4.2f}x; {water['count']:.0f} particles, "
            f"{water['substeps']:.0f} substeps, {water['iterations']:.0f} iterations; "
            f"loads in {load_seconds(bodies):4.2f} s"
        )
