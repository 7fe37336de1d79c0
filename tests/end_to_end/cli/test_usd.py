"""The .usda export, as OpenUSD reads it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import frames, need
from meshes import ODD_NAMES, is_watertight, oddly_named, painted_body, volume
from orrery import connect
from waiting import DEADLINE, eventually


@pytest.fixture(autouse=True)
def usd():
    global Usd, UsdGeom
    Usd, UsdGeom = need("pxr.Usd"), need("pxr.UsdGeom")


def named(prims):
    return {prim.GetAttribute("orrery:name").Get(): prim for prim in prims}


def mesh_of(prim, time):
    mesh = UsdGeom.Mesh(prim)
    assert set(mesh.GetFaceVertexCountsAttr().Get(time)) == {3}
    return np.array(mesh.GetPointsAttr().Get(time)), np.reshape(
        mesh.GetFaceVertexIndicesAttr().Get(time), (-1, 3)
    )


def test_a_stage_has_every_group_in_time_whatever_its_name():
    Path("odd.json").write_text(json.dumps(oddly_named()))
    arrays = "position,velocity,pressure,inertia"
    printed = frames("run", "odd.json", "--every", 2, "--arrays", arrays, "--surface", "--out", "a.usda")
    stage = Usd.Stage.Open("a.usda")
    assert (UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)) == ("Z", 1)
    assert (stage.GetStartTimeCode(), stage.GetEndTimeCode(), stage.GetTimeCodesPerSecond()) == (0, 2.5, 50)
    groups = named(stage.GetDefaultPrim().GetChildren())
    water, cloth, rope, *_ = ODD_NAMES
    for frame in printed:
        time, own = frame["time"] * 50, frame["groups"]
        points = UsdGeom.Points(groups[water])
        assert np.array(points.GetPointsAttr().Get(time)) == pytest.approx(
            np.array(own[water]["position"]), abs=1e-7
        )
        assert np.array(points.GetVelocitiesAttr().Get(time)) == pytest.approx(
            np.array(own[water]["velocity"]), abs=1e-7
        )
        assert list(points.GetIdsAttr().Get(time)) == list(range(300))
        pressure = UsdGeom.PrimvarsAPI(points).GetPrimvar("pressure")
        assert (pressure.GetInterpolation(), list(pressure.Get(time))) == (
            "vertex",
            pytest.approx(own[water]["pressure"]),
        )
        assert mesh_of(groups[cloth], time)[0] == pytest.approx(np.array(own[cloth]["position"]))
        surface = mesh_of(groups[water + " surface"], time)
        assert is_watertight(surface[1]) and volume(*surface) == pytest.approx(300e-6, rel=0.01)
        for row, name in enumerate(ODD_NAMES[:3]):
            matrix = np.array(
                UsdGeom.Xformable(named(groups["bodies"].GetChildren())[name]).ComputeLocalToWorldTransform(
                    time
                )
            )
            assert matrix[3, :3] == pytest.approx(own["bodies"]["position"][row])
            assert matrix[0, :2] == pytest.approx(
                [np.cos(9 * frame["time"]), np.sin(9 * frame["time"])], abs=1e-3
            )
    assert list(UsdGeom.Points(groups[water]).GetWidthsAttr().Get()) == pytest.approx([0.01])
    assert list(UsdGeom.BasisCurves(groups[rope + " lines"]).GetCurveVertexCountsAttr().Get()) == [5]
    assert len(UsdGeom.PrimvarsAPI(groups["bodies"].GetChildren()[0]).GetPrimvar("inertia").Get(0)) == 9
    assert volume(*mesh_of(groups["bodies"].GetChildren()[0], 0)) == pytest.approx(8e-6)


def test_tensors_and_bodies_that_come_and_go(server):
    ball = {"shape": {"sphere": {"radius": 0.01}}, "position": [0.1, 0.1, 0.15]}
    jelly = {
        "name": "jelly",
        "elastic": {"youngs_modulus": 1e4},
        "fill": [{"box": {"min": [0, 0, 0], "max": [0.05] * 3}}],
    }
    scene = {"domain": {"min": [0, 0, 0], "max": [0.2] * 3}, "mpm": {"cell_size": 0.05, "materials": [jelly]}}
    with connect() as client, client.create({**scene, "bodies": [{**ball, "name": "old"}]}) as session:
        command = [
            "orrery",
            "watch",
            session.id,
            "--frames",
            "2",
            "--arrays",
            "stress",
            "--out",
            "a.usda",
            "--out",
            "a.csv",
        ]
        with subprocess.Popen(command) as watcher:
            eventually(Path("a.csv").exists)
            session.step(0, [{"remove_body": {"body": "old"}}, {"add_body": {**ball, "name": "new"}}])
            assert watcher.wait(DEADLINE) == 0
    stage = Usd.Stage.Open("a.usda")
    groups = named(stage.GetDefaultPrim().GetChildren())
    seen = {
        name: [UsdGeom.Imageable(prim).ComputeVisibility(time) for time in (0, 1)]
        for name, prim in named(groups["bodies"].GetChildren()).items()
    }
    assert seen == {"old": ["inherited", "invisible"], "new": ["invisible", "inherited"]}
    stress = UsdGeom.PrimvarsAPI(groups["jelly"]).GetPrimvar("stress")
    assert (stress.GetElementSize(), len(stress.Get(0))) == (9, 72)


def test_the_faces_of_a_visual_have_linear_colours():
    Path("painted.json").write_text(json.dumps({"bodies": [painted_body()]}))
    frames("run", "painted.json", "--steps", 0, "--out", "a.usda")
    stage = Usd.Stage.Open("a.usda")
    [body] = named(stage.GetDefaultPrim().GetChildren())["bodies"].GetChildren()
    points, triangles = mesh_of(body, 0)
    levels = np.round(points[triangles[:, 0], 2] / 0.25)
    primvar = UsdGeom.Mesh(body).GetDisplayColorPrimvar()
    assert primvar.GetInterpolation() == "uniform"
    for level, color in enumerate([[1, 0, 0], [0, 0.214, 0]]):
        colors = np.array(primvar.ComputeFlattened())[levels == level]
        assert colors == pytest.approx(np.tile(color, (12, 1)), abs=0.003)
