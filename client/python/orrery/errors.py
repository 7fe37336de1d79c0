"""What can go wrong. Each message names the field or the limit, and the cause."""

from collections.abc import Sequence
from dataclasses import dataclass

import grpc


class OrreryError(Exception):
    """Any of the errors below."""


class InvalidInput(OrreryError, ValueError):
    """A bad scene, snapshot, command or argument. Nothing was done."""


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


def from_status(code: int, message: str) -> OrreryError:
    kind = _KINDS.get(_NAMES[code], OrreryError)
    if message.startswith("the simulation failed"):
        kind = SimulationFailed
    return kind(message or _NAMES[code])


def from_grpc(error: grpc.RpcError) -> OrreryError:
    return from_status(error.code().value[0], error.details() or "")
