"""The tasks in a vertical plane. A runner's qpos starts with the x, the z and the pitch of its torso."""

import math
from dataclasses import dataclass

import numpy as np

from ..scenes import FilePath
from .model import Model
from .task import Bodies, Range, Reading, Rows, Running, RunningUpright, Task, within

# The pole of InvertedPendulum has fallen beyond this angle, rad.
_UPRIGHT = 0.2

# Hopper and Walker2d observe their velocities clipped to this, m/s or rad/s.
_OBSERVED_SPEED = 10


@dataclass(kw_only=True)
class InvertedPendulum(Task):
    xml_file: FilePath = "inverted_pendulum.xml"
    frame_skip: int = 2
    reset_noise_scale: float = 0.01

    reward_threshold = 950

    def read(self, model: Model, bodies: Bodies) -> Reading:
        qpos = bodies["qpos"]
        return Reading({"qpos": qpos, "qvel": bodies["qvel"]}, np.abs(qpos[:, 1]) <= _UPRIGHT)

    def reward_terms(self, reading: Reading, velocity: Rows, actions: Rows) -> dict[str, Rows]:
        return {"reward_survive": reading.is_healthy.astype(int)}


@dataclass(kw_only=True)
class HalfCheetah(Running):
    xml_file: FilePath = "half_cheetah.xml"
    frame_skip: int = 5
    reset_noise_scale: float = 0.1
    ctrl_cost_weight: float = 0.1

    reward_threshold = 4800
    has_normal_speeds = True

    def read(self, model: Model, bodies: Bodies) -> Reading:
        qpos = bodies["qpos"]
        parts = {"qpos": self.positions(qpos, 1), "qvel": bodies["qvel"]}
        return Reading(parts, np.ones(len(qpos), bool), {"x_position": qpos[:, 0]}, qpos[:, :1])


@dataclass(kw_only=True)
class Walker2d(RunningUpright):
    xml_file: FilePath = "walker2d_v5.xml"
    frame_skip: int = 4
    reset_noise_scale: float = 0.005
    ctrl_cost_weight: float = 0.001
    healthy_z_range: Range = (0.8, 2)
    healthy_angle_range: Range = (-1, 1)

    def read(self, model: Model, bodies: Bodies) -> Reading:
        qpos, speeds = bodies["qpos"], bodies["qvel"].clip(-_OBSERVED_SPEED, _OBSERVED_SPEED)
        return Reading(
            {"qpos": self.positions(qpos, 1), "qvel": speeds},
            within(qpos[:, 1], self.healthy_z_range) & within(qpos[:, 2], self.healthy_angle_range),
            {"x_position": qpos[:, 0], "z_distance_from_origin": qpos[:, 1] - model.start[1]},
            qpos[:, :1],
        )


@dataclass(kw_only=True)
class Hopper(Walker2d):
    xml_file: FilePath = "hopper.xml"
    healthy_z_range: Range = (0.7, math.inf)
    healthy_angle_range: Range = (-0.2, 0.2)
    healthy_state_range: Range = (-100, 100)

    reward_threshold = 3800

    def read(self, model: Model, bodies: Bodies) -> Reading:
        reading = super().read(model, bodies)
        state = np.hstack([bodies["qpos"][:, 2:], bodies["qvel"]])
        reading.is_healthy &= within(state, self.healthy_state_range).all(axis=1)
        return reading
