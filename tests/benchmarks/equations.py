"""Equations against Boost.odeint, SciPy and SUNDIALS, through the CLI. Usage: equations.py BIN_FOLDER"""

import subprocess
import time

from cli import BIN, frames, peak_bytes
from scipy.integrate import solve_ivp
from solver_scenes import LORENZ, equations

ROUNDS = 5
EARTH, MOON = "((x + 0.012277471)**2 + y**2)**1.5", "((x - 0.987722529)**2 + y**2)**1.5"
ARENSTORF = [
    "z",
    "w",
    f"x + 2 * w - 0.987722529 * (x + 0.012277471) / {EARTH} - 0.012277471 * (x - 0.987722529) / {MOON}",
    f"y - 2 * z - 0.987722529 * y / {EARTH} - 0.012277471 * y / {MOON}",
]
ORBIT = [0.994, 0, 0, -2.00158510637908252]
ROBERTSON = ["-0.04 * x + 1e4 * y * z", "0.04 * x - 1e4 * y * z - 3e7 * y**2", "3e7 * y**2"]
VAN_DER_POL = ["y", "1000 * (1 - x**2) * y - x"]

# Name, rates, start, duration, method, rtol, atol, and the end state from SciPy at a far tighter tolerance.
PROBLEMS = [
    ("Arenstorf", ARENSTORF, ORBIT, 17.06521656015796, "dopri5", 1e-10, 1e-10, ORBIT),
    ("Arenstorf", ARENSTORF, ORBIT, 17.06521656015796, "dop853", 1e-10, 1e-10, ORBIT),
    (
        "Lorenz",
        LORENZ,
        [1, 1, 1],
        5,
        "dopri5",
        1e-8,
        1e-10,
        [-6.512113699419, -6.974042788416, 23.924129572104],
    ),
    (
        "Robertson",
        ROBERTSON,
        [1, 0, 0],
        40,
        "radau5",
        1e-8,
        1e-12,
        [0.71582706872, 9.185534765e-6, 0.28416374574],
    ),
    ("Van der Pol", VAN_DER_POL, [2, 0], 2000, "radau5", 1e-8, 1e-8, [1.706167732170469, -8.928097010248e-4]),
]


def last_frame(scene, *flags):
    return frames(scene, "--every", scene["steps"], *flags)[-1]


def many_copies():
    copies, steps, h = 1_000_000, 100, 0.01
    best = {}
    for _ in range(ROUNDS):
        results = {}
        for substeps in [10, 1]:
            output = subprocess.check_output([BIN / "odeint_lorenz", *map(str, [copies, steps, h, substeps])])
            results[substeps, "Boost.odeint"] = tuple(map(float, output.split()))
        for substeps, threads in [(10, 1), (10, 2), (1, 1), (1, 2)]:
            integrator = {"method": "rk4", "substeps": substeps}
            start = ["1 + i * 1e-6", 1, 1]
            scene = equations(LORENZ, start, h * substeps, steps // substeps, integrator, copies)
            frame = last_frame(scene, "--threads", threads, "--stride", copies - 1)
            results[substeps, f"orrery, threads: {threads}"] = (
                frame["compute_seconds"],
                frame["groups"]["s"]["x"][-1],
            )
        best = {name: min(result, best.get(name, result)) for name, result in results.items()}
    print(f"A million Lorenz systems, {steps} steps of RK4, best of {ROUNDS}")
    for (substeps, name), (seconds, x) in sorted(best.items()):
        ratio = best[substeps, "Boost.odeint"][0] / seconds
        speed = f"{copies * steps / seconds / 1e6:4.0f} million steps/s"
        print(f"  {substeps:2} at a time, {name:20} {speed} {ratio:6.2f}x   last x {x:.12f}")


def pendulums():
    copies, steps, h = 1_000_000, 20, 0.01
    print("A million pendulums, on one thread")
    for substeps in [1, 10]:
        scene = equations(
            ["y", "-sin(x)"],
            ["3e-6 * i", 0],
            h * substeps,
            steps // substeps,
            {"method": "rk4", "substeps": substeps},
            copies,
        )
        ours, theirs = [], []
        for _ in range(ROUNDS):
            frame = last_frame(scene, "--threads", 1, "--stride", copies - 1)
            ours.append((frame["compute_seconds"], frame["groups"]["s"]["x"][-1]))
            output = subprocess.check_output([BIN / "odeint_pendulum", *map(str, [copies, steps, h])])
            theirs.append(tuple(map(float, output.split())))
        (seconds, x), (their_time, their_x) = min(ours), min(theirs)
        print(
            f"  {substeps:2} at a time: {seconds / copies / steps * 1e9:.1f} ns a step,"
            f" {their_time / seconds:.1f}x Boost.odeint, angles differ by {abs(x - their_x):.0e}"
        )


def memory():
    def peak(copies):
        scene = equations(LORENZ, [1, 1, 1], 0.01, 10, {"method": "rk4"}, copies)
        return peak_bytes(scene, "--every", 10, "--arrays", "none")

    print(f"  the server's peak memory grows by {(peak(1_000_000) - peak(1)) / 24e6:.2f}x the state")


def stiff_net():
    side, steps = 100, 10
    points, springs = [], []
    for i in range(side * side):
        row, column = divmod(i, side)
        pinned = row % (side - 1) + column % (side - 1) == 0
        points.append({"position": [column / 100, row / 100, 0], "mass": 1e-4, "fixed": pinned})
        springs += [
            {"a": j, "b": i, "stiffness": 1e4} for j, has in [(i - 1, column), (i - side, row)] if has
        ]
    group = {"name": "s", "points": points, "springs": springs, "integrator": {"method": "implicit_euler"}}
    frame = last_frame({"steps": steps, "point_masses": [group]}, "--arrays", "none")
    counts = frame["diagnostics"]["s"]
    print(
        f"\nA net of 10,000 points at 1/60 s: {frame['compute_seconds'] / steps:.2f} s a step, "
        f"{counts['evaluations'] / steps:.1f} Newton iterations, {counts['rejected_steps']} steps halved"
    )


def beside_cvode(duration, rtol, atol, end, our_time):
    for tighter in [1, 1000]:
        command = [BIN / "cvode_stiff", *map(str, [len(end), duration, rtol / tighter, atol / tighter])]
        runs = [[float(word) for word in subprocess.check_output(command).split()] for _ in range(ROUNDS)]
        seconds, steps, evaluations, *state = min(runs)
        error = max(abs(a - b) for a, b in zip(state, end, strict=True))
        print(
            f"    CVODE at rtol {rtol / tighter:g} takes {seconds / our_time:.1f}x our time"
            f"   error {error:.1e}   steps {steps:.0f}   evaluations {evaluations:.0f}"
        )


def single_problems():
    print("\nSingle problems, as orrery / SciPy's solve_ivp")
    for name, rates, start, duration, method, rtol, atol, end in PROBLEMS:
        # The same formulas, as a Python function.
        rate = eval(
            f"lambda t, s: (lambda {', '.join('xyzw'[: len(start)])}: [{', '.join(rates)}])(*s.tolist())"
        )
        theirs = {"dopri5": "RK45", "dop853": "DOP853", "radau5": "Radau"}[method]
        our_time = their_time = float("inf")
        for _ in range(ROUNDS):
            scene = equations(rates, start, duration, 1, {"method": method, "rtol": rtol, "atol": atol})
            frame = last_frame(scene, "--threads", 1)
            our_time = min(our_time, frame["compute_seconds"])
            began = time.perf_counter()
            solution = solve_ivp(rate, (0, duration), [float(v) for v in start], theirs, rtol=rtol, atol=atol)
            their_time = min(their_time, time.perf_counter() - began)
        counts = frame["diagnostics"]["s"]
        our_error = max(
            abs(frame["groups"]["s"][n][0] - value) for n, value in zip("xyzw", end, strict=False)
        )
        print(
            f"  {name:12} {method}  {their_time / our_time:5.0f}x faster"
            f"   error {our_error:.1e} / {abs(solution.y[:, -1] - end).max():.1e}"
            f"   steps {counts['accepted_steps']} / {solution.t.size - 1}"
            f"   evaluations {counts['evaluations']} / {solution.nfev}"
        )
        if method == "radau5":
            beside_cvode(duration, rtol, atol, end, our_time)


many_copies()
memory()
pendulums()
single_problems()
stiff_net()
