"""A Gymnasium vector environment on a batch of sessions."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from .batch import Frames
from .client import Client
from .errors import InvalidInput, OrreryError, SimulationFailed, WrongState
from .private_server import local
from .scenes import Scene
from .session import Arrays, Commands


def observation_in(space: gymnasium.Space, value: Any) -> Any:
    return np.array(value, space.dtype) if isinstance(space, gymnasium.spaces.Box) else value


class VectorEnv(gymnasium.vector.VectorEnv):  # type: ignore[misc]
    """As Env, with all copies in one round trip. The spaces are those of one copy.

    act(actions) gives commands that use orrery.each. observe, reward and done take Frames, and give a row
    for each copy. reset(random) gives the commands for one copy. A copy whose episode has ended starts anew
    at the next step.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _resources = contextlib.ExitStack()

    def __init__(
        self,
        scene: Scene,
        num_envs: int,
        *,
        action_space: gymnasium.Space,
        observation_space: gymnasium.Space,
        act: Callable[[Any], Commands],
        observe: Callable[[Frames], Any],
        reward: Callable[[Frames, Any], ArrayLike],
        reset: Callable[[np.random.Generator], Commands] | None = None,
        done: Callable[[Frames], ArrayLike] | None = None,
        arrays: Arrays = None,
        summaries: bool = False,
        steps: int = 1,
        max_steps: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        client: Client | None = None,
    ) -> None:
        if steps < 1:
            raise InvalidInput(f"steps: must be at least 1, not {steps}")
        self.num_envs = num_envs
        self._act, self._observe, self._reward, self._reset, self._done = act, observe, reward, reset, done
        self._arrays, self._summaries, self._steps, self._max_steps = arrays, summaries, steps, max_steps
        self._randoms: list[np.random.Generator] = []
        with contextlib.ExitStack() as stack:
            own = client or stack.enter_context(local(max_sessions=max(num_envs, 0) + 1))
            self._start = stack.enter_context(own.create(scene, overrides))
            self.batch = self._start.fork_many(num_envs)
            if client:
                stack.enter_context(self.batch)
            self._resources = stack.pop_all()
        # A scene is built again more quickly than it is copied.
        self._from = self._start if self._start.info().step > 0 else None
        self.single_action_space, self.single_observation_space = action_space, observation_space
        self.action_space, self.observation_space = (
            batch_space(action_space, num_envs),
            batch_space(observation_space, num_envs),
        )
        self._actions, self._is_over = np.zeros(num_envs, int), np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Copy i gets seed + i, as in Gymnasium's own, and so the episodes of an Env with that seed."""
        if options:
            raise InvalidInput(
                "options: there are none; copies are reset together, or when their episodes end"
            )
        seed = None if seed is None else np.asarray(seed).tolist()
        if seed is not None or not self._randoms:
            seeds: Sequence[int | None] = (
                [None] * self.num_envs
                if seed is None
                else seed
                if isinstance(seed, Sequence)
                else range(seed, seed + self.num_envs)
            )
            if len(seeds) != self.num_envs:
                raise InvalidInput(f"seed: must be one number, or {self.num_envs}")
            self._randoms = [np.random.default_rng(own) for own in seeds]
        self._is_over[:] = True
        frames = self._advance(())
        self._is_over[:], self._actions[:] = False, 0
        return observation_in(self.observation_space, self._observe(frames)), {}

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]:
        """A copy that diverges is terminated with no reward, and has its message in info["error"]."""
        if not self._randoms:
            raise WrongState("reset() must come before the first step()")
        if not np.isfinite(actions if isinstance(actions, np.ndarray) else 0).all():
            raise InvalidInput("actions: must be finite. No step was taken")
        goes_on = ~self._is_over
        frames = self._advance(self._act(actions))
        self._actions = np.where(goes_on, self._actions + 1, 0)
        rewards = np.where(goes_on, np.asarray(self._reward(frames, actions), np.float64), 0)
        is_done = goes_on & np.asarray(self._done(frames) if self._done else False, bool)
        is_cut = goes_on & (self._max_steps is not None and self._actions >= self._max_steps)
        info: dict[str, Any] = {}
        for index, error in frames.errors.items():
            rewards[index], is_done[index] = 0, True
            info = self._add_info(info, {"error": str(error)}, index)
        self._is_over = is_done | is_cut
        return observation_in(self.observation_space, self._observe(frames)), rewards, is_done, is_cut, info

    def close_extras(self, **_: Any) -> None:
        with contextlib.suppress(OrreryError):
            self._resources.close()

    def __enter__(self) -> "VectorEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advance(self, commands: Commands) -> Frames:
        own = {
            index: {
                "reset": True,
                "steps": 0,
                "commands": self._reset(self._randoms[index]) if self._reset else None,
            }
            for index in np.flatnonzero(self._is_over).tolist()
        }
        frames = self.batch.step(
            self._steps, commands, self._arrays, own=own, reset_from=self._from, summaries=self._summaries
        )
        for index, error in frames.errors.items():
            if not isinstance(error, SimulationFailed):
                raise error.reworded(f"copy {index}: {error}")
            for arrays in frames.groups.values():
                for array in arrays.values():
                    array[index] = 0
        return frames
