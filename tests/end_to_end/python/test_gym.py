import runpy

import numpy as np
import orrery
import pytest
from conftest import ROOT, need


@pytest.fixture
def example():
    need("gymnasium")
    return runpy.run_path(ROOT / "examples/clients/cart_pole.py")


@pytest.mark.filterwarnings("error", "ignore:.*alternative render modes")
def test_it_passes_gymnasiums_checker(example):
    with example["make"](render_mode="rgb_array") as env:
        need("gymnasium.utils.env_checker").check_env(env)


def episode(env, seed, policy):
    observations, is_over = [env.reset(seed=seed)[0].tolist()], False
    while not is_over:
        observation, _, fallen, at_end, _ = env.step(policy(observations[-1]))
        observations.append(observation.tolist())
        is_over = fallen or at_end
    return observations


def test_the_controller_balances_a_pole_that_would_fall_and_a_seed_repeats(example):
    with orrery.local() as client:
        with example["make"](client=client) as env:
            idle = [episode(env, seed, lambda _: [0]) for seed in [0, 1, 0]]
            assert idle[0] == idle[2] != idle[1] and max(map(len, idle)) < 150
            for seed in range(3):
                observations = episode(env, seed, example["balance"])
                assert len(observations) == 501 and abs(observations[-1][1]) < 0.01
        assert client.sessions() == []


def test_a_vector_of_copies_has_the_episodes_of_lone_ones(example):
    vector = need("gymnasium.vector")
    with orrery.local() as client, example["make_many"](5, client=client, max_steps=12) as ours:
        theirs = vector.SyncVectorEnv([lambda: example["make"](client=client, max_steps=12)] * 5)
        assert (ours.reset(seed=7)[0] == theirs.reset(seed=7)[0]).all()
        ours.action_space.seed(1)
        ends = np.zeros(2)
        for _ in range(60):
            actions = np.sign(ours.action_space.sample() + 0.6).astype(float)
            mine, other = ours.step(actions), theirs.step(actions)
            assert all((a == b).all() for a, b in zip(mine[:4], other[:4], strict=True))
            assert mine[0] in ours.observation_space
            ends += [mine[2].sum(), mine[3].sum()]
        assert ends.all()


def test_a_copy_that_diverges_ends_its_episode_alone():
    box, gym = need("gymnasium.spaces").Box(-9, 9, (1,)), need("orrery.gym")
    scene = {
        "dt": 1,
        "equations": [{"name": "s", "variables": [{"name": "u", "initial": "0", "rate": "u^2"}]}],
    }
    task = {
        "action_space": box,
        "observation_space": box,
        "observe": lambda frames: frames["s"]["u"],
        "reward": lambda *_: 1,
    }
    with gym.VectorEnv(
        scene, 2, act=lambda a: {"set": {"group": "s", "name": "u", "values": orrery.each(a)}}, **task
    ) as env:
        env.reset()
        _, rewards, is_done, _, info = env.step([[0], [9]])
        assert (rewards.tolist(), is_done.tolist()) == ([1, 0], [False, True]) and "failed" in info["error"][
            1
        ]
        assert not env.step([[0], [9]])[2].any()


SLED = {
    "dt": 0.01,
    "bodies": [{"name": "sled", "mass": 2, "shape": {"sphere": {"radius": 0.1}}}],
    "joints": [{"name": "rail", "a": "sled", "slider": {"axis": [1, 0, 0]}}],
}


def sled_task(**changes):
    spaces = need("gymnasium.spaces")
    return {
        "action_space": spaces.Box(-9, 9, (3,), float),
        "observation_space": spaces.Box(-9, 9, (1,), float),
        "observe": lambda frame: frame["bodies"]["joint_speed"],
        "reward": lambda *_: 0,
        "arrays": ["joint_speed"],
    } | changes


@pytest.mark.parametrize(
    ("command", "speed"),
    [
        (lambda force, x: {"drive_joint": {"joint": "rail", "effort": x}}, 3 / 2 * 0.1),
        (lambda force, x: [{"push_body": {"body": "sled", "force": force}}], 3 / 2 * 0.1),
        (lambda force, x: {"push_body": {"body": "sled", "force": force}, "steps": 4}, 3 / 2 * 0.04),
        (lambda force, x: {"push_body": {"body": "sled", "impulse": force}}, 3 / 2),
    ],
    ids=["effort", "force", "brief force", "impulse"],
)
def test_a_force_lasts_for_all_steps_of_its_action_and_no_longer(command, speed):
    gym, force = need("orrery.gym"), np.array([3.0, 0, 0])
    with gym.Env(SLED, act=lambda action: command(action, action[0]), steps=10, **sled_task()) as env:
        env.reset()
        assert [env.step(action)[0][0] for action in [force, 0 * force]] == pytest.approx([speed, speed])
    task = sled_task(act=lambda actions: command(orrery.each(actions), orrery.each(actions[:, 0])))
    with gym.VectorEnv(SLED, 2, steps=10, **task) as envs:
        envs.reset()
        envs.step(np.array([force, -force]))
        assert envs.step(np.zeros((2, 3)))[0][:, 0] == pytest.approx([speed, -speed])


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        assert ours == pytest.approx(theirs, rel=1e-14)


@pytest.fixture
def pair(example):
    """Makes our vector environment and Gymnasium's, through make_vec, from one registration."""
    gymnasium = need("gymnasium")
    spec = gymnasium.envs.registration.EnvSpec(
        "Pole-v0", example["make"], max_episode_steps=9, vector_entry_point=example["make_many"]
    )

    def make(autoreset_mode="NextStep", **options):
        mode = {"autoreset_mode": autoreset_mode}
        ours = gymnasium.make_vec(spec, 4, client=client, **mode, **options)
        return ours, gymnasium.make_vec(spec, 4, "sync", mode, client=client, **options)

    with orrery.local() as client:
        yield make


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 11}], ids=["registered", "given"])
def test_episodes_end_and_start_as_in_gymnasiums_vector(pair, mode, limit):
    ours, theirs = pair(mode, **limit)
    assert_same(ours.reset(seed=2), theirs.reset(seed=2))
    ends = np.zeros(2)
    for _ in range(40):
        actions = np.array([[1], [-1], [0], [0.8]])
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        ends += [result[2].sum(), result[3].sum()]
        if mode == "Disabled" and (over := result[2] | result[3]).any():
            with pytest.raises(orrery.WrongState, match="reset_mask"):
                ours.step(actions)
            assert_same(*(envs.reset(options={"reset_mask": over}) for envs in (ours, theirs)))
    assert ends.all()


def test_seeds_and_masks_work_as_in_gymnasiums_vector(pair):
    ours, theirs = pair()
    assert len(set(ours.np_random_seed)) == len(ours.np_random) == 4
    some = np.array([True, False, True, False])
    for seed, mask in [
        (5, None),
        ([1, None, 3, None], None),
        (None, some),
        (20, ~some),
        ([None, 8, 9, 1], some),
    ]:
        options = [{} if mask is None else {"reset_mask": mask} for _ in range(2)]
        assert_same(ours.reset(seed=seed, options=options[0]), theirs.reset(seed=seed, options=options[1]))
        assert ours.np_random_seed == theirs.np_random_seed
        for _ in range(6):
            assert_same(ours.step(np.ones((4, 1))), theirs.step(np.ones((4, 1))))
    assert [random.random() for random in ours.np_random] == [random.random() for random in theirs.np_random]


def test_a_bad_reset_is_named(pair):
    ours, _ = pair()
    with pytest.raises(orrery.WrongState, match="first reset"):
        ours.reset(options={"reset_mask": np.arange(4) == 0})
    for field, arguments in [
        ("seed", {"seed": [1, 2]}),
        ("seed", {"seed": -1}),
        ("seed", {"seed": 0.5}),
        ("options", {"options": {"mask": 1}}),
        ("reset_mask", {"options": {"reset_mask": np.arange(4)}}),
        ("reset_mask", {"options": {"reset_mask": np.zeros(4, bool)}}),
    ]:
        with pytest.raises(orrery.InvalidInput, match=f"^{field}: "):
            ours.reset(**arguments)


def test_nested_observations_get_the_types_of_their_spaces(pair):
    spaces = need("gymnasium.spaces")
    space = spaces.Dict(
        place=spaces.Box(-9, 9, (2,)), more=spaces.Tuple([spaces.Discrete(2), spaces.Box(-50, 50, ())])
    )

    def observe(frame):
        place, speed = frame["bodies"]["joint_position"], frame["bodies"]["joint_speed"]
        return {"place": place, "more": [place[..., 1] > 0, speed[..., 0]]}

    ours, theirs = pair("SameStep", observation_space=space, observe=observe)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for _ in range(12):
        result = ours.step(np.ones((4, 1)))
        assert_same(result, theirs.step(np.ones((4, 1))))
        assert result[0] in ours.observation_space


@pytest.mark.parametrize("copies", [1, 2])
def test_an_observation_stays_in_its_space_when_its_copy_diverges_or_strays(copies):
    spaces, gym = need("gymnasium.spaces"), need("orrery.gym")
    scene = {
        "dt": 0.1,
        "equations": [{"name": "s", "variables": [{"name": "u", "initial": "1", "rate": "u^2"}]}],
    }
    task = sled_task(
        observation_space=spaces.Dict(u=spaces.Box(1, 2, (1,))),
        observe=lambda frames: frames["s"],
        act=lambda actions: {"set": {"group": "s", "name": "u", "values": orrery.each(actions[:, 0])}},
        arrays=["u"],
    )
    with gym.VectorEnv(scene, copies, **task) as envs:
        envs.reset()
        last = envs.step(np.ones((copies, 3)))[0]
        observations, _, is_done, _, _ = envs.step(np.array([[99.0] * 3, [1] * 3])[:copies])
        assert is_done[0] and observations["u"][0] == last["u"][0] and observations in envs.observation_space
        assert envs.step(np.ones((copies, 3)))[0]["u"][0] == 1
        with pytest.warns(UserWarning, match=r"observation\['u'\]: lies outside"):
            assert (envs.step(np.full((copies, 3), 3.0))[0]["u"] == 2).all()
    with gym.VectorEnv(
        scene, copies, **task | {"observation_space": spaces.Dict(u=spaces.Box(1, 2, (3,)))}
    ) as envs:
        with pytest.raises(orrery.InvalidInput, match=r"observation\['u'\]: has the shape"):
            envs.reset()
