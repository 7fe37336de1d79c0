"""A Gymnasium vector environment, made of a scene and a few functions."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from .batch import Frames
from .client import Client
from .commands import Arrays, Commands, lasting
from .errors import InvalidInput
from .gym_episodes import BatchEnv, Mask, Outcome, step_limit
from .scenes import Scene


class VectorEnv(BatchEnv):
    """As Env, with all copies in one round trip. The spaces are those of one copy.

    act(actions) gives commands that use orrery.each. observe, reward and done take Frames, and give a row
    for each copy. reset(random) gives the commands for one copy. By default, a copy whose episode has ended
    starts anew at the next step. `max_episode_steps` is the name that gymnasium.make_vec has for `max_steps`.
    """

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
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        overrides: Mapping[str, Any] | None = None,
        client: Client | None = None,
        render_mode: None = None,
    ) -> None:
        if steps < 1:
            raise InvalidInput(f"steps: must be at least 1, not {steps}")
        if render_mode is not None:
            raise InvalidInput(f"render_mode: must be None in a vector environment, not {render_mode!r}")
        limit = step_limit(max_steps=max_steps, max_episode_steps=max_episode_steps)
        super().__init__(lambda own: own.create(scene, overrides), num_envs, client, limit, autoreset_mode)
        self._set_spaces(action_space, observation_space)
        self._act, self._observe, self._reward, self._reset, self._done = act, observe, reward, reset, done
        self._arrays, self._summaries, self._steps = arrays, summaries, steps
        self._first_step = int(self._start.info().step)

    def _advance(self, actions: Any, restarts: Mask, is_asked: bool) -> Frames:
        own = {
            index: {
                "reset": True,
                "steps": 0,
                "commands": self._reset(self._randoms[index]) if self._reset else None,
            }
            for index in np.flatnonzero(restarts).tolist()
        }
        return self.batch.step(
            0 if actions is None else self._steps,
            () if actions is None else lasting(self._act(actions), self._steps),
            self._arrays,
            own=own,
            # A scene is built again more quickly than it is copied.
            reset_from=self._start if self._first_step > 0 else None,
            summaries=self._summaries,
        )

    def _read(self, frames: Frames, actions: Any, restarts: Mask) -> Outcome:
        time = (self._first_step + self._steps * self._ages) * self._start.dt
        outcome = Outcome(self._observe(frames), state_info={"time": time})
        if actions is not None:
            outcome.rewards = self._reward(frames, actions)
            outcome.is_done = self._done(frames) if self._done else False
        return outcome
