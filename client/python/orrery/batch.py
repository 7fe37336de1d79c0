"""Many sessions of one server, stepped in one call."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .api import LARGEST_REPLY, Message, fill, from_details, v1
from .errors import InvalidInput, OrreryError, ServerUnavailable, SessionNotFound
from .frame import Groups, groups_of
from .session import Arrays, Commands, Session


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


class Batch:
    """Leaving its `with` block deletes its sessions."""

    def __init__(self, sessions: Iterable[Session]) -> None:
        self.sessions = list(sessions)
        if len({session.client for session in self.sessions}) != 1:
            raise InvalidInput("sessions: must be at least one, and all of one client")
        self._first = self.sessions[0]
        self._ids = v1.StepManyRequest(
            session_ids=[session.id for session in self.sessions]
        ).SerializeToString()
        self._main_arrays = [
            f"{group.name}.{array.name}"
            for group in self._first.layout.groups
            for array in group.arrays
            if array.sent_by_default and not array.rows_vary
        ]

    def __len__(self) -> int:
        return len(self.sessions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ServerUnavailable):
            self.delete()

    def step(
        self,
        n: int = 1,
        commands: Commands = (),
        arrays: Arrays = None,
        *,
        own: Mapping[int, Mapping[str, Any]] | None = None,
        reset_from: Session | None = None,
        summaries: bool = False,
        request_id: str | None = None,
    ) -> Frames:
        """As Session.step, for all at once. It raises only for what is wrong with the whole call.

        `own` has what some do instead, by their places: "reset", "commands", "steps" and "expected_step".
        """
        request = v1.StepManyRequest(max_reply_bytes=LARGEST_REPLY)
        shared = []
        for index, command in enumerate([commands] if isinstance(commands, Mapping) else commands or ()):
            varied: dict[str, ArrayLike] = {}
            shared.append(_shared(command, "", varied))
            for field, values in varied.items():
                self._vary(request.varied.add(command=index, field=field), values)
        fields = {
            "steps": n,
            "commands": shared,
            "arrays": self._main_arrays if arrays is None else arrays,
            "own": [{**order, "index": index} for index, order in (own or {}).items()],
            "reset_from": reset_from and reset_from.id,
            "summaries": summaries,
            "request_id": request_id,
        }
        fill(request, fields, "")
        # Messages that follow each other are one message.
        answer = self._first._stub.send("StepMany", self._ids + request.SerializeToString())
        # The reply only says which sessions have a warning. Asking for a session gives its text.
        for index in answer.recovery_warnings:
            if self.sessions[index].id not in self._first.client._warned:
                with contextlib.suppress(OrreryError):
                    self.sessions[index].info()
        return Frames(answer)

    def delete(self) -> None:
        requests = [v1.DeleteSessionRequest(session_id=session.id) for session in self.sessions]
        for error in self._first._stub.send_all("DeleteSession", requests):
            if not isinstance(error, SessionNotFound):
                raise error

    def _vary(self, varied: Message, values: ArrayLike) -> None:
        try:
            numbers = np.asarray(values, np.float64)
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"{varied.field}: {error}") from None
        if numbers.shape[:1] != (len(self),):
            raise InvalidInput(
                f"{varied.field}: needs a row for each of {len(self)} sessions, not {numbers.shape}"
            )
        varied.values.extend(numbers.ravel().tolist())
