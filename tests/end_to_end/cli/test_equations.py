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
