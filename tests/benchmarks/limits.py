"""How near the hot loops are to the core's limits, with AVX2. Usage: limits.py BIN_FOLDER [SCENE...]

Virtual machines seldom have the CPU's counters. So callgrind counts a loop's instructions in the start of its
scene, and perf times it in the same steps. Equations are compiled at run time, and are counted by their
formulas.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cli import BIN, stepped
from solver_scenes import of_each_solver

ROUNDS = 5
PROGRAM = (BIN / "orrery-bench-step").resolve()
STARTS = {
    "liquid": {"steps": 1},
    "mpm": {"steps": 1, "dt": 0.004},
    "grid": {"dt": 0.001},
    "cloth": {"steps": 3},
    "pyramid": {"steps": 15},
    "chains": {"steps": 60},
}


def disassemble():
    """The function and the text of the instruction at each address."""
    code, function = {}, None
    for line in subprocess.check_output(
        ["objdump", "-d", "--no-show-raw-insn", PROGRAM], text=True
    ).splitlines():
        if line.endswith(">:"):
            function = line[line.index("<") + 1 : -2]
        elif match := re.match(r"\s+([0-9a-f]+):\t(.*)", line):
            code[int(match[1], 16)] = function, match[2]
    return code


def sample(scene, folder):
    """The seconds in each function, and in the steps."""
    perf = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "10000", "-o", folder / "perf", "--"]
    seconds = stepped(scene, "--simd", "avx2", under=perf)["seconds"]
    script = ["perf", "script", "-i", folder / "perf", "--no-demangle", "-F", "period,ip,sym"]
    spent = Counter()
    for line in subprocess.check_output(script, text=True).splitlines():
        nanoseconds, _, function = line.split(maxsplit=2)
        spent[function] += 1e-9 * int(nanoseconds)
    return spent, seconds


def count(scene, folder):
    """How often the instruction at each address ran."""
    flags = ["--dump-instr=yes", "--dump-line=no", "--compress-pos=no", "--compress-strings=no"]
    callgrind = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={folder / 'counts'}", *flags]
    stepped(scene, "--simd", "avx2", under=callgrind)
    runs, is_ours, previous = Counter(), False, ""
    for line in (folder / "counts").read_text().splitlines():
        if line.startswith("ob="):
            is_ours = line == f"ob={PROGRAM}"
        elif is_ours and line.startswith("0x") and not previous.startswith("calls="):
            address, times = line.split()
            runs[int(address, 16)] += int(times)
        previous = line
    return runs


def uses_vector_unit(instruction):
    """Plain loads and stores do not."""
    return "mm" in instruction and not re.match(r"v?mov|vp?broadcast.*\(", instruction)


def flops_of(instruction):
    match = re.match(r"v?(fn?m(?:add|sub)\d+|add|sub|mul|div|sqrt|min|max)([ps])([sd]) ", instruction)
    if not match:
        return 0
    lanes = 1 if match[2] == "s" else (32 if "ymm" in instruction else 16) // (4 if match[3] == "s" else 8)
    return lanes * (2 if match[1].startswith("f") else 1)


def short_name(function):
    name = subprocess.check_output(["c++filt", "-p", function], text=True)
    name = re.sub(r".*InvokeObject<", "", name)
    return re.sub(r"orrery::|N_AVX2::|\(anonymous namespace\)::", "", name.strip()).split("(rigid::Model")[0]


def report(name, scene, folder):
    whole, seconds = sample(scene, folder)
    start = {**scene, **STARTS[name]}
    timings = [sample(start, folder)[0] for _ in range(ROUNDS)]
    runs = count(start, folder)
    print(name)
    ours = {function for function, _ in CODE.values()}
    for function, spent in [each for each in whole.most_common() if each[0] in ours][:2]:
        own = [(CODE[at][1], times) for at, times in runs.items() if CODE.get(at, [None])[0] == function]
        best = min(timing[function] for timing in timings)
        instructions = sum(times for text, times in own if uses_vector_unit(text)) / best
        flops = sum(times * flops_of(text) for text, times in own) / best
        print(
            f"  {short_name(function)}\n"
            f"    {spent / seconds:.0%} of a step; {instructions / PEAK['instructions']:.0%} of the vector "
            f"instructions; {flops / 1e9:.1f} GFLOP/s, {flops / PEAK['flops']:.0%} of the peak",
            flush=True,
        )


def report_equations(scene):
    # RK4 has four rates of 8 operations, three stages of 6, and a sum of 21. The state is read and written.
    operations, size = 4 * 8 + 3 * 6 + 21, 2 * 24
    seconds = min(stepped(scene, "--simd", "avx2")["seconds"] for _ in range(ROUNDS))
    rate = scene["equations"][0]["copies"] * scene["steps"] / seconds
    print(
        f"equations\n    the whole step; {rate * operations / 4 / PEAK['instructions']:.0%} of the vector "
        f"instructions; {rate * size / 1e9:.1f} GB/s, {rate * size / PEAK['bytes']:.0%} of the triad's"
    )


CODE = disassemble()
PEAK = json.loads(subprocess.check_output([BIN / "orrery-bench-peak"]))
print(
    f"One core does {PEAK['instructions'] / 1e9:.1f} billion instructions a second on 256 bits, or "
    f"{PEAK['flops'] / 1e9:.0f} GFLOP/s in floats, and STREAM's triad at {PEAK['bytes'] / 1e9:.1f} GB/s"
)
scenes = of_each_solver()
with tempfile.TemporaryDirectory() as scratch:
    for chosen in sys.argv[2:] or [*STARTS, "equations"]:
        if chosen == "equations":
            report_equations(scenes[chosen])
        else:
            report(chosen, scenes[chosen], Path(scratch))
