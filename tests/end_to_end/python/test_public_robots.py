"""Public robots at work, with their own collision meshes. They come from conda-forge's example-robot-data."""

import sys
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import need

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

FOLDER = Path(sys.prefix, "share/example-robot-data/robots")


@pytest.fixture
def client():
    need("pinocchio")  # The robots are installed along with it.
    with orrery.local(threads=2) as client:
        yield client


def touch_sensors(bodies):
    return [{"name": body, "touch": {"body": body}} for body in bodies]


def test_the_feet_of_a_standing_go2_carry_its_weight_in_every_copy(client):
    feet, pose = [f"{leg}_foot" for leg in ["FL", "FR", "RL", "RR"]], np.tile([0, 0.8, -1.5], 4)
    robot = {
        "file": FOLDER / "go2_description/urdf/go2.urdf",
        "fixed_base": False,
        "visuals": False,
        "position": [0, 0, 0.5],
        "joints": {"*": {"armature": 0.01, "actuator": {"stiffness": 100, "damping": 5}}},
    }
    scene = {"dt": 0.02, "ground": {"friction": 1}, "robots": [robot], "sensors": touch_sensors(feet)}
    batch, trunks = client.create(scene).fork_many(3), [5, 7, 12]
    batch.set_state([0, 0, 0.34, 1, 0, 0, 0, *pose], properties={"masses": {"base": trunks}})
    frames = batch.drive(pose, 100, ["qpos", "mass", *feet])
    weights = 9.81 * frames["bodies"]["mass"].sum(axis=1)
    loads = np.hstack([frames["sensors"][foot].reshape(3, 1) for foot in feet])
    print(f"measured: the feet miss the weight by {np.abs(loads.sum(axis=1) / weights - 1).max():.2g}")
    assert np.diff(weights) == pytest.approx(9.81 * np.diff(trunks))
    assert loads.sum(axis=1) == pytest.approx(weights, rel=0.005)
    assert (loads > 0.15 * weights[:, None]).all() and (frames["bodies"]["qpos"][:, 2] > 0.28).all()


@pytest.mark.parametrize(("grip", "is_held"), [(70, True), (15, False)])
def test_a_panda_lifts_a_kilogram_if_it_grips_hard_enough(client, grip, is_held):
    """The fingers are geared together, so each presses with half the grip. Friction needs 19.6 N in all."""
    low, high = np.array([[0, 0.3, 0, -2.2, 0, 2.5, np.pi / 4], [0, -0.1, 0, -2.2, 0, 2.1, np.pi / 4]])
    fingers, arm = ["panda_leftfinger", "panda_rightfinger"], [f"panda_joint{i}" for i in range(1, 8)]
    robot = {
        "file": FOLDER / "panda_description/urdf/panda.urdf",
        "visuals": False,
        "start_degrees": dict(zip(arm, np.degrees(low), strict=True)),
        "start_offsets": {"panda_finger_joint1": 0.022},
        "joints": {"panda_joint*": {"armature": 0.1, "actuator": {"stiffness": 20000, "damping": 500}}},
    }
    scene = {"dt": 0.01, "robots": [robot], "sensors": touch_sensors(fingers)}
    with client.create(scene) as empty_handed:
        rows = [list(empty_handed.layout.groups[0].shapes.names).index(name) for name in fingers]
        tips = empty_handed.step(0)["bodies"]["position"][rows].mean(axis=0) - [0, 0, 0.045]
    cube = {"box": {"size": [0.04] * 3}}
    scene["bodies"] = [
        {"name": "load", "shape": cube, "mass": 1, "position": tips},
        {"name": "stand", "shape": cube, "fixed": True, "position": tips - [0, 0, 0.04]},
    ]
    session = client.create(scene)
    session.drive([*low, -grip], 30)
    for share in (1 - np.cos(np.linspace(0, np.pi, 100))) / 2:
        session.drive([*(low + share * (high - low)), -grip])
    lifted, held = (session.step(steps, arrays=["position", *fingers]) for steps in (30, 100))
    rise = held["bodies"]["position"][0, 2] - tips[2]
    if is_held:
        places = held["bodies"]["position"]
        slip = places[[row + 2 for row in rows], 2].mean() - 0.045 - places[0, 2]
        print(f"measured: the load has risen {rise:.3f} m, and slipped {slip:.2g} m")
        assert rise > 0.15 and abs(slip) < 0.001
        assert places[0] == pytest.approx(lifted["bodies"]["position"][0], abs=1e-4)
        assert [held["sensors"][name].item() for name in fingers] == pytest.approx([grip / 2] * 2, rel=0.01)
    else:
        assert rise < 0.01
