"""The exports, as VTK and NumPy read them."""

import json
import os
import subprocess
import urllib.parse
import xml.etree.ElementTree as ElementTree
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, SCENE, frames, orrery
from meshes import ODD_NAMES, is_watertight, oddly_named, painted_body, volume
from orrery import connect
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLPolyDataReader


def read(path):
    reader = {".vtp": vtkXMLPolyDataReader, ".vti": vtkXMLImageDataReader, ".ply": vtkPLYReader}[
        Path(path).suffix
    ]()
    errors = []
    reader.AddObserver("ErrorEvent", lambda *_: errors.append(path))
    reader.SetFileName(str(path))
    reader.Update()
    assert not errors
    return reader.GetOutput()


def collection(path):
    """By name, and then by time."""
    parts = {}
    for entry in ElementTree.parse(path).iter("DataSet"):
        parts.setdefault(entry.get("name"), {})[float(entry.get("timestep"))] = read(
            Path(path).parent / entry.get("file")
        )
    return parts


def mesh_of(data):
    return vtk_to_numpy(data.GetPoints().GetData()), vtk_to_numpy(
        data.GetPolys().GetConnectivityArray()
    ).reshape(-1, 3)


def test_paraview_gets_every_group_and_frame_whatever_its_name():
    Path("odd.json").write_text(json.dumps(oddly_named()))
    last = frames(
        "run",
        "odd.json",
        "--every",
        2,
        "--arrays",
        "position,velocity,id,pressure,u",
        "--surface",
        "--out",
        "out/a&b.pvd",
    )[-1]
    parts = collection("out/a&b.pvd")
    assert set(parts) == {*ODD_NAMES, "bodies", ODD_NAMES[0] + " surface"}
    assert {tuple(times) for times in parts.values()} == {(0, 0.02, 0.04, 0.05)}
    assert {path.parent for path in Path().rglob("*.vtp")} == {Path("out/a&b_files")}
    water, cloth, rope, masses, system = (parts[name][0.05] for name in ODD_NAMES)
    own = last["groups"][ODD_NAMES[0]]
    assert (vtk_to_numpy(water.GetPoints().GetData()) == np.float32(own["position"])).all()
    for name in ["velocity", "pressure", "id"]:
        assert (vtk_to_numpy(water.GetPointData().GetArray(name)) == np.float32(own[name])).all()
    counts = [
        water.GetNumberOfVerts(),
        cloth.GetNumberOfPolys(),
        rope.GetNumberOfLines(),
        masses.GetNumberOfLines(),
    ]
    assert counts == [300, 8, 4, 1]
    assert system.GetFieldData().GetArray("u").GetValue(0) == pytest.approx(np.exp(-0.05))

    bodies = parts["bodies"][0.05]
    points, triangles = mesh_of(bodies)
    ids = vtk_to_numpy(bodies.GetPointData().GetArray("id"))
    for body, size in enumerate([8e-6, 4 / 3 * np.pi * 0.02**3, np.pi * 1e-4 * (0.02 + 0.04 / 3)]):
        assert volume(points, triangles[ids[triangles[:, 0]] == body]) == pytest.approx(size, rel=0.05)
    box = points[ids == 0] - last["groups"]["bodies"]["position"][0]
    assert np.abs(box @ [np.cos(0.45), np.sin(0.45), 0]) == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("flags", [(), ("--stride", 2), ("--slice", "y=1")])
def test_a_grid_has_each_cell_in_its_place(flags):
    walls = {f"{axis}_{side}": {"periodic": {}} for axis in "xyz" for side in ("min", "max")}
    fluid = {"name": "air", "cells": [8, 4, 6], "walls": walls, "initial_velocity": ["z", "x", "y"]}
    Path("grid.json").write_text(
        json.dumps({"domain": {"min": [1, 2, 3], "max": [9, 6, 9]}, "grid_fluid": fluid})
    )
    orrery("run", "grid.json", "--steps", 0, "--out", "grid.pvd", *flags)
    image = collection("grid.pvd")["air"][0]
    centres = [
        np.reshape(image.GetCell(i).GetBounds(), (3, 2)).mean(axis=1) for i in range(image.GetNumberOfCells())
    ]
    assert vtk_to_numpy(image.GetCellData().GetArray("velocity")) == pytest.approx(
        np.array(centres)[:, [2, 0, 1]], abs=1e-4
    )


def test_npz_stacks_frames_and_its_names_are_no_paths():
    Path("odd.json").write_text(json.dumps(oddly_named()))
    printed = frames("run", "odd.json", "--out", "a.npz")
    assert not any(
        set(name) & set("/\\") or name.startswith(".") for name in zipfile.ZipFile("a.npz").namelist()
    )
    stored = {
        tuple(map(urllib.parse.unquote, key.split("."))): value for key, value in np.load("a.npz").items()
    }
    assert stored["step",].tolist() == list(range(6))
    assert stored["hash",][-1].decode() == printed[-1]["hash"]
    for group, arrays in printed[0]["groups"].items():
        for name in arrays:
            assert (
                stored[group, name]
                == np.array([frame["groups"][group][name] for frame in printed], stored[group, name].dtype)
            ).all()
        for name in printed[0]["diagnostics"][group]:
            assert stored["diagnostics", group, name].tolist() == [
                frame["diagnostics"][group][name] for frame in printed
            ]


def test_npz_joins_rows_that_vary():
    printed = frames(
        "run", ROOT / "examples/fountain.yaml", "--steps", 3, "--arrays", "water.id", "--out", "a.npz"
    )
    stored = np.load("a.npz")
    rows = np.split(stored["water.id"], np.cumsum(stored["water.id.rows"])[:-1])
    assert [ids.tolist() for ids in rows] == [frame["groups"]["water"]["id"] for frame in printed]
    assert len(rows[-1]) > len(rows[0])


def test_memory_does_not_grow_with_frames():
    def peak(steps):
        scene = {
            "equations": [
                {
                    "name": "s",
                    "copies": 100_000,
                    "variables": [{"name": name, "initial": "i / 7", "rate": "1"} for name in "xyz"],
                }
            ]
        }
        Path("many.json").write_text(json.dumps(scene))
        command = [
            "orrery",
            "run",
            "many.json",
            "-q",
            "--steps",
            str(steps),
            "-o",
            "a.npz",
            "-o",
            "a.usda",
            "-o",
            "a.pvd",
        ]
        _, status, usage = os.wait4(
            subprocess.Popen(command, env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=1"}).pid, 0
        )
        assert status == 0
        return 1024 * usage.ru_maxrss

    assert peak(40) - peak(8) < 40e6
    stored = np.load("a.npz")["s.y"]
    assert stored - stored[0] == pytest.approx(np.arange(9)[:, None] / 60 + np.zeros(100_000))


SPRAY = {
    "dt": 0.01,
    "domain": {"min": [0, 0, 0], "max": [0.5, 0.5, 0.5]},
    "liquids": [
        {"name": "w", "spacing": 0.01, "fill": [{"sphere": {"center": [0.25, 0.25, 0.3], "radius": 0.05}}]}
    ],
}
WATERS = {
    "spray": (json.dumps(SPRAY), "w", 0.01),
    "liquid": (SCENE, "water", 0.01),
    "mpm": (
        json.dumps(
            {
                "dt": 0.01,
                "domain": {"min": [0, 0, 0], "max": [0.3, 0.1, 0.2]},
                "mpm": {
                    "cell_size": 0.02,
                    "materials": [
                        {
                            "name": "w",
                            "water": {},
                            "fill": [
                                {
                                    "sphere": {"center": [0.1, 0.05, 0.1], "radius": 0.045},
                                    "velocity": [1, 0, -1],
                                }
                            ],
                        }
                    ],
                },
            }
        ),
        "w",
        0.01,
    ),
}


@pytest.mark.parametrize(("scene", "group", "spacing"), WATERS.values(), ids=WATERS)
def test_a_surface_is_watertight_and_keeps_the_volume_through_a_splash(scene, group, spacing):
    printed = frames("run", "-", "--steps", 60, "--every", 10, "--out", "f%02d.ply", input=scene)
    for number, frame in enumerate(printed):
        points, triangles = mesh_of(read(f"f{number:02}.ply"))
        assert is_watertight(triangles)
        assert volume(points, triangles) == pytest.approx(
            len(frame["groups"][group]["id"]) * spacing**3, rel=0.01
        )
        assert points.min() >= 0


def test_the_surface_of_a_ball_is_smooth_and_a_lone_drop_has_one():
    fills = [
        {"sphere": {"center": [0.1, 0.1, 0.1], "radius": 0.06}},
        {"box": {"min": [0.25, 0.1, 0.1], "max": [0.255, 0.105, 0.105]}},
    ]
    scene = {
        "domain": {"min": [0, 0, 0], "max": [0.3, 0.2, 0.2]},
        "liquids": [{"spacing": 0.005, "fill": fills}],
    }
    orrery("run", "-", "--steps", 0, "--out", "ball.ply", input=json.dumps(scene))
    data = read("ball.ply")
    offsets, normals = mesh_of(data)[0] - 0.1, vtk_to_numpy(data.GetPointData().GetNormals())
    radii = np.linalg.norm(offsets, axis=1)
    assert np.abs(radii[radii < 0.1] - 0.06).max() < 0.002
    assert ((offsets * normals).sum(axis=1) / radii)[radii < 0.1].mean() > np.cos(np.radians(10))
    assert (radii > 0.1).any()


@pytest.mark.parametrize(
    ("scene", "flags", "cause"),
    [
        ("scene.json", ["--surface", "--out", "a.csv"], "needs an --out"),
        ("scene.json", ["--stride", 2, "--out", "a.ply"], "--stride"),
        (ROOT / "examples/two_masses.json", ["--surface", "--out", "a.pvd"], "no liquid"),
        (ROOT / "examples/cavity.json", ["--out", "a.usda"], "has none"),
    ],
)
def test_what_cannot_be_exported_is_refused_before_any_file(scene, flags, cause):
    assert cause in orrery("run", scene, *flags, code=2).stderr
    assert not list(Path().glob("a*"))


@pytest.mark.parametrize("ending", ["npz", "usda", "ply", "pvd"])
def test_a_full_disk_is_reported(ending):
    Path(f"a.{ending}").symlink_to("/dev/full")
    assert "No space" in orrery("run", "scene.json", "--out", f"a.{ending}", code=2).stderr


def test_a_watched_session_may_be_reset_and_get_other_bodies(server):
    with connect() as client, client.create({"rigid": {}}) as session:
        other = client.session(session.id)
        with subprocess.Popen(
            ["orrery", "watch", session.id, "--out", "a.pvd"], stdout=subprocess.PIPE, text=True
        ) as watcher:
            for name, shape in [("ball", {"sphere": {"radius": 1}}), ("box", {"box": {"size": [1, 2, 3]}})]:
                session.reset()
                assert any(line.startswith("step 0") for line in watcher.stdout)
                session.step(1, {"add_body": {"name": name, "shape": shape}})
                assert any(line.startswith("step 1") for line in watcher.stdout)
                assert list(other.step(0).layout.groups[0].shapes.names) == [name]
            session.delete()
    by_time = collection("a.pvd")["bodies"]
    assert len(by_time) == 4 and volume(*mesh_of(by_time[max(by_time)])) == pytest.approx(6)


def test_a_packed_scene_needs_no_files_and_runs_alike():
    path = ROOT / "examples/robot_arm.yaml"
    packed = orrery("pack", path).stdout
    assert (
        frames("run", "-", "--steps", 3, input=packed)[-1]["hash"]
        == frames("run", path, "--steps", 3)[-1]["hash"]
    )


def test_paraview_gets_the_colours_of_a_visual():
    Path("painted.json").write_text(json.dumps({"bodies": [painted_body()]}))
    orrery("run", "painted.json", "--steps", 0, "--out", "a.pvd")
    data = collection("a.pvd")["bodies"][0]
    levels = np.round(mesh_of(data)[0][:, 2] / 0.25)
    colors = vtk_to_numpy(data.GetPointData().GetArray("color"))
    for level, color in enumerate([[255, 0, 0], [0, 128, 0], [191, 191, 191]]):
        assert colors[levels == level] == pytest.approx(np.tile(color, (24, 1)), abs=1)
