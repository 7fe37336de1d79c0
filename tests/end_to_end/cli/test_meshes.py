import json
import os
import re
import struct
import subprocess
import sys

import numpy as np
import pytest
from animated_files import Model, quaternion, turned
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
from waiting import DEADLINE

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


X, Y, Z = np.eye(3)
REST = np.array(POINTS, float)
FIRST_JOINT = [[1, 0, 0, 0]] * len(POINTS)


def animated_body(model, animation="Walk", mesh=None, name="walker.glb", **fields):
    return {"shape": {"mesh": {"file": model.save(name), "animation": animation} | (mesh or {})}} | fields


def packed_body(body):
    return json.loads(orrery("pack", scene(bodies=[body])).stdout)["bodies"][0]


def baked(model, **options):
    """Where the keyframes put the vertices at each of their times, in the file's axes."""
    body = packed_body(animated_body(model, mesh={"up": "z"}, **options))
    rest = np.reshape(body["shape"]["mesh"]["vertices"], (-1, 3))
    poses = {}
    for keyframe in body["keyframes"]:
        rotation = keyframe.get("rotation", {"axis": Z})
        vertices = np.reshape(keyframe.get("vertices", rest), (-1, 3))
        vertices = turned(vertices, rotation["axis"], rotation.get("degrees", 0))
        poses[keyframe.get("time", 0)] = vertices + keyframe.get("position", 0)
    assert poses[0] == pytest.approx(rest)
    return poses


def assert_follows(poses, law, tolerance=1e-5):
    for time, vertices in poses.items():
        assert vertices == pytest.approx(law(time), abs=tolerance), time


def sliding(nodes=({"mesh": 0},), **more):
    return Model(nodes, **more).animate(0, "translation", [0, 1], [0 * X, X])


def swelling(seconds=1, **more):
    return Model(**more).animate(0, "scale", [0, seconds], [[1, 1, 1], [2, 2, 2]])


def test_a_rigid_animation_has_no_vertices_and_holds_its_first_key_from_time_0():
    model = Model().animate(0, "translation", [0.5, 1, 3600], [X, Y, Z])
    body = packed_body(animated_body(model))
    assert body["shape"]["mesh"].keys() == {"vertices", "triangles", "up"}
    assert not any("vertices" in keyframe for keyframe in body["keyframes"])
    poses = baked(model)
    assert list(poses) == [0, 0.5, 1, 3600]
    assert_follows(poses, lambda t: REST + {0: X, 0.5: X, 1: Y, 3600: Z}[t])


@pytest.mark.parametrize("seconds", [2, 0.125])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rotation_goes_the_shorter_way_in_small_steps(seconds, sign):
    nodes = [{"children": [1], "translation": [1, 2, 3]}, {"mesh": 0, "scale": [1, 2, 3]}]
    ends = [quaternion(Y + Z, 10), sign * np.array(quaternion(Y + Z, 170))]
    poses = baked(Model(nodes).animate(0, "rotation", [0, seconds], ends))
    assert np.diff(list(poses)).max() <= min(1 / 30, seconds / 16) * 1.001
    assert_follows(poses, lambda t: turned(REST * [1, 2, 3], Y + Z, 10 + 160 * t / seconds) + [1, 2, 3])


def test_a_spline_follows_its_tangents():
    keys = [row for t in (0, 0.5, 2) for row in ([3 * t * t, 1, 0], [t**3, t, 0], [3 * t * t, 1, 0])]
    poses = baked(Model().animate(0, "translation", [0, 0.5, 2], keys, "CUBICSPLINE"))
    assert len(poses) == 61
    assert_follows(poses, lambda t: REST + [t**3, t, 0])


def test_a_spline_of_quaternions_is_normalized():
    keys = [[0] * 4, [0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 1, 1], [0] * 4]
    poses = baked(Model().animate(0, "rotation", [0, 1], keys, "CUBICSPLINE"))
    assert_follows(poses, lambda t: turned(REST, Z, 2 * np.degrees(np.arctan(t))))


def test_a_step_jumps_in_the_millisecond_before_its_key():
    poses = baked(Model().animate(0, "translation", [0, 1, 2], [X, Y, Y], "STEP"))
    assert list(poses) == pytest.approx([0, 0.999, 1, 2])
    assert_follows(poses, lambda t: REST + (X if t < 1 else Y))


def test_a_mesh_may_grow_from_nothing():
    poses = baked(Model().animate(0, "scale", [0, 1], [[0, 0, 0], [1, 2, 3]]))
    assert_follows(poses, lambda t: REST * [t, 2 * t, 3 * t])


def test_nodes_that_move_apart_deform_the_mesh():
    nodes = [{"children": [1, 2]}, {"mesh": 0, "name": "twin"}, {"mesh": 0, "name": "twin"}]
    poses = baked(Model(nodes).animate(2, "translation", [0, 1], [0 * X, 5 * X]))
    assert_follows(poses, lambda t: np.vstack([REST, REST + 5 * t * X]))


@pytest.mark.parametrize("sets", [1, 2])
@pytest.mark.parametrize("dtype, whole", [("<f4", 1), ("u1", 255), ("<u2", 65535)])
def test_a_skin_blends_its_joints_after_morphing_and_ignores_its_own_node(sets, dtype, whole):
    nodes = [{"children": [1, 2]}, {"mesh": 0, "skin": 0, "translation": [9, 9, 9]}]
    nodes += [{"children": [3]}, {"translation": [1, 0, 0]}]
    share = REST[:, :1] * 0.4
    joints, weights = np.zeros((2, len(REST), 4 * sets))
    joints[:, -1], weights[:, :1], weights[:, -1:] = 1, 1 - share, share
    weights = weights if whole == 1 else np.round(whole * weights)
    model = Model(nodes).skin([2, 3], joints, weights, [0 * X, X], dtype=dtype, normalized=whole > 1)
    model.morph(REST * Y).animate(1, "weights", [0, 1], [0, 1])
    model.animate(3, "rotation", [0, 1], [quaternion(Z, 0), quaternion(Z, 90)])

    def law(t):
        morphed = REST + t * REST * Y
        return (1 - share) * morphed + share * (turned(morphed - X, Z, 90 * t) + X)

    assert_follows(baked(model), law)


def skinned(joints=FIRST_JOINT, weights=FIRST_JOINT, nodes=(0, 1), **more):
    return sliding([{"children": [1, 2]}, {}, {"mesh": 0, "skin": 0}]).skin(nodes, joints, weights, **more)


def test_a_skin_whose_joints_move_together_is_rigid():
    model = skinned(weights=[[0.3, 0.7, 0, 0]] * len(POINTS))
    assert "vertices" not in packed_body(animated_body(model))["keyframes"][-1]
    assert_follows(baked(model), lambda t: REST + t * X)


def test_morph_targets_may_be_sparse_and_have_default_weights():
    model = sliding().morph(REST, REST).change("meshes", 0, "weights", to=[0.5, 2])
    indices = {"bufferView": model.view(bytes([3])), "componentType": 5121}
    sparse = {"count": 1, "indices": indices, "values": {"bufferView": model.view(Z.astype("<f4").tobytes())}}
    model.primitive["targets"][1]["POSITION"] = model.accessor(REST, bufferView=None, sparse=sparse)
    lift = np.outer(np.arange(len(REST)) == 3, Z)
    assert_follows(baked(model), lambda t: 1.5 * REST + 2 * lift + t * X)
    model.nodes[0]["weights"] = [0, 1]
    assert_follows(baked(model), lambda t: REST + lift + t * X)
    model.animate(0, "weights", [0, 1], [[0, 1], [1, 0]])
    assert_follows(baked(model), lambda t: (1 + t) * REST + (1 - t) * lift + t * X)


def test_vertices_are_welded_only_if_they_stay_together():
    soup = REST[np.ravel(TRIANGLES)]
    model = Model(points=soup, triangles=range(len(soup))).animate(0, "weights", [0, 1], [0, 1])
    assert {len(vertices) for vertices in baked(model.morph(soup)).values()} == {len(POINTS)}
    torn = soup + np.outer(np.arange(len(soup)) == 0, Z)
    assert {len(vertices) for vertices in baked(model.morph(torn)).values()} == {len(POINTS) + 1}


@pytest.mark.parametrize("mode, corners", [(4, TRIANGLES), (5, range(7)), (6, range(1, 7))])
@pytest.mark.parametrize("scale", [[1, 2, 3], [-1, 1, 1]])
def test_the_mesh_at_time_0_has_the_faces_of_the_still_file(mode, corners, scale):
    points = np.random.default_rng(2).uniform(size=REST.shape)
    model = sliding([{"mesh": 0, "scale": scale}], points=points, triangles=corners)
    model.primitive["mode"] = mode
    moving, still = packed_body(animated_body(model))["shape"]["mesh"], packed_mesh("walker.glb")
    assert moving["vertices"] == pytest.approx(still["vertices"], abs=1e-6)

    def faces(mesh):
        return [np.roll(t, -t.argmin()).tolist() for t in np.array(mesh["triangles"], int).reshape(-1, 3)]

    assert faces(moving) == faces(still)


def test_an_animation_is_read_from_any_container_and_layout():
    model = swelling()
    expected = packed_body(animated_body(model))
    assert packed_body(animated_body(model, name="inside.gltf")) == expected
    outside = {"file": model.save("outside.gltf", "walker.bin"), "animation": "Walk"}
    assert packed_body({"shape": {"mesh": outside}}) == expected
    interleaved = model.view(np.hstack([-REST, REST]).astype("<f4").tobytes(), byteStride=24)
    model.document["accessors"][0] |= {"bufferView": interleaved, "byteOffset": 12}
    assert packed_body(animated_body(model)) == expected


def test_an_animation_is_chosen_by_name_and_else_by_number():
    model = sliding().animate(0, "translation", [0, 1], [0 * Y, Y])
    along_x, along_y = (model.animation | {"channels": [own]} for own in model.animation["channels"])
    model.document["animations"] = [along_x, along_y | {"name": "Run"}, along_y | {"name": "0"}]
    for animation, way in [("Walk", X), ("Run", Y), (1, Y), (0, Y)]:
        assert baked(model, animation=animation)[1] == pytest.approx(REST + way)
    error = orrery("pack", scene(bodies=[animated_body(model, 3)]), code=2).stderr
    assert 'has no animation "3". Its animations are: 0 "Walk", 1 "Run", 2 "0"' in error


def placed_body(model, up="y"):
    mesh = {"up": up, "scale": 0.5, "rotation": {"axis": [1, 1, 0], "degrees": 40}, "offset": [0.1, 0.2, 0.3]}
    pose = {"position": [1, 2, 3], "rotation": {"axis": [0, 1, 2], "degrees": -70}}
    return animated_body(model, mesh=mesh, name="walker.gltf") | pose | {"name": "walker"}


def placed(points, up="y"):
    upright = turned(points, *{"x": (Y, -90), "y": (X, 90), "z": (Z, 0)}[up])
    return turned(turned(0.5 * upright, X + Y, 40) + [0.1, 0.2, 0.3], Y + 2 * Z, -70) + [1, 2, 3]


@pytest.mark.parametrize("up", "xyz")
def test_a_run_moves_a_rigid_animation_in_the_frames_of_its_mesh_and_body(up):
    model = sliding().animate(0, "rotation", [0, 1], [quaternion(Y + Z, 20), quaternion(Y + Z, 110)])
    path = scene(dt=0.1, bodies=[placed_body(model, up)])
    last = frames("run", path, "--steps", 7, "--arrays", "position")[-1]
    # The shape's origin is the point that was at the origin of the mesh's frame at time 0.
    origin = np.linalg.solve(
        (placed(np.eye(3), up) - placed([0 * X], up)).T, [1, 2, 3] - placed([0 * X], up)[0]
    )
    expected = placed(turned([origin], Y + Z, 63) + 0.7 * X, up)
    assert np.array(last["groups"]["bodies"]["position"]) == pytest.approx(expected, abs=1e-5)


def test_a_run_deforms_the_surface_from_the_cli_a_packed_scene_and_python():
    path = scene(dt=0.05, bodies=[placed_body(swelling())])
    save("packed.json", orrery("pack", path).stdout)
    expected = pytest.approx(placed(1.35 * REST), abs=1e-5)
    for source in path, "packed.json":
        last = frames("run", source, "--steps", 7, "--arrays", "position")[-1]
        assert np.array(last["groups"]["walker"]["position"]) == expected
    script = f"""import orrery
with orrery.local() as client, client.create({path!r}) as session:
    print(session.step(7)["walker"]["position"].tolist())"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    output = subprocess.check_output([sys.executable, "-Bc", script], env=environment, timeout=DEADLINE)
    assert np.array(json.loads(output)) == expected


def test_the_vertices_of_a_keyframe_may_be_nested_in_rows():
    shape = {"mesh": {"vertices": POINTS, "triangles": TRIANGLES}}
    body = packed_body({"shape": shape, "keyframes": [{"vertices": (2 * REST).tolist()}]})
    assert body["keyframes"][0]["vertices"] == (2 * REST).ravel().tolist()


def crowded():
    points = np.random.default_rng(3).uniform(size=(3000, 3))
    return swelling(200, points=points, triangles=range(3000))


SAMPLER = ("animations", 0, "samplers", 0)
BAD_ANIMATIONS = {
    "has no animations": lambda: Model().change("animations", to=[]),
    "moves no mesh": lambda: Model([{"mesh": 0}, {}]).animate(1, "translation", [0], [X]),
    "3000 vertices and needs 6001 keyframes, and the limit for their product is 10000000": crowded,
    "needs more than 100000 keyframes": lambda: swelling(1e30),
    "numbers in all": lambda: sliding().change("accessors", 0, "count", to=4_000_000_000),
    "past the end of its buffer view": lambda: sliding().change("accessors", 0, "count", to=13),
    "its buffer is cut short": lambda: sliding().change("bufferViews", 0, "byteOffset", to=10**6),
    "output (accessor 2): it has a value that is not a finite": lambda: Model().animate(
        0, "translation", [0], [[0, np.nan, 0]]
    ),
    "input (accessor 3): it has a value that is not a finite": lambda: swelling(np.inf),
    "is not finite at 0 s": lambda: sliding(
        [{"children": [1], "scale": [1e200] * 3}, {"mesh": 0, "scale": [1e200] * 3}]
    ),
    "nodes[0].scale must be 3 finite numbers": lambda: sliding([{"mesh": 0, "scale": [1, 1]}]),
    "times that rise": lambda: swelling(0),
    "has 3 numbers, and its times need 6": lambda: Model().animate(0, "scale", [0, 1], [X]),
    "quaternion of length 0": lambda: Model().animate(0, "rotation", [0], [[0] * 4]),
    "its type must be VEC4": lambda: Model().animate(0, "rotation", [0], [X]),
    "LINEAR, STEP or CUBICSPLINE": lambda: sliding().change(*SAMPLER, "interpolation", to="BEZIER"),
    'file\'s 4 accessors, not "-1"': lambda: sliding().change(*SAMPLER, "input", to=-1),
    "which has a matrix": lambda: sliding([{"mesh": 0, "matrix": np.eye(4).ravel().tolist()}]),
    "form a cycle": lambda: sliding([{"mesh": 0, "children": [1]}, {"children": [0]}]),
    "nodes[1] is a child twice": lambda: sliding([{"mesh": 0, "children": [1]}, {"children": [1]}]),
    "names vertex 12": lambda: sliding(triangles=[0, 1, 12]),
    "has 5 elements for 12 vertices": lambda: sliding().morph(REST[:5]),
    "names joint 2, and its skin has only 2": lambda: skinned(joints=[[2, 0, 0, 0]] * len(POINTS)),
    "skins[0].joints[1] must be the number of one of the file's 3 nodes": lambda: skinned(nodes=[0, 7]),
    "fewer inverse bind matrices": lambda: skinned(origins=[X]),
    "no weight on any joint": lambda: skinned(weights=np.zeros((len(POINTS), 4))),
    "Draco": lambda: sliding().change(
        "meshes", 0, "primitives", 0, "extensions", to={"KHR_draco_mesh_compression": {}}
    ),
}


@pytest.mark.parametrize("cause", BAD_ANIMATIONS)
def test_a_broken_animation_is_named_with_its_field_and_cause(cause):
    error = orrery("pack", scene(bodies=[animated_body(BAD_ANIMATIONS[cause]())]), code=2).stderr
    assert "scene.json:1: bodies[0].shape.mesh.animation: scenes/walker.glb: " in error
    assert cause in error


def test_an_animation_is_refused_where_it_cannot_apply():
    body = animated_body(sliding())
    shape, mesh = body["shape"], body["shape"]["mesh"]
    save("scenes/part.obj", obj())
    own, misplaced = "bodies[0].shape.mesh", "is only for a mesh that is a body's whole shape"
    for fields, field, cause in [
        ({"cloths": [{"mesh": mesh}]}, "cloths[0].mesh", misplaced),
        ({"liquids": [{"fill": [shape]}]}, "liquids[0].fill[0].mesh", misplaced),
        ({"bodies": [body | {"visual": shape}]}, "bodies[0].visual.mesh", misplaced),
        ({"bodies": [{"shape": {"compound": {"parts": [body]}}}]}, "parts[0].shape.mesh", misplaced),
        ({"bodies": [body | {"keyframes": [{}]}]}, own, "is not allowed beside the body's keyframes"),
        ({"bodies": [body | {"fixed": True}]}, own, "is not allowed beside the body's fixed"),
        ({"bodies": [{"shape": {"mesh": {"animation": "Walk"}}}]}, own, "needs a glTF file"),
        ({"bodies": [{"shape": {"mesh": mesh | {"file": "part.obj"}}}]}, own, "scenes/part.obj: only a glTF"),
    ]:
        assert f"{field}.animation: {cause}" in orrery("pack", scene(**fields), code=2).stderr
