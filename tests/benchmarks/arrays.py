"""Arrays of equations against SciPy and SUNDIALS, on one thread. Usage: arrays.py BIN_FOLDER"""

import subprocess
import time

import numpy as np
from cli import BIN, frames
from scipy import fft, sparse
from scipy.integrate import solve_ivp

ROUNDS = 5


def solve(system, duration, rounds, arrays="u"):
    """Gives the best time, the steps, and u at the end."""
    scene = {"dt": duration, "steps": 1, "equations": [{"name": "s", **system}]}
    runs = [frames(scene, "--threads", 1, "--arrays", arrays)[-1] for _ in range(rounds)]
    last = runs[-1]
    end = np.ravel(last["groups"]["s"]["u"]) if arrays == "u" else None
    return min(run["compute_seconds"] for run in runs), last["diagnostics"]["s"]["accepted_steps"], end


def rod(size, initial, method=""):
    rate = "(u[j-1] - 2 * u[j] + u[j+1]) * (n + 1)^2"
    return {
        "parameters": {"n": size},
        "variables": [{"name": "u", "size": ["n"], "initial": initial, "rate": rate}],
        "integrator": {"method": method, "rtol": 1e-6, "atol": 1e-9},
    }


def heat(size=500, duration=0.1):
    print(f"The heat equation with {size} unknowns, from a step")
    matrix = sparse.diags([1, -2, 1], [-1, 0, 1], (size, size), "csc") * (size + 1) ** 2
    start = 1.0 * (np.arange(size) < size / 2)
    rates = (2 * (size + 1) * np.sin(np.pi * np.arange(1, size + 1) / (2 * size + 2))) ** 2
    exact = fft.idst(fft.dst(start, 1) * np.exp(-duration * rates), 1)
    for ours, theirs in [("", "BDF"), ("bdf", "BDF"), ("radau5", "Radau")]:
        seconds, steps, end = solve(rod(size, "j < n / 2", ours), duration, ROUNDS)
        their_time = float("inf")
        for _ in range(ROUNDS):
            began = time.perf_counter()
            solution = solve_ivp(
                lambda _, u: matrix @ u, (0, duration), start, theirs, jac=matrix, rtol=1e-6, atol=1e-9
            )
            their_time = min(their_time, time.perf_counter() - began)
        print(
            f"  {ours or 'default':8} {seconds * 1e3:6.2f} ms,"
            f" {their_time / seconds:4.1f}x SciPy's {theirs:6}"
            f"   error {abs(end - exact).max():.1e} / {abs(solution.y[:, -1] - exact).max():.1e}"
            f"   steps {steps} / {solution.t.size - 1}"
        )


def growth():
    print("\nThe heat equation from a sine, by the default method")
    for size in [1000, 10_000, 100_000, 1_000_000]:
        seconds, steps, _ = solve(rod(size, "sin(pi * (j + 1) / (n + 1))"), 0.1, 2, "none")
        print(
            f"  {size:9,} unknowns {seconds:7.3f} s, {steps} steps,"
            f" {seconds / size / steps * 1e9:.0f} ns for each unknown and step"
        )


def brusselator(side=64, duration=11.5):
    print(f"\nThe Brusselator on {side} x {side} cells")

    def ours(tolerance):
        variables = [
            {
                "name": x,
                "size": ["n", "n"],
                "periodic": [True],
                "initial": initial,
                "rate": f"{reaction} + 0.1 * n^2 * "
                f"({x}[j-1,k] + {x}[j+1,k] + {x}[j,k-1] + {x}[j,k+1] - 4 * {x})",
            }
            for x, initial, reaction in [
                ("u", "22 * k / n * (1 - k / n)^1.5", "1 + u^2 * v - 4.4 * u"),
                ("v", "27 * j / n * (1 - j / n)^1.5", "3.4 * u - u^2 * v"),
            ]
        ]
        integrator = {"rtol": tolerance, "atol": tolerance}
        return solve(
            {"parameters": {"n": side}, "variables": variables, "integrator": integrator}, duration, 2
        )

    def theirs(tolerance):
        command = [BIN / "cvode_brusselator", *map(str, [side, duration, tolerance])]
        seconds, steps, *end = map(float, subprocess.check_output(command).split())
        return seconds, steps, np.array(end)

    reference = theirs(1e-11)[2]
    for tolerance in [1e-4, 1e-6, 1e-8]:
        for name, run in [("Orrery", ours), ("CVODE and KLU", theirs)]:
            seconds, steps, end = run(tolerance)
            print(
                f"  {name:14} at {tolerance:g}: {seconds:.2f} s,"
                f" error {abs(end - reference).max():.1e}, {steps:.0f} steps"
            )


heat()
growth()
brusselator()
