"""What a second Dask worker gives, what a case costs, and how much fits a GiB. Usage: fleet.py BIN"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
sys.path += [str(ROOT / "tests/support"), str(ROOT / "client/python")]

import orrery  # noqa: E402
from dask_fleet import Fleet  # noqa: E402

DAM = ROOT / "examples/dam_break.json"
CASES = 24


def seconds_of(fleet, cases, steps):
    start = time.perf_counter()
    orrery.sweep(DAM, {"seed": range(cases)}, steps=steps, client=fleet.client)
    return time.perf_counter() - start


def on_fleet(workers, steps):
    """Alone on the machine, since an idle fleet takes a share of a core."""
    with Fleet(workers) as fleet:
        seconds_of(fleet, 2, 0)
        return seconds_of(fleet, CASES, steps)


def bare(steps):
    def work(client):
        for _ in range(CASES // 2):
            with client.create(DAM) as session:
                session.step(steps, arrays=[])

    with orrery.local(threads=1) as first, orrery.local(threads=1) as second, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        list(pool.map(work, [first, second]))
        return time.perf_counter() - start


with orrery.local(threads=1) as client:
    steps = round(300 / client.create(DAM).step(300).compute_seconds)
rounds = [[on_fleet(1, steps), on_fleet(2, steps), bare(steps)] for _ in range(2)]
with Fleet(1) as one:
    seconds_of(one, 2, 0)
    alone, together, least = map(min, zip(*rounds, strict=True))
    print(f"{CASES} cases of {alone / CASES:.2f} s, against one one-thread worker")
    print(f"  two workers {alone / together:.2f}x (aim: 1.8); two servers with no Dask {alone / least:.2f}x")

    scheduler, own = psutil.Process(one.scheduler.pid), psutil.Process()
    before = [sum(process.cpu_times()[:2]) for process in (scheduler, own)]
    each = seconds_of(one, 1000, 0)
    spent = [
        sum(process.cpu_times()[:2]) - start for process, start in zip((scheduler, own), before, strict=True)
    ]
    print(
        f"1,000 cases of no steps: each takes {each:.1f} ms of a worker, "
        f"{spent[0]:.2f} ms of the scheduler's CPU and {spent[1]:.2f} ms of the caller's"
    )
    print(f"  so cases of a second would saturate one of those at {1000 / max(spent):,.0f} worker threads")

SIZES = {
    "particles of liquid": ("dam_break_large.json", "liquids[0].spacing", 0.003),
    "particles of MPM": ("mpm_block.json", "mpm.cell_size", 0.004),
    "cells of a grid": ("smoke_plume.yaml", "grid_fluid.cells", [192, 192, 288]),
    "points of cloth": ("flag.yaml", "cloths[0].rectangle.points", [1000, 1000]),
    "bricks in a wall": ("wrecking_ball.json", "bodies[0].repeat.counts", [120, 120, 10]),
    "Lorenz systems": ("lorenz.yaml", "equations[0].copies", 15_000_000),
}
print("What --max-memory admits for each GiB")
with orrery.local() as client:
    for what, (file, path, value) in SIZES.items():
        report = client.check(ROOT / "examples" / file, {path: value})
        print(f"  {max(group.count for group in report.groups) * 2**30 / report.memory_bytes:13,.0f} {what}")
