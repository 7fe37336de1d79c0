"""The episodes of a batch: seeds, time limits and resets, by the rules of Gymnasium's SyncVectorEnv."""

import contextlib
import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import ArrayLike, NDArray

from .batch import Frames
from .client import Client
from .errors import InvalidInput, OrreryError, SimulationFailed, WrongState
from .gym_spaces import observation_in
from .private_server import local
from .session import Session

Mask: TypeAlias = NDArray[np.bool_]
Info: TypeAlias = dict[str, Any]


@dataclass
class Outcome:
    """What a round trip has led to. Everything has a row for each copy."""

    observations: Any
    rewards: ArrayLike = 0
    is_done: ArrayLike = False
    state_info: Info = field(default_factory=dict)  # This is reported after a reset too.
    step_info: Info = field(default_factory=dict)  # This is reported only for copies that took the action.


class BatchEnv(gymnasium.vector.VectorEnv):  # type: ignore[misc]
    """A subclass makes the round trips, and reads their frames."""

    _resources = contextlib.ExitStack()

    def __init__(
        self,
        create: Callable[[Client], Session],
        num_envs: int,
        client: Client | None,
        max_steps: int | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise InvalidInput(f"autoreset_mode: must be one of {modes}, not {autoreset_mode!r}") from None
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise InvalidInput(f"num_envs: must be a whole number of at least 1, not {num_envs!r}")
        self.metadata: dict[str, Any] = {"autoreset_mode": self.autoreset_mode}
        self.num_envs, self._max_steps = int(num_envs), max_steps
        with contextlib.ExitStack() as stack:
            self._start = stack.enter_context(
                create(client or stack.enter_context(local(max_sessions=num_envs + 1)))
            )
            self.batch = self._start.fork_many(num_envs)
            if client:
                stack.enter_context(self.batch)
            self._resources = stack.pop_all()
        self._randoms: list[np.random.Generator] = []
        self._seeds: list[int] = []
        self._ages = np.zeros(num_envs, int)  # Actions since each copy's reset.
        self._is_over, self._has_failed = np.zeros(num_envs, bool), np.zeros(num_envs, bool)
        self._observations: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def np_random(self) -> tuple[np.random.Generator, ...]:
        """Each copy's generator."""
        self._seed_the_unseeded()
        return tuple(self._randoms)

    @property
    def np_random_seed(self) -> tuple[int, ...]:
        """The seed of each copy's generator."""
        self._seed_the_unseeded()
        return tuple(self._seeds)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Copy i gets seed + i, or seed[i]. With None, it goes on with its generator.

        With options={"reset_mask": mask}, only the copies that it picks are seeded and reset.
        """
        restarts = self._mask_in(options or {})
        if self._observations is None and not restarts.all():
            raise WrongState("reset_mask: the first reset() must be of all copies")
        self._seed(seed, restarts)
        info = self._restart(restarts, is_asked=True)
        return copy.deepcopy(self._observations), info

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Mask, Mask, Info]:
        """A copy that diverges is terminated with no reward and its last observation. See info["error"]."""
        if self._observations is None:
            raise WrongState("reset() must come before the first step()")
        restarts, goes_on = self._is_over, ~self._is_over
        if self.autoreset_mode == AutoresetMode.DISABLED and restarts.any():
            raise WrongState(f"the episode of copy {restarts.argmax()} has ended. Reset it with a reset_mask")
        if not _is_finite(actions):
            raise InvalidInput("actions: must be finite. No step was taken")
        frames = self._advance(actions, restarts, False)
        self._ages = np.where(goes_on, self._ages + 1, 0)
        outcome = self._take(frames, actions, restarts, np.zeros(self.num_envs, bool))
        has_acted = goes_on & ~self._has_failed
        rewards = np.where(has_acted, np.asarray(outcome.rewards, np.float64), 0)
        is_done = (has_acted & np.asarray(outcome.is_done, bool)) | self._has_failed
        is_cut = goes_on & (self._max_steps is not None and self._ages >= self._max_steps)
        info = _masked(outcome.state_info, ~self._has_failed) | _masked(outcome.step_info, has_acted)
        for index, error in frames.errors.items():
            info = self._add_info(info, {"error": str(error)}, index)
        self._is_over = is_done | is_cut
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._is_over.any():
            info = self._restart_at_once(info)
        return copy.deepcopy(self._observations), rewards, is_done, is_cut, info

    def close_extras(self, **_: Any) -> None:
        with contextlib.suppress(OrreryError):
            self._resources.close()

    def _advance(self, actions: Any, restarts: Mask, is_asked: bool) -> Frames:
        """Starts an episode in some copies. The others take their actions, or stay if those are None.

        `is_asked` tells a reset() from an automatic one.
        """
        raise NotImplementedError

    def _read(self, frames: Frames, actions: Any, restarts: Mask) -> Outcome:
        raise NotImplementedError

    def _set_spaces(self, action_space: gymnasium.Space, observation_space: gymnasium.Space) -> None:
        self.single_action_space, self.single_observation_space = action_space, observation_space
        self.action_space = batch_space(action_space, self.num_envs)
        self.observation_space = batch_space(observation_space, self.num_envs)

    def _take(self, frames: Frames, actions: Any, restarts: Mask, idle: Mask) -> Outcome:
        """Notes the failures and the observations. Copies that are `idle` or have failed keep theirs."""
        self._has_failed = np.zeros(self.num_envs, bool)
        for index, error in frames.errors.items():
            if not isinstance(error, SimulationFailed) or self._observations is None:
                raise error.reworded(f"copy {index}: {error}")
            self._has_failed[index] = True
            for arrays in frames.groups.values():
                for array in arrays.values():
                    array[index] = 0
        if len(frames.errors) == self.num_envs:
            return Outcome(self._observations)
        outcome, kept = self._read(frames, actions, restarts), idle | self._has_failed
        self._observations = observation_in(
            self.observation_space,
            outcome.observations,
            earlier=self._observations,
            kept=kept if kept.any() else None,
        )
        return outcome

    def _restart(self, restarts: Mask, is_asked: bool) -> Info:
        frames = self._advance(None, restarts, is_asked)
        self._ages[restarts] = 0
        self._is_over = self._is_over & ~restarts
        return _masked(self._take(frames, None, restarts, ~restarts).state_info, restarts)

    def _restart_at_once(self, info: Info) -> Info:
        """Gives the step's info, in which what the ended episodes reported has moved to "final_info"."""
        ended, last = self._is_over, np.full(self.num_envs, None, object)
        for index, observation in enumerate(iterate(self.observation_space, self._observations)):
            if ended[index]:
                last[index] = observation
        final = {"final_obs": last, "_final_obs": ended.copy(), "_final_info": ended.copy()}
        result = _rows_of(info, ~ended)
        for key, values in self._restart(ended, is_asked=False).items():
            result.setdefault(key, values)[ended] = values[ended]
        return result | final | {"final_info": _rows_of(info, ended)}

    def _mask_in(self, options: Mapping[str, Any]) -> Mask:
        if unknown := set(options) - {"reset_mask"}:
            raise InvalidInput(f"options: {sorted(unknown)[0]!r} is unknown. There is only 'reset_mask'")
        mask = np.array(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise InvalidInput(f"reset_mask: must be {self.num_envs} booleans, at least one of them true")
        return mask

    def _seed(self, seed: Any, restarts: Mask) -> None:
        if seed is None:
            return self._seed_the_unseeded()
        seeds = [seed + index for index in range(self.num_envs)] if _is_seed(seed) else seed
        if np.shape(seeds) != (self.num_envs,) or not all(own is None or _is_seed(own) for own in seeds):
            raise InvalidInput(f"seed: must be a whole number from 0, or {self.num_envs} of them or None")
        self._seed_the_unseeded()
        for index in np.flatnonzero(restarts).tolist():
            if seeds[index] is not None:
                self._randoms[index], self._seeds[index] = seeding.np_random(int(seeds[index]))

    def _seed_the_unseeded(self) -> None:
        while len(self._randoms) < self.num_envs:
            random, seed = seeding.np_random()
            self._randoms.append(random)
            self._seeds.append(seed)


def step_limit(**limits: int | None) -> int | None:
    """The least of the limits on an episode's actions. As in gymnasium.make, -1 is none."""
    for name, limit in limits.items():
        if limit not in (None, -1) and not (isinstance(limit, int | np.integer) and limit >= 1):
            raise InvalidInput(f"{name}: must be a whole number of at least 1, or None, not {limit!r}")
    return min((limit for limit in limits.values() if limit is not None and limit != -1), default=None)


def _is_seed(value: Any) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 0)


def _is_finite(actions: Any) -> bool:
    if isinstance(actions, Mapping):
        return all(map(_is_finite, actions.values()))
    if isinstance(actions, list | tuple):
        return all(map(_is_finite, actions))
    numbers = np.asarray(actions)
    return numbers.dtype.kind != "f" or bool(np.isfinite(numbers).all())


def _masked(columns: Info, mask: Mask) -> Info:
    """Gymnasium's form of a batch's info, in which "_KEY" says which copies have KEY."""
    info: Info = {}
    if not mask.any():
        return info
    absent = np.flatnonzero(~mask)
    for key, values in columns.items():
        info[key], info[f"_{key}"] = np.array(values), mask.copy()
        info[key][absent] = None if info[key].dtype == object else 0
    return info


def _rows_of(info: Info, mask: Mask) -> Info:
    """The part of a batch's info that is about some of its copies."""
    result: Info = {}
    for key in info:
        if not key.startswith("_"):
            result |= _masked({key: info[key]}, mask & info[f"_{key}"])
    return result
