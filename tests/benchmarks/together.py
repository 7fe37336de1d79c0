"""What it costs that two kinds of matter meet. Usage: together.py BIN_FOLDER [ROUNDS]"""

import sys

from cli import frames

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 3


def box(low, high):
    return [{"box": {"min": low, "max": high}}]


def sheet(height, points=33):
    rim = [i for i in range(points**2) if i < points or i >= points * (points - 1) or (i + 1) % points < 2]
    rectangle = {"origin": [0, 0, height], "u": [0.4, 0, 0], "v": [0, 0.4, 0], "points": [points, points]}
    return {"cloths": [{"rectangle": rectangle, "pins": rim}]}


def water(low, high):
    return {"liquids": [{"spacing": 0.006, "fill": box([0, 0, low], [0.4, 0.4, high])}]}


def sand(low, high):
    material = {"sand": {}, "density": 1600, "fill": box([0.1, 0.1, low], [0.3, 0.3, high])}
    return {"mpm": {"cell_size": 0.012, "materials": [material]}}


JELLY = {"soft_bodies": [{"spacing": 0.015, "density": 600, "fill": box([0.1, 0.1, 0.1], [0.3, 0.3, 0.19])}]}
AIR = {"grid_fluid": {"cells": [32, 32, 80], "initial_velocity": ["sin(20 * z)", "0", "cos(20 * x)"]}}
PAIRS = {
    "water on cloth": (water(0.102, 0.16), sheet(0.1)),
    "jelly in water": (water(0, 0.1), JELLY),
    "sand in water": (water(0, 0.1), sand(0, 0.14)),
    "sand on cloth": (sand(0.102, 0.18), sheet(0.1)),
    "cloth in air": (AIR, sheet(0.5)),
    "water in air": (AIR, water(0, 0.1)),
    "water far from cloth": (water(0, 0.1), sheet(0.9)),
}


def cost(parts):
    """The best time on one thread, and each group's substeps."""
    scene = {"dt": 0.02, "steps": 20, "domain": {"min": [0, 0, 0], "max": [0.4, 0.4, 1]}, **parts}
    lasts = [frames(scene, "--threads", 1, "--every", 1000, "--arrays", "none")[-1] for _ in range(ROUNDS)]
    substeps = {group: own["substeps"] for group, own in lasts[0]["diagnostics"].items()}
    return min(last["compute_seconds"] for last in lasts), substeps


print(f"The best of {ROUNDS}; over the sum of the parts alone, as they are and at the same substeps")
for name, (first, second) in PAIRS.items():
    seconds, substeps = cost({**first, **second})
    alone = [cost(first), cost(second)]
    plain = sum(own for own, _ in alone)
    scaled = sum(own * substeps[group] / count for own, counts in alone for group, count in counts.items())
    print(f"  {name:22} {seconds:6.2f} s, {seconds / plain:5.2f}x, {seconds / scaled:5.2f}x; {substeps}")
