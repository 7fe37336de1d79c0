"""What a task defines: its observations, its rewards, and how its episodes start and end."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput
from ..scenes import FilePath
from .draws import Draws
from .model import Model

Rows: TypeAlias = NDArray[Any]  # It has the copies along its first axis.
Bodies: TypeAlias = dict[str, Rows]  # The arrays of the group "bodies".
Range: TypeAlias = tuple[float, float]


@dataclass
class Reading:
    """What a task makes of the state of all copies."""

    parts: dict[str, Rows]  # Those of the observation, in order.
    is_healthy: Rows
    info: dict[str, Rows] = field(default_factory=dict)
    place: Rows | None = None  # x, and perhaps y, of the point whose speed is rewarded.
    contact_cost: Rows | None = None


@dataclass(kw_only=True)
class Task(ABC):
    """The fields are the keyword arguments of Gymnasium's environment, with the same defaults."""

    xml_file: FilePath
    frame_skip: int
    reset_noise_scale: float

    arrays: ClassVar[tuple[str, ...]] = ("qpos", "qvel")
    reward_threshold: ClassVar[float | None] = None
    has_normal_speeds: ClassVar[bool] = False  # Whether the noise of the first velocities is Gaussian.

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if entry.type is float and not (_are_numbers(value, ()) and np.isfinite(value)):
                raise InvalidInput(f"{entry.name}: must be a finite number, not {value!r}")
            if entry.name.endswith("_range") and not (_are_numbers(value, (2,)) and value[0] <= value[1]):
                raise InvalidInput(f"{entry.name}: must be two numbers, the lower first, not {value!r}")
        if self.reset_noise_scale < 0:
            raise InvalidInput(f"reset_noise_scale: must be at least 0, not {self.reset_noise_scale}")

    def start(self, model: Model, draws: Draws) -> tuple[Rows, Rows]:
        """The first qpos and qvel. They are those of Gymnasium's environment with the same seed."""
        scale = self.reset_noise_scale
        if self.has_normal_speeds:
            return model.start + draws.uniform(-scale, scale, model.nq), draws.normal(0, scale, model.nv)
        noise = draws.uniform(-scale, scale, model.nq + model.nv)
        return model.start + noise[:, : model.nq], noise[:, model.nq :]

    @abstractmethod
    def read(self, model: Model, bodies: Bodies) -> Reading: ...

    @abstractmethod
    def reward_terms(self, reading: Reading, velocity: Rows, actions: Rows) -> dict[str, Rows]:
        """The parts of the reward, by their keys in the info. `velocity` is the mean one of the place."""

    def is_done(self, reading: Reading) -> Rows:
        return ~reading.is_healthy


@dataclass(kw_only=True)
class Running(Task):
    """The reward is for speed along x, less a cost of the controls."""

    forward_reward_weight: float = 1
    ctrl_cost_weight: float
    exclude_current_positions_from_observation: bool = True

    def reward_terms(self, reading: Reading, velocity: Rows, actions: Rows) -> dict[str, Rows]:
        return {
            "reward_forward": self.forward_reward_weight * velocity[:, 0],
            "reward_ctrl": -self.ctrl_cost_weight * squared_norm(actions),
        }

    def positions(self, qpos: Rows, horizontal: int) -> Rows:
        """The observed part of qpos, which starts with so many horizontal coordinates."""
        return qpos[:, horizontal:] if self.exclude_current_positions_from_observation else qpos


@dataclass(kw_only=True)
class RunningUpright(Running):
    """It also earns a reward for each action after which it is healthy, and may pay for its contacts."""

    healthy_reward: float = 1
    terminate_when_unhealthy: bool = True
    healthy_z_range: Range

    def reward_terms(self, reading: Reading, velocity: Rows, actions: Rows) -> dict[str, Rows]:
        terms = super().reward_terms(reading, velocity, actions)
        terms["reward_survive"] = float(self.healthy_reward) * reading.is_healthy
        if reading.contact_cost is not None:
            terms["reward_contact"] = -reading.contact_cost
        return terms

    def is_done(self, reading: Reading) -> Rows:
        return ~reading.is_healthy & bool(self.terminate_when_unhealthy)


def within(values: Rows, bounds: Range) -> Rows:
    return (bounds[0] <= values) & (values <= bounds[1])


def squared_norm(rows: Rows) -> Rows:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _are_numbers(value: Any, shape: tuple[int, ...]) -> bool:
    entries = np.array(value, object)
    return entries.shape == shape and all(
        isinstance(entry, int | float | np.number) for entry in entries.flat
    )
