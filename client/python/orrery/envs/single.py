"""One copy of a task."""

import contextlib
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from ..client import Client
from ..errors import InvalidInput
from ..private_server import local
from .vector import TaskVectorEnv


class TaskEnv(gymnasium.Env):  # type: ignore[misc]
    """It takes the arguments of TaskVectorEnv, and has the episodes of a copy with the same seed."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}

    def __init__(
        self, task: str, *, client: Client | None = None, render_mode: str | None = None, **settings: Any
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InvalidInput(f'render_mode: must be "rgb_array" or None, not {render_mode!r}')
        with contextlib.ExitStack() as stack:
            client = client or stack.enter_context(local(threads=1))
            self._copies = stack.enter_context(
                TaskVectorEnv(task, 1, client=client, autoreset_mode=AutoresetMode.DISABLED, **settings)
            )
            self._resources = stack.pop_all()
        [self.session] = self._copies.batch.sessions
        self.action_space = self._copies.single_action_space
        self.observation_space = self._copies.single_observation_space
        self.observation_structure = self._copies.observation_structure
        self.dt, self.frame_skip, self.render_mode = self._copies.dt, self._copies.frame_skip, render_mode
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float64], dict[str, Any]]:
        super().reset(seed=seed)
        self._copies._randoms = [self.np_random]
        observations, info = self._copies.reset()
        return observations[0], _only_row(info)

    def step(self, action: ArrayLike) -> tuple[NDArray[np.float64], float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise InvalidInput(
                f"action: must have the shape {self.action_space.shape}, not {np.shape(action)}"
            )
        # As in Gymnasium, a lone environment may be stepped beyond the end of its episode.
        self._copies._is_over[0] = False
        observations, rewards, is_done, is_cut, info = self._copies.step(np.asarray(action)[None])
        return observations[0], float(rewards[0]), bool(is_done[0]), bool(is_cut[0]), _only_row(info)

    def render(self) -> Any:
        return self.session.step(0).picture() if self.render_mode else None

    def close(self) -> None:
        self._resources.close()


def _only_row(info: dict[str, Any]) -> dict[str, Any]:
    return {key: values[0] for key, values in info.items() if not key.startswith("_")}
