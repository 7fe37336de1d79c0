"""The particle-grid liquid against a textbook program and Blender's Mantaflow.

Usage: flip.py BIN_FOLDER [ROUNDS [PART...]], where a part is methods, mantaflow or sizes.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cli import BIN, frames, peak_bytes

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
EXAMPLE = Path(__file__).parents[2] / "examples/dam_break_large.json"


def dam_break(method="flip", spacing=0.01, **fields):
    scene = json.loads(EXAMPLE.read_text())
    scene["liquids"][0] |= {"method": method, "spacing": spacing}
    return scene | fields


def ours(scene, threads=1):
    """Seconds, substeps, iterations and particles."""
    last = frames(scene, "--threads", threads, "--every", 1000, "--arrays", "none")[-1]
    totals = last["diagnostics"]["water"]
    return last["compute_seconds"], totals["substeps"], totals["iterations"], totals["count"]


def textbook():
    command = [BIN / "textbook_flip", *map(str, [0.01, 1.6, 0.4, 1, 0.4, 0.4, 0.6, 1])]
    words = subprocess.check_output(command, text=True).splitlines()[-1].split()
    return float(words[7]), int(words[3]), int(words[5]), int(words[1])


def mantaflow(scene):
    """Seconds, cells and particles. Blender cannot bake without a cache, so that is kept in memory."""
    script = Path(__file__).parent / "baselines/mantaflow.py"
    flags = "--background --factory-startup --threads 1 --python-exit-code 1 --python".split()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        output = subprocess.check_output(
            ["blender", *flags, script, "--", json.dumps(scene), cache], text=True
        )
    result = json.loads(output.split("RESULT")[1].splitlines()[0])
    return result["seconds"], result["cells"], result["particles"]


def best_of(contenders):
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    return {name: min(results[name] for results in rounds) for name in contenders}


def compare_methods():
    repeat = {"counts": [10, 5, 2], "pitch": [0.08, 0.07, 0.06]}
    balls = [
        {
            "shape": {"sphere": {"radius": 0.025}},
            "density": 500,
            "position": [0.6, 0.06, 0.025],
            "repeat": repeat,
        }
    ]
    results = best_of(
        {
            "textbook_flip": textbook,
            "position_based": lambda: ours(dam_break("position_based")),
            "flip": lambda: ours(dam_break()),
            "flip, 2 threads": lambda: ours(dam_break(), 2),
            "flip, 100 bodies": lambda: ours(dam_break(bodies=balls)),
        }
    )
    print(f"{'the whole second':18} seconds  substeps  iterations  speed over textbook_flip's")
    for name, (seconds, substeps, iterations, _) in results.items():
        speed = results["textbook_flip"][0] / seconds
        print(f"{name:18} {seconds:7.2f} {substeps:9} {iterations:11} {speed:8.2f}")


def compare_with_mantaflow():
    if not shutil.which("blender"):
        print("\nMantaflow is left out, since there is no blender")
        return
    scene = dam_break()
    results = best_of({"mantaflow": lambda: mantaflow(scene), "flip": lambda: ours(scene)})
    seconds, cells, particles = results["mantaflow"]
    cell = 2 * scene["liquids"][0]["spacing"]
    sides = zip(scene["domain"]["min"], scene["domain"]["max"], strict=True)
    assert cells == [round((high - low) / cell) for low, high in sides], cells
    print(f"\n{' x '.join(map(str, cells)) + ' cells':18} seconds  particles  speed over Mantaflow's")
    print(f"{'Mantaflow':18} {seconds:7.2f} {particles:10} {1:8.2f}")
    print(
        f"{'flip':18} {results['flip'][0]:7.2f} {results['flip'][3]:10} {seconds / results['flip'][0]:8.2f}"
    )


def compare_sizes():
    print("\nparticles  iterations a substep  ns a particle and substep  bytes a particle")
    for spacing, steps in ((0.01, 10), (0.00456, 4), (0.00212, 2)):
        scene = dam_break(spacing=spacing, steps=steps, dt=0.02)
        seconds, substeps, iterations, count = min(ours(scene) for _ in range(ROUNDS))
        empty = peak_bytes(dam_break(spacing=0.2, steps=1), "--arrays", "none")
        each = (peak_bytes(scene, "--arrays", "none") - empty) / count
        print(
            f"{count:9} {iterations / substeps:21.1f} {1e9 * seconds / count / substeps:26.0f} {each:17.0f}"
        )


PARTS = {"methods": compare_methods, "mantaflow": compare_with_mantaflow, "sizes": compare_sizes}
for part in sys.argv[3:] or PARTS:
    PARTS[part]()
