"""A lone Go2 that stands under its actuators, here and in MuJoCo. Usage: robots.py BIN_FOLDER

Both get the file's masses and joints, with a ball for each foot and a box for the trunk in place of its
meshes.
"""

import json
import sys
import tempfile
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco
import numpy as np
from cli import frames, orrery, stepped

URDF = Path(sys.prefix, "share/example-robot-data/robots/go2_description/urdf/go2.urdf")
STIFFNESS, DAMPING, ARMATURE, SECONDS, ROUNDS = 60, 2, 0.01, 2, 7
POSE = {"hip": 0, "thigh": 0.9, "calf": -1.8}
HEIGHT = 0.29


def simplified():
    robot = ET.parse(URDF).getroot()
    for link in robot.findall("link"):
        for part in link.findall("collision") + link.findall("visual"):
            link.remove(part)
        name = link.get("name")
        if name.endswith("_foot") or name == "base":
            shape = '<box size="0.38 0.1 0.11"/>' if name == "base" else '<sphere radius="0.022"/>'
            link.append(ET.fromstring(f"<collision><geometry>{shape}</geometry></collision>"))
    joints = [joint.get("name") for joint in robot.findall("joint") if joint.get("type") == "revolute"]
    return ET.tostring(robot, encoding="unicode"), {name: POSE[name.split("_")[1]] for name in joints}


def our_scene(text, angles, dt):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "go2.urdf").write_text(text)
        robot = {"file": f"{folder}/go2.urdf", "fixed_base": False, "position": [0, 0, HEIGHT]}
        robot["start_degrees"] = {name: np.degrees(angle) for name, angle in angles.items()}
        scene = {
            "dt": dt,
            "steps": round(SECONDS / dt),
            "ground": {},
            "rigid": {"sleep": False},
            "robots": [robot],
        }
        scene = json.loads(orrery("pack", "-", scene=scene))
    for joint in scene["joints"]:
        if "hinge" in joint:
            joint["hinge"].update(armature=ARMATURE, actuator={"stiffness": STIFFNESS, "damping": DAMPING})
    return scene


def mujoco_model(text, angles):
    spec = mujoco.MjSpec.from_string(text)
    spec.body("base").add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for name in angles:
        spec.joint(name).armature = ARMATURE
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(
            STIFFNESS, kv=DAMPING
        )
    return spec.compile()


def in_mujoco(model, angles):
    data = mujoco.MjData(model)
    data.qpos[2] = HEIGHT
    data.ctrl[:] = list(angles.values())
    for name, angle in angles.items():
        data.joint(name).qpos[0] = angle
    start = time.perf_counter()
    mujoco.mj_step(model, data, round(SECONDS / model.opt.timestep))
    return time.perf_counter() - start, data.qpos[2]


text, angles = simplified()
model = mujoco_model(text, angles)
scenes = {dt: our_scene(text, angles, dt) for dt in (model.opt.timestep, 1 / 60)}
rounds = [
    (in_mujoco(model, angles), {dt: stepped(scene)["seconds"] for dt, scene in scenes.items()})
    for _ in range(ROUNDS)
]
theirs, height = min(result for result, _ in rounds)
cost = 1000 * theirs / SECONDS
print(f"MuJoCo {mujoco.__version__}, dt 0.002: {cost:.2f} ms a second; it stands {height:.4f} m high")
for dt, scene in scenes.items():
    ours = min(times[dt] for _, times in rounds)
    height = frames(scene, "--every", scene["steps"])[-1]["groups"]["bodies"]["position"][0][2]
    cost = 1000 * ours / SECONDS
    print(f"Orrery, dt {dt:.3g}: {cost:.2f} ms a second, {theirs / ours:.2f}x its speed; {height:.4f} m")
