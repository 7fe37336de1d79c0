"""Warnings about what is too few cells wide for a liquid, and whether their advice works."""

import copy
import json
import re

import conftest
import numpy as np
import pytest


def box(low, high):
    return {"box": {"min": low, "max": high}}


def block(low, high, **more):
    low, high = np.array(low, float), np.array(high, float)
    shape = {"box": {"size": list(high - low)}}
    return {"fixed": True, "shape": shape, "position": list((low + high) / 2), **more}


def tank(bodies=(), fill=None, width=0.2, **more):
    fill = [box([0, 0, 0], [0.18, width, 0.2])] if fill is None else fill
    return {
        "domain": {"min": [0, 0, 0], "max": [0.5, width, 0.4]},
        "bodies": list(bodies),
        "liquids": [{"name": "w", "spacing": 0.01, "fill": fill, **more}],
    }


def warnings_of(scene):
    result = conftest.orrery("check", "-", input=json.dumps(scene))
    return [line for line in (result.stdout + result.stderr).splitlines() if "Use a spacing" in line]


def gate(opening, top=1, thickness=0.02):
    return block([0.2, -1, opening], [0.2 + thickness, 1, top], name="gate")


def slit(width, thickness):
    return [
        block([0.2, -1, -1], [0.2 + thickness, 0.093, 1], name="left"),
        block([0.2, 0.093 + width, -1], [0.2 + thickness, 1, 1], name="right"),
    ]


def window(side):
    """One body, with a square hole."""
    sides = [([-1, -1], [0.083, 1]), ([0.083 + side, -1], [1, 1])]
    sides += [([-1, -1], [1, 0.047]), ([-1, 0.047 + side], [1, 1])]
    parts = [block([0.2, *low], [0.21, *high]) for low, high in sides]
    parts = [{"shape": part["shape"], "position": part["position"]} for part in parts]
    return {"name": "wall", "fixed": True, "shape": {"compound": {"parts": parts}}}


def pierced_sheet(radius, degrees):
    """A mesh with no thickness and a round hole, turned about z."""
    angles = np.arange(48) * np.pi / 24
    vertices = [[0, r * np.cos(a), r * np.sin(a)] for r in (radius, 0.8) for a in angles]
    quads = [(i, (i + 1) % 48, 48 + (i + 1) % 48, 48 + i) for i in range(48)]
    triangles = [corner for a, b, c, d in quads for corner in (a, b, c, a, c, d)]
    return {
        "name": "sheet",
        "fixed": True,
        "shape": {"mesh": {"vertices": np.ravel(vertices).tolist(), "triangles": triangles}},
        "position": [0.28, 0.103, 0.087],
        "rotation": {"axis": [0, 0, 1], "degrees": degrees},
    }


def loose(shape, **more):
    return {"name": "toy", "shape": shape, "position": [0.3, 0.1, 0.2], **more}


def tap(**shape):
    return {"emitters": [{**shape, "position": [0.3, 0.1, 0.3]}]}


SINK = {"sinks": [box([0.45, 0, 0], [0.5, 0.2, 0.03])]}
TWO_POOLS = [box([0, 0, 0], [0.2, 0.2, 0.2]), box([0.3, 0, 0], [0.5, 0.2, 0.1])]
ROW = {"repeat": {"counts": [3, 1, 1], "pitch": [0.05, 0, 0]}}

# A scene, words of its one warning, and the width that is too small.
COARSE = {
    "tap": (tank(**tap(disc={"radius": 0.01})), "emitters[0]: warning: its opening", 0.02),
    "slot tap": (tank(**tap(rectangle={"size": [0.1, 0.017]})), "emitters[0]: warning: its opening", 0.017),
    "puddle": (tank(fill=[box([0, 0, -1], [0.5, 0.2, 0.03])]), "fill[0]: warning: is 0.03 m deep", 0.03),
    "shoal": (tank([block([-1, -1, -1], [1, 1, 0.16])]), "fill[0]: warning: is 0.04 m deep", 0.04),
    "ball": (tank([loose({"sphere": {"radius": 0.012}})]), 'the body "toy" is', 0.024),
    "rod": (tank([loose({"box": {"size": [0.15, 0.02, 0.02]}})]), 'the body "toy" is', 0.02),
    "balls": (tank([loose({"sphere": {"radius": 0.02}}, **ROW)]), "the smallest of 3", 0.04),
    "sluice": (tank([gate(0.03)]), 'between the body "gate" and a wall', 0.03),
    "sluice in a slice": (tank([gate(0.05)], width=0.04), "and a wall", 0.05),
    "sluice in a low dam": (tank([gate(0.02, top=0.25)]), "and a wall", 0.02),
    "duct": (tank([gate(0.04, thickness=0.1)], fill=TWO_POOLS), "and a wall", 0.04),
    "duct to a sink": (tank([gate(0.04, thickness=0.4)], **SINK), "and a wall", 0.04),
    "slit": (tank(slit(0.035, 0.05)), 'between the body "left" and the body "right"', 0.035),
    "slit under a spacing": (tank(slit(0.006, 0.002)), '"left" and the body "right"', 0.006),
    "window": (tank([window(0.04)]), 'in the body "wall"', 0.04),
    "round hole": (tank([pierced_sheet(0.02, 0)]), 'in the body "sheet"', 0.04),
    "oblique hole": (tank([pierced_sheet(0.02, 35)]), 'in the body "sheet"', 0.04),
}

FINE = {
    "tap": tank(**tap(disc={"radius": 0.015})),
    "tap across a slice": tank(
        width=0.04, emitters=[{"rectangle": {"size": [0.08, 0.04]}, "position": [0.3, 0.02, 0.3]}]
    ),
    "film on a pool": tank(fill=[box([0, 0, 0], [0.5, 0.2, 0.1]), box([0, 0, 0.1], [0.5, 0.2, 0.12])]),
    "thin wall": tank([gate(-1, thickness=0.001)]),
    "thin weir": tank([gate(-1, top=0.1, thickness=0.001)]),
    "plate": tank([loose({"box": {"size": [0.1, 0.1, 0.002]}})]),
    "ball on the floor": tank([loose({"sphere": {"radius": 0.05}}, fixed=True, position=[0.3, 0.1, 0.05])]),
    "gap with a way round": tank([block([0.2, 0.01, -1], [0.25, 0.1, 1])]),
    "gap under a weir": tank([gate(0.02, top=0.08)]),
    "gap above the water": tank([gate(-1, top=0.38)]),
    "dead end": tank([gate(0.02, thickness=0.4)]),
    "sluice": tank([gate(0.06)]),
    "window": tank([window(0.06)]),
    "oblique hole": tank([pierced_sheet(0.031, 35)]),
    "position-based": tank([gate(0.03)], method="position_based"),
}


@pytest.mark.parametrize("name", COARSE)
def test_a_coarse_feature_is_named_with_a_spacing_that_does(name):
    scene, words, width = COARSE[name]
    [warning] = warnings_of(scene)
    assert words in warning
    spacing = float(re.search(r"at most (\S+) m", warning)[1])
    needed = width / (3 if "emitters" in words else 6)
    assert 0.9 * needed < spacing < 1.01 * needed
    finer = copy.deepcopy(scene)
    finer["liquids"][0]["spacing"] = spacing
    assert warnings_of(finer) == []


@pytest.mark.parametrize("name", FINE)
def test_what_is_wide_enough_or_does_not_matter_gets_no_warning(name):
    assert warnings_of(FINE[name]) == []


def test_a_run_warns_too():
    result = conftest.orrery("run", "-", "--steps", 1, input=json.dumps(COARSE["sluice"][0]))
    assert "Use a spacing of at most 0.005 m" in result.stderr


@pytest.mark.parametrize("sides", [(0.01, 0.01), (0.02, 0.03), (0.03, 0.03)])
def test_a_column_under_two_cells_wide_gets_a_warning_and_stands_still(sides):
    scene = tank(fill=[box([0, 0, 0], [*sides, 0.2])])
    scene["domain"]["max"] = [*sides, 0.4]
    [warning] = warnings_of(scene)
    assert f"at most {max(sides) / 4} m" in warning
    water = conftest.frames("run", "-", "--steps", 30, input=json.dumps(scene))[-1]["diagnostics"]["w"]
    assert water["potential_energy"] == pytest.approx(water["mass"] * 9.81 * 0.1, rel=1e-3)
