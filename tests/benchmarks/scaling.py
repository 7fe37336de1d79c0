"""What each solver makes of more cores and wider vectors. Usage: scaling.py BIN_FOLDER [ROUNDS [SCENE...]]"""

import sys
from pathlib import Path

from cli import stepped
from solver_scenes import of_each_solver

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
ENTRANTS = {"one": [], "two": ["--threads", 2]}
if "avx512vl" in Path("/proc/cpuinfo").read_text():
    ENTRANTS["avx2"] = ["--simd", "avx2"]


def report(name, scene):
    rounds = [{key: stepped(scene, *flags) for key, flags in ENTRANTS.items()} for _ in range(ROUNDS)]
    if len({each[key]["hash"] for each in rounds for key in ("one", "two")}) > 1:
        sys.exit(f"{name}: the bits depend on the threads")
    best = {key: min(each[key]["seconds"] for each in rounds) for key in ENTRANTS}
    probe, framed = (stepped(scene, "--probe", *flags) for flags in ([], ["--frames"]))
    ideal = ", ".join(
        f"{probe['seconds'] / seconds:.1f}x on {team}"
        for team, seconds in zip(probe["teams"], probe["ideal"], strict=True)
    )
    narrow = f"; AVX2 takes {best['avx2'] / best['one']:.2f}x the time" if "avx2" in best else ""
    print(
        f"{name}: {1000 * best['one'] / scene['steps']:.2f} ms a step with {probe['simd']}{narrow}\n"
        f"  two threads are {best['one'] / best['two']:.2f}x one\n"
        f"  serial: {probe['serial'] / probe['seconds']:.1%}, "
        f"or {framed['serial'] / framed['seconds']:.1%} with a frame of each step\n"
        f"  {probe['barriers'] / probe['substeps']:.1f} barriers in a substep of "
        f"{1000 * probe['seconds'] / probe['substeps']:.2f} ms\n"
        f"  its chunks allow at most {ideal}",
        flush=True,
    )


print(f"Best of {ROUNDS}")
scenes = of_each_solver()
for chosen in sys.argv[3:] or scenes:
    report(chosen, scenes[chosen])
