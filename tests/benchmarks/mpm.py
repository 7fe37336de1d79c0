"""The material point method against a textbook program. Usage: mpm.py BIN_FOLDER [ROUNDS [PART...]]"""

import itertools
import subprocess
import sys

from cli import BIN, frames, peak_bytes
from solver_scenes import MPM_MODELS, mpm_block

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5


def ours(scene, threads):
    last = frames(scene, "--threads", threads, "--every", 1000, "--arrays", "none")[-1]
    totals = last["diagnostics"]["block"]
    height = totals["potential_energy"] / totals["mass"] / 9.81
    return last["compute_seconds"], totals["substeps"], height, totals["count"]


def textbook(name):
    words = subprocess.check_output([BIN / "textbook_mpm", name, "0.01", "0.0004", "500"], text=True).split()
    return float(words[-1]), 500, float(words[-3]), int(words[2])


def contest(name):
    rounds = [(textbook(name), ours(mpm_block(name), 1), ours(mpm_block(name), 2)) for _ in range(ROUNDS)]
    theirs, one, two = map(min, zip(*rounds, strict=True))
    print(f"{name}, best of {ROUNDS}")
    for label, result, ratio in [
        ("textbook_mpm", theirs, ""),
        ("Orrery, 1 thread", one, f"{theirs[0] / one[0]:.2f}x the textbook"),
        ("Orrery, 2 threads", two, f"{one[0] / two[0]:.2f}x one thread"),
    ]:
        seconds, substeps, height, _ = result
        print(f"  {label:18} {seconds:6.2f} s  {substeps:.0f} substeps  mean height {height:.4f} m  {ratio}")


def size():
    scenes = [mpm_block("sand", cell_size, steps=4) for cell_size in (0.01, 0.32 / 69)]
    small, large = map(min, zip(*([ours(scene, 1) for scene in scenes] for _ in range(ROUNDS)), strict=True))
    empty = peak_bytes(mpm_block("sand", 0.25, steps=1))
    costs = [seconds / substeps / count for seconds, substeps, _, count in (small, large)]
    for scene, cost, (*_, count) in zip(scenes, costs, (small, large), strict=True):
        alone, streaming = (
            (peak_bytes(scene, "--jsonl", "--stride", *flags) - empty) / count
            for flags in ([1000], [1, "--every", 2])
        )
        print(
            f"{count:9,.0f} particles: {1e9 * cost:.1f} ns a particle and substep ({cost / costs[0]:.2f}x), "
            f"{alone:.0f} bytes a particle, or {streaming:.0f} while whole frames stream"
        )


def contact():
    """A block that rests on the floor, whole and cut into layers of different materials."""
    times = []
    for layers in (1, 2, 4, 8):
        cuts = [0.32 * i / layers for i in range(layers + 1)]
        scene = mpm_block("elastic", steps=10)
        block = scene["mpm"]["materials"][0]
        scene["mpm"]["materials"] = [
            {
                **block,
                "name": f"part{i}",
                "fill": [{"box": {"min": [0.1, 0.1, low], "max": [0.42, 0.42, high]}}],
            }
            for i, (low, high) in enumerate(itertools.pairwise(cuts))
        ]
        runs = (frames(scene, "--threads", 1, "--every", 1000, "--arrays", "none") for _ in range(ROUNDS))
        times.append(min(run[-1]["compute_seconds"] for run in runs))
        print(f"contact, {layers} layers: {times[-1]:.2f} s, {times[-1] / times[0]:.2f}x")


def press():
    """A steel bar under a press at 1 mm/s. Steps of 50 microseconds are too short to be implicit."""
    steel = {"youngs_modulus": 2.1e11, "yield_stress": 2.5e8}
    bar = {"box": {"min": [-0.005, -0.005, 0], "max": [0.005, 0.005, 0.02]}}
    scene = {
        "gravity": [0, 0, 0],
        "domain": {"min": [-0.01, -0.01, 0], "max": [0.01, 0.01, 0.03]},
        "mpm": {
            "cell_size": 0.0025,
            "materials": [{"name": "block", "density": 7850, "metal": steel, "fill": [bar]}],
        },
        "bodies": [
            {
                "friction": 0,
                "shape": {"box": {"size": [0.04, 0.04, 0.01]}},
                "path": {"position": ["0", "0", "0.025 - 0.001 * t"]},
            }
        ],
    }
    explicit = ours({**scene, "dt": 5e-5, "steps": 2000}, 1)[0]
    for dt in (1e-3, 0.01):
        seconds = min(ours({**scene, "dt": dt, "steps": round(0.1 / dt)}, 1)[0] for _ in range(ROUNDS))
        print(f"press, dt {dt}: {seconds:.3f} s, {explicit / seconds:.0f}x the explicit {explicit:.1f} s")


OTHERS = {"size": size, "contact": contact, "press": press}

for part in sys.argv[3:] or [*MPM_MODELS, *OTHERS]:
    OTHERS[part]() if part in OTHERS else contest(part)
