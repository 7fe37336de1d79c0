"""Makes commands from arrays, for one session or for a batch."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .batch import each, listed
from .errors import InvalidInput

# As in orrery.v1.Command: {"push_body": {"body": "ball", "force": [1, 0, 0]}}.
Commands: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any]

# "position" picks it from every group, "water.position" from one. None picks the main ones, and [] none.
Arrays: TypeAlias = Sequence[str] | str | None

# The arguments of set_properties: {"masses": {"torso": 4}, "gravity": [0, 0, -3.7]}.
Properties: TypeAlias = Mapping[str, Any]

# For each property that maps names to numbers, the field of orrery.v1.SetProperties that has the names.
_NAMED_IN = {
    "masses": "bodies",
    "frictions": "bodies",
    "stiffnesses": "joints",
    "dampings": "joints",
    "joint_frictions": "joints",
    "armatures": "joints",
    "actuator_stiffnesses": "joints",
    "actuator_dampings": "joints",
}

# The shapes of the properties of the whole scene.
_SHAPES = {"gravity": (3,), "friction_scale": ()}


def numbers_of(
    values: ArrayLike | each, field: str, shape: tuple[int, ...], copies: int | None
) -> NDArray[np.float64]:
    """Checks that the values have this shape or, in a batch of so many copies, one such row for each."""
    try:
        numbers = np.asarray(values.values if isinstance(values, each) else values, np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{field}: {error}") from None
    if numbers.shape != shape and numbers.shape != (copies, *shape):
        wanted = f"have the shape {shape}" if shape else "be one number"
        if copies is not None:
            wanted += f" for all sessions, or have the shape {(copies, *shape)}"
        raise InvalidInput(f"{field}: must {wanted}, but its shape is {numbers.shape}")
    return numbers


def rows_of(
    values: ArrayLike | None, field: str, shape: tuple[int, ...], copies: int | None
) -> NDArray[np.float64] | each | None:
    """The value of a command's field, which varies by session if it has a row for each."""
    if values is None:
        return None
    numbers = numbers_of(values, field, shape, copies)
    return numbers if numbers.shape == shape else each(numbers)


def property_commands(properties: Properties, copies: int | None) -> list[Mapping[str, Any]]:
    """There is a command for each property, since each may name other bodies or joints."""
    if not isinstance(properties, Mapping):
        raise InvalidInput(f"properties: must be a dict, not {type(properties).__name__}")
    return [
        {"set_properties": _fields_of(name, value, copies)}
        for name, value in properties.items()
        if value is not None
    ]


def _fields_of(name: str, value: Any, copies: int | None) -> dict[str, Any]:
    if name in _SHAPES:
        return {name: rows_of(value, name, _SHAPES[name], copies)}
    if name not in _NAMED_IN:
        raise InvalidInput(f"{name}: unknown property. There are {', '.join([*_NAMED_IN, *_SHAPES])}")
    if not isinstance(value, Mapping) or not value:
        raise InvalidInput(
            f"{name}: must be a dict from the names of one or more {_NAMED_IN[name]} to numbers"
        )
    columns = [numbers_of(numbers, f"{name}[{key!r}]", (), copies) for key, numbers in value.items()]
    table = np.stack(np.broadcast_arrays(*columns), axis=-1)
    return {_NAMED_IN[name]: list(value), name: table if table.ndim == 1 else each(table)}


def lasting(commands: Commands, steps: int) -> Commands:
    """The commands with their forces and efforts held for so many steps, unless they say how long."""
    if steps == 1:
        return commands
    return [
        {"steps": steps, **command} if isinstance(command, Mapping) else command
        for command in listed(commands)
    ]
