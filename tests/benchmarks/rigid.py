"""Rigid bodies against Jolt and Bullet, through the CLI. Usage: rigid.py BIN_FOLDER [ROUNDS [SCENE...]]"""

import math
import subprocess
import sys

import rigid_scenes as scenes
from cli import BIN, frames

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
CHOSEN = sys.argv[3:]


def ours(scene, steps, threads):
    last = frames(
        scenes.for_orrery(*scene, steps), "--threads", threads, "--every", steps, "--arrays", "position"
    )[-1]
    energy = last["diagnostics"]["bodies"]["kinetic_energy"]
    return last["compute_seconds"], None, energy, last["groups"]["bodies"]["position"]


def peer(name, scene, steps, threads):
    command = [BIN / f"{name.lower()}_rigid", str(steps), str(threads)]
    output = subprocess.check_output(command, input=scenes.for_peers(*scene), text=True)
    first, *positions = ([float(word) for word in line.split()] for line in output.splitlines())
    return *first, positions


def accuracy(name, scene, steps, result):
    _, gap, energy, positions = result
    if name == "pile":
        escaped = sum(max(abs(x), abs(y)) > 13 or z < 0 for x, y, z in positions[4:])
        return f"{energy:.1f} J left, {escaped} escaped"
    if name == "chains":
        if gap is None:
            run = frames(scenes.for_orrery(*scene, steps), "--arrays", "none")
            gap = max(frame["diagnostics"]["bodies"]["max_joint_error"] for frame in run)
        return f"widest gap {1000 * gap:.1f} mm"
    return f"top moved {1000 * math.dist(positions[-1], scene[0][-1][2]):.1f} mm"


def contest(name, steps, peers):
    scene = getattr(scenes, name)()
    entrants = [("Orrery", 1), *((p, 1) for p in peers)]
    if len(scene[0]) > 100:
        entrants += [("Orrery", 2), *((p, 2) for p in peers if p == "Jolt")]
    best = {}
    for _ in range(ROUNDS):
        for engine, threads in entrants:
            result = (
                ours(scene, steps, threads) if engine == "Orrery" else peer(engine, scene, steps, threads)
            )
            best[engine, threads] = min(result, best.get((engine, threads), result), key=lambda r: r[0])
    print(f"{name}, {steps} steps, best of {ROUNDS}")
    for (engine, threads), result in best.items():
        ratio = "" if engine == "Orrery" else f"Orrery is {result[0] / best['Orrery', threads][0]:.2f}x"
        print(
            f"  {engine:7} threads: {threads} {1000 * result[0] / steps:8.3f} ms a step   {ratio:16}"
            f"   {accuracy(name, scene, steps, result)}",
            flush=True,
        )


def scale():
    def cost(side):
        run = frames(
            scenes.for_orrery(*scenes.pile(side), 300), "--threads", 1, "--every", 10, "--arrays", "none"
        )
        return run[-1]["compute_seconds"] / sum(
            10 * frame["diagnostics"]["bodies"]["contacts"] for frame in run
        )

    small, large = (
        min(cost(side) for _ in range(rounds)) for side, rounds in [(20, ROUNDS), (63, min(ROUNDS, 2))]
    )
    print(f"A contact of the pile costs {1e6 * small:.2f} us a step with 4,000 bodies")
    print(f"  and {large / small:.2f}x that with 39,690")


def sleep():
    run = frames(
        scenes.for_orrery(*scenes.pyramid(), 1200, sleep=True),
        "--threads",
        1,
        "--every",
        600,
        "--arrays",
        "none",
    )
    seconds = (run[2]["compute_seconds"] - run[1]["compute_seconds"]) / 600
    asleep = run[1]["diagnostics"]["bodies"]["asleep"]
    print(f"The pyramid, with {asleep} bodies asleep: {1e6 * seconds:.2f} us a step")


PEERS = [name for name in ["Jolt", "Bullet"] if (BIN / f"{name.lower()}_rigid").exists()]
for missing in {"Jolt", "Bullet"} - set(PEERS):
    print(f"{missing} is not installed, and is skipped")
if "Jolt" in PEERS:
    print("Jolt is conda-forge's build, which has no FMA, and may be slower than your own")
for scene_name, scene_steps in [
    ("tower", 600),
    ("heavy", 300),
    ("pyramid", 600),
    ("chains", 600),
    ("pile", 600),
]:
    if scene_name in CHOSEN or not CHOSEN:
        contest(scene_name, scene_steps, PEERS)
for extra in [sleep, scale]:
    if extra.__name__ in CHOSEN or not CHOSEN:
        extra()
