import runpy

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
