"""Teaches HalfCheetah to run, with NumPy alone, and replays the policy in Gymnasium's MuJoCo environment.

Usage: python3 train_half_cheetah.py [SECONDS]

The method is augmented random search (Mania, Guy and Recht 2018, version V2-t). The policy is linear in the
whitened observation. An iteration tries many random changes of it, each in both directions and all in one
batch, and moves along those that did best.
"""

import importlib.util
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

OURS, THEIRS = "orrery.envs:orrery/HalfCheetah-v5", "HalfCheetah-v5"

DIRECTIONS, BEST = 64, 16  # So many changes are tried in an iteration, and so many are followed.
NOISE, STEP_SIZE = 0.03, 0.02  # The sizes of the changes that are tried, and of the one that is made.

Array = NDArray[np.float64]


@dataclass
class Policy:
    weights: Array  # [actions, observations], or one such matrix for each copy.
    mean: Array
    deviation: Array

    def act(self, observations: Array) -> Array:
        whitened = (observations - self.mean) / self.deviation
        return np.asarray(np.einsum("...ij,...j->...i", self.weights, whitened).clip(-1, 1))


def run(envs: Any, policy: Policy, seeds: list[int], actions: int) -> tuple[Array, Array]:
    """Each copy's return, and all that was observed. No episode of HalfCheetah ends early."""
    seen, returns = [envs.reset(seed=seeds)[0]], np.zeros(envs.num_envs)
    for _ in range(actions):
        observations, rewards, *_ = envs.step(policy.act(seen[-1]))
        seen.append(observations)
        returns += rewards
    return returns, np.concatenate(seen)


def train(actions: int = 300, seed: int = 0) -> Iterator[tuple[Policy, float]]:
    """Yields the policy after each iteration, and the mean reward of an action in its trials."""
    random, envs = np.random.default_rng(seed), gymnasium.make_vec(OURS, 2 * DIRECTIONS)
    [size], [controls] = envs.single_observation_space.shape, envs.single_action_space.shape
    policy = Policy(np.zeros((controls, size)), np.zeros(size), np.ones(size))
    count, sums, squares = 0, np.zeros(size), np.zeros(size)
    try:
        while True:
            # The two trials of a direction start alike, so that luck cancels in their difference.
            changes = random.standard_normal((DIRECTIONS, controls, size))
            trials = policy.weights + NOISE * np.concatenate([changes, -changes])
            seeds = 2 * random.integers(2**31, size=DIRECTIONS).tolist()
            returns, seen = run(envs, Policy(trials, policy.mean, policy.deviation), seeds, actions)

            pairs = returns.reshape(2, DIRECTIONS)
            best = np.argsort(pairs.max(axis=0))[-BEST:]
            gains = (pairs[0, best] - pairs[1, best]) / pairs[:, best].std()
            weights = policy.weights + STEP_SIZE * np.einsum("d,dij->ij", gains, changes[best]) / BEST

            count, sums, squares = count + len(seen), sums + seen.sum(axis=0), squares + (seen**2).sum(axis=0)
            policy = Policy(weights, sums / count, np.sqrt(squares / count - (sums / count) ** 2) + 1e-8)
            yield policy, returns.mean() / actions
    finally:
        envs.close()


def evaluate(name: str, policy: Policy, episodes: int = 16, actions: int = 1000) -> Array:
    envs = gymnasium.make_vec(name, episodes)
    try:
        return run(envs, policy, list(range(episodes)), actions)[0]
    finally:
        envs.close()


def main(seconds: float) -> None:
    start = time.monotonic()
    for iteration, (policy, reward) in enumerate(train(), 1):  # noqa: B007
        elapsed = time.monotonic() - start
        if iteration % 20 == 0 or elapsed > seconds:
            print(f"iteration {iteration}, {elapsed:.0f} s: {reward:.2f} for an action", flush=True)
        if elapsed > seconds:
            break
    for engine, name in [("Orrery", OURS), ("MuJoCo", THEIRS)]:
        if name == THEIRS and not all(map(importlib.util.find_spec, ["mujoco", "imageio"])):
            print("To replay it in MuJoCo: pip install 'gymnasium[mujoco]'")
        else:
            returns = evaluate(name, policy)
            print(
                f"return in {engine}: {returns.mean():.0f} ± {returns.std():.0f} over {len(returns)} episodes"
            )


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 200)
