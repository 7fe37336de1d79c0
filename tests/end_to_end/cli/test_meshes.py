import json
import os
import re
import struct

import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from mesh_files import (
    AREA,
    CENTER,
    POINTS,
    TRIANGLES,
    VOLUME,
    binary_stl,
    dae,
    glb,
    gltf,
    gltf_buffer,
    obj,
    ply,
    save,
    text_stl,
)
from PIL import Image

# Its first byte is that of a line feed.
NEARLY_TWO = struct.unpack("<f", b"\n\0\0\x40")[0]
STARTS_WITH_LINE_FEED = [(NEARLY_TWO, 1, 0), *POINTS[1:]]

# Some exporters put spaces around the numbers of a colour.
PADDED_COLOR = """<library_effects><effect id="e"><profile_COMMON><technique sid="t"><phong>
<emission><color>  0.0 0.0 0.0 1.0  </color></emission>
</phong></technique></profile_COMMON></effect></library_effects>"""

GOOD = {
    "plain.obj": obj(),
    "negative.obj": obj(corner=lambda i: i - len(POINTS)),
    "dressed.OBJ": "\ufeffmtllib gone.mtl\r\no L\r\nusemtl red\r\nvt 0 0\r\nvn 0 0 1\r\n"
    + obj(corner=lambda i: f"{i + 1}/1/1").replace("\n", " # note\r\n"),
    "latin.obj": b"# W\xfcrfel\n" + obj().replace("f 7 8", "f 7 \\\n8").encode(),
    "wide.obj": obj().encode("utf-16"),
    "text.stl": text_stl(),
    "SHOUTED.STL": "\ufeff" + text_stl().upper().replace("\n", "\r\n"),
    "solid.stl": binary_stl(),
    "padded.stl": binary_stl(title=b"made by CAD") + b"\0\0",
    "text.ply": ply(),
    "windows.ply": ply().replace("\n", "\r\n"),
    "little.ply": ply("binary_little_endian"),
    "big.ply": ply("binary_big_endian", real="double"),
    "line_feed.ply": ply("binary_little_endian", STARTS_WITH_LINE_FEED),
    "camera.ply": ply()
    .replace("element vertex", "element camera 1\nproperty float zoom\nelement vertex")
    .replace("end_header\n", "end_header\n7\n"),
    "bare_comment.ply": ply().replace("comment by", "\nCreated by"),
    "early_comment.ply": ply().replace("ply\n", "ply\ncomment W\xfcrfel\n").encode("cp1252"),
    "wide.ply": ply().encode("utf-16"),
    "no_normal.ply": ply().replace("uchar red", "float nx").replace(" 255\n", " nan\n"),
    "wrapped.ply": ply().replace(" 255\n", "\n\n0.5 ").rstrip(),
    "whole_numbers.ply": ply("binary_big_endian", real="int"),
    "real_indices.ply": re.sub(r"(?m)^(3 \d+)(?= \d+ \d+$)", r"\1.0", ply()),
    "padded.ply": ply("binary_little_endian") + b"\n",
    "inches.dae": dae(0.0254),
    "wide.dae": dae(1).replace('"1.0"?>', '"1.0" encoding="utf-16"?>').replace("\n", "\r\n").encode("utf-16"),
    "latin.dae": dae(1).replace("<asset>", "<!-- W\xfcrfel --><asset>").encode("cp1252"),
    "padded.dae": dae(1).replace("</asset>", "</asset>" + PADDED_COLOR),
    "inside.gltf": gltf(),
    "windows.GLTF": "\ufeff" + gltf().replace("\n", "\r\n"),
    "wide.gltf": gltf().encode("utf-16"),
    "textured.gltf": gltf(extensionsRequired=["KHR_texture_transform"], images=[{"uri": "gone.png"}]),
    "binary.glb": glb(),
}

BAD = {
    "empty.obj": ("", "is empty"),
    "points.obj": (obj(faces=[]), "has no faces"),
    "commas.obj": ("v 0,5 1 2\n" + obj(), "line 1: a vertex needs 3 finite numbers"),
    "short.obj": (obj() + "f 1 2", "line 21: a face needs at least 3"),
    "beyond.obj": (obj() + "f 1 2 13", "line 21: a face names a vertex that is not there"),
    "before.obj": (obj() + "f 1 2 -13", "line 21: a face names a vertex that is not there"),
    "cut.stl": (binary_stl()[:-7], "is cut short"),
    "cut_text.stl": (text_stl()[:-20], "is cut short"),
    "nan.stl": (binary_stl([(np.nan, 0, 0), *POINTS[1:]]), "not a finite number"),
    "page.stl": ("<html></html>", "is not STL"),
    "cut.ply": (ply("binary_little_endian")[:-3], "it ends at face 7 of 8"),
    "cut_text.ply": (ply()[:-3], "it ends at face 7 of 8"),
    "huge.ply": (ply().replace("vertex 12", "vertex 4000000000"), "is cut short"),
    "beyond.ply": (ply(faces=[[0, 1, 99]]), "face 0 names a vertex that is not there"),
    "cloud.ply": (ply(faces=[]), "has no faces"),
    "cut.dae": (dae(1)[:600], "is damaged"),
    "long.ply": (ply() + "3 0 1 2\n", "has more values than its header says"),
    "commas.ply": (ply().replace("\n2 1 0", "\n2,5 1 0"), 'vertex 0: "2,5" is not a number'),
    "negative.ply": (ply(faces=[[0, 1, -1]]), "face 0 names a vertex that is not there"),
    "typo.ply": (ply().replace("property uchar", "proprety uchar"), "a line that is not PLY"),
    "type.ply": (ply("binary_big_endian").replace(b"uchar red", b"byte red"), "unknown type"),
    "cut.gltf": (gltf()[:-9], "is cut short"),
    "cut.glb": (glb()[:-4], "is cut short"),
    "alone.gltf": (gltf("gone.bin"), "its buffer scenes/gone.bin cannot be read: No such file"),
    "beyond.gltf": (gltf(buffer=gltf_buffer(triangles=[[0, 1, 99], *TRIANGLES[1:]])), "names a vertex"),
    "short.gltf": (gltf(buffer=gltf_buffer(triangles=TRIANGLES[1:])), "is damaged"),
    "ring.gltf": (gltf(nodes=[{"mesh": 0, "children": [0]}]), "is damaged"),
    "unused.gltf": (gltf(nodes=[{}]), "has no faces"),
    "old.gltf": (gltf(asset={"version": "1.0"}), "is not glTF 2.0"),
    "old.glb": (glb().replace(b"glTF\2", b"glTF\1"), "is not glTF 2.0"),
    "packed.gltf": (gltf(extensionsRequired=["KHR_mesh_quantization"]), '"KHR_mesh_quantization"'),
    "skinned.gltf": (gltf(nodes=[{"mesh": 0, "skin": 0}]), "has a skinned mesh"),
    "model.step": ("ISO-10303-21;", "must end in"),
}


def scene(**fields):
    return save("scenes/scene.json", json.dumps(fields))


def start(path, group, arrays, *flags):
    return frames("run", path, "--steps", 0, "--arrays", arrays, *flags)[0]["groups"][group]


@pytest.mark.parametrize("name", GOOD)
def test_files_as_tools_save_them_give_the_same_solid_and_surface(name):
    save(f"scenes/parts/{name}", GOOD[name])
    mesh = {"file": f"parts/{name}"}
    path = scene(bodies=[{"shape": {"mesh": mesh}}], cloths=[{"mesh": mesh, "area_density": 1}])
    [frame] = frames("run", path, "--steps", 0, "--arrays", "mass,center_of_mass")
    assert frame["groups"]["bodies"]["mass"][0] == pytest.approx(1000 * VOLUME, rel=1e-5)
    assert frame["groups"]["bodies"]["center_of_mass"][0] == pytest.approx(CENTER, rel=1e-5)
    assert frame["diagnostics"]["cloth0"]["mass"] == pytest.approx(AREA, rel=1e-5)
    assert frame["diagnostics"]["cloth0"]["count"] == len(POINTS)


@pytest.mark.parametrize("name", BAD)
def test_a_broken_file_is_named_with_its_field_and_cause(name):
    content, cause = BAD[name]
    save(f"scenes/{name}", content)
    error = orrery("check", scene(bodies=[{"shape": {"mesh": {"file": name}}}]), code=2).stderr
    assert f"scene.json:1: bodies[0].shape.mesh.file: scenes/{name}: " in error
    assert cause in error


def packed_mesh(name, **fields):
    path = scene(bodies=[{"shape": {"mesh": {"file": name, **fields}}}])
    return json.loads(orrery("pack", path).stdout)["bodies"][0]["shape"]["mesh"]


def test_a_binary_ply_file_is_refused_wherever_it_is_cut():
    whole = ply("binary_little_endian")
    for size in range(4, len(whole), 7):
        save("scenes/cut.ply", whole[:size])
        path = scene(bodies=[{"shape": {"mesh": {"file": "cut.ply"}}}])
        assert "is cut short" in orrery("pack", path, code=2).stderr


def test_a_face_of_a_text_ply_file_may_have_more_corners_than_its_count_can_hold():
    circle = [(np.cos(angle), np.sin(angle), 0) for angle in np.linspace(0, 6.2, 300)]
    save("scenes/disc.ply", ply(points=circle, faces=[range(300)]))
    assert len(packed_mesh("disc.ply")["triangles"]) == 3 * 298


def test_text_ply_and_text_stl_round_alike():
    points = np.random.default_rng(1).uniform(-9, 9, (300, 3)).round(6)
    triangles = np.arange(300).reshape(-1, 3)
    save("scenes/a.ply", ply(points=points, faces=triangles))
    save("scenes/a.stl", text_stl(points, triangles))
    assert packed_mesh("a.ply") == packed_mesh("a.stl")


def test_the_nodes_of_gltf_place_each_use_of_a_mesh():
    quarter_about_up = [0, 0.5**0.5, 0, 0.5**0.5]
    mirror = [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 10, 0, 1]
    nodes = [
        {"translation": [1, 2, 3], "scale": [2, 2, 2], "children": [1, 2]},
        {"mesh": 0, "rotation": quarter_about_up},
        {"mesh": 0, "matrix": mirror},
        {"mesh": 0, "name": "in no scene"},
    ]
    save("scenes/two.gltf", gltf(nodes=nodes))
    path = scene(bodies=[{"shape": {"mesh": {"file": "two.gltf"}}}])
    body = start(path, "bodies", "mass,center_of_mass")
    x, y, z = CENTER
    center = 2 * np.mean([[-y, x, z], [-x, y, z + 10]], axis=0) + [1, -3, 2]
    assert body["mass"][0] == pytest.approx(1000 * 2 * 8 * VOLUME, rel=1e-5)
    assert body["center_of_mass"][0] == pytest.approx(center, abs=1e-5)
    mesh = packed_mesh("two.gltf")
    corners = np.reshape(mesh["vertices"], (-1, 3))[np.array(mesh["triangles"], int).reshape(-1, 3)]
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(2 * 8 * VOLUME, rel=1e-5)


def test_gltf_has_y_up_unless_the_scene_says_otherwise():
    save("scenes/a.glb", glb())
    assert packed_mesh("a.glb")["up"] == "y"
    assert packed_mesh("a.glb", up="z")["up"] == "z"


def test_an_external_buffer_counts_from_the_gltf_file_and_must_be_whole():
    save("scenes/inside.gltf", gltf())
    save("scenes/parts/a.gltf", gltf("data/my%20part.bin"))
    save("scenes/parts/data/my part.bin", gltf_buffer())
    assert packed_mesh("parts/a.gltf") == packed_mesh("inside.gltf")
    save("scenes/parts/data/my part.bin", gltf_buffer()[:-2])
    path = scene(bodies=[{"shape": {"mesh": {"file": "parts/a.gltf"}}}])
    assert "is damaged" in orrery("pack", path, code=2).stderr


def test_a_missing_file_and_a_pipe_are_refused():
    path = scene(
        soft_bodies=[{"spacing": 1, "fill": [{"mesh": {"file": name}} for name in ("a.obj", "b.obj")]}]
    )
    os.mkfifo("scenes/b.obj")
    error = orrery("run", path, code=2).stderr
    assert "fill[0].mesh.file: scenes/a.obj: cannot be read: No such file" in error
    assert "fill[1].mesh.file: scenes/b.obj: is not a regular file" in error


def test_set_can_name_a_file_for_a_fill_in_a_remote_session(server):
    save("l.stl", binary_stl())
    fill = "liquids[0].fill[0]={mesh: {file: l.stl, scale: 0.02}}"
    session = orrery("create", "scene.json", "--set", fill).stdout.strip()
    [frame] = frames("step", session, "--steps", 0)
    assert frame["diagnostics"]["water"]["count"] == VOLUME * 2**3


@pytest.mark.parametrize(
    "write", [obj, lambda points, faces: ply("ascii", points, faces)], ids=["obj", "ply"]
)
def test_pins_count_the_vertices_of_the_file(write, request):
    # Vertex 0 is in no face, and 5 and 8 repeat 2 and 3.
    points = [
        (9, 9, 9),
        (0, 0, 0),
        (1, 0, 0),
        (1, 1, 0),
        (0, 1, 0),
        (1, 0, 0),
        (2, 0, 0),
        (2, 1, 0),
        (1, 1, 0),
    ]
    name = "sheet." + request.node.callspec.id
    save(f"scenes/{name}", write(points, [[5, 6, 7, 8], [1, 2, 3, 4]]))
    path = scene(cloths=[{"mesh": {"file": name}, "pins": [4, 7]}])
    cloth = start(path, "cloth0", "position,pinned")
    assert cloth["position"] == [list(points[i]) for i in (1, 2, 3, 4, 6, 7)]
    assert cloth["pinned"] == [0, 0, 0, 1, 0, 1]
    assert "vertex 0 is in no face" in orrery("check", path, "--set", "cloths[0].pins=[0]", code=2).stderr


def test_the_example_boat_holds_a_ball():
    boat = {"shape": {"mesh": {"file": str(ROOT / "examples/meshes/boat.obj")}}, "density": 600}
    ball = {"shape": {"sphere": {"radius": 0.02}}, "position": [0.03, 0.01, 0.1]}
    last = frames("run", scene(ground={}, bodies=[boat, ball]), "--steps", 90, "--every", 90)[-1]
    assert last["groups"]["bodies"]["position"][1][2] == pytest.approx(0.005 + 0.02, abs=0.003)


def test_a_terrain_too_large_for_a_stock_message_holds_a_ball_and_is_drawn():
    n = 330
    x, y = np.meshgrid(np.linspace(-1, 1, n), np.linspace(-1, 1, n))
    points = np.stack([x, y, 0.3 * (x * x + y * y)], -1).reshape(-1, 3)
    low = (np.arange(n - 1) + n * np.arange(n - 1)[:, None]).reshape(-1, 1)
    save("scenes/bowl.stl", binary_stl(points, np.vstack([low + [0, 1, n + 1], low + [0, n + 1, n]])))
    bowl = {"shape": {"mesh": {"file": "bowl.stl"}}, "fixed": True}
    ball = {"shape": {"sphere": {"radius": 0.05}}, "position": [0, 0, 0.2]}
    last = frames("run", scene(bodies=[bowl, ball]), "--steps", 30, "--every", 30, "--out", "a.png")[-1]
    assert last["groups"]["bodies"]["position"][1][2] == pytest.approx(0.05, abs=0.001)
    assert len(Image.open("a.png").getcolors(1 << 20)) > 50


@pytest.mark.parametrize("command", ["check", "run"])
def test_the_hint_about_millimetres_comes_with_the_error_that_it_explains(command):
    box = {"min": [0, 0, 0], "max": [0.3, 0.3, 0.3]}
    mesh = {"file": str(save("large.obj", obj())), "scale": 1000}
    bodies = [{"shape": {"mesh": mesh}, "position": [-500, -500, -500], "fixed": True}]
    scene = {"domain": box, "liquids": [{"spacing": 0.03, "fill": [{"box": box}]}], "bodies": bodies}
    error = orrery(command, "-", input=json.dumps(scene), code=2).stderr
    assert "holds no particle" in error
    assert "millimetres" in error
