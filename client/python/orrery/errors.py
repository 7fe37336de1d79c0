"""What can go wrong. Each message names the field or the limit, and the cause."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import grpc


class OrreryError(Exception):
    """Any of the errors below. The message is for people, and these attributes are for programs.

    `reason` is an orrery.v1.ErrorReason without its prefix, such as "SIMULATION_FAILED". It is None if the
    server has not said one, as when it cannot be reached. `limit` is likewise the orrery.v1.Limit that was
    reached, such as "MEMORY". `step` is the one in which a simulation failed, or the one that a session is at
    if that was not the expected one. `groups` are those of the solver that failed.
    """

    reason: str | None = None
    limit: str | None = None
    step: int | None = None
    groups: tuple[str, ...] = ()

    def reworded(self, message: str) -> Self:
        """The same error with another message."""
        twin = copy.copy(self)
        twin.args = (message,)
        return twin


class InvalidInput(OrreryError, ValueError):
    """A bad scene, snapshot, command or argument. Nothing was done."""

    reason: str | None = "BAD_INPUT"


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    line: int | None = None


class SceneError(InvalidInput):
    """A bad scene. The message has a line for each of its `problems`."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


class LimitExceeded(OrreryError):
    """Over one of the server's limits."""


class SessionNotFound(OrreryError):
    """It was deleted, has expired, or is another tenant's."""


class WrongState(OrreryError):
    """Someone else drives the session, it is not at the expected step, or a snapshot is too new."""


class SimulationFailed(OrreryError):
    """It has diverged, or met a limit in mid-step. The session can still be reset."""


class AccessDenied(OrreryError):
    """The token is missing, unknown, or only for watching."""


class ServerUnavailable(OrreryError, ConnectionError):
    """The server cannot be started or reached, or went away."""


class SceneWarning(UserWarning):
    """Something that the scene's author may not have meant."""


class RecoveryWarning(UserWarning):
    """After a restart, a session's state may differ from what was shown before it."""


_KINDS: dict[str, type[OrreryError]] = {
    "INVALID_ARGUMENT": InvalidInput,
    "OUT_OF_RANGE": InvalidInput,
    "RESOURCE_EXHAUSTED": LimitExceeded,
    "NOT_FOUND": SessionNotFound,
    "FAILED_PRECONDITION": WrongState,
    "ABORTED": SimulationFailed,
    "UNAUTHENTICATED": AccessDenied,
    "PERMISSION_DENIED": AccessDenied,
    "UNAVAILABLE": ServerUnavailable,
    "DEADLINE_EXCEEDED": ServerUnavailable,
    "CANCELLED": ServerUnavailable,
}


_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def from_status(code: int, message: str, reason: str | None) -> OrreryError:
    kind = _KINDS.get(_NAMES[code], OrreryError)
    if reason == "SIMULATION_FAILED":
        kind = SimulationFailed
    error = kind(message or _NAMES[code])
    error.reason = reason
    return error
