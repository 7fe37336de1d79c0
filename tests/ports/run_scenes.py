"""Runs a scene of each solver on an arm64 build under qemu-user.

NEON must give the same bits on one thread and on two. The snapshots that an x86 machine stored must open,
and go on as they did there.
"""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

PROGRAMS = Path(sys.argv[1])
SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
STEPS = 5  # As many as lie between the two records beside each snapshot.


@contextlib.contextmanager
def server(threads):
    command = ["qemu-aarch64", PROGRAMS / "orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin"]
    command += ["--simd", "neon", "--threads", str(threads), "--log-level", "warning"]
    # Unless this is set, the server executes itself again, which needs qemu to be known to the kernel.
    environment = {"GOMP_SPINCOUNT": "1000", "PATH": "/usr/bin"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield next(line for line in process.stdout if line.startswith("listening")).split()[-1]


def last_frame(address, scene):
    command = ["qemu-aarch64", PROGRAMS / "orrery", "run", scene, "--server", address, "--jsonl"]
    command += ["--steps", str(STEPS), "--every", "1000"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{scene}: {result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def errors_of(frame, record):
    """Each array's error, as a share of what test_old_snapshots.py allows."""
    for group, arrays in frame["groups"].items():
        for name, values in arrays.items():
            if f"later/{group}/{name}" not in record:
                continue
            expected, start = (
                np.nan_to_num(1.0 * record[f"{when}/{group}/{name}"]) for when in ("later", "saved")
            )
            change = np.linalg.norm(
                expected - (start if start.shape == expected.shape else expected.mean(axis=0))
            )
            allowed = 0.02 * change + 2 * record[f"rounding/{group}/{name}"] + 1e-6
            read = np.nan_to_num(np.array(values, float)).reshape(expected.shape)
            yield np.linalg.norm(read - expected) / allowed


def report(is_right, text):
    print("ok:" if is_right else "FAILED:", text, flush=True)
    return is_right


def main():
    results = []
    with server(1) as single, server(2) as threaded:
        for scene in sorted(SNAPSHOTS.glob("scenes/*.yaml")):
            is_same = last_frame(single, scene)["hash"] == last_frame(threaded, scene)["hash"]
            results.append(report(is_same, f"{scene.name} has the same bits on two threads"))
        for stored in sorted(SNAPSHOTS.glob("v1/*.snapshot")):
            worst = max(errors_of(last_frame(single, stored), np.load(stored.with_suffix(".npz"))))
            results.append(
                report(worst <= 1, f"{stored.name} goes on as on x86, at {worst:.2g} of the tolerance")
            )
    sys.exit(not all(results))


main()
