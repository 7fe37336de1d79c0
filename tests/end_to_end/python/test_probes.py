"""Probes, against closed forms and against what else a run shows."""

import csv
import json
from pathlib import Path

import conftest
import numpy as np
import orrery
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

G = 9.81
SPACING = 0.01
KINDS = ["flip", "position_based", "mpm"]


@pytest.fixture
def client():
    with orrery.local(threads=1) as client:
        yield client


def box(low, high, **more):
    return {"box": {"min": low, "max": high}, **more}


def block(low, high):
    low, high = np.array(low), np.array(high)
    return {"fixed": True, "shape": {"box": {"size": list(high - low)}}, "position": list((low + high) / 2)}


def tank(kind, size, fills, probes, emitters=(), **more):
    water = {"name": "w", "fill": fills, "emitters": list(emitters)}
    scene = {"dt": 0.02, "domain": {"min": [0, 0, 0], "max": size}, "probes": probes, **more}
    if kind == "mpm":
        return {**scene, "mpm": {"cell_size": 2 * SPACING, "materials": [{**water, "water": {}}]}}
    return {**scene, "liquids": [{**water, "method": kind, "spacing": SPACING}]}


def probe(name, kind, position, **more):
    return {"name": name, kind: {"position": list(position), **more}}


def gauges(xs, y=0.02):
    return [probe(f"g{i}", "surface_height", [x, y]) for i, x in enumerate(xs)]


def readings(client, scene, steps=0):
    """A row for each step from 0, and a column for each diagnostic."""
    with client.create(scene) as session:
        frames = [session.step(min(step, 1), arrays=[]) for step in range(steps + 1)]
    return np.array([list(frame.diagnostics["probes"].values()) for frame in frames])


def measured(name, value):
    print(f"measured: {name}: {value:.4g}")
    return value


@pytest.mark.parametrize("kind", KINDS)
def test_a_gauge_reads_the_same_at_map_coordinates(client, kind):
    def levels(x, y):
        scene = tank(kind, None, [box([x, y, 0], [x + 0.2, y + 0.1, 0.1])], gauges([x + 0.073], y + 0.051))
        scene["domain"] = {"min": [x, y, 0], "max": [x + 0.2, y + 0.1, 0.2]}
        return readings(client, scene)

    assert levels(5e5, 4e6) == pytest.approx(levels(0, 0), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_gauge_reads_the_level_over_a_bed_or_a_body_beside_a_wall_and_under_spray(client, kind):
    bodies = [block([0.1, -1, -1], [0.2, 1, 0.06]), block([0.3, -1, 0.03], [0.4, 1, 0.07])]
    bodies.append(block([0.6, -1, -1], [0.64, 1, 1]))
    fills = [box([0, 0, 0], [0.6, 0.1, 0.1]), box([0.47, 0.04, 0.2], [0.5, 0.07, 0.23])]
    fills.append(box([0.74, 0.04, 0.05], [0.76, 0.06, 0.07]))
    scene = tank(
        kind, [0.8, 0.1, 0.3], fills, gauges([0, 0.053, 0.15, 0.35, 0.485, 0.6, 0.75], 0.055), bodies=bodies
    )
    np.testing.assert_allclose(readings(client, scene)[0], [0.1] * 6 + [0], atol=0.01 * SPACING)


@pytest.mark.parametrize("kind", KINDS)
def test_a_gauge_resolves_a_wave_that_is_lower_than_a_spacing(client, kind):
    """Linear theory: this start gives the surface a sin(w t) cos(k x), with w^2 = g k tanh(k h)."""
    a, k, h = 0.5 * SPACING, np.pi / 0.6, 0.12
    w = np.sqrt(G * k * np.tanh(k * h))
    u = a * w / np.sinh(k * h)
    field = [f"-{u}*sin({k}*x)*cosh({k}*z)", "0", f"{u}*cos({k}*x)*sinh({k}*z)"]
    xs = np.array([0, 0.13, 0.3, 0.41, 0.6])
    scene = tank(kind, [0.6, 0.04, 0.2], [box([0, 0, 0], [0.6, 0.04, h], velocity_field=field)], gauges(xs))
    heights = readings(client, scene, 40)
    theory = h + a * np.outer(np.sin(w * 0.02 * np.arange(41)), np.cos(k * xs))
    assert (
        measured(f"{kind} wave, rms in spacings", np.sqrt(np.mean((heights - theory) ** 2)) / SPACING) < 0.1
    )


@pytest.mark.parametrize(("kind", "bound"), [("flip", 0.2), ("position_based", 0.2), ("mpm", 0.3)])
def test_a_gauge_finds_the_level_of_water_that_has_been_stirred(client, kind, bound):
    xs = np.linspace(0, 0.24, 13)
    scene = tank(kind, [0.24, 0.08, 0.3], [box([0, 0, 0], [0.12, 0.08, 0.16])], gauges(xs, 0.04), dt=0.1)
    with client.create(scene) as session:
        session.step(50, arrays=[])
        frames = [session.step(1, arrays=["position"]) for _ in range(10)]
    heights = np.array([list(frame.diagnostics["probes"].values()) for frame in frames])
    # The water still sloshes. Under a surface h(x), its centroid is at half the mean of h^2 over that of h.
    level = 2 * np.mean([frame["w"]["position"][:, 2] for frame in frames])
    gauged = np.mean(np.trapz(heights**2) / np.trapz(heights))
    assert abs(measured(f"{kind} stirred, bias in spacings", (gauged - level) / SPACING)) < bound
    waves = np.cos(np.outer(xs, np.arange(4)) * np.pi / 0.24)
    noise = heights.T - waves @ np.linalg.lstsq(waves, heights.T, rcond=None)[0]
    assert measured(f"{kind} stirred, noise in spacings", noise.std() / SPACING) < 0.15


@pytest.mark.parametrize(("kind", "bound"), [("flip", 0.001), ("position_based", 0.03), ("mpm", 0.002)])
def test_pressure_is_hydrostatic_on_the_floor_at_a_wall_and_on_a_body(client, kind, bound):
    """The bounds are those of the solvers. The pressure of position_based is wrong next to a body."""
    places = [[0.05, 0.04, 0], [0, 0, 0], [0, 0.04, 0.1], [0.047, 0.033, 0.074]]
    places.append([0.08 if kind == "position_based" else 0.12, 0.04, 0.05])
    probes = [probe(f"p{i}", "pressure", place) for i, place in enumerate([*places, [0.05, 0.04, 0.215]])]
    scene = tank(
        kind,
        [0.16, 0.08, 0.3],
        [box([0, 0, 0], [0.12, 0.08, 0.2])],
        probes,
        bodies=[block([0.12, -1, -1], [1, 1, 1])],
    )
    *pressures, in_air = readings(client, scene, 50)[20:].mean(axis=0)
    errors = (pressures - 1000 * G * (0.2 - np.array(places)[:, 2])) / (1000 * G * 0.2)
    assert measured(f"{kind} pressure, of that on the floor", abs(errors).max()) < bound
    assert in_air == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_linear_velocity_is_read_exactly_up_to_walls_and_the_surface(client, kind):
    places = np.array([[0.053, 0.047, 0.031], [0, 0, 0], [0.1, 0.05, 0.02], [0.03, 0.02, 0.08]])
    probes = [probe(f"v{i}", "velocity", place) for i, place in enumerate([*places, [0.05, 0.05, 0.1]])]
    fills = [box([0, 0, 0], [0.1, 0.1, 0.08], velocity_field=["1+3*z", "2*x-y", "z-4*y"])]
    x, y, z = places.T
    expected = [*np.c_[1 + 3 * z, 2 * x - y, z - 4 * y], [0, 0, 0]]
    read = readings(client, tank(kind, [0.1, 0.1, 0.2], fills, probes)).reshape(-1, 3)
    np.testing.assert_allclose(read, expected, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_flow_is_the_integral_of_the_velocity_over_the_wet_part_of_the_rectangle(client, kind):
    def flow(position, direction, size):
        return probe(str([position, direction, size]), "flow", position, direction=direction, size=size)

    probes = [
        flow([0.153, 0.05, 0.1], [1, 0, 0], [1, 1]),
        flow([0, 0.05, 0.1], [-2, 0, 0], [0.1, 0.2]),
        flow([0.15, 0.043, 0.052], [1, 0, 0], [0.035, 0.047]),
    ]
    fills = [box([0, 0, 0], [0.3, 0.1, 0.1], velocity_field=["10*z", "0", "0"])]
    whole = 0.1 * 10 * 0.1**2 / 2
    expected = [whole, -whole, 0.035 * 0.047 * 0.52]
    np.testing.assert_allclose(
        readings(client, tank(kind, [0.3, 0.1, 0.2], fills, probes))[0], expected, 0.01
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_error_of_an_oblique_flow_falls_with_the_spacing(client, kind):
    def error(side):
        probes = [probe("q", "flow", [1.5 * side, side / 2, side / 2], direction=[1, 0.5, 0.3], size=[1, 1])]
        fills = [box([0, 0, 0], [3 * side, side, side], velocity_field=["10*z", "0", "0"])]
        flow = readings(client, tank(kind, [3 * side, side, 2 * side], fills, probes))[0, 0]
        return abs(measured(f"{kind} oblique flow, error", flow / (10 * side**3 / 2) - 1))

    assert error(20 * SPACING) < min(0.01, 0.6 * error(10 * SPACING))


@pytest.mark.parametrize("kind", KINDS)
def test_the_flow_adds_up_to_the_water_that_has_passed(client, kind):
    probes = [probe("q", "flow", [0.2, 0.02, 0.15], direction=[1, 0, 0], size=[0.04, 0.3])]
    scene = tank(kind, [0.8, 0.04, 0.3], [box([0, 0, 0], [0.14, 0.04, 0.2])], probes, dt=0.01)
    flows, session = readings(client, scene, 40)[:, 0], client.create(scene)
    session.step(29)
    # Particles cross in rows, so their count is compared over several steps.
    passed = sum(np.trapz(flows[: step + 1], dx=0.01) for step in range(30, 41))
    places = [session.step(1, arrays=["position"])["w"]["position"][:, 0] for _ in range(30, 41)]
    counted = (np.concatenate(places) > 0.2).sum() * SPACING**3
    assert abs(measured(f"{kind} flow, error", passed / counted - 1)) < 0.03


def test_the_grid_fluid_shows_poiseuilles_flow(client):
    """Between plates H apart: u = 6 U z (H - z) / H^2, and the pressure falls by 12 mu U / H^2 a metre."""
    walls = {"x_min": {"inflow": {"velocity": ["6*z*(1-z)", "0", "0"]}}, "x_max": {"outflow": {}}}
    probes = [
        probe("u", "velocity", [1.01, 0.1, 0.3]),
        probe("inlet", "pressure", [0, 0, 0.5]),
        probe("floor", "pressure", [1.23, 0.2, 0]),
        probe("all", "flow", [1, 0.1, 0.5], direction=[1, 0, 0], size=[9, 9]),
        probe("oblique", "flow", [1, 0.1, 0.5], direction=[1, 0.2, 0.5], size=[9, 9]),
        probe("low", "flow", [1, 0.1, 0.15], direction=[1, 0, 0], size=[0.1, 0.3]),
    ]
    fluid = {"cells": [64, 1, 32], "density": 2, "viscosity": 0.5, "walls": walls}
    scene = {
        "dt": 0.5,
        "domain": {"min": [0, 0, 0], "max": [2, 0.2, 1]},
        "grid_fluid": fluid,
        "probes": probes,
    }
    expected = [1.26, 0, 0, 24, 12 * 0.77, 0.2, 0.2, 0.1 * (3 * 0.3**2 - 2 * 0.3**3)]
    np.testing.assert_allclose(readings(client, scene, 4)[-1], expected, 0.01, 1e-3)


def test_the_grid_fluids_pressure_on_a_body_leaves_out_the_cells_inside(client):
    fluid = {"cells": [16, 16, 16], "density": 1, "acceleration": [0, 0, -10]}
    probes = [probe("on", "pressure", [0.5, 0.5, 0.25]), probe("over", "pressure", [0.5, 0.5, 1])]
    scene = {"domain": {"min": [0, 0, 0], "max": [1, 1, 1]}, "grid_fluid": fluid, "probes": probes}
    on, over = readings(client, {**scene, "bodies": [block([-1, -1, -1], [2, 2, 0.25])]}, 2)[-1]
    assert on - over == pytest.approx(7.5, rel=0.01)


EVERY_KIND = [
    probe("level", "surface_height", [0.05, 0.1, 9]),
    probe("p", "pressure", [0, 0.1, 0.02]),
    probe("v", "velocity", [0.1, 0.1, 0.03]),
    probe("q", "flow", [0.12, 0.1, 0.1], direction=[1, 0, 0], size=[1, 1]),
]


@pytest.mark.parametrize("kind", KINDS)
def test_readings_disturb_nothing_and_are_the_same_in_every_copy_on_any_threads(client, kind):
    scene = tank(kind, [0.3, 0.3, 0.3], [box([0, 0, 0], [0.12, 0.3, 0.25])], EVERY_KIND)
    expected = client.create(scene).step(2, arrays=[])
    assert all(expected.diagnostics["probes"].values())
    assert client.create({**scene, "probes": []}).step(2, arrays=[]).hash == expected.hash
    with orrery.local(threads=3) as other:
        session = other.create(scene)
        session.step(1, arrays=[])
        batch = session.fork_many(2).step(1, summaries=True).diagnostics["probes"]
        assert {name: values[1] for name, values in batch.items()} == expected.diagnostics["probes"]
        assert session.step(1, arrays=[]).diagnostics == expected.diagnostics
        assert other.restore(session.snapshot()).step(0, arrays=[]).diagnostics == expected.diagnostics


def test_the_cli_writes_and_plots_them():
    scene = tank("flip", [0.3, 0.2, 0.2], [box([0, 0, 0], [0.12, 0.2, 0.1])], EVERY_KIND, steps=3)
    Path("tank.json").write_text(json.dumps(scene))
    outputs = [
        word for kind in ["csv", "npz", "svg", "png", "pvd", "usda"] for word in ("--out", f"out.{kind}")
    ]
    conftest.orrery("run", "tank.json", "--every", "1", *outputs)
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert float(rows[0]["probes.level"]) == pytest.approx(0.1)
    assert [float(row["probes.v_x"]) for row in rows] == list(np.load("out.npz")["diagnostics.probes.v_x"])
    assert "level" in Path("out.svg").read_text()


def test_a_liquid_that_has_no_particles_yet_reads_as_dry(client):
    emitter = {"disc": {"radius": 0.03}, "position": [0.1, 0.1, 0.15], "start": 1}
    scene = tank("flip", [0.2, 0.2, 0.2], [], EVERY_KIND, [emitter], ground={"height": 0.04})
    assert list(readings(client, scene, 1)[-1]) == [0.04, 0, 0, 0, 0, 0]


HERE = [0.1, 0.1, 0.1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probes": [{"name": "a"}]}, r"probes\[0\]: needs something to measure"),
        ({"probes": [probe("", "pressure", HERE)]}, r"probes\[0\]\.name: is required"),
        ({"probes": [probe("a\n", "pressure", HERE)]}, r"probes\[0\]\.name: .* has a control character"),
        ({"probes": [probe("a", "pressure", [0, 0, 1])]}, r"pressure\.position: lies outside the domain"),
        ({"probes": [probe("a", "surface_height", [0])]}, r"surface_height\.position: must have 3 numbers"),
        ({"probes": [probe("a", "flow", HERE, size=[1, 1])]}, r"flow\.direction: is required"),
        ({"probes": [probe("a", "flow", HERE, direction=HERE, size=[1])]}, r"flow\.size: must have 2"),
        ({"probes": [probe("a", "flow", HERE, direction=HERE, size=[1, 0])]}, r"flow\.size\[1\]: must be"),
        (
            {"probes": [probe("a_y", "pressure", HERE), probe("a", "velocity", HERE)]},
            r'"a_y" is already taken',
        ),
        ({"probes": gauges([0] * 257)}, "probes: must have at most 256"),
        ({"liquids": []}, "probes: have nothing to measure"),
        ({"liquids": [], "grid_fluid": {"cells": [4, 4, 4]}}, r"probes\[0\]\.surface_height: needs liquids"),
        ({"grid_fluid": {"name": "probes", "cells": [4, 4, 4]}}, r'"probes" is already taken'),
    ],
)
def test_a_bad_probe_is_refused_by_name(client, change, message):
    with pytest.raises(orrery.InvalidInput, match=message):
        client.create({**tank("flip", [0.2, 0.2, 0.2], [box([0, 0, 0], HERE)], EVERY_KIND), **change})
