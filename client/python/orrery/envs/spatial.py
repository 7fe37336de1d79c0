"""The tasks with a free torso. Their qpos starts with its position and its quaternion."""

import math
from dataclasses import dataclass

import numpy as np

from ..scenes import FilePath
from .centroidal import Centroidal
from .model import Model
from .task import Bodies, Range, Reading, Rows, RunningUpright, squared_norm, within

_CONTACT_ARRAYS = ("qpos", "qvel", "mass", "center_of_mass", "contact_wrench")


@dataclass(kw_only=True)
class Ant(RunningUpright):
    xml_file: FilePath = "ant.xml"
    frame_skip: int = 5
    reset_noise_scale: float = 0.1
    ctrl_cost_weight: float = 0.5
    contact_cost_weight: float = 5e-4
    main_body: int | str = 1
    healthy_z_range: Range = (0.2, 1)
    contact_force_range: Range = (-1, 1)
    include_cfrc_ext_in_observation: bool = True

    arrays = (*_CONTACT_ARRAYS, "position")
    reward_threshold = 6000
    has_normal_speeds = True

    def read(self, model: Model, bodies: Bodies) -> Reading:
        qpos, contacts = bodies["qpos"], Centroidal(model, bodies).cfrc_ext().clip(*self.contact_force_range)
        parts = {"qpos": self.positions(qpos, 2), "qvel": bodies["qvel"]}
        if self.include_cfrc_ext_in_observation:
            parts["cfrc_ext"] = contacts
        return Reading(
            parts,
            within(qpos[:, 2], self.healthy_z_range),
            _whereabouts(qpos),
            bodies["position"][:, model.row_of(self.main_body, "main_body"), :2],
            self.contact_cost_weight * squared_norm(contacts),
        )


@dataclass(kw_only=True)
class Humanoid(RunningUpright):
    xml_file: FilePath = "humanoid.xml"
    frame_skip: int = 5
    reset_noise_scale: float = 0.01
    forward_reward_weight: float = 1.25
    ctrl_cost_weight: float = 0.1
    contact_cost_weight: float = 5e-7
    contact_cost_range: Range = (-math.inf, 10)
    healthy_reward: float = 5
    healthy_z_range: Range = (1, 2)
    include_cinert_in_observation: bool = True
    include_cvel_in_observation: bool = True
    include_qfrc_actuator_in_observation: bool = True
    include_cfrc_ext_in_observation: bool = True

    arrays = (*_CONTACT_ARRAYS, "quaternion", "velocity", "angular_velocity", "actuator_effort")

    def read(self, model: Model, bodies: Bodies) -> Reading:
        qpos, qvel, centroidal = bodies["qpos"], bodies["qvel"], Centroidal(model, bodies)
        parts, contacts = {"qpos": self.positions(qpos, 2), "qvel": qvel}, centroidal.cfrc_ext()
        if self.include_cinert_in_observation:
            parts["cinert"] = centroidal.cinert()
        if self.include_cvel_in_observation:
            parts["cvel"] = centroidal.cvel()
        if self.include_qfrc_actuator_in_observation:
            parts["qfrc_actuator"] = bodies["actuator_effort"][:, 6:]
        if self.include_cfrc_ext_in_observation:
            parts["cfrc_ext"] = contacts
        # A matrix product would wake the threads of BLAS, which then spin on the server's cores.
        tendons = {
            "tendon_length": np.einsum("cq,qt->ct", qpos, model.tendon_lengths),
            "tendon_velocity": np.einsum("cv,vt->ct", qvel, model.tendon_speeds),
        }
        return Reading(
            parts,
            within(qpos[:, 2], self.healthy_z_range),
            _whereabouts(qpos) | tendons,
            centroidal.center[:, :2],
            (self.contact_cost_weight * squared_norm(contacts)).clip(*self.contact_cost_range),
        )


def _whereabouts(qpos: Rows) -> dict[str, Rows]:
    x, y = qpos[:, 0], qpos[:, 1]
    return {"x_position": x, "y_position": y, "distance_from_origin": np.hypot(x, y)}
