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


def write_plain_urdf(name, is_damped=False):
    """Writes robot.urdf, without what Pinocchio's dynamics lack."""
    tree = ET.parse(Path(sys.prefix, "share/example-robot-data/robots", ROBOTS[name]))
    for part in tree.getroot():
        for child in list(part):
            if child.tag in ("collision", "visual", "mimic") or (child.tag == "dynamics" and not is_damped):
                part.remove(child)
            elif child.tag == "dynamics":
                child.set("friction", "0")
            elif child.tag == "limit":
                child.attrib.update(lower="-100", upper="100")
    tree.write("robot.urdf")


class Robot:
    """One robot in both engines, in a random pose."""

    def __init__(self, client, name, dt, is_damped=False):
        self.pin = need("pinocchio")
        write_plain_urdf(name, is_damped)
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


class Coordinates:
    """Takes our coordinates to Pinocchio's.

    Its joints may come in another order, its quaternion ends with w, and the velocity of its free base is in
    the base's axes.
    """

    def __init__(self, pin, model, layout, qpos, qvel):
        self.q = pin.neutral(model)
        self.matrix = np.zeros((model.nv, model.nv))  # It takes our velocities to Pinocchio's.
        self.drift = np.zeros(model.nv)  # Pinocchio's accelerations when ours are 0.
        for name in layout.joint_names:
            joint = model.joints[model.getJointId(name)]
            self.q[joint.idx_q] = qpos[list(layout.qpos_names).index(name)]
            self.matrix[joint.idx_v, list(layout.qvel_names).index(name)] = 1
        if model.nq > model.nv:
            self.q[:7] = qpos[[0, 1, 2, 4, 5, 6, 3]]
            to_base = pin.Quaternion(*qpos[3:7]).matrix().T
            self.matrix[:3, :3], self.matrix[3:6, 3:6] = to_base, np.eye(3)
            self.drift[:3] = -np.cross(qvel[3:6], to_base @ qvel[:3])
        self.v = self.matrix @ qvel


@pytest.mark.parametrize("name", ROBOTS)
@pytest.mark.parametrize("is_fixed", [True, False], ids=["fixed", "floating"])
def test_the_terms_of_the_equations_of_motion_are_pinocchios(client, name, is_fixed):
    pin, random, copies = need("pinocchio"), np.random.default_rng(2), 3
    write_plain_urdf(name)
    model = pin.buildModelFromUrdf("robot.urdf", *([] if is_fixed else [pin.JointModelFreeFlyer()]))
    data = model.createData()
    session = client.create({"robots": [{"file": "robot.urdf", "fixed_base": is_fixed}]})
    batch, layout = session.fork_many(copies), session.robot_layout()
    qvel, qacc = random.normal(size=(2, copies, model.nv))
    qpos = batch.set_state(random.uniform(-1, 1, (copies, model.nq)), qvel)["bodies"]["qpos"]
    ours = [batch.mass_matrix(), batch.bias_force(), batch.inverse_dynamics(qacc), batch.jacobian()]
    links = list(session.layout.groups[0].shapes.names)
    frames = [model.getFrameId(link, pin.BODY) for link in links]

    errors = []
    for index in range(copies):
        at = Coordinates(pin, model, layout, qpos[index], qvel[index])
        upper = np.triu(pin.crba(model, data, at.q))
        theirs = [
            at.matrix.T @ (upper + np.triu(upper, 1).T) @ at.matrix,
            at.matrix.T @ pin.rnea(model, data, at.q, at.v, at.drift),
            at.matrix.T @ pin.rnea(model, data, at.q, at.v, at.matrix @ qacc[index] + at.drift),
            [
                pin.computeFrameJacobian(model, data, at.q, f, pin.LOCAL_WORLD_ALIGNED) @ at.matrix
                for f in frames
            ],
        ]
        errors.append(
            [np.abs(a[index] - b).max() / np.abs(b).max() for a, b in zip(ours, theirs, strict=True)]
        )
    print(f"measured: {name}: mass matrix, bias, inverse dynamics, Jacobians: {np.max(errors, axis=0)}")
    assert np.max(errors) < 1e-8

    session.set_state(qpos[1], qvel[1])
    assert session.inverse_dynamics(qacc[1]) == pytest.approx(ours[2][1], abs=1e-9)
    assert session.jacobian(links[-1]) == pytest.approx(ours[3][1, -1], abs=1e-12)
