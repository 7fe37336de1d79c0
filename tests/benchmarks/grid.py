"""The grid fluid's speed and memory. Usage: grid.py BIN_FOLDER [ROUNDS]"""

import subprocess
import sys

from cli import BIN, frames, peak_bytes
from solver_scenes import swirl

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5


def run(cells, threads):
    last = frames(swirl(cells), "--threads", threads, "--arrays", "none")[-1]
    totals = last["diagnostics"]["fluid"]
    return last["compute_seconds"] / totals["substeps"] / cells**3, totals["iterations"] / totals["substeps"]


entrants = [(32, 1), (64, 1), (128, 1), (128, 2), (256, 1), (256, 2)]
rounds = [[run(*entrant) for entrant in entrants] for _ in range(ROUNDS)]
best = dict(zip(entrants, map(min, zip(*rounds, strict=True)), strict=True))
print(f"A cell's substep, best of {ROUNDS}")
for (cells, threads), (cost, cycles) in best.items():
    ratio = cost / best[128, threads][0]
    print(
        f"  {cells:3}^3, threads: {threads} {1e9 * cost:6.1f} ns, {ratio:.2f}x 128^3's, {cycles:.1f} cycles"
    )

empty = peak_bytes(swirl(4))
for cells in (128, 256):
    alone, streaming = (
        (peak_bytes(swirl(cells), *flags) - empty) / cells**3
        for flags in ([], ["--jsonl", "--arrays", "smoke"])
    )
    print(f"{cells}^3 takes {alone:.0f} bytes a cell, or {streaming:.0f} while its smoke streams", flush=True)

subprocess.run([BIN / "orrery-bench-projection"], check=True)
