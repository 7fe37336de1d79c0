"""A Gymnasium environment of a cart and a pole, and a controller that balances it.

Usage: python3 cart_pole.py
"""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray
from orrery import Frame, Frames, each
from orrery.gym import Env, VectorEnv
from orrery.session import Commands

FORCE = 15  # N, at an action of 1

# N for each m, rad, m/s and rad/s: those of a linear-quadratic regulator, roughly.
GAINS = np.array([1, 32, 2.3, 8.2])


def observe(frame: Frame | Frames) -> NDArray[Any]:
    """The cart's place, the pole's angle, and their rates."""
    return np.concatenate([frame["bodies"]["joint_position"], frame["bodies"]["joint_speed"]], axis=-1)


def has_fallen(frame: Frame | Frames) -> Any:
    return (np.abs(frame["bodies"]["joint_position"]) > [2.4, 0.4]).any(axis=-1)


def start(random: np.random.Generator) -> Commands:
    positions, speeds = random.uniform(-0.1, 0.1, (2, 2))
    return {"set_joints": {"joints": ["rail", "pivot"], "positions": positions, "speeds": speeds}}


SCENE = Path(__file__).parents[1] / "cart_pole.yaml"
TASK: dict[str, Any] = {
    "action_space": Box(-1, 1, (1,)),
    "observation_space": Box(-50, 50, (4,)),
    "observe": observe,
    "reward": lambda frame, action: 1,
    "done": has_fallen,
    "reset": start,
    "arrays": ["joint_position", "joint_speed"],
    "max_steps": 500,
}


def push(force: Any) -> Commands:
    return {"drive_joint": {"joint": "rail", "effort": force}}


def make(**options: Any) -> Env:
    return Env(SCENE, act=lambda action: push(FORCE * action[0]), **TASK | options)


def make_many(num_envs: int, **options: Any) -> VectorEnv:
    return VectorEnv(SCENE, num_envs, act=lambda actions: push(each(FORCE * actions[:, 0])), **TASK | options)


def balance(observation: NDArray[Any]) -> NDArray[Any]:
    force = (np.asarray(observation) * GAINS).sum(axis=-1, keepdims=True)
    return np.asarray(np.clip(force / FORCE, -1, 1))


if __name__ == "__main__":
    with make() as env:
        for seed in range(3):
            observation, _ = env.reset(seed=seed)
            total, is_over = 0.0, False
            while not is_over:
                observation, reward, fallen, at_end, _ = env.step(balance(observation))
                total, is_over = total + reward, fallen or at_end
            print(f"seed {seed}: up for {total:.0f} of 500 steps, and {observation[1]:+.4f} rad from upright")
