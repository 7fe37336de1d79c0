"""Many copies of a task, in one round trip for each action."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode

from ..batch import Frames, each
from ..client import Client
from ..commands import Properties, numbers_of, property_commands
from ..errors import InvalidInput
from ..gym_episodes import BatchEnv, Mask, Outcome, step_limit
from .draws import Draws
from .model import Model, create_session
from .planar import HalfCheetah, Hopper, InvertedPendulum, Walker2d
from .spatial import Ant, Humanoid
from .task import Reading, Rows, Task

TASKS: dict[str, type[Task]] = {
    "InvertedPendulum": InvertedPendulum,
    "Hopper": Hopper,
    "Walker2d": Walker2d,
    "HalfCheetah": HalfCheetah,
    "Ant": Ant,
    "Humanoid": Humanoid,
}

# These describe the last step, so they are 0 at the start of an episode.
_OF_THE_LAST_STEP = ("contact_wrench", "actuator_effort")


class TaskVectorEnv(BatchEnv):
    """`settings` are the keyword arguments that Gymnasium documents for the task.

    randomize(draws) gives the properties of the copies that start an episode, as set_properties takes them.
    `overrides` change the scene, which is {"robots": [{"file": xml_file}]}.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        *,
        randomize: Callable[[Draws], Properties] | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        overrides: Mapping[str, Any] | None = None,
        client: Client | None = None,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise InvalidInput(f"render_mode: must be None in a vector environment, not {render_mode!r}")
        self._task, self._randomize = _task_called(task, settings), randomize
        super().__init__(
            lambda own: create_session(own, self._task.xml_file, self._task.frame_skip, overrides),
            num_envs,
            client,
            step_limit(max_episode_steps=max_episode_steps),
            autoreset_mode,
        )
        try:
            self._model = Model(self._start)
            bodies = self._start.step(0, arrays=self._task.arrays)["bodies"]
            parts = self._task.read(self._model, {name: row[None] for name, row in bodies.items()}).parts
        except BaseException:
            self.close()
            raise
        self.dt, self.frame_skip = self._model.dt, self._task.frame_skip
        self.observation_structure = {name: part.shape[1] for name, part in parts.items()}
        self._set_spaces(
            Box(*self._model.control_range.astype(np.float32)),
            Box(-np.inf, np.inf, (sum(self.observation_structure.values()),), np.float64),
        )
        self._place: Rows | None = None  # That of the last reading.

    def _advance(self, actions: Any, restarts: Mask, is_asked: bool) -> Frames:
        if actions is None:
            return self.batch.step(0, (), self._task.arrays, own=self._orders(restarts, is_asked))
        shape = self.action_space.shape
        if np.shape(actions) != shape:
            raise InvalidInput(f"actions: must have the shape {shape}, not {np.shape(actions)}")
        controls = numbers_of(actions, "actions", shape, None)
        return self.batch.drive(controls, 1, self._task.arrays, own=self._orders(restarts, is_asked))

    def _orders(self, restarts: Mask, is_asked: bool) -> Mapping[str, Any] | None:
        """What starts an episode in those copies, with no message for each."""
        indices = np.flatnonzero(restarts)
        if not len(indices):
            return None
        places = indices.tolist()
        draws = Draws(places, [self._randoms[place] for place in places])
        qpos, qvel = self._task.start(self._model, draws)
        commands = [
            *(property_commands(self._randomize(draws), len(draws)) if self._randomize else ()),
            {"set_robot": {"qpos": each(qpos), "qvel": each(qvel)}},
        ]
        # Setting the state is quicker than a reset, but it neither ends a failure nor restores properties.
        needs_reset = is_asked or self._randomize is not None or self._has_failed.any()
        return {"indices": indices, "reset": needs_reset, "steps": 0, "commands": commands}

    def _read(self, frames: Frames, actions: Any, restarts: Mask) -> Outcome:
        bodies = frames["bodies"]
        for name in bodies.keys() & _OF_THE_LAST_STEP:
            bodies[name][restarts] = 0
        reading = self._task.read(self._model, bodies)
        outcome = Outcome(np.concatenate(list(reading.parts.values()), axis=1), state_info=reading.info)
        if actions is not None:
            velocity = self._velocity_to(reading)
            terms = self._task.reward_terms(reading, velocity, np.asarray(actions, np.float64))
            outcome.rewards, outcome.is_done = sum(terms.values()), self._task.is_done(reading)
            outcome.step_info = dict(zip(["x_velocity", "y_velocity"], velocity.T, strict=False)) | terms
        self._place = reading.place
        return outcome

    def _velocity_to(self, reading: Reading) -> Rows:
        """The mean over the last action. It has no columns if the task has no place."""
        if reading.place is None or self._place is None:
            return np.empty((self.num_envs, 0))
        return np.asarray((reading.place - self._place) / self.dt)


def _task_called(name: str, settings: Mapping[str, Any]) -> Task:
    if name not in TASKS:
        raise InvalidInput(f"task: none is called {name!r}. There are {', '.join(TASKS)}")
    known = [entry.name for entry in fields(TASKS[name])]
    for key in settings:
        if key not in known:
            raise InvalidInput(f"{key}: {name} has no such argument. There are {', '.join(known)}")
    return TASKS[name](**settings)
