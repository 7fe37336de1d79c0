"""The scene on which each solver is measured."""

import json
from pathlib import Path

import rigid_scenes

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LORENZ = ["10 * (y - x)", "x * (28 - z) - y", "x * y - 8 / 3 * z"]
SOLID = {"youngs_modulus": 1e5, "poisson_ratio": 0.3}
MPM_MODELS = {"water": {"bulk_modulus": 1e5}, "elastic": SOLID, "sand": {**SOLID, "friction_degrees": 30}}


def example(name, **fields):
    return {**json.loads((EXAMPLES / f"{name}.json").read_text()), **fields}


def position_based(scene):
    return {**scene, "liquids": [{**liquid, "method": "position_based"} for liquid in scene["liquids"]]}


def mpm_block(model, cell_size=0.01, **fields):
    scene = example("mpm_block", **fields)
    material = scene["mpm"]["materials"][0]
    del material["water"]
    material[model] = MPM_MODELS[model]
    scene["mpm"]["cell_size"] = cell_size
    return scene


def swirl(cells):
    """Hot smoke in a box, stirred around a ball, for about ten substeps."""
    return {
        "dt": 2.5 / cells,
        "steps": 1,
        "domain": {"min": [0, 0, 0], "max": [1, 1, 1]},
        "bodies": [{"fixed": True, "position": [0.5, 0.5, 0.6], "shape": {"sphere": {"radius": 0.12}}}],
        "grid_fluid": {
            "cells": [cells] * 3,
            "initial_velocity": ["sin(9 * y + 3 * z)", "cos(7 * x * z)", "sin(11 * x) * cos(5 * y)"],
            "initial_smoke": "x * y",
            "initial_temperature": "50 * x * z",
        },
    }


def cloth(points, steps, self_collision=False):
    """A square metre that swings from two corners."""
    rectangle = {"origin": [0, 0, 0], "u": [1, 0, 0], "v": [0, 1, 0], "points": [points, points]}
    fields = {"damping": 0.02, "pins": [0, points - 1], "self_collision": self_collision}
    return {"steps": steps, "cloths": [{"rectangle": rectangle, **fields}]}


def equations(rates, start, dt, steps, integrator, copies=1):
    variables = [{"name": n, "initial": s, "rate": r} for n, s, r in zip("xyzw", start, rates, strict=False)]
    return {
        "dt": dt,
        "steps": steps,
        "equations": [{"name": "s", "copies": copies, "variables": variables, "integrator": integrator}],
    }


def of_each_solver():
    """Each takes a second or two."""
    return {
        "flip": example("dam_break_large", steps=50),
        "liquid": position_based(example("dam_break_large", steps=10)),
        "mpm": mpm_block("elastic", steps=10),
        "grid": swirl(128),
        "cloth": cloth(128, 60),
        "pyramid": rigid_scenes.for_orrery(*rigid_scenes.pyramid(), 600),
        "pile": rigid_scenes.for_orrery(*rigid_scenes.pile(), 300),
        "chains": rigid_scenes.for_orrery(*rigid_scenes.chains(), 600),
        "equations": equations(LORENZ, ["1 + i * 1e-6", 1, 1], 0.01, 300, {"method": "rk4"}, 1_000_000),
    }
