"""Public robots against Pinocchio's dynamics. Both come from conda-forge."""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import need

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

ROBOTS = {
    "ur5": "ur_description/urdf/ur5_robot.urdf",
    "panda": "panda_description/urdf/panda.urdf",
    "talos": "talos_data/robots/talos_reduced.urdf",
}


class Robot:
    """The file without what Pinocchio's dynamics lack, in both engines, in a random pose."""

    def __init__(self, client, name, dt, is_damped=False):
        self.pin = need("pinocchio")
        tree = ET.parse(Path(sys.prefix, "share/example-robot-data/robots", ROBOTS[name]))
        for part in tree.getroot():
            for child in list(part):
                if child.tag in ("collision", "visual", "mimic") or (
                    child.tag == "dynamics" and not is_damped
                ):
                    part.remove(child)
                elif child.tag == "dynamics":
                    child.set("friction", "0")
                elif child.tag == "limit":
                    child.attrib.update(lower="-100", upper="100")
        tree.write("robot.urdf")
        self.model = self.pin.buildModelFromUrdf("robot.urdf")
        self.data = self.model.createData()
        self.names = list(self.model.names)[1:]
        is_slider = np.array(["JointModelP" in joint.shortname() for joint in list(self.model.joints)[1:]])
        self.start = np.random.default_rng(1).uniform(-1, 1, self.model.nq) * np.where(is_slider, 0.03, 1)
        self.session = client.create(
            {"dt": dt, "rigid": {"sleep": False}, "robots": [{"file": "robot.urdf"}]}
        )
        self.session.step(0, [{"set_joints": {"joints": self.names, "positions": list(self.start)}}])
        self.rows = [
            list(self.session.layout.groups[0].shapes.joint_names).index(name) for name in self.names
        ]

    def step(self, steps, commands=()):
        return self.session.step(steps, commands, ["joint_position"])["bodies"]["joint_position"][self.rows]

    def swing(self, time):
        def rates(_, state):
            q, v = np.split(state, 2)
            return np.concatenate([v, self.pin.aba(self.model, self.data, q, v, -self.model.damping * v)])

        first = np.concatenate([self.start, 0 * self.start])
        solution = need("scipy.integrate").solve_ivp(
            rates, (0, time), first, "DOP853", rtol=1e-11, atol=1e-11
        )
        return solution.y[: self.model.nq, -1]


@pytest.fixture
def client():
    with orrery.local(threads=1) as client:
        yield client


@pytest.mark.parametrize("name", ROBOTS)
@pytest.mark.parametrize("is_damped", [False, True], ids=["free", "damped"])
def test_a_robot_swings_as_pinocchio_says(client, name, is_damped):
    robot = Robot(client, name, 0.001, is_damped)
    error = np.abs(robot.step(500) - robot.swing(0.5)).max()
    print(f"measured: {name}: {error:.2g} rad")
    assert error < 1e-4


@pytest.mark.parametrize("name", ROBOTS)
def test_pinocchios_torques_against_gravity_hold_a_robot_still(client, name):
    robot = Robot(client, name, 0.01)
    now = robot.start
    for _ in range(400):
        efforts = robot.pin.computeGeneralizedGravity(robot.model, robot.data, now)
        drives = zip(robot.names, efforts, strict=True)
        now = robot.step(1, [{"drive_joint": {"joint": j, "effort": e}} for j, e in drives])
    error = np.abs(now - robot.start).max()
    print(f"measured: {name}: {error:.2g} rad")
    assert error < 1e-6
