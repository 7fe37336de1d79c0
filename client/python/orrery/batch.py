"""What the step of a Batch takes and gives: values that vary by session, and the frames of all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .api import Message, from_details
from .arrays import Groups, groups_of
from .errors import InvalidInput, OrreryError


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


def _shared(fields: Any, path: str, varied: dict[str, ArrayLike]) -> Any:
    """A command without what varies, which goes to `varied`."""
    if isinstance(fields, each):
        varied[path[1:]] = fields.values
        return None
    if isinstance(fields, Mapping):
        return {name: _shared(value, f"{path}.{name}", varied) for name, value in fields.items()}
    return fields


def _vary(varied: Message, values: ArrayLike, sessions: int) -> None:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{varied.field}: {error}") from None
    if numbers.shape[:1] != (sessions,):
        raise InvalidInput(
            f"{varied.field}: needs a row for each of {sessions} sessions, not {numbers.shape}"
        )
    varied.values.extend(numbers.ravel().tolist())


def split_commands(commands: Any, sessions: int, request: Message) -> list[Any]:
    """Adds the values of every `each` to a StepManyRequest, and gives the commands without them."""
    shared = []
    for index, command in enumerate([commands] if isinstance(commands, Mapping) else commands or ()):
        varied: dict[str, ArrayLike] = {}
        shared.append(_shared(command, "", varied))
        for field, values in varied.items():
            _vary(request.varied.add(command=index, field=field), values, sessions)
    return shared
