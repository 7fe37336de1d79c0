"""Puts observations into their Gymnasium spaces, which may be Dicts and Tuples of others."""

import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .errors import InvalidInput

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def observation_in(
    space: gymnasium.Space,
    value: Any,
    path: str = "observation",
    *,
    earlier: Any = None,
    kept: NDArray[np.bool_] | None = None,
) -> Any:
    """A copy of the value with the space's types and shapes, and within its bounds.

    In the space of a batch, the rows that the mask `kept` picks come from the `earlier` observation.
    """
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or set(value) != set(space.spaces):
            raise InvalidInput(f"{path}: must be a dict with the keys {list(space.spaces)}")
        return {
            key: observation_in(
                part, value[key], f"{path}[{key!r}]", earlier=earlier and earlier[key], kept=kept
            )
            for key, part in space.spaces.items()
        }
    if isinstance(space, spaces.Tuple):
        if not hasattr(value, "__len__") or len(value) != len(space):
            raise InvalidInput(f"{path}: must be a tuple of {len(space)}")
        return tuple(
            observation_in(part, value[at], f"{path}[{at}]", earlier=earlier and earlier[at], kept=kept)
            for at, part in enumerate(space.spaces)
        )
    if not isinstance(space, _ARRAYS):
        return value
    array = _array_in(space, value, path)
    if kept is not None:
        array[kept] = earlier[kept]
    if isinstance(space, spaces.Box):
        _clip(array, space, path)
    return array[()] if isinstance(space, spaces.Discrete) else array


def _array_in(space: gymnasium.Space, value: Any, path: str) -> NDArray[Any]:
    try:
        array = np.array(value, space.dtype)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    if array.squeeze().shape != tuple(extent for extent in space.shape if extent != 1):
        raise InvalidInput(f"{path}: has the shape {array.shape}, but its space has {space.shape}")
    return array.reshape(space.shape)


def _clip(array: NDArray[Any], box: gymnasium.Space, path: str) -> None:
    if not (box.bounded_below.any() or box.bounded_above.any()):
        return
    if (array < box.low).any() or (array > box.high).any():
        warnings.warn(f"{path}: lies outside its space, and is clipped to it. Widen the space", stacklevel=2)
        np.clip(array, box.low, box.high, out=array)
