"""Sweeps on a real Dask scheduler, with workers in processes of their own."""

import csv
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import ROOT
from conftest import orrery as cli
from dask_fleet import Fleet
from orrery.fleet import common_target
from waiting import eventually

VISCOSITIES = np.geomspace(1e-6, 1e-2, 20)
VARY = {"liquids[0].viscosity": VISCOSITIES, "gravity": [[0, 0, -z] for z in range(1, 11)]}


@pytest.fixture
def fleet():
    with Fleet(2) as fleet:
        yield fleet


def test_200_cases_have_the_hashes_of_lone_runs_though_a_worker_and_a_server_are_killed(fleet):
    (folder := Path("begun").resolve()).mkdir()

    def front(result, frame):
        (folder / frame.hash).touch()
        time.sleep(0.005)
        return {
            "front": max(result.get("front", 0), frame["water"]["position"][:, 0].max()),
            "frames": result.get("frames", 0) + 1,
        }

    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(orrery.sweep, "scene.json", VARY, client=fleet.client, reduce=front, every=4)
        for frames, victim in [(80, lambda: fleet.server_of(1)), (200, lambda: fleet.workers[0].pid)]:
            eventually(lambda frames=frames: len(os.listdir("begun")) > frames)
            os.kill(victim(), signal.SIGKILL)
        table = sweep.result()
    assert table["case"].tolist() == list(range(200)) and set(table["frames"]) == {3}
    with orrery.local(threads=2) as client:
        for row in table.to_dict("records"):
            with client.create("scene.json", {path: row[path] for path in VARY}) as session:
                frame = session.step(6)
                assert (row["hash"], row["front"]) == (frame.hash, frame["water"]["position"][:, 0].max())


def test_a_long_case_resumes_on_another_worker(fleet):
    log = Path("log").resolve()

    def count(result, frame):
        with log.open("a") as file:
            print(os.getpid(), frame.step, file=file)
        time.sleep(0.02)
        return {"sum": result.get("sum", 0) + frame.step}

    def logged():
        return [tuple(map(int, line.split())) for line in Path("log").read_text().split("\n")[:-1]]

    options = {"steps": 100, "reduce": count, "checkpoint_dir": "shared", "checkpoint_seconds": 0.05}
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(orrery.sweep, "scene.json", [{}], client=fleet.client, **options)
        eventually(lambda: Path("log").exists() and len(logged()) > 30)
        os.kill(first := logged()[0][0], signal.SIGKILL)
        [row] = sweep.result().to_dict("records")
    assert min(step for process, step in logged() if process != first) > 20
    assert (row["sum"], row["hash"]) == (5050, orrery.sweep("scene.json", [{}], steps=100)["hash"][0])
    assert not list(Path("shared").glob("*.case"))


def test_the_table_is_the_clis_with_failures_files_and_a_pinned_target(fleet):
    scene = {
        "dt": 0.1,
        "equations": [
            {
                "name": "s",
                "variables": [{"name": "u", "initial": "1", "rate": "k * u^2"}],
                "parameters": {"k": 0},
            }
        ],
    }
    Path("square.json").write_text(json.dumps(scene))
    flags = ["--vary", "equations[0].parameters.k=-1,5", "--vary", "dt=0.1,-1", "--simd", "scalar"]
    theirs = list(csv.DictReader(cli("sweep", "square.json", *flags).stdout.splitlines()))
    for client in [fleet.client, None]:
        ours = orrery.sweep(
            "square.json",
            {"equations[0].parameters.k": [-1, 5], "dt": [0.1, -1]},
            client=client,
            simd="scalar",
        )
        assert list(ours.columns) == list(theirs[0])
        assert ours["status"].tolist() == ["ok", "invalid", "diverged", "invalid"]
        assert ours["hash"].tolist() == [row["hash"] for row in theirs]
    arm = ROOT / "examples/robot_arm.yaml"
    there, here = (
        orrery.sweep(arm, {"ground.friction": [0.1, 0.9]}, steps=3, client=client)
        for client in [fleet.client, None]
    )
    assert there.equals(here)
    with pytest.raises(orrery.SceneError, match="gravity"):
        orrery.sweep("scene.json", {"gravty": [1]}, client=fleet.client)
    with pytest.raises(ZeroDivisionError):
        orrery.sweep("scene.json", [{}], client=fleet.client, reduce=lambda *_: 1 / 0)


def test_the_target_is_the_best_that_all_have():
    fleet = [("1", ["avx512", "avx2", "sse4", "scalar"]), ("1", ["avx2", "sse4", "scalar"])]
    assert common_target(fleet, None) == ("avx2", "1")
    assert common_target([*fleet, ("1", ["neon", "scalar"])], None) == ("scalar", "1")
    for others, wanted in [([], "avx512"), ([("2", ["avx2"])], None)]:
        with pytest.raises(orrery.InvalidInput):
            common_target(fleet + others, wanted)


def test_a_sweep_that_ends_early_stops_its_other_cases(fleet):
    def reduce(result, frame):
        time.sleep(0.3)
        return {"x": 1 / frame["bob"]["x"].item()}

    scene = {"equations": [{"name": "bob", "variables": [{"name": "x", "initial": "0", "rate": "1"}]}]}
    options = {"vary": {"equations[0].variables[0].initial": [0, 1]}, "steps": 10**9, "every": 10**9}
    with orrery.local() as own:
        for client in [fleet.client, own]:
            with pytest.raises(ZeroDivisionError):
                orrery.sweep(scene, **options, client=client, reduce=reduce)
        assert own.sessions() == []
    eventually(
        lambda: not any(fleet.client.run(lambda dask_worker: len(dask_worker.state.executing)).values())
    )
