"""A Gymnasium environment of a cart and a pole, and a controller that balances it.

Usage: python3 cart_pole.py
"""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray
from orrery import Frame
from orrery.gym import Env
from orrery.session import Commands

FORCE = 15  # N, at an action of 1

# N for each m, rad, m/s and rad/s: those of a linear-quadratic regulator, roughly.
GAINS = np.array([1, 32, 2.3, 8.2])


def observe(frame: Frame) -> NDArray[Any]:
    """The cart's place, the pole's angle, and their rates."""
    return np.concatenate([frame["bodies"]["joint_position"], frame["bodies"]["joint_speed"]])


def has_fallen(frame: Frame) -> bool:
    place, angle = frame["bodies"]["joint_position"]
    return bool(abs(place) > 2.4 or abs(angle) > 0.4)


def start(random: np.random.Generator) -> Commands:
    positions, speeds = random.uniform(-0.1, 0.1, (2, 2))
    return {"set_joints": {"joints": ["rail", "pivot"], "positions": positions, "speeds": speeds}}


def make(**options: Any) -> Env:
    return Env(
        Path(__file__).parents[1] / "cart_pole.yaml",
        action_space=Box(-1, 1, (1,)),
        observation_space=Box(-50, 50, (4,)),
        act=lambda action: {"drive_joint": {"joint": "rail", "effort": FORCE * action[0]}},
        observe=observe,
        reward=lambda frame, action: 1,
        done=has_fallen,
        reset=start,
        arrays=["joint_position", "joint_speed"],
        max_steps=500,
        **options,
    )


def balance(observation: NDArray[Any]) -> NDArray[Any]:
    return np.clip([GAINS @ observation / FORCE], -1, 1)


if __name__ == "__main__":
    with make() as env:
        for seed in range(3):
            observation, _ = env.reset(seed=seed)
            total, is_over = 0.0, False
            while not is_over:
                observation, reward, fallen, at_end, _ = env.step(balance(observation))
                total, is_over = total + reward, fallen or at_end
            print(f"seed {seed}: up for {total:.0f} of 500 steps, and {observation[1]:+.4f} rad from upright")
