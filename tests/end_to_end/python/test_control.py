"""Driving robots, their properties and their derivatives, alone and in batches, against closed forms."""

import runpy
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

BALL = {"sphere": {"radius": 0.1}}

# A free trunk with an arm on a ball joint, a forearm with a motor, and a slider with a position actuator.
CRAB = """<mujoco><option timestep="0.01"/><worldbody><geom type="plane" size="5 5 1"/>
<body name="trunk" pos="0 0 0.3"><freejoint/><geom type="box" size=".2 .1 .05"/>
  <body name="arm" pos=".25 0 0"><joint name="shoulder" type="ball" damping=".1"/>
    <geom type="capsule" fromto="0 0 0 .2 0 0" size=".03"/>
    <body name="forearm" pos=".2 0 0"><joint name="elbow" axis="0 1 0" damping=".05" armature=".01"/>
      <geom type="capsule" fromto="0 0 0 .2 0 0" size=".03"/></body></body>
  <body name="tail" pos="-.3 0 0"><joint name="rail" type="slide" axis="1 0 0"/><geom size=".05"/></body>
</body></worldbody>
<actuator><motor joint="elbow" ctrlrange="-2 2"/><position joint="rail" kp="50" kv="5"/></actuator>
<keyframe><key name="high" qpos="1 2 3 1 0 0 0 1 0 0 0 .5 .02" qvel="1 0 0 0 0 0 0 0 0 0 0" ctrl="0 .02"/>
</keyframe></mujoco>"""


@pytest.fixture
def client():
    with orrery.local(threads=2) as client:
        yield client


@pytest.fixture
def crab(client):
    Path("crab.xml").write_text(CRAB)
    return client.create({"robots": [{"file": "crab.xml"}]})


def sled(axis=(1, 0, 0), **slider):
    """A mass of 2 kg on a rail."""
    return {
        "dt": 0.01,
        "rigid": {"sleep": False},
        "bodies": [{"name": "sled", "mass": 2, "shape": BALL}],
        "joints": [{"name": "rail", "a": "sled", "slider": {"axis": axis, **slider}}],
        "articulations": [{}],
    }


def test_controls_and_efforts_hold_for_all_steps_and_for_later_calls(client):
    session = client.create(sled())
    assert session.drive([3], 10)["bodies"]["qvel"] == pytest.approx([3 / 2 * 0.1])
    assert session.drive(efforts=[5], n=10)["bodies"]["qvel"] == pytest.approx([(3 + 8) / 2 * 0.1])
    assert session.step(10)["bodies"]["qvel"] == pytest.approx([(3 + 8 + 8) / 2 * 0.1])


def test_a_batch_takes_one_vector_for_all_or_a_row_for_each(client):
    batch, forces = client.create(sled()).fork_many(37), np.linspace(-4, 4, 37)[:, None]
    batch.set_state([1], forces)
    bodies = batch.drive(forces, 10, efforts=[2])["bodies"]
    assert bodies["qvel"] == pytest.approx(forces + (forces + 2) / 2 * 0.1)
    assert bodies["qpos"] == pytest.approx(1 + forces * 0.1 + (forces + 2) / 4 * 0.1**2)


def test_a_keyframe_gives_what_the_call_leaves_out(crab):
    high = [1, 2, 3, 1, 0, 0, 0, 1, 0, 0, 0, 0.5, 0.02]
    assert crab.robot_layout().keyframes == ["high"]
    bodies = crab.set_state(keyframe="high", arrays=["qpos", "qvel", "control"])["bodies"]
    assert bodies["qpos"] == pytest.approx(high) and bodies["qvel"] == pytest.approx(np.eye(11)[0])
    assert bodies["control"].tolist() == [0, 0.02]
    speeds = np.random.default_rng(0).normal(size=(3, 11))
    bodies = crab.fork_many(3).reset(keyframe="high", qvel=speeds)["bodies"]
    assert bodies["qpos"] == pytest.approx(np.tile(high, (3, 1))) and bodies["qvel"] == pytest.approx(speeds)


def test_each_of_two_robots_can_be_driven_by_its_name(client):
    scene = sled()
    scene["bodies"].append({"name": "other", "mass": 4, "shape": BALL, "position": [0, 1, 0]})
    scene["joints"].append({"name": "track", "a": "other", "slider": {"axis": [1, 0, 0]}})
    scene["articulations"] = [{"name": name, "coordinates": [{"joint": name}]} for name in ["rail", "track"]]
    session = client.create(scene)
    assert session.drive([4], 10, robot="track")["bodies"]["qvel"] == pytest.approx([0, 0.1])
    assert session.drive([2, 0], 10)["bodies"]["qvel"] == pytest.approx([0.1, 0.1])
    assert session.set_state([7], robot="rail")["bodies"]["qpos"] == pytest.approx([7, 0.015])


def test_some_copies_restart_in_the_call_that_steps_the_others(client):
    batch = client.create(sled()).fork_many(6)
    own = [
        {"indices": [4, 1], "steps": 0, "commands": {"set_robot": {"qvel": orrery.each([[40], [10]])}}},
        {"indices": np.arange(6) == 5, "reset": True, "steps": 0},
        {"indices": [], "steps": 99},
    ]
    batch.drive([2], 10)
    frames = batch.drive([2], 10, own=own)
    assert frames["bodies"]["qvel"][:, 0] == pytest.approx([0.2, 10, 0.2, 0.2, 40, 0])
    assert frames.steps.tolist() == [20, 10, 20, 20, 10, 0]
    batch.select([0, 2]).set_state(qvel=[[-1], [-3]])
    assert batch.step(0)["bodies"]["qvel"][:, 0] == pytest.approx([-1, 10, -3, 0.2, 40, 0])


def test_a_copy_in_a_batch_has_the_hash_that_it_has_alone(crab):
    random, copies = np.random.default_rng(0), 19
    speeds, masses = random.normal(size=(copies, 11)), random.uniform(2, 9, copies)
    controls = random.uniform(-1, 1, (12, copies, 2)) * [2, 0.05]
    batch = crab.fork_many(copies)
    batch.set_state(qvel=speeds, properties={"masses": {"trunk": masses}})
    for rows in controls:
        frames = batch.drive(rows, 5, ["contact_force"], summaries=True)
    assert frames["bodies"]["contact_force"].any() and len(set(frames.hashes)) == copies
    for index in [0, 7, 18]:
        alone = crab.fork()
        alone.set_state(qvel=speeds[index], properties={"masses": {"trunk": masses[index]}})
        assert [alone.drive(rows[index], 5).hash for rows in controls][-1] == frames.hashes[index]


def test_mass_and_gravity_differ_by_copy_until_a_reset(client):
    batch = client.create(sled(axis=[0, 0, 1])).fork_many(9)
    masses, gravity = np.linspace(1, 5, 9), np.outer(np.linspace(1, 20, 9), [0.3, 0, -1])
    batch.set_properties(masses={"sled": masses}, gravity=gravity)
    assert batch.drive([6], 10)["bodies"]["qvel"][:, 0] == pytest.approx((6 / masses + gravity[:, 2]) * 0.1)
    assert batch.mass_matrix()[:, 0, 0] == pytest.approx(masses)
    assert batch.inverse_dynamics([2])[:, 0] == pytest.approx(masses * (2 - gravity[:, 2]))
    batch.reset(qvel=[1], properties={"masses": {"sled": masses[::-1]}})
    assert batch.drive([6], 10)["bodies"]["qvel"][:, 0] == pytest.approx(1 + (6 / masses[::-1] - 9.81) * 0.1)


@pytest.mark.parametrize("how", ["frictions", "friction_scale"])
def test_a_box_slows_by_its_own_copys_friction(client, how):
    box = {"name": "box", "shape": {"box": {"size": [0.4, 0.4, 0.1]}}, "position": [0, 0, 0.05]}
    scene = {"dt": 0.01, "ground": {"friction": 0.5}, "bodies": [box], "articulations": [{}]}
    batch, values = client.create(scene).fork_many(9), np.linspace(0.1, 1.2, 9)
    batch.set_state(
        qvel=[3, 0, 0, 0, 0, 0], properties={how: {"box": values} if how == "frictions" else values}
    )
    friction = np.sqrt(0.5 * values) if how == "frictions" else 0.5 * values
    assert 3 - batch.step(30)["bodies"]["qvel"][:, 0] == pytest.approx(friction * 9.81 * 0.3, rel=0.005)


@pytest.mark.parametrize("prefix", ["actuator_", ""], ids=["actuator", "spring"])
def test_a_sled_rings_by_its_own_copys_gains(client, prefix):
    batch = client.create(sled(actuator={"stiffness": 1}) if prefix else sled()).fork_many(9)
    stiffness, damping = np.linspace(20, 200, 9), np.linspace(5, 1, 9)
    gains = {f"{prefix}stiffnesses": {"rail": stiffness}, f"{prefix}dampings": {"rail": damping}}
    batch.set_state([1], properties=gains | {"armatures": {"rail": 0.5}})
    decay = damping / (2 * 2.5)
    rate = np.sqrt(stiffness / 2.5 - decay**2)
    expected = np.exp(-decay * 0.5) * (np.cos(rate * 0.5) + decay / rate * np.sin(rate * 0.5))
    assert batch.drive([0], 50)["bodies"]["qpos"][:, 0] == pytest.approx(expected, abs=1e-3)


def product(a, b):
    return np.array([a[0] * b[0] - a[1:] @ b[1:], *(a[0] * b[1:] + b[0] * a[1:] + np.cross(a[1:], b[1:]))])


def moved(qpos, change):
    """The crab's positions after a small change, which turns bodies about their own axes."""
    trunk, arm = product(qpos[3:7], np.r_[1, change[3:6] / 2]), product(qpos[7:11], np.r_[1, change[6:9] / 2])
    return np.r_[qpos[:3] + change[:3], trunk, arm, qpos[11:] + change[9:]]


def difference(to, start):
    turns = [2 * product(start[at : at + 4] * [1, -1, -1, -1], to[at : at + 4])[1:] for at in (3, 7)]
    return np.concatenate([to[:3] - start[:3], *turns, to[11:] - start[11:]])


def test_the_derivatives_are_the_finite_differences_of_real_steps(crab):
    random, size = np.random.default_rng(0), 1e-5
    qpos = np.r_[0, 0, 3, random.normal(size=8), 0.4, 0.01]
    qvel, controls = random.normal(size=11), np.array([0.5, 0.03])
    qpos = crab.set_state(qpos, qvel)["bodies"]["qpos"]
    before = crab.drive(controls, 0).hash
    derivatives = np.hstack(crab.derivatives())
    assert crab.step(0).hash == before

    changes = size * np.vstack([np.eye(24), -np.eye(24)])
    batch = crab.fork_many(48)
    np.testing.assert_array_equal(np.concatenate(batch.derivatives(), axis=2)[5], derivatives)
    batch.set_state([moved(qpos, change[:11]) for change in changes], qvel + changes[:, 11:22])
    bodies = batch.drive(controls + changes[:, 22:])["bodies"]
    positions = [difference(*bodies["qpos"][[at, 24 + at]]) for at in range(24)]
    expected = np.hstack([positions, bodies["qvel"][:24] - bodies["qvel"][24:]]).T / (2 * size)
    assert derivatives == pytest.approx(expected, abs=1e-5)


def test_bad_input_is_named_and_changes_nothing(client, crab):
    batch, before = crab.fork_many(3), crab.step(0).hash
    for text, call in [
        (r"controls: must have the shape \(2,\), but", lambda: crab.drive([1, 2, 3])),
        (r"controls: .* or have the shape \(3, 2\)", lambda: batch.drive(np.zeros((4, 2)))),
        ("efforts: could not convert", lambda: crab.drive(efforts=["a", "b"])),
        ("controls", lambda: crab.drive([np.nan, 0])),
        (r"qvel: must have the shape \(11,\)", lambda: batch.set_state(qvel=np.zeros(13))),
        ("keyframe", lambda: batch.set_state(keyframe="low")),
        ("robot: none is called 'x'", lambda: crab.drive([0, 0], robot="x")),
        ("robot: the scene has none", lambda: client.create("scene.json").mass_matrix()),
        ("body: none is called 'leg'", lambda: crab.jacobian("leg")),
        ("qacc: must have", lambda: crab.inverse_dynamics([1])),
        ("mass: unknown property", lambda: crab.set_properties(mass={"trunk": 1})),
        ("masses: must be a dict", lambda: crab.set_properties(masses=[1])),
        (r"masses\['arm'\]: must be one number", lambda: batch.set_properties(masses={"arm": [1, 2]})),
        ("session 0: .*leg.*3 of 3", lambda: batch.set_properties(masses={"leg": 1})),
        ("masses", lambda: crab.set_properties(gravity=[0, 0, 1], masses={"arm": -1})),
        ("indices: must be from 0 to 2", lambda: batch.select([3])),
        (r"own\[0\].indices: must be a list", lambda: batch.step(own={"indices": [True]})),
        (r"own\[0\]: must be a dict that has", lambda: batch.step(own=[{"steps": 1}])),
    ]:
        with pytest.raises(orrery.InvalidInput, match=text):
            call()
    assert {crab.step(0).hash, *batch.step(0, summaries=True).hashes} == {before}


def test_the_example_swings_a_pole_up_and_holds_it(client):
    states = np.array(list(runpy.run_path(ROOT / "examples/clients/swing_up.py")["swing_up"](client, 100)))
    assert np.cos(states[0, 1]) == pytest.approx(-1)
    assert (np.cos(states[-20:, 1]) > np.cos(0.05)).all() and np.abs(states[:, 0]).max() < 2
