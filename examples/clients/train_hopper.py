"""Teaches Hopper to hop, with NumPy alone, and replays the policy in Gymnasium's MuJoCo environment.

Usage: python3 train_hopper.py [SECONDS]

The method is augmented random search (Mania, Guy and Recht 2018, version V2-t). The policy is linear in the
whitened observation. An iteration tries many random changes of it, each in both directions and all in one
batch, and moves along those that did best. Each trial has other physical properties and noisy motors, which
makes the policy more robust. Even so, it may fall in MuJoCo, whose contacts and joint limits are soft.
"""

import contextlib
import importlib.util
import sys
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from orrery.envs import Draws

OURS, THEIRS = "orrery/Hopper-v5", "Hopper-v5"
OBSERVATIONS, CONTROLS = 11, 3

DIRECTIONS, BEST = 64, 16  # So many changes are tried in an iteration, and so many are followed.
TRIAL_SIZE, STEP_SIZE = 0.03, 0.02  # The sizes of the changes that are tried, and of the one that is made.
MOTOR_NOISE = 0.2  # The standard deviation of what is added to each action in training.
HEALTHY_REWARD = 0.1  # In training. With the usual 1, the search settles for standing still.

Array = NDArray[np.float64]


@dataclass
class Policy:
    weights: Array  # [controls, observations], or one such matrix for each copy.
    mean: Array
    deviation: Array

    def act(self, observations: Array) -> Array:
        whitened = (observations - self.mean) / self.deviation
        return np.asarray(np.einsum("...ij,...j->...i", self.weights, whitened).clip(-1, 1))


def randomize(draws: Draws) -> dict[str, Any]:
    return {
        "friction_scale": draws.uniform(0.6, 1.6),
        "masses": {"torso": draws.uniform(2.6, 4.8)},
        "armatures": {f"{part}_joint": draws.uniform(0.7, 1.3) for part in ["thigh", "leg", "foot"]},
        "gravity": draws.normal([0, 0, -9.81], [0.3, 0, 0.5]),
    }


def run(envs: Any, policy: Policy, seeds: list[int], noise: Array) -> tuple[Array, Array]:
    """The return of each copy's first episode, and all that was observed in those."""
    observations = envs.reset(seed=seeds)[0]
    seen, returns, is_up = [observations], np.zeros(len(seeds)), np.ones(len(seeds), bool)
    for jitter in noise:
        observations, rewards, has_fallen, *_ = envs.step((policy.act(observations) + jitter).clip(-1, 1))
        seen.append(observations[is_up])
        returns += rewards * is_up
        is_up &= ~has_fallen
        if not is_up.any():
            break
    return returns, np.concatenate(seen)


def train(actions: int = 1000, seed: int = 0) -> Generator[tuple[Policy, float], None, None]:
    """Yields the policy of each iteration, and the mean return of the trials around it."""
    random = np.random.default_rng(seed)
    policy = Policy(np.zeros((CONTROLS, OBSERVATIONS)), np.zeros(OBSERVATIONS), np.ones(OBSERVATIONS))
    count, sums, squares = 0, np.zeros(OBSERVATIONS), np.zeros(OBSERVATIONS)
    with gymnasium.make_vec(OURS, 2 * DIRECTIONS, randomize=randomize, healthy_reward=HEALTHY_REWARD) as envs:
        while True:
            # The two trials of a direction have the same seed and noise, so luck cancels in their difference.
            changes = random.standard_normal((DIRECTIONS, CONTROLS, OBSERVATIONS))
            trials = policy.weights + TRIAL_SIZE * np.concatenate([changes, -changes])
            seeds = 2 * random.integers(2**31, size=DIRECTIONS).tolist()
            noise = np.tile(random.normal(0, MOTOR_NOISE, (actions, DIRECTIONS, CONTROLS)), (1, 2, 1))
            returns, seen = run(envs, Policy(trials, policy.mean, policy.deviation), seeds, noise)
            yield policy, returns.mean()

            pairs = returns.reshape(2, DIRECTIONS)
            best = np.argsort(pairs.max(axis=0))[-BEST:]
            gains = (pairs[0, best] - pairs[1, best]) / pairs[:, best].std()
            weights = policy.weights + STEP_SIZE * np.einsum("d,dij->ij", gains, changes[best]) / BEST

            count, sums, squares = count + len(seen), sums + seen.sum(axis=0), squares + (seen**2).sum(axis=0)
            policy = Policy(weights, sums / count, np.sqrt(squares / count - (sums / count) ** 2) + 1e-8)


def evaluate(name: str, policy: Policy, episodes: int = 32) -> Array:
    """The returns of whole episodes of the task as it is registered, with no noise."""
    with contextlib.closing(gymnasium.make_vec(name, episodes)) as envs:
        return run(envs, policy, list(range(episodes)), np.zeros(1000))[0]


def main(seconds: float) -> None:
    start = time.monotonic()
    history: list[tuple[Policy, float]] = []
    with contextlib.closing(train()) as training:
        while not history or time.monotonic() - start < seconds:
            history.append(next(training))
            if len(history) % 10 == 0:
                elapsed, score = time.monotonic() - start, history[-1][1]
                print(f"iteration {len(history)}, {elapsed:.0f} s: trials earn {score:.0f}", flush=True)
    policy, _ = max(history, key=lambda entry: entry[1])
    for engine, name in [("Orrery", OURS), ("MuJoCo", THEIRS)]:
        if name == THEIRS and not all(map(importlib.util.find_spec, ["mujoco", "imageio"])):
            print("To replay it in MuJoCo: pip install 'gymnasium[mujoco]'")
        else:
            returns = evaluate(name, policy)
            print(
                f"return in {engine}: {returns.mean():.0f} ± {returns.std():.0f} in {len(returns)} episodes"
            )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 180)
