"""A Gymnasium environment, made of a scene and a few functions."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from .client import Client
from .commands import Arrays, Commands, lasting
from .errors import InvalidInput, OrreryError, WrongState
from .frame import Frame
from .gym_spaces import observation_in
from .gym_vector import VectorEnv
from .private_server import local
from .scenes import Scene

__all__ = ["Env", "VectorEnv"]


class Env(gymnasium.Env):  # type: ignore[misc]
    """Each action is one round trip.

    act(action) gives its commands. From the frame after them, observe(frame) gives the observation,
    reward(frame, action) the reward, and done(frame) whether the episode has ended. An episode starts at
    step 0 of the scene, changed by the commands that reset(random) gives for a seeded NumPy generator.

    An action lasts `steps` steps, and so do its forces and efforts. An episode has at most `max_steps`
    actions. With no `client`, it starts a private server.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}

    def __init__(
        self,
        scene: Scene,
        *,
        action_space: gymnasium.Space,
        observation_space: gymnasium.Space,
        act: Callable[[Any], Commands],
        observe: Callable[[Frame], Any],
        reward: Callable[[Frame, Any], float],
        reset: Callable[[np.random.Generator], Commands] | None = None,
        done: Callable[[Frame], bool] | None = None,
        arrays: Arrays = None,
        steps: int = 1,
        max_steps: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        client: Client | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InvalidInput(f'render_mode: must be "rgb_array" or None, not {render_mode!r}')
        if steps < 1:
            raise InvalidInput(f"steps: must be at least 1, not {steps}")
        self.action_space, self.observation_space, self.render_mode = (
            action_space,
            observation_space,
            render_mode,
        )
        self._act, self._observe, self._reward, self._reset, self._done = act, observe, reward, reset, done
        self._arrays, self._steps, self._max_steps = arrays, steps, max_steps
        self._actions: int | None = None
        with contextlib.ExitStack() as stack:
            self.session = stack.enter_context(
                (client or stack.enter_context(local(threads=1))).create(scene, overrides)
            )
            self._start = stack.enter_context(self.session.fork()) if self.session.info().step > 0 else None
            self._resources = stack.pop_all()
        self.metadata = {**self.metadata, "render_fps": 1 / (self.session.dt * steps)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.session.reset(self._start)
        frame = self.session.step(0, self._reset(self.np_random) if self._reset else (), self._arrays)
        self._actions = 0
        return observation_in(self.observation_space, self._observe(frame)), {"time": frame.time}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._actions is None:
            raise WrongState("reset() must come before the first step()")
        frame = self.session.step(self._steps, lasting(self._act(action), self._steps), self._arrays)
        self._actions += 1
        is_done = bool(self._done and self._done(frame))
        is_cut = self._max_steps is not None and self._actions >= self._max_steps
        return (
            observation_in(self.observation_space, self._observe(frame)),
            float(self._reward(frame, action)),
            is_done,
            is_cut,
            {"time": frame.time},
        )

    def render(self) -> Any:
        return self.session.step(0).picture() if self.render_mode else None

    def close(self) -> None:
        with contextlib.suppress(OrreryError):
            self._resources.close()
