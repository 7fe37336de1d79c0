"""The visual shapes of robots: their colours, their sizes and their pictures."""

import json
import subprocess

import numpy as np
import pytest
from conftest import orrery
from mesh_files import POINTS, binary_stl, dae, gltf, obj, save
from orrery.api import v1
from PIL import Image

BALL = '<collision><geometry><sphere radius="0.05"/></geometry></collision>'
BOX = '<box size="1 1 1"/>'
RED = '<material name="red"><color rgba="1 0 0 1"/></material>'


def visual(geometry, more=""):
    return f"<visual><geometry>{geometry}</geometry>{more}</visual>"


def mesh(name, content, more=""):
    return f'<mesh filename="{save(name, content)}" {more}/>'


def robot(*visuals, more=""):
    link = f'<link name="base">{BALL}{"".join(visuals)}</link>'
    return save("robot.urdf", f'<robot name="r">{more}{link}</robot>')


def parts_of(path):
    return json.loads(orrery("pack", path).stdout)["bodies"][0]["visual"]["compound"]["parts"]


def corners_of(part):
    drawn = part["shape"]["mesh"]
    return np.reshape(drawn["vertices"], (-1, 3))[np.array(drawn["triangles"], int).reshape(-1, 3)]


def signed_volume(part):
    return np.linalg.det(corners_of(part)).sum() / 6


def fine_torus(count=200):
    """Its radii are 1 and 0.3."""
    around, across = np.meshgrid(*[np.linspace(0, 2 * np.pi, count, endpoint=False)] * 2, indexing="ij")
    radius = 1 + 0.3 * np.cos(across)
    points = np.stack([radius * np.cos(around), radius * np.sin(around), 0.3 * np.sin(across)], -1)
    a = np.arange(count**2).reshape(count, count)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    return binary_stl(points.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))


def test_a_visual_has_its_origin_and_the_colour_of_its_material():
    named = visual(BOX, '<origin xyz="1 2 3" rpy="0 0 1"/><material name="red"/>')
    own = visual('<sphere radius="1"/>', '<material name="red"><color rgba="0 0.5 0 1"/></material>')
    box, ball, plain = parts_of(robot(named, own, visual('<cylinder radius="1" length="2"/>'), more=RED))
    assert (box["position"], box["rotation"]["degrees"]) == ([1, 2, 3], pytest.approx(np.degrees(1)))
    assert [box["color"], ball["color"], plain["color"]] == [[1, 0, 0], [0, 0.5, 0], [0.75] * 3]
    assert "visual" not in orrery("pack", "robot.urdf", "--set=robots[0].visuals=false").stdout


def test_a_scene_is_packed_as_a_message_too():
    packed = subprocess.check_output(["orrery", "pack", "--binary", robot(visual(BOX, RED))])
    assert list(v1.Scene.FromString(packed).bodies[0].visual.compound.parts[0].color) == [1, 0, 0]


def test_the_materials_of_an_obj_file_come_before_that_of_the_link():
    save("my paints.mtl", "newmtl sky\nKd 0 0.5 1\nnewmtl wood\nKd 1 1 1\nmap_Kd wood.png\n")
    lines = obj().splitlines()
    text = "\n".join(["mtllib my paints.mtl", "usemtl sky", *lines[:14], "usemtl wood", *lines[14:]])
    parts = parts_of(robot(visual(mesh("l.obj", text), RED)))
    assert {tuple(part["color"]): len(corners_of(part)) for part in parts} == {(0, 0.5, 1): 8, (1, 0, 0): 12}
    assert "my paints.mtl" in orrery("pack", "--list-files", "robot.urdf").stdout


def test_collada_has_its_diffuse_colour():
    paint = """<library_effects><effect id="e"><profile_COMMON><technique sid="t"><phong>
      <diffuse><color>0.2 0.4 0.6 1</color></diffuse></phong></technique></profile_COMMON></effect>
      </library_effects>
      <library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>"""
    binding = """<instance_geometry url="#g"><bind_material><technique_common>
      <instance_material symbol="s" target="#m"/></technique_common></bind_material></instance_geometry>"""
    text = dae(1).replace("</asset>", "</asset>" + paint).replace("<triangles", '<triangles material="s"')
    painted = mesh("painted.dae", text.replace('<instance_geometry url="#g"/>', binding))
    parts = parts_of(robot(visual(painted, RED), visual(mesh("plain.dae", dae(1)), RED)))
    assert [part["color"] for part in parts] == [[0.2, 0.4, 0.6], [1, 0, 0]]


def test_gltf_is_turned_upright_and_its_linear_colour_becomes_srgb():
    meshes = [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "material": 0}]}]
    materials = [{"pbrMetallicRoughness": {"baseColorFactor": [0.214, 0, 1, 1]}}]
    [part] = parts_of(robot(visual(mesh("l.gltf", gltf(meshes=meshes, materials=materials)))))
    assert part["color"] == pytest.approx([0.5, 0, 1], abs=1e-3)
    assert set(map(tuple, corners_of(part).reshape(-1, 3))) == set(POINTS)


@pytest.mark.parametrize("kind", ["urdf", "mjcf"])
def test_a_fine_mesh_is_simplified_and_its_mirror_image_faces_outwards(kind):
    path = robot(visual(mesh("ring.stl", fine_torus(), 'scale="2 -2 2"')))
    if kind == "mjcf":
        asset = '<asset><mesh file="ring.stl" scale="2 -2 2"/></asset>'
        path = save(
            "a.xml", f'<mujoco>{asset}<worldbody><geom type="mesh" mesh="ring"/></worldbody></mujoco>'
        )
    [part] = parts_of(path)
    x, y, z = corners_of(part).mean(axis=1).T / 2
    assert len(x) < 8000
    assert np.abs(np.hypot(np.hypot(x, y) - 1, z) - 0.3).max() < 0.005 * 2.6
    assert signed_volume(part) / 8 == pytest.approx(2 * np.pi**2 * 0.3**2, rel=0.03)


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ('<mesh filename="gone.stl"/>', "gone.stl: cannot be read"),
        ('<mesh filename="package://kit/gone.stl"/>', "packages: {kit: FOLDER}"),
        ('<box size="1 1"/>', "size of <box> must be 3 numbers"),
        ("<cone/>", "<cone> is not supported"),
    ],
)
def test_a_visual_that_cannot_be_drawn_is_among_the_cosmetic_omissions(geometry, cause):
    result = orrery("pack", robot(visual(geometry), more="<gazebo/><colour/>"))
    physical, cosmetic = result.stderr.splitlines()
    assert "<colour>" in physical
    assert all(
        text in cosmetic for text in ("change no motion", "<gazebo>", '<visual> of link "base"', cause)
    )
    assert "visual" not in json.loads(result.stdout)["bodies"][0]


def test_a_picture_has_the_colours_of_the_parts_unless_it_shows_a_value():
    green = '<origin xyz="0 0 1"/><material name="green"><color rgba="0 1 0 1"/></material>'
    path = robot(visual(BOX, RED), visual(BOX, green))

    def rows_of_red_and_green(*flags):
        orrery("run", path, "--steps", 0, "--out", "a.png", "--no-caption", *flags)
        pixels = np.asarray(Image.open("a.png").convert("RGB"), int)
        is_pure = pixels.sum(axis=2) - pixels.max(axis=2) < 10
        return [np.nonzero(is_pure & (pixels[..., channel] > 100))[0] for channel in (0, 1)]

    red, green = rows_of_red_and_green()
    assert min(len(red), len(green)) > 5000
    assert green.mean() < red.mean()
    assert [len(rows) for rows in rows_of_red_and_green("--color", "velocity")] == [0, 0]


def test_no_line_is_drawn_from_a_joint_to_a_body_that_has_colours():
    def height_of_drawing(**paint):
        shape = {"compound": {"parts": [{"shape": {"sphere": {"radius": 0.1}}, **paint}]}}
        scene = {"bodies": [{"name": "bob", "shape": shape}], "joints": [{"a": "bob", "ball": {}}]}
        scene["joints"][0]["anchor"] = [0, 0, 0.5]
        orrery("run", "-", "--steps", 0, "--out", "a.png", "--no-caption", input=json.dumps(scene))
        return (np.asarray(Image.open("a.png").convert("RGB")).max(axis=(1, 2)) > 100).sum()

    assert height_of_drawing(color=[1, 1, 1]) < height_of_drawing() - 30
