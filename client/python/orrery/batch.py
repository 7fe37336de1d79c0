"""What the step of a Batch takes and gives: values that vary by session, and the frames of all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .api import Message, fill, from_details, v1
from .arrays import Groups, groups_of
from .errors import InvalidInput, OrreryError

# What some sessions of a batch do instead: a dict from places to orders, or orders that have "indices".
Own: TypeAlias = Mapping[Any, Any] | Sequence[Mapping[str, Any]]

# The byte that starts the field Varied.values on the wire: its number, and the type of packed lists.
_VALUES_TAG = bytes([v1.StepManyRequest().varied.add().DESCRIPTOR.fields_by_name["values"].number << 3 | 2])


@dataclass(frozen=True)
class each:
    """In the commands of a batch, stands for a number or a list with another value for each session."""

    values: ArrayLike


class Frames:
    """The frames of a batch. frames["bodies"]["position"] has the sessions along its first axis."""

    def __init__(self, answer: Message) -> None:
        self._answer = answer
        self.groups: Groups = groups_of(answer)
        self.errors: dict[int, OrreryError] = {
            index: from_details(error) for index, error in sorted(answer.errors.items())
        }

    def __getitem__(self, group: str) -> dict[str, NDArray[Any]]:
        if group not in self.groups and len(self.errors) == len(self._answer.steps):
            raise self.errors[0]
        return self.groups[group]

    @property
    def steps(self) -> NDArray[np.int64]:
        """-1 for a session in `errors`, whose arrays are NaN."""
        return np.array(self._answer.steps, np.int64)

    @property
    def repeated(self) -> list[int]:
        """The places of the sessions that knew the request as a retry."""
        return sorted(self._answer.repeated)

    @property
    def hashes(self) -> list[str]:
        return [summary.hash for summary in self._summaries]

    @property
    def diagnostics(self) -> dict[str, dict[str, NDArray[np.float64]]]:
        summaries = self._summaries
        result: dict[str, dict[str, NDArray[np.float64]]] = {}
        for index, summary in enumerate(summaries):
            for name, group in summary.groups.items():
                own = result.setdefault(name, {})
                for key, value in group.diagnostics.items():
                    if key not in own:
                        own[key] = np.full(len(summaries), np.nan)
                    own[key][index] = value
        return result

    @property
    def _summaries(self) -> Message:
        if not self._answer.summaries:
            raise InvalidInput("hashes and diagnostics need step(..., summaries=True)")
        return self._answer.summaries


def listed(commands: Any) -> Any:
    """One command may stand for a list of one."""
    return [commands] if isinstance(commands, Mapping) else commands or ()


def places_of(indices: ArrayLike, sessions: int, field: str) -> list[int]:
    """The places that a list of them names, or a mask with a boolean for each session."""
    chosen = np.asarray(indices)
    if chosen.dtype == bool and chosen.shape == (sessions,):
        chosen = np.flatnonzero(chosen)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise InvalidInput(f"{field}: must be a list of places, or a mask of {sessions} booleans")
    if chosen.size and (chosen.min() < 0 or chosen.max() >= sessions):
        raise InvalidInput(f"{field}: must be from 0 to {sessions - 1}")
    places: list[int] = chosen.tolist()
    return places


def _shared(fields: Any, path: str, varied: dict[str, ArrayLike]) -> Any:
    """A command without what varies, which goes to `varied`."""
    if isinstance(fields, each):
        varied[path[1:]] = fields.values
        return None
    if isinstance(fields, Mapping):
        return {name: _shared(value, f"{path}.{name}", varied) for name, value in fields.items()}
    return fields


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _vary(varied: Message, values: ArrayLike, sessions: int) -> None:
    try:
        numbers = np.asarray(values, "<f8")
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{varied.field}: {error}") from None
    if numbers.shape[:1] != (sessions,):
        raise InvalidInput(
            f"{varied.field}: needs a row for each of {sessions} sessions, not {numbers.shape}"
        )
    # On the wire, packed doubles are NumPy's own bytes. So no Python float is made for any of them.
    varied.MergeFromString(_VALUES_TAG + _varint(numbers.nbytes) + numbers.tobytes())


def add_commands(target: Message, commands: Any, sessions: int, path: str = "") -> None:
    """Gives a StepManyRequest or an Own its commands, with the values of every `each` in its `varied`."""
    shared = []
    for index, command in enumerate(listed(commands)):
        varied: dict[str, ArrayLike] = {}
        shared.append(_shared(command, "", varied))
        for field, values in varied.items():
            _vary(target.varied.add(command=index, field=field), values, sessions)
    fill(target, {"commands": shared}, path)


def add_own(request: Message, own: Own, sessions: int) -> None:
    """Gives a StepManyRequest what some of its sessions do instead."""
    if isinstance(own, Mapping) and "indices" not in own:
        fill(request, {"own": [{**order, "index": index} for index, order in own.items()]}, "")
        return
    for number, order in enumerate(listed(own)):
        path = f"own[{number}]."
        if not isinstance(order, Mapping) or "indices" not in order:
            raise InvalidInput(f"own[{number}]: must be a dict that has `indices`")
        places = places_of(order["indices"], sessions, f"{path}indices")
        # To the server, an Own with no indices is for the first session.
        if places:
            target = request.own.add()
            fill(target, {**order, "indices": places, "commands": None}, path)
            add_commands(target, order.get("commands"), len(places), path)
