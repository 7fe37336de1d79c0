"""orrery fit, against NIST's certified results, and with tables as people save them."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, orrery

DECAY = "equations: [{parameters: {k: %s, a: 1000}, variables: [{name: x, initial: a, rate: -k * x}]}]"
ROWS = [(t / 2, round(2500 * math.exp(-0.3 * t / 2), 4)) for t in range(1, 12)]


def fit(table, *flags, scene=DECAY % 1, parameters="k,a", code=0, encoding="utf-8"):
    Path("scene.yaml").write_text(scene)
    Path("data.csv").write_bytes(table.encode(encoding))
    result = orrery("fit", "scene.yaml", "data.csv", "--parameters", parameters, "--json", *flags, code=code)
    return result.stderr if code else json.loads(result.stdout)["parameters"]


def table_of(header, row):
    return header + "".join(row.format(t=t, x=x) for t, x in ROWS)


# NIST's Statistical Reference Datasets, nonlinear regression, "BoxBOD", from both of its starts.
@pytest.mark.parametrize("start", ["b1: 1, b2: 1", "b1: 100, b2: 0.75"])
def test_values_and_standard_errors_are_the_certified_ones(start):
    scene = "equations: [{parameters: {" + start + "}, variables: [{name: y, rate: b2 * (b1 - y)}]}]"
    found = fit("t,y\n1,109\n2,149\n3,149\n5,191\n7,213\n10,224\n", scene=scene, parameters="b1,b2")
    assert found["b1"] == pytest.approx({"value": 213.80940889, "standard_error": 12.354515176}, rel=1e-5)
    assert found["b2"] == pytest.approx({"value": 0.54723748542, "standard_error": 0.10455993237}, rel=1e-5)


@pytest.mark.parametrize("guess", [0, 1e-12, 5])
def test_a_poor_first_guess_finds_the_minimum(guess):
    assert fit(table_of("t,x\n", "{t},{x}\n"), scene=DECAY % guess)["k"]["value"] == pytest.approx(
        0.3, rel=1e-6
    )


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (table_of("Time (s);X [mg]\r\n", "{t};{x}\r\n").replace(".", ","), "utf-8-sig"),
        (table_of("Decay of x\n\n# by the lab\nx\tt\t\n", "{x}\t{t}\t\n\t\t\n"), "utf-16"),
        (table_of("seconds, x, T (C)\n", '{t}, "{x:,}", 21\n') + "9,NA,20\n", "utf-8"),
        (table_of("# x,day\nmg,d\n", "{x},{t}\n"), "utf-8"),
        (table_of("step,time,equations0.x\n", "0,{t},{x}\n"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(table, encoding):
    assert fit(table, encoding=encoding) == fit(table_of("t,x\n", "{t},{x}\n"))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("t,y\n1,2\n", "no header has"),
        ("t,x\n1,2\n\n2024-01-02,3\n", 'data.csv:4: column "t": "2024-01-02" is not a number'),
        ('t,x\n1,"1,234"\n2,900\n3,700\n', "can be read in two ways"),
        ("t,x\n1,2\n#DIV/0!,3\n", '"#DIV/0!" is not a number'),
        ("t,x\n1,2,5\n", "more cells than the header"),
        ("t,x\n-1,2\n", "of 0 or more"),
        ("t,x\n1,2\n2,1\n", "more values than parameters"),
        ("t,x,x_sigma\n1,2,0\n", "standard deviation above 0"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, cause):
    assert cause in fit(table, code=2)


def test_a_column_may_be_a_formula_and_have_weights():
    table = table_of("t,twice,twice_sigma\n", "{t},{x},1\n") + "1,9999,1e9\n"
    assert fit(table, "--column", "twice=2*x")["a"]["value"] == pytest.approx(1250, rel=1e-6)


def test_parameters_that_the_data_do_not_decide_have_no_error():
    scene = (
        "equations: [{parameters: {p: 2, q: 3, a: 2000}, variables: [{name: x, initial: a, rate: -p*q*x}]}]"
    )
    found = fit(table_of("t,x\n", "{t},{x}\n"), scene=scene, parameters="p,q,a")
    assert found["p"]["value"] * found["q"]["value"] == pytest.approx(0.3, rel=1e-6)
    assert [found[name]["standard_error"] is None for name in "pqa"] == [True, True, False]


def test_the_example_draws_each_measurement_and_never_over_its_data():
    files = [ROOT / "examples/epidemic.yaml", ROOT / "examples/epidemic.csv"]
    assert "14 points" in orrery("fit", *files, "--parameters", "beta,gamma").stdout
    assert len(ElementTree.parse("fit.svg").findall(".//{*}svg/{*}circle")) == 14
    Path("data.svg").write_bytes(files[1].read_bytes())
    assert (
        "would overwrite"
        in orrery("fit", files[0], "data.svg", "--parameters", "beta", "--out", "data.svg", code=2).stderr
    )
