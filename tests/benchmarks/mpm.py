"""The material point method against a textbook program. Usage: mpm.py BIN_FOLDER [ROUNDS [PART...]]"""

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
    scenes = [mpm_block("water", cell_size, steps=4) for cell_size in (0.01, 0.32 / 69)]
    small, large = map(min, zip(*([ours(scene, 1) for scene in scenes] for _ in range(ROUNDS)), strict=True))
    empty = peak_bytes(mpm_block("water", 0.25, steps=1))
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


for part in sys.argv[3:] or [*MPM_MODELS, "size"]:
    size() if part == "size" else contest(part)
