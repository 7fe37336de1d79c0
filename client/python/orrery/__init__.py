"""A client of the Orrery physics simulation service.

with orrery.local() as client, client.create("examples/splash.yaml") as session:
    print(session.step(10)["water"]["position"].mean(axis=0))
"""

import pkgutil

from .batch import Frames, each
from .client import Client, connect
from .errors import (
    AccessDenied,
    InvalidInput,
    LimitExceeded,
    OrreryError,
    Problem,
    RecoveryWarning,
    SceneError,
    SceneWarning,
    ServerUnavailable,
    SessionNotFound,
    SimulationFailed,
    WrongState,
)
from .frame import Frame, table
from .private_server import local
from .session import Batch, Session
from .sweeps import sweep

# Stubs that users make with protoc are called orrery.v1, and must still be found.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "AccessDenied",
    "Batch",
    "Client",
    "Frame",
    "Frames",
    "InvalidInput",
    "LimitExceeded",
    "OrreryError",
    "Problem",
    "RecoveryWarning",
    "SceneError",
    "SceneWarning",
    "ServerUnavailable",
    "Session",
    "SessionNotFound",
    "SimulationFailed",
    "WrongState",
    "connect",
    "each",
    "local",
    "sweep",
    "table",
]
