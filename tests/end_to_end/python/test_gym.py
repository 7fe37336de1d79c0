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
