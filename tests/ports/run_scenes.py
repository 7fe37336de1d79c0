"""Runs a scene of each solver on an arm64 build under qemu-user.

NEON must give the same bits on one thread and on two, and agree with the scalar code. The snapshots
that an x86 machine stored must open and go on.
"""

import contextlib
import json
import math
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(sys.argv[1])
SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
STEPS = 8
TOLERANCE = 1e-3


@contextlib.contextmanager
def server(simd, threads):
    command = ["qemu-aarch64", PROGRAMS / "orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin"]
    command += ["--simd", simd, "--threads", str(threads)]
    # Unless this is set, the server executes itself again, which needs qemu to be known to the kernel.
    environment = {"GOMP_SPINCOUNT": "1000", "PATH": "/usr/bin"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield next(line for line in process.stdout if line.startswith("listening")).split()[-1]


def last_frame(address, scene):
    command = [
        "qemu-aarch64",
        PROGRAMS / "orrery",
        "run",
        scene,
        "--server",
        address,
        "--jsonl",
        "--arrays",
        "none",
    ]
    command += ["--steps", str(STEPS), "--every", str(STEPS)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{scene}: {result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def largest_difference(frame, reference):
    """The largest relative difference of any group's energy."""
    differences = []
    for group, expected in reference["diagnostics"].items():
        for name in {"kinetic_energy", "energy"} & expected.keys():
            value = frame["diagnostics"][group][name]
            differences.append(abs(value - expected[name]) / max(abs(expected[name]), 1e-9))
    return max(differences, default=math.nan)


def main():
    failures = 0
    with server("neon", 1) as neon, server("neon", 2) as threaded, server("scalar", 1) as scalar:
        for scene in sorted(SNAPSHOTS.glob("scenes/*.yaml")):
            frame = last_frame(neon, scene)
            is_repeatable = frame["hash"] == last_frame(threaded, scene)["hash"]
            from_scalar = largest_difference(frame, last_frame(scalar, scene))
            stored = SNAPSHOTS / "v1" / f"{scene.stem}.snapshot"
            stored = stored if stored.exists() else scene
            restored = largest_difference(last_frame(neon, stored), last_frame(scalar, stored))
            is_right = is_repeatable and from_scalar < TOLERANCE and restored < TOLERANCE
            failures += not is_right
            print(
                f"{'ok' if is_right else 'FAILED'}: {scene.stem}:",
                f"{'the same' if is_repeatable else 'other'} bits on two threads;",
                f"energy {from_scalar:.1e} from the scalar code's, and {restored:.1e} after a snapshot",
                flush=True,
            )
    sys.exit(failures > 0)


main()
