"""The arrays of a message, as NumPy arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .api import Message

Groups: TypeAlias = dict[str, dict[str, NDArray[Any]]]

TYPES: dict[int, np.dtype[Any]] = {1: np.dtype("<f4"), 2: np.dtype("<f8"), 3: np.dtype("<u4")}


def is_series(array: Message) -> bool:
    """Whether it has one number for each copy of a system."""
    return bool(array.sent_by_default and len(array.shape) == 1 and array.type == 2)


def groups_of(message: Message) -> Groups:
    result: Groups = {}
    groups = message.groups
    for name in groups:
        arrays, own = groups[name].arrays, result.setdefault(name, {})
        for key in arrays:
            array = arrays[key]
            own[key] = np.ndarray(array.shape[:], TYPES[array.type], bytearray(array.data))
    return result
