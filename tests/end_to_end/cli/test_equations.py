import csv
import math
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from PIL import Image

OSCILLATOR = ROOT / "examples/oscillator.json"


def rows(output):
    header, *lines = (line.split() for line in output.splitlines())
    return [dict(zip(header, line, strict=False)) for line in lines]


def test_whirl_spirals_out_as_the_midpoint_method_must_and_is_drawn():
    first, last = frames(
        "run", ROOT / "examples/whirl.json", "--every", 100, "--out", "a.png", "--no-caption"
    )
    growth = np.divide(last["groups"]["dust"]["radius"], first["groups"]["dust"]["radius"])
    assert np.allclose(growth, (1 + 0.1**4 / 4) ** 50, rtol=1e-12)
    picture = np.asarray(Image.open("a.png"), dtype=int)
    assert (picture[..., 2] > picture[..., 0] + 70).sum() > 500


def test_compare_measures_error_order_drift_and_work():
    table = rows(
        orrery("compare", OSCILLATOR, "--methods", "explicit_euler,verlet,rk4", "--dt", "0.05,0.1").stdout
    )
    assert [(row["method"], row["dt"]) for row in table[:2]] == [
        ("explicit_euler", "0.1"),
        ("explicit_euler", "0.05"),
    ]
    exact = complex(math.cos(20), -math.sin(20)) - (1 - 0.1j) ** 200
    assert float(table[0]["error"]) == pytest.approx(max(abs(exact.real), abs(exact.imag)), rel=0.01)
    assert float(table[0]["energy_drift"]) == pytest.approx((1.01**200 - 1) / 2, rel=0.01)
    assert [float(table[i]["order"]) for i in (3, 5)] == pytest.approx([2, 4], abs=0.1)
    assert table[5]["evaluations"] == "1600"
    page = Path("compare.html").read_text()
    assert all(
        title in page
        for title in ["Trajectory", "Phase portrait", "Energy", "against step size", "against work"]
    )
    assert not re.search(r"<script|<link|src=", page)


def test_a_diverging_case_is_a_row_and_names_stay_text():
    stiff = [
        "--set",
        "equations[0].coordinates[0].force=-1e4 * x^3",
        "--set",
        "name=<script>&",
        "--steps",
        10,
    ]
    table = rows(
        orrery(
            "compare", OSCILLATOR, *stiff, "--methods", "explicit_euler,implicit_euler", "--dt", 0.05
        ).stdout
    )
    assert [row["error"] == "failed" for row in table] == [True, False]
    assert "&lt;script&gt;&amp;" in Path("compare.html").read_text()


def test_compare_names_a_method_that_does_not_fit():
    assert (
        "second-order"
        in orrery("compare", ROOT / "examples/whirl.json", "--methods", "rk4,verlet", code=2).stderr
    )


def test_svg_plots_each_series():
    orrery("run", OSCILLATOR, "--set", "equations[0].name=a<b&c", "--out", "a.svg")
    root = ET.parse("a.svg").getroot()
    assert {"a<b&c: x", "a<b&c: x_dot", "a<b&c: energy"} <= set(root.itertext())
    assert sum(path.get("d").count("L") == 200 for path in root.iter("{http://www.w3.org/2000/svg}path")) == 3


def test_a_formulas_error_has_its_line_and_column():
    Path("bad.yaml").write_text("equations:\n- variables:\n  - name: speed\n    rate: 1 - sped\n")
    assert (
        'bad.yaml:4: equations[0].variables[0].rate: column 5 of "1 - sped"'
        in orrery("check", "bad.yaml", code=2).stderr
    )


def test_compare_finds_a_reference_for_a_stiff_system():
    Path("stiff.yaml").write_text("equations: [{variables: [{name: x, rate: -1e8 * (x - cos(t))}]}]")
    assert float(rows(orrery("compare", "stiff.yaml", "--methods", "radau5").stdout)[-1]["error"]) < 1e-9


def test_csv_has_the_variables():
    orrery("run", OSCILLATOR, "--set", "equations[0].name=s", "--out", "a.csv")
    with Path("a.csv").open() as file:
        table = list(csv.DictReader(file))
    last = frames("run", OSCILLATOR, "--set", "equations[0].name=s")[-1]["groups"]["s"]
    assert [float(table[-1][f"s.{name}"]) for name in last] == [values[0] for values in last.values()]


def test_two_masses_bounce_and_are_drawn():
    run = frames("run", ROOT / "examples/two_masses.json", "--out", "a.svg", "--out", "a.png")
    assert min(point[2] for frame in run for point in frame["groups"]["pair"]["position"]) >= 0
    assert max(abs(frame["diagnostics"]["pair"]["momentum_x"]) for frame in run) < 1e-12
    assert {"pair: z", "pair: kinetic_energy"} <= set(ET.parse("a.svg").getroot().itertext())


def test_compare_takes_point_masses():
    scene = ROOT / "examples/outer_solar_system.yaml"
    table = rows(orrery("compare", scene, "--steps", 50, "--methods", "verlet,rk4", "--dt", "4,2").stdout)
    assert [float(table[i]["order"]) for i in (1, 3)] == pytest.approx([2, 4], abs=0.2)
    assert float(table[0]["energy_drift"]) / float(table[1]["energy_drift"]) == pytest.approx(4, rel=0.05)


def test_compare_draws_stability_regions_with_eigenvalues_and_runs_to_tolerances():
    flags = ["--methods", "explicit_euler,rk4", "--dt", 0.5, "--rtol", "1e-3,1e-6", "--out", "a.svg"]
    loose, tight = rows(orrery("compare", OSCILLATOR, *flags).stdout.split("\n\n")[1])[2:]
    assert float(tight["error"]) < float(loose["error"]) / 30
    panels = {next(g.iterfind("{*}text")).text: g for g in ET.parse("a.svg").findall("{*}g")}
    pixels = 256 / 7  # For each unit of h lambda, with the origin at 200, 128.
    for method, reach in [("explicit_euler", 2), ("rk4", 2.785)]:
        panel = panels[f"{method} is stable where shaded"].find("{*}svg")
        lefts = re.findall(r"M([\d.]+)", panel.find("{*}path").get("d"))
        assert (200 - min(map(float, lefts))) / pixels == pytest.approx(reach, abs=0.01)
        heights = {(128 - float(dot.get("cy"))) / pixels for dot in panel.iterfind("{*}circle")}
        assert sorted(heights) == pytest.approx([-0.5, 0.5], abs=0.01)


def test_arrays_are_drawn_as_a_field_and_as_profiles():
    Path("a.yaml").write_text(
        "{steps: 40, equations: [{name: s, variables: [{name: rod, size: 9, rate: j},"
        " {name: sheet, size: [2, 2], initial: [[0, 0], [0, 1]], rate: 0}]}]}"
    )
    orrery("run", "a.yaml", "--out", "a.png", "--out", "a.svg", "--no-caption", "--size", "100x100")
    light = np.asarray(Image.open("a.png"), dtype=int).sum(axis=2)[25::50, 25::50]
    assert (light > light.mean()).tolist() == [[False, True], [False, False]]
    assert {"s: rod", "t = 0", "t = 0.666667"} <= set(ET.parse("a.svg").getroot().itertext())


def test_an_observed_value_that_ceases_to_be_finite_gets_a_warning():
    Path("a.yaml").write_text(
        "{dt: 0.3, steps: 9, equations: [{name: s, variables: [{name: x, rate: 1}],"
        " observe: {r: sqrt(1 - x)}}]}"
    )
    assert orrery("run", "a.yaml", "--out", "a.csv").stderr.count("s.r is not finite at t = 1.2 s") == 1
