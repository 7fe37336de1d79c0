"""Sweeps on a real Dask scheduler, with workers in processes of their own."""

import csv
import json
import os
import signal
import sys
import time
import types
import uuid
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
    with pytest.raises(orrery.InvalidInput, match=r"no SIMD target in common \(avx2; neon\)"):
        common_target([("1", ["avx2"]), ("1", ["neon"])], None)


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


DRIFT = {
    "steps": 2,
    "equations": [
        {"name": "s", "parameters": {"k": 0}, "variables": [{"name": "x", "initial": "k", "rate": "0"}]}
    ],
}
K = "equations[0].parameters.k"


def noting(log, trouble=lambda k: None):
    """A reducer that notes each case that starts in the file `log`, and then calls `trouble`."""
    log = Path(log).resolve()

    def reduce(result, frame):
        k = int(frame["s"]["x"].item())
        if frame.step == 0:
            with log.open("a") as file:
                print(k, file=file)
            trouble(k)
        return {"twice": 2 * k}

    return reduce


def started(log):
    """Since the last look."""
    cases = sorted(map(int, Path(log).read_text().split()))
    Path(log).write_text("")
    return cases


@pytest.mark.parametrize("threads", [1, 3])
def test_a_case_that_kills_four_workers_is_a_row_and_the_next_call_runs_no_other(threads):
    (deadly := Path("deadly").resolve()).touch()

    def trouble(k):
        if k == 1 and deadly.exists():
            os._exit(1)
        time.sleep(0.1)

    options = {"vary": {K: range(4)}, "reduce": noting("log", trouble), "checkpoint_dir": "shared"}
    # With one worker, the other cases wait on it, or run beside the deadly one, whenever it dies.
    with Fleet(1, threads=threads) as fleet, ThreadPoolExecutor() as pool:
        sweep = pool.submit(orrery.sweep, DRIFT, client=fleet.client, **options)
        eventually(lambda: fleet.replace_dead_workers() or sweep.done())
        table = sweep.result()
        assert table["status"].tolist() == ["ok", "lost", "ok", "ok"]
        assert "worker died" in table["error"][1]
        assert started("log").count(1) == 4

        deadly.unlink()
        again = orrery.sweep(DRIFT, client=fleet.client, **options)
    assert started("log") == [1]
    assert again["twice"].tolist() == [0, 2, 4, 6]
    assert again["hash"].tolist() == orrery.sweep(DRIFT, options["vary"])["hash"].tolist()


def test_a_case_that_kills_its_server_each_time_is_a_row():
    def trouble(k):
        if k == 1:
            for path in Path("/proc/self/task").glob("*/children"):
                for server in path.read_text().split():
                    os.kill(int(server), signal.SIGKILL)
        time.sleep(0.1)

    with Fleet(1, threads=2) as fleet:
        table = orrery.sweep(DRIFT, {K: range(4)}, client=fleet.client, reduce=noting("log", trouble))
    assert table["status"].tolist() == ["ok", "lost", "ok", "ok"]
    assert "server" in table["error"][1]


def test_cases_on_a_threaded_worker_wait_for_room_within_its_memory_limit(monkeypatch):
    # Dask itself would stop a worker whose Python alone is over so low a limit.
    for stage in ["TARGET", "SPILL", "PAUSE"]:
        monkeypatch.setenv(f"DASK_DISTRIBUTED__WORKER__MEMORY__{stage}", "False")
    copies = "equations[0].copies"
    with orrery.local() as client:
        needed = client.check(DRIFT, {copies: 100_000}).memory_bytes
    (folder := Path("running").resolve()).mkdir()

    def crowd(result, frame):
        (own := folder / frame.hash).touch()
        time.sleep(0.1)
        count = len(os.listdir(folder))
        own.unlink()
        return {"crowd": max(count, result.get("crowd", 0))}

    cases = [{K: k, copies: 100_000} for k in range(4)] + [{K: 0, copies: 300_000}]
    with Fleet(1, "--memory-limit", str(2 * needed), threads=3) as fleet:
        table = orrery.sweep(DRIFT, cases, client=fleet.client, reduce=crowd, arrays=[])
    assert table["status"].tolist() == ["ok"] * 4 + ["invalid"]
    assert table["crowd"].max() == 1


def test_finished_rows_outlive_an_error_and_serve_any_sweep_that_has_their_cases(fleet):
    (broken := Path("broken").resolve()).touch()

    def trouble(k):
        if k == 3 and broken.exists():
            while len(list(broken.parent.glob("shared/*.row"))) < 3:
                time.sleep(0.01)
            raise RuntimeError

    options = {"reduce": noting("log", trouble), "checkpoint_dir": "shared"}
    with pytest.raises(RuntimeError):
        orrery.sweep(DRIFT, {K: range(4)}, **options)
    assert started("log") == [0, 1, 2, 3]
    broken.unlink()
    next(Path("shared").glob("*.row")).write_bytes(b"")
    table = orrery.sweep(DRIFT, {K: [4, 3, 2, 1, 0]}, client=fleet.client, **options)
    assert table["twice"].tolist() == [8, 6, 4, 2, 0]
    assert started("log")[1:] == [3, 4]


def test_a_kept_row_is_not_taken_once_its_mesh_or_anything_in_its_reducer_has_changed():
    def sweep(factor="1", body="FACTOR", size=1):
        Path("rock.obj").write_text(
            f"v 0 0 0\nv {size} 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
        )
        # As in a notebook, or a script on standard input, there is no source to read.
        scope = {"uuid": uuid}
        exec(f"FACTOR = {factor}\ndef helper(): return {body}", scope)
        exec("def reduce(result, frame): return {'value': helper(), 'run': uuid.uuid4().hex}", scope)
        scene = {"steps": 1, "bodies": [{"shape": {"mesh": {"file": "rock.obj"}}}]}
        return orrery.sweep(scene, [{}], reduce=scope["reduce"], checkpoint_dir="kept").iloc[0]

    first = sweep()
    assert sweep()["run"] == first["run"]
    assert (sweep(factor="2")["value"], sweep(body="3 * FACTOR")["value"]) == (2, 3)
    assert sweep(size=2)["run"] != first["run"]


def test_a_kept_row_is_not_taken_once_a_module_or_a_class_that_its_reducer_uses_has_changed(monkeypatch):
    def sweep(score=1, factor=1):
        helpers = types.ModuleType("helpers")
        monkeypatch.setitem(sys.modules, "helpers", helpers)
        exec(
            f"def score(): return {score}\nclass Scale:\n  def of(self, x): return {factor} * x",
            vars(helpers),
        )
        scope = {"uuid": uuid, "helpers": helpers}
        row = "{'value': helpers.Scale().of(helpers.score()), 'run': uuid.uuid4().hex}"
        exec(f"def reduce(result, frame): return {row}", scope)
        return orrery.sweep(DRIFT, [{}], reduce=scope["reduce"], checkpoint_dir="kept").iloc[0]

    assert sweep()["run"] == sweep()["run"]
    assert (sweep(score=2)["value"], sweep(factor=3)["value"]) == (2, 3)


def test_a_value_that_is_not_finite_is_a_row_with_a_message_as_in_the_cli(fleet):
    for client in [fleet.client, None]:
        table = orrery.sweep(DRIFT, {"dt": np.array([np.nan, 0.1, np.inf])}, client=client)
        assert table["status"].tolist() == ["invalid", "ok", "invalid"]
        assert table["error"][0] == "dt: must be a finite number, not nan"
        with pytest.raises(orrery.SceneError, match="finite"):
            orrery.sweep(DRIFT, {"dt": [np.nan]}, client=client)
    with pytest.raises(orrery.InvalidInput, match="a dict for each case"):
        orrery.sweep(DRIFT, [{"dt": 1}, np.nan])


def test_cases_that_outgrow_the_server_run_alone_and_only_then_are_rows():
    brick = {"shape": {"box": {"size": [0.2] * 3}}, "position": [0, 0, 0.1], "velocity": [0, 0, -2]}
    pile = {"ground": {}, "bodies": [{**brick, "repeat": {"counts": [7] * 3, "pitch": [0.25] * 3}}]}
    with orrery.local() as client, client.create(pile) as session:
        planned = session.info().memory_bytes
        session.step(60, arrays=[])
        grown = session.info().memory_bytes
    cases = [{"seed": 1}, {"seed": 2}, {"seed": 3}, {"bodies[0].repeat.counts": [1, 1, 1]}]
    for memory, status in [(grown + planned, "ok"), (planned + 9999, "invalid")]:
        with orrery.local(max_memory=f"{memory}B") as client:
            table = orrery.sweep(pile, cases, steps=60, client=client)
        assert table["status"].tolist() == [status] * 3 + ["ok"]


def test_a_frozen_private_server_is_ended_with_its_client(monkeypatch):
    def children():
        paths = Path("/proc/self/task").glob("*/children")
        return {int(child) for path in paths for child in path.read_text().split()}

    monkeypatch.setattr(orrery.private_server, "_STOP_SECONDS", 0.1)
    before = children()
    with orrery.local():
        [server] = children() - before
        os.kill(server, signal.SIGSTOP)
    assert server not in children()
