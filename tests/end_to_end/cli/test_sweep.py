import csv
import json
import math
import signal
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from served import Server
from waiting import DEADLINE, eventually

GROWTH = {
    "dt": 0.1,
    "steps": 10,
    "equations": [
        {"name": "=s", "parameters": {"k": 1}, "variables": [{"name": "u", "initial": "1", "rate": "k * u"}]}
    ],
}
K = "equations[0].parameters.k"


@pytest.fixture(autouse=True)
def growth(workplace):
    Path("growth.json").write_text(json.dumps(GROWTH))


def sweep(*flags, scene="growth.json"):
    return list(csv.DictReader(orrery("sweep", scene, *flags).stdout.splitlines(True)))


def test_rows_are_in_order_and_are_those_of_lone_runs():
    rows = sweep(
        "--vary",
        "gravity[2]=-1.6,-9.8",
        "--vary",
        "liquids[0].viscosity=0, 0.01,1e-3",
        "--steps",
        3,
        scene="scene.json",
    )
    assert [(row["case"], row["gravity[2]"]) for row in rows] == [
        (str(i), ["-1.6", "-9.8"][i // 3]) for i in range(6)
    ]
    for row in rows:
        changes = [flag for path in list(row)[1:3] for flag in ("--set", f"{path}={row[path]}")]
        last = frames("run", "scene.json", *changes, "--steps", 3)[-1]
        assert (row["status"], row["step"], row["hash"]) == ("ok", "3", last["hash"])
        assert float(row["water.kinetic_energy"]) == last["diagnostics"]["water"]["kinetic_energy"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("-0.2:0.1:0.1", [-0.2, -0.1, 0, 0.1]),
        ("1:0:-0.4", [1, 0.6, 0.2]),
        ("linspace(0, 1, 3)", [0, 0.5, 1]),
        ("geomspace(0.01,1,3)", [0.01, 0.1, 1]),
        ("2", [2]),
    ],
)
def test_ranges(values, expected):
    rows = sweep("--vary", f"{K}={values}")
    assert [float(row[K]) for row in rows] == expected
    assert [float(row["'=s.u"]) for row in rows] == pytest.approx(np.exp(expected), rel=1e-4)


def test_samples_follow_their_seed_and_their_law():
    def draw(law, *flags):
        return np.array(
            [float(row[K]) for row in sweep("--vary", f"{K}={law}", "--steps", 0, "--samples", *flags)]
        )

    normal = draw("normal(3,2)", 400)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.3)
    assert (draw("normal(3,2)", 5) == normal[:5]).all() and (
        draw("normal(3,2)", 5, "--seed", 1) != normal[:5]
    ).all()
    assert np.quantile(np.log10(draw("loguniform(1,100)", 400)), [0, 0.5, 1]) == pytest.approx(
        [0, 1, 2], abs=0.15
    )


def test_a_case_that_diverges_or_is_invalid_is_a_row_and_text_stays_text():
    rows = sweep("--vary", 'equations[0].variables[0].rate=-u, 9*u^2, "max(u,", min(u,0)')
    assert [row["status"] for row in rows] == ["ok", "diverged", "invalid", "ok"]
    assert "the simulation failed in step" in rows[1]["error"] and 0 < int(rows[1]["step"]) < 10
    assert rows[0]["equations[0].variables[0].rate"] == "'-u" and float(rows[0]["'=s.u"]) == pytest.approx(
        1 / math.e
    )


def test_cases_wait_for_room_and_read_their_files():
    with Server("--max-sessions", 1, "--max-memory", "20MiB") as server:
        rows = sweep(
            "--vary",
            "liquids[0].spacing=0.01,1e-4,0.02,0.01",
            "--jobs",
            4,
            "--server",
            server.address,
            scene="scene.json",
        )
        assert [row["status"] for row in rows] == [
            "ok",
            "invalid",
            "ok",
            "ok",
        ] and server.client().ids() == []
    rows = sweep(
        "--vary", "robots[0].position=[0,0,0],[0,0.1,0]", "--steps", 1, scene=ROOT / "examples/robot_arm.yaml"
    )
    assert len({row["hash"] for row in rows if row["status"] == "ok"}) == 2


def test_cases_that_outgrow_the_server_run_alone_and_only_then_are_rows():
    brick = {"shape": {"box": {"size": [0.2] * 3}}, "position": [0, 0, 0.1], "velocity": [0, 0, -2]}
    Path("pile.json").write_text(
        json.dumps(
            {
                "steps": 60,
                "ground": {},
                "bodies": [{**brick, "repeat": {"counts": [7] * 3, "pitch": [0.25] * 3}}],
            }
        )
    )
    with Server() as server:
        session = server.client().create(json.loads(Path("pile.json").read_text()))
        planned = server.client().get(session).memory_bytes
        server.client().step(session, 60)
        grown = server.client().get(session).memory_bytes
    for memory, status in [(grown + planned, "ok"), (planned + 9999, "invalid")]:
        result = orrery(
            "sweep",
            "pile.json",
            "--vary",
            "seed=x,1,2,3",
            "--max-memory",
            f"{memory}B",
            code=0 if status == "ok" else 2,
        )
        assert [row["status"] for row in csv.DictReader(result.stdout.splitlines(True))] == ["invalid"] + [
            status
        ] * 3


def test_a_plot_has_a_line_for_each_other_value():
    orrery(
        "sweep",
        "growth.json",
        "--vary",
        f"{K}=1,0,2",
        "--vary",
        "dt=0.1,0.05",
        "--plot",
        "=s.u",
        "-o",
        "a.svg",
        "-o",
        "a.csv",
    )
    dots = [
        (float(dot.get("cx")), float(dot.get("cy")))
        for dot in ElementTree.parse("a.svg").findall(".//{*}circle")
    ]
    assert np.corrcoef([y for _, y in dots], np.exp([0, 1, 2, 0, 0.5, 1]))[0, 1] < -0.9999
    assert dots[0][0] < dots[1][0] < dots[2][0] == dots[5][0]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_goes_on_without_repeating_a_case(how):
    flags = [
        "sweep",
        "scene.json",
        "--vary",
        "liquids[0].viscosity=linspace(0,0.01,30)",
        "--steps",
        "60",
        "--jobs",
        "2",
    ]
    journal = Path("cases.csv.progress")
    with Server("--threads", 1) as server, Server() as second:
        with subprocess.Popen(["orrery", *flags, "-o", "cases.csv", "--server", server.address]) as process:
            eventually(lambda: journal.exists() and journal.read_text().count("\n") > 4)
            process.send_signal(how)
            assert process.wait(DEADLINE) == -how
        finished = journal.read_text().count("\n") - 1
        journal.write_text(journal.read_text() + '{"case": 29, "sta')
        assert "another" in orrery(*flags, "--set", "seed=1", "-o", "cases.csv", code=2).stderr
        orrery(*flags, "-o", "cases.csv", "--server", second.address)
        second.stop()
        assert len(second.log("session_created")) == 30 - finished > 0
    assert Path("cases.csv").read_text() == orrery(*flags).stdout and not journal.exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--vary", "gravty=1,2"], "Did you mean"),
        (["--vary", "dt"], "must look like"),
        (["--vary", "dt=1,,2"], "empty value"),
        (["--vary", "dt=1:2"], "FIRST:LAST:STEP"),
        (["--vary", "dt=0:1:1e-9"], "100000"),
        (["--vary", "dt=uniform(0,1)"], "--samples"),
        (["--vary", "dt=1", "--vary", "dt=2"], "twice"),
        (["--vary", "dt=-1,-2"], "dt"),
        (["--vary", "dt=1", "--plot", "tme", "-o", "a.svg"], 'Did you mean "time"'),
        (["--vary", "dt=1", "-o", "a.png"], "must end in"),
    ],
)
def test_bad_input(flags, cause):
    assert cause in orrery("sweep", "growth.json", *flags, code=2).stderr
    assert not list(Path().glob("a.*"))
