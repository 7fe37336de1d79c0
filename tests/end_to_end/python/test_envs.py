"""The ready environments against Gymnasium's MuJoCo environments."""

import contextlib
import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import ROOT, need

TASKS = ["InvertedPendulum", "Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid"]
RUNNER = {
    "frame_skip": 3,
    "forward_reward_weight": 2,
    "ctrl_cost_weight": 0.3,
    "reset_noise_scale": 0.02,
    "exclude_current_positions_from_observation": False,
}
CHANGED = {
    "InvertedPendulum": {"frame_skip": 1, "reset_noise_scale": 0.1},
    "Hopper": RUNNER | {"healthy_state_range": (-3, 3), "healthy_reward": 2},
    "Walker2d": RUNNER | {"healthy_angle_range": (-0.1, 0.1), "terminate_when_unhealthy": False},
    "HalfCheetah": RUNNER,
    "Ant": RUNNER | {"main_body": "aux_1", "contact_force_range": (-500, 900), "healthy_z_range": (0.3, 0.8)},
    "Humanoid": RUNNER
    | {
        "contact_cost_range": (0.01, 0.1),
        "include_cinert_in_observation": False,
        "healthy_z_range": (1.2, 2),
    },
}


@pytest.fixture
def gymnasium():
    need("orrery.envs")
    return need("gymnasium")


@pytest.fixture
def client():
    with orrery.local(threads=2) as client:
        yield client


def assert_same_info(ours, theirs, **tolerance):
    assert ours.keys() == theirs.keys()
    for key in ours:
        assert ours[key] == pytest.approx(theirs[key], **tolerance), key


def follow(theirs, session):
    """Makes MuJoCo's steps end in the session's state, with its contact forces as applied forces."""
    mujoco, model, data = need("mujoco"), theirs.model, theirs.data
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    names = list(session.layout.groups[0].shapes.names)
    rows = [names.index(model.body(body).name or f"body{body}") for body in range(1, model.nbody)]

    def take_state(action, _):
        bodies = session.step(0, arrays=["qpos", "qvel", "contact_wrench"])["bodies"]
        data.ctrl[:], data.xfrc_applied[1:] = action, bodies["contact_wrench"][rows]
        theirs.set_state(bodies["qpos"], bodies["qvel"])
        mujoco.mj_rnePostConstraint(model, data)

    theirs.do_simulation = take_state


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("is_changed", [False, True], ids=["defaults", "changed"])
def test_a_task_is_gymnasiums_at_equal_states(gymnasium, client, task, is_changed):
    need("mujoco")
    settings = CHANGED[task] if is_changed else {}
    ours = gymnasium.make(f"orrery/{task}-v5", client=client, **settings).unwrapped
    theirs = gymnasium.make(f"{task}-v5", **settings).unwrapped
    assert (ours.action_space, ours.observation_space) == (theirs.action_space, theirs.observation_space)
    assert ours.dt == pytest.approx(theirs.dt)
    specs = [gymnasium.spec(f"{prefix}{task}-v5") for prefix in ["orrery/", ""]]
    assert len({(spec.max_episode_steps, spec.reward_threshold) for spec in specs}) == 1
    follow(theirs, ours.session)
    ours.action_space.seed(0)
    contacts = ends = 0
    for seed in [3, None]:
        (observation, info), (_, their_info) = ours.reset(seed=seed), theirs.reset(seed=seed)
        # Gymnasium's first observation has the quaternion with its noise, before it is normalised.
        need("mujoco").mj_normalizeQuat(theirs.model, theirs.data.qpos)
        assert observation == pytest.approx(theirs._get_obs(), abs=1e-8)
        assert_same_info(info, their_info, abs=1e-8)
        for _ in range(60):
            action = 1.1 * ours.action_space.sample().astype(float)
            mine, other = ours.step(action), theirs.step(action)
            assert mine[0] == pytest.approx(other[0], abs=1e-7)
            assert mine[1] == pytest.approx(other[1], abs=1e-7) and mine[2:4] == other[2:4]
            assert_same_info(mine[4], other[4], abs=1e-7)
            contacts, ends = contacts + theirs.data.cfrc_ext.any(), ends + mine[2]
    assert contacts or task == "InvertedPendulum"
    assert ends or task in ("HalfCheetah", "Ant") or not settings.get("terminate_when_unhealthy", True)


@pytest.mark.parametrize("task", TASKS)
def test_a_vector_has_the_episodes_of_lone_ones(gymnasium, client, task):
    options = {"num_envs": 5, "client": client, "max_episode_steps": 25}
    ours = gymnasium.make_vec(f"orrery/{task}-v5", **options)
    theirs = gymnasium.make_vec(f"orrery/{task}-v5", vectorization_mode="sync", **options)
    np.testing.assert_array_equal(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])
    ours.action_space.seed(0)
    ends = 0
    for _ in range(60):
        actions = ours.action_space.sample()
        mine, other = ours.step(actions), theirs.step(actions)
        for got, expected in zip(mine[:4], other[:4], strict=True):
            np.testing.assert_array_equal(got, expected)
        assert_same_info(mine[4], other[4], rel=0, abs=0)
        ends += (mine[2] | mine[3]).sum()
    assert ends >= 10
    ours.close()
    theirs.close()
    assert client.sessions() == []


@pytest.mark.filterwarnings("error", "ignore:.*(infinity|normalized|alternative render modes)")
@pytest.mark.parametrize("task", ["InvertedPendulum", "Humanoid"])
def test_a_task_passes_gymnasiums_checker(gymnasium, task):
    with gymnasium.make(f"orrery/{task}-v5", render_mode="rgb_array").unwrapped as env:
        need("gymnasium.utils.env_checker").check_env(env, skip_close_check=True)
        assert env.render().std() > 0


def test_each_episode_gets_the_properties_that_its_own_seed_draws(gymnasium, client):
    def randomize(draws):
        return {"masses": {"torso": draws.uniform(5, 15)}, "gravity": draws.normal([0, 0, -9], [0, 0, 1])}

    envs = gymnasium.make_vec(
        "orrery/Humanoid-v5", 4, client=client, randomize=randomize, max_episode_steps=1, reset_noise_scale=0
    )
    randoms = [np.random.default_rng(7 + index) for index in range(4)]
    observations, torso_mass = envs.reset(seed=7)[0], 22 + 23 + 9
    for _ in range(3):
        for random in randoms:
            random.uniform(size=24 + 23)
        masses, gravity = np.transpose([(own.uniform(5, 15), own.normal(-9, 1, 3)[2]) for own in randoms])
        assert observations[:, torso_mass] == pytest.approx(masses)
        total = envs.batch.step(0, arrays=["mass"])["bodies"]["mass"].sum(axis=1)
        assert envs.batch.bias_force()[:, 2] == pytest.approx(-total * gravity)
        assert envs.step(np.zeros((4, 17)))[3].all()
        observations = envs.step(np.zeros((4, 17)))[0]


@pytest.mark.filterwarnings("ignore::orrery.SceneWarning")
def test_a_task_takes_another_file_and_overrides(gymnasium, client):
    text = (Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml").read_text()
    Path("quick.xml").write_text(text.replace('timestep="0.02"', 'timestep="0.005"'))
    overrides = {"robots[0].links": {"cart": {"mass": 50}}}
    env = gymnasium.make(
        "orrery/InvertedPendulum-v5", client=client, xml_file="quick.xml", overrides=overrides
    )
    assert env.unwrapped.dt == 0.01 and 50 in env.unwrapped.session.step(0, arrays="mass")["bodies"]["mass"]


def test_bad_arguments_are_named_and_leave_no_session(gymnasium, client):
    for settings in [
        {"ctrl_cost": 1},
        {"ctrl_cost_weight": "1"},
        {"healthy_z_range": (2, 1)},
        {"reset_noise_scale": -1},
        {"frame_skip": 0},
        {"main_body": "head"},
        {"max_episode_steps": 0},
        {"autoreset_mode": "Never"},
        {"render_mode": "human"},
        {"num_envs": 0},
    ]:
        with pytest.raises(orrery.InvalidInput, match=f"^{next(iter(settings))}: "):
            gymnasium.make_vec("orrery/Ant-v5", client=client, **settings)
    assert client.sessions() == []
    envs = gymnasium.make_vec("orrery/Ant-v5", 2, client=client)
    envs.reset()
    for actions in [np.zeros(8), np.zeros((2, 7)), np.full((2, 8), np.nan)]:
        with pytest.raises(orrery.InvalidInput, match="^actions: "):
            envs.step(actions)


def test_the_manuals_examples_run(gymnasium):
    manual, names = (ROOT / "docs/batches.md").read_text(), {}
    exec("".join(re.findall(r"^```py\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)), names)
    assert names["observations"].shape == (1024, 11) and names["envs"].closed


def test_the_example_learns_a_policy_that_earns_as_much_in_mujoco(gymnasium):
    need("mujoco")
    example = runpy.run_path(ROOT / "examples/clients/train_hopper.py")
    with contextlib.closing(example["train"](actions=200)) as training:
        history = list(itertools.islice(training, 13))
    assert history[-1][1] > history[0][1] + 50
    ours, theirs = (
        example["evaluate"](example[name], history[-1][0], 8).mean() for name in ["OURS", "THEIRS"]
    )
    assert ours > 250 and theirs == pytest.approx(ours, rel=0.1)
