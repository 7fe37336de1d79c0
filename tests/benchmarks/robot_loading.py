"""The time to load public mesh robots, with their visuals.

Usage: robot_loading.py BIN_FOLDER ROBOTS_FOLDER [NAME_OR_URDF...]

It times `orrery run ROBOT.urdf --steps 1`, and Python's `client.create` on a server that has not seen the
robot. ROBOTS_FOLDER is that of the package example-robot-data.
"""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import orrery

ROBOTS = {
    "Talos": "talos_data/robots/talos_full_v2.urdf",
    "Panda": "panda_description/urdf/panda.urdf",
    "Go2": "go2_description/urdf/go2.urdf",
    "Go1": "go1_description/urdf/go1.urdf",
    "ANYmal": "anymal_c_simple_description/urdf/anymal.urdf",
    "iCub": "icub_description/robots/icub.urdf",
    "Baxter": "baxter_description/urdf/baxter.urdf",
    "Romeo": "romeo_description/urdf/romeo.urdf",
    "TIAGo": "tiago_description/robots/tiago_dual.urdf",
    "PR2": "pr2_description/urdf/pr2.urdf",
    "B1 with Z1": "b1_description/urdf/b1-z1.urdf",
    "Alex": "alex_description/urdf/alex_sake_hands.urdf",
}
ROUNDS = int(os.environ.get("ROUNDS", 3))


def seconds_to_run(path):
    start = time.perf_counter()
    subprocess.run(["orrery", "run", path, "--steps", "1"], check=True, capture_output=True)
    return time.perf_counter() - start


def seconds_to_create(path):
    with orrery.local() as client:
        start = time.perf_counter()
        client.create(path)
        return time.perf_counter() - start


def main():
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    os.environ.pop("ORRERY_SERVER", None)  # Each round has a private server.
    warnings.simplefilter("ignore", orrery.SceneWarning)
    print(f"The least of {ROUNDS} rounds, s\n{'robot':10} {'orrery run':>12} {'client.create':>14}")
    for name in sys.argv[3:] or ROBOTS:
        path = Path(sys.argv[2], ROBOTS.get(name, name))
        run, create = (min(way(path) for _ in range(ROUNDS)) for way in (seconds_to_run, seconds_to_create))
        print(f"{name:10} {run:12.2f} {create:14.2f}", flush=True)


if __name__ == "__main__":
    main()
