import importlib
import json
import math
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from mesh_files import CENTER, VOLUME, binary_stl, glb, save

G = 9.81
ARM = str(ROOT / "examples/robots/arm.urdf")
POSE = {"shoulder": 50, "elbow": -70, "wrist": 35}

# Of the example's last three links: mass, distance to the centre of mass, and length.
LINKS = [(2, 0.2, 0.4), (1.2, 0.16, 0.35), (0.5, 0.07, 0)]
BALL = '<collision><geometry><sphere radius="0.05"/></geometry></collision>'


def statics():
    """The torque that each of POSE's joints needs: the weights beyond it, times their levers."""
    slopes = np.cos(np.cumsum(np.radians(list(POSE.values()))))
    masses, centers, lengths = np.array(LINKS).T
    joints = np.concatenate([[0], np.cumsum(lengths * slopes)[:-1]])
    return [G * masses[i:] @ (joints + centers * slopes - joints[i])[i:] for i in range(3)]


def link(name, mass=0, origin="", inertia=(0.01, 0.01, 0.01), more=BALL):
    xx, yy, zz = inertia
    inertial = f"""<inertial><origin {origin}/><mass value="{mass}"/>
        <inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>"""
    return f'<link name="{name}">{inertial if mass else ""}{more}</link>\n'


def joint(kind, parent, child, more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="to_{child}" type="{kind}">{ends}{more}</joint>\n'


def scene(*parts, file="robot.urdf", **fields):
    if parts:
        save(file, f'<robot name="r">\n{"".join(parts)}</robot>')
    return save("scene.json", json.dumps({"robots": [{"file": file, **fields}]}))


def bodies(path, steps, arrays, *flags):
    return frames("run", path, "--steps", steps, "--every", max(steps, 1), "--arrays", arrays, *flags)[-1][
        "groups"
    ]["bodies"]


def test_motors_hold_an_arm_with_the_torques_of_statics():
    last = bodies(scene(file=ARM, hold=True, start_degrees=POSE), 120, "joint_position,joint_torque")
    assert np.degrees(last["joint_position"]) == pytest.approx([0, *POSE.values()], abs=0.2)
    assert -np.array(last["joint_torque"])[1:, 1] == pytest.approx(statics(), rel=0.02)


def test_the_torques_of_statics_hold_an_arm_and_two_per_cent_less_do_not(server, monkeypatch):
    subprocess.run(
        ["protoc", "-I", ROOT / "proto", "--python_out=.", *ROOT.glob("proto/orrery/v1/*.proto")], check=True
    )
    monkeypatch.syspath_prepend(Path.cwd())
    api = importlib.import_module("orrery.v1.service_pb2")

    def drift(share):
        session = orrery(
            "create", scene(file=ARM, start_degrees=POSE), "--set", "rigid.sleep=false"
        ).stdout.strip()
        efforts = [
            {"drive_joint": {"joint": name, "effort": share * torque}}
            for name, torque in zip(POSE, statics(), strict=True)
        ]
        request = api.StepRequest(session_id=session, steps=1, commands=efforts).SerializeToString()
        with grpc.insecure_channel(server, [("grpc.enable_http_proxy", 0)]) as channel:
            for _ in range(30):
                channel.unary_unary("/orrery.v1.SimulationService/Step")(request)
        [frame] = frames("step", session, "--steps", 0, "--arrays", "joint_position")
        return np.degrees(frame["groups"]["bodies"]["joint_position"][1]) - POSE["shoulder"]

    assert abs(drift(1)) < 0.2
    assert drift(0.98) < -1
    assert drift(1.02) > 1


@pytest.mark.parametrize(
    "inertia", [(1e-4, 0.0075, 0.0075), (1e-3,) * 3, (0, 0, 0)], ids=["rods", "slight", "points"]
)
def test_a_long_chain_of_motors_holds_still(inertia):
    count, parts = 5, [link("l0")]
    for i in range(count):
        parts.append(link(f"l{i + 1}", 1, 'xyz="0.15 0 0"', inertia))
        parts.append(joint("continuous", f"l{i}", f"l{i + 1}", '<origin xyz="0.3 0 0"/><axis xyz="0 1 0"/>'))
    last = bodies(scene(*parts, hold=True), 120, "joint_position,joint_torque", "--set", "rigid.sleep=false")
    assert np.degrees(last["joint_position"]) == pytest.approx([0] * count, abs=1e-6)
    assert -np.array(last["joint_torque"])[:, 1] == pytest.approx(
        [G * 0.15 * n * n for n in range(count, 0, -1)], rel=1e-6
    )


@pytest.mark.parametrize("line_end", ["\n", ""], ids=["on_lines", "on_one_line"])
def test_sibling_joints_keep_the_order_of_the_file(line_end):
    names, parts = "cab", [link("base")]
    for name in names:
        parts += [link(name, 1, more=""), joint("continuous", "base", name)]
    save("robot.urdf", f'<robot name="r">{"".join(parts)}</robot>'.replace("\n", line_end))
    path = scene(start_degrees={f"to_{name}": 10 * (i + 1) for i, name in enumerate(names)})
    assert np.degrees(bodies(path, 0, "joint_position")["joint_position"]) == pytest.approx([10, 20, 30])


def test_a_motor_that_is_too_weak_lets_the_arm_fall_to_its_limit():
    limit = '<axis xyz="0 1 0"/><limit lower="0.1" upper="0.6" effort="4" velocity="1"/>'
    path = scene(
        link("base"), link("rod", 1, 'xyz="0.5 0 0"'), joint("revolute", "base", "rod", limit), hold=True
    )
    assert bodies(path, 0, "joint_position")["joint_position"] == pytest.approx([0.1])
    assert bodies(path, 180, "joint_position")["joint_position"] == pytest.approx([0.6], abs=0.015)


def test_a_slider_falls_as_fast_as_its_damping_and_friction_allow():
    more = '<axis xyz="0 0 1"/><limit lower="-9" upper="9" effort="0" velocity="0"/>'
    more += '<dynamics damping="30" friction="5"/>'
    path = scene(
        link("base"), link("car", 2), joint("prismatic", "base", "car", more), start_offsets={"to_car": 1}
    )
    last = bodies(path, 60, "joint_speed,joint_position,position")
    assert last["joint_speed"][0] == pytest.approx(-(2 * G - 5) / 30, rel=0.01)
    assert last["joint_position"][0] == pytest.approx(last["position"][1][2], abs=1e-4)


def test_masses_are_as_given_and_only_an_impossible_inertia_is_mended():
    path = scene(
        link("base"),
        link("frame", more=""),
        link("light", 1e-4, inertia=(1e-9, 2e-9, 2.5e-9)),
        link("flat", 500, 'xyz="1 0 0"', (1, 2, 7)),
        joint("continuous", "base", "frame", '<axis xyz="0 1 0"/>'),
        joint("continuous", "frame", "light"),
        joint("continuous", "light", "flat", '<axis xyz="0 0 1"/>'),
        hold=True,
    )
    warnings = orrery("check", path).stderr
    assert (
        '"flat" has the principal moments 1, 2 and 7 kg m^2' in warnings and "become 3, 4 and 7" in warnings
    )
    assert '"light"' not in warnings
    first = bodies(path, 0, "mass,inertia")
    assert first["mass"] == pytest.approx([0, 0, 1e-4, 500], abs=1e-11)
    assert np.diag(first["inertia"][2]) == pytest.approx([1e-9, 2e-9, 2.5e-9], rel=1e-9)
    assert np.diag(first["inertia"][3]) == pytest.approx([3, 4, 7])


def test_a_joint_that_mimics_another_starts_and_moves_with_it():
    rail = '<axis xyz="0 0 1"/><limit lower="-9" upper="9" effort="0" velocity="0"/>'
    path = scene(
        link("base"),
        link("weight", 3),
        link("counterweight", 1),
        joint(
            "prismatic",
            "base",
            "counterweight",
            rail + '<mimic joint="to_weight" multiplier="-2" offset="1"/>',
        ),
        joint("prismatic", "base", "weight", rail),
        name="lift",
        start_offsets={"to_weight": 0.2},
    )
    assert bodies(path, 0, "joint_position")["joint_position"] == pytest.approx([0.6, 0.2])
    fall = (3 - 2) / (3 + 4) * G / 2
    assert bodies(path, 60, "joint_position")["joint_position"] == pytest.approx([0.6 + 2 * fall, 0.2 - fall])


def test_frames_and_inertias_compose_and_massless_links_merge():
    quarter = f'rpy="0 0 {math.pi / 2}"'
    path = scene(
        link("world", more=""),
        link("base", 5),
        link("tool", more=""),
        link("tip", 0.02, inertia=(0, 0, 0)),
        link("load", 1),
        link("arm", 2, f'xyz="0.1 0 0" {quarter}', (0.2, 0.3, 0.4)),
        joint("fixed", "world", "base", '<origin xyz="0 0 1"/>'),
        joint("continuous", "base", "arm", f'<origin xyz="1 0 0" {quarter}/><axis xyz="0 0 2"/>'),
        joint("fixed", "arm", "tool", '<origin xyz="0.5 0 0"/>'),
        joint("fixed", "tool", "tip", '<origin xyz="0.61 0 0"/>'),
        joint("fixed", "tool", "load"),
        start_degrees={"to_arm": 90},
        position=[0, 0, 2],
    )
    first = bodies(path, 0, "position,mass,center_of_mass,inertia")
    assert np.array(first["position"]) == pytest.approx(
        np.array([[0, 0, 3], [1, 0, 3], [0.5, 0, 3]]), abs=1e-9
    )
    assert first["mass"] == pytest.approx([0, 2.02, 1])
    assert first["center_of_mass"][1] == pytest.approx([1 - 0.11, 0, 3], abs=1e-9)
    added = 2 * 0.01**2 + 0.02 * 1**2
    assert np.array(first["inertia"][1]) == pytest.approx(np.diag([0.3, 0.2 + added, 0.4 + added]), abs=1e-9)


@pytest.mark.parametrize(
    "uri",
    [
        "package://kit/meshes/l.STL",
        "package://renamed/meshes/l.STL",
        "../meshes/l.STL",
        "file://",
        "package://far/l.STL",
    ],
)
def test_collision_meshes_are_found_and_scaled_along_each_axis(uri):
    mesh = Path(save("src/kit/meshes/l.STL", binary_stl())).resolve()
    uri += str(mesh) if uri == "file://" else ""
    geometry = f'<geometry><mesh filename="{uri}" scale="0.1 -0.2 0.3"/></geometry>'
    shape = f'<collision><origin xyz="0 0 1"/>{geometry}</collision>'
    path = scene(
        link("part", more=shape),
        file="src/kit/urdf/part.urdf",
        fixed_base=False,
        packages={"far": "src/kit/meshes"},
    )
    first = bodies(path, 0, "mass,center_of_mass")
    assert first["mass"][0] == pytest.approx(1000 * VOLUME * 0.006)
    assert first["center_of_mass"][0] == pytest.approx(np.multiply(CENTER, [0.1, -0.2, 0.3]) + [0, 0, 1])


@pytest.mark.parametrize(
    ("collides", "shape", "height"), [(True, BALL, 0.1), (False, BALL, -0.5), (True, "", -0.5)]
)
def test_links_meet_each_other_only_if_asked_and_if_they_have_a_shape(collides, shape, height):
    rail = '<axis xyz="0 0 1"/><limit lower="-0.5" upper="1" effort="0" velocity="0"/>'
    path = scene(
        link("base", 1),
        link("post", 1, more=""),
        link("car", 1, more=shape),
        joint("fixed", "base", "post"),
        joint("prismatic", "post", "car", rail),
        start_offsets={"to_car": 0.3},
        self_collision=collides,
    )
    assert bodies(path, 90, "joint_position")["joint_position"][0] == pytest.approx(height, abs=0.002)


@pytest.mark.parametrize("command", [["check"], ["run", "--steps", 1]])
def test_all_that_is_left_out_is_named(command):
    path = scene(
        link("base", more="<visual><geometry><mesh filename='gone.dae'/></geometry></visual>"),
        link("a", 1),
        link("b", 1, more=""),
        link("c"),
        link("d", 1, inertia=(0, 0, 0)),
        joint(
            "continuous", "base", "a", '<safety_controller k_velocity="1"/><dynamics damping="1" spring="2"/>'
        ),
        joint("continuous", "a", "b", '<mimic joint="to_a"/>'),
        joint("floating", "base", "c"),
        joint("continuous", "base", "d"),
        "<transmission/><gazebo/><gazebo/>",
    )
    warnings = orrery(*command, path).stderr
    for name in [
        "<visual>",
        "<safety_controller>",
        "spring of <dynamics>",
        "floating",
        "<transmission>",
        "<gazebo>",
        '"c" moves, but has no mass',
        'touch nothing: "b"',
        '"d" has the principal moments 0, 0 and 0 kg m^2, which no solid body has, so they become 1e-09',
    ]:
        assert name in warnings


TWO = link("a") + link("b", 1)
MISTAKES = {
    "planar": (TWO + joint("planar", "a", "b"), 'joint "to_b" is planar'),
    "xacro": ("<xacro:include filename='a'/>", "line 2: xacro is not supported"),
    "formula": (link("a", "${m}"), "xacro is not supported"),
    "capsule": (link("a", more=BALL.replace("sphere", "capsule")), "<capsule> is not supported"),
    "number": (link("a", "heavy"), "is not valid URDF"),
    "no_limit": (TWO + joint("revolute", "a", "b"), "does not specify limits"),
    "two_roots": (TWO, "Two root links"),
    "ring": (TWO + link("c") + joint("fixed", "b", "c") + joint("fixed", "c", "b"), "ring of links"),
    "not_xml": ("<link", "is not XML"),
    "deep": ("<a>" * 5000, "is not XML"),
    "package": (
        link("a", more=BALL.replace('sphere radius="0.05"', 'mesh filename="package://p/q.stl"')),
        "packages: {p: FOLDER}",
    ),
    "by_the_server": (
        link("a") + link("b", 1e16) + joint("continuous", "a", "b"),
        'robots[0]: robot.urdf: link "b": mass: must be',
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_are_traced_to_the_robot(name):
    text, cause = MISTAKES[name]
    error = orrery("check", scene(text), code=2).stderr
    assert "scene.json:1: robots[0]" in error
    assert cause in error


def test_what_is_given_twice_or_has_no_effect_is_named():
    more = BALL.replace("</geometry>", '<box size="1 1 1"/></geometry>') + "<inertial/>"
    limit = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
    path = scene(link("a"), link("b", 1, more=more), joint("continuous", "a", "b", limit))
    warnings = orrery("check", path).stderr
    for text in ["a second <inertial>", "a second shape", "is continuous, so its lower and upper"]:
        assert text in warnings


def test_starting_angles_are_checked():
    assert 'mean "elbow"' in orrery("check", scene(file=ARM, start_degrees={"elbw": 1}), code=2).stderr
    assert (
        "within its limits" in orrery("check", scene(file=ARM, start_degrees={"elbow": 170}), code=2).stderr
    )


def test_the_example_arm_knocks_the_blocks_down():
    last = bodies(ROOT / "examples/robot_arm.yaml", 200, "position")
    assert max(z for _, _, z in last["position"][1:16]) < 0.25


def test_a_gltf_mesh_is_turned_upright_and_then_scaled():
    save("l.glb", glb())
    shape = '<collision><geometry><mesh filename="l.glb" scale="0.1 0.2 0.3"/></geometry></collision>'
    first = bodies(scene(link("part", more=shape), fixed_base=False), 0, "center_of_mass")
    assert first["center_of_mass"][0] == pytest.approx(np.multiply(CENTER, [0.1, 0.2, 0.3]))


SAVED = {
    "plain.urdf": lambda text: text,
    "windows.URDF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "wide.xml": lambda text: text.encode("utf-16"),
    "latin.xml": lambda text: (text + "<!-- W\xfcrfel -->").encode("cp1252"),
    "licensed.urdf": lambda text: '\n<!-- A licence. -->\n<?xml version="1.0"?>\n' + text,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_robot_file_is_a_scene_of_that_robot(name):
    save("kit/l.stl", binary_stl())
    hull = '<collision><geometry><mesh filename="l.stl"/></geometry></collision>'
    path = scene(link("a", more=hull), link("b", 1), joint("continuous", "a", "b"), file="kit/r.urdf")
    robot = save(f"kit/{name}", SAVED[name](Path("kit/r.urdf").read_text()))
    assert orrery("pack", robot).stdout == orrery("pack", path).stdout


def test_the_commands_take_a_robot_file(server):
    last = frames("run", scene(file=ARM, hold=True), "--steps", 3)[-1]["hash"]
    hold = ["--set", "robots[0].hold=true"]
    assert "ok" in orrery("check", ARM).stdout
    assert frames("run", ARM, *hold, "--steps", 3)[-1]["hash"] == last
    assert frames("step", orrery("create", ARM, *hold).stdout.strip(), "--steps", 3)[-1]["hash"] == last
    assert last in orrery("sweep", ARM, "--vary", "robots[0].hold=true,false", "--steps", 3).stdout


def test_a_robot_can_come_from_standard_input():
    text = f'<robot name="r">{TWO}{joint("continuous", "a", "b")}</robot>'
    assert orrery("pack", "-", input=text).stdout == orrery("pack", save("r.urdf", text)).stdout


def test_a_broken_robot_file_is_not_taken_for_yaml():
    assert (
        "line 2: is cut short, or is not XML"
        in orrery("check", save("r.urdf", "<robot>\n<link"), code=2).stderr
    )
    assert "is not URDF" in orrery("check", save("world.sdf", "<sdf/>"), code=2).stderr


def packed(path):
    return json.loads(orrery("pack", path).stdout)


def test_coordinates_are_the_free_bodies_and_the_joints_that_move():
    rail = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
    parts = [link(name, 1) for name in ["base", "z", "welded", "y", "loose"]]
    parts += [joint("continuous", "base", "z"), joint("fixed", "z", "welded")]
    parts += [joint("prismatic", "welded", "y", rail), joint("floating", "base", "loose")]
    rest = [{"joint": "to_z"}, {"joint": "to_y"}, {"body": "loose"}]
    for is_fixed, coordinates in [(True, rest), (False, [{"body": "base"}, *rest])]:
        [robot] = packed(scene(*parts, fixed_base=is_fixed))["articulations"]
        assert robot == {"coordinates": coordinates}


def test_joints_are_overridden_and_an_actuator_has_the_effort_of_the_file():
    limit = '<limit effort="7" velocity="1"/><dynamics damping="3" friction="2"/>'
    parts = [link("base"), *(link(name, 1) + joint("continuous", "base", name, limit) for name in "abc")]
    joints = {
        "*": {"armature": 0.1},
        "to_a": {"damping": 0, "actuator": {"stiffness": 50}},
        "to_b": {"armature": 0.2, "actuator": {"stiffness": 50, "max_effort": 9}},
    }
    a, b, c = (entry["hinge"] for entry in packed(scene(*parts, hold=True, joints=joints))["joints"])
    assert [hinge["armature"] for hinge in (a, b, c)] == [0.1, 0.2, 0.1]
    assert ("damping" in a, a["friction"], b["damping"]) == (False, 2, 3)
    assert (a["actuator"]["max_effort"], b["actuator"]["max_effort"]) == (7, 9)
    assert ["motor" in hinge for hinge in (a, b, c)] == [False, False, True]


def test_a_mass_scales_its_inertia_before_links_merge():
    parts = [link("leg", 1, inertia=(0.2, 0.3, 0.4)), link("foot", 1), link("tool", more="")]
    parts += [joint("fixed", "leg", name) for name in ("foot", "tool")]
    links = {"leg": {"mass": 3}, "foot": {"mass": 0.1}, "tool": {"mass": 0.05}}
    first = bodies(scene(*parts, fixed_base=False, links=links), 0, "mass,inertia")
    assert first["mass"] == pytest.approx([3.15])
    assert np.diag(first["inertia"][0]) == pytest.approx([0.601, 0.901, 1.201])


@pytest.mark.parametrize("friction", [0.1, 0.9])
def test_the_friction_of_a_merged_link_goes_to_its_body(friction):
    parts = [link("base", 1), link("leg", 1), link("foot", 0.01)]
    parts += [joint("continuous", "base", "leg"), joint("fixed", "leg", "foot")]
    result = orrery("pack", scene(*parts, links={"*": {"friction": 0.4}, "*oot": {"friction": friction}}))
    assert [body["friction"] for body in json.loads(result.stdout)["bodies"]] == [0.4, friction]
    assert f'"leg" has the friction {friction} and not 0.4' in result.stderr


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"keyframe": "home"}, "robots[0].keyframe: is only for MJCF"),
        ({"joints": {"elbw": {"damping": 1}}}, 'mean "elbow"'),
        ({"links": {"*": {"mass": 0}}}, "mass: must be from"),
    ],
)
def test_overrides_are_checked(fields, cause):
    assert cause in orrery("check", scene(file=ARM, **fields), code=2).stderr
