"""A session of an MJCF file, and what a task has to know about the file."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ..api import Message
from ..client import Client
from ..errors import InvalidInput, SceneWarning
from ..scenes import FilePath
from ..session import Session

_ASSETS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"

# The reader of MJCF gives this mass to a body that has none, kg.
_NO_MASS = 1e-12

# The layout has this for a control without a limit.
_NO_LIMIT = 1e30


def create_session(
    client: Client, xml_file: FilePath, frame_skip: int, overrides: Mapping[str, Any] | None
) -> Session:
    """One step of it lasts `frame_skip` of the file's time steps. A bare name is one of Gymnasium's files."""
    if not isinstance(frame_skip, int | np.integer) or frame_skip < 1:
        raise InvalidInput(f"frame_skip: must be a whole number of at least 1, not {frame_skip!r}")
    is_stock = not os.path.dirname(xml_file) and (_ASSETS / xml_file).is_file()
    path = _ASSETS / xml_file if is_stock else Path(xml_file).expanduser()
    with warnings.catch_warnings():
        # What is left out of Gymnasium's own files is documented, and the caller cannot mend them.
        if is_stock and not overrides:
            warnings.simplefilter("ignore", SceneWarning)
        with client.create({"rigid": {"sleep": False}, "robots": [{"file": path}]}, overrides) as as_written:
            scene = as_written.scene()
            scene.dt = frame_skip * as_written.dt
        warnings.simplefilter("ignore", SceneWarning)
        return client.create(scene)


class Model:
    """The constants of a session that is at step 0."""

    def __init__(self, session: Session) -> None:
        scene, layout = session.scene(), session.robot_layout()
        bodies = session.step(0, arrays=["qpos", "mass", "inertia"])["bodies"]
        self.dt = session.dt
        self.start: NDArray[np.float64] = bodies["qpos"]
        self.nq, self.nv = len(layout.qpos_names), len(layout.qvel_names)
        ranges = np.array([layout.control_min, layout.control_max])
        self.control_range = np.where(np.abs(ranges) < _NO_LIMIT, ranges, np.copysign(np.inf, ranges))

        # These are the rows of the bodies' arrays that MuJoCo numbers from 1, and their names.
        self.rows = np.array(_rows_of_written_bodies(scene))
        self.names = [scene.bodies[row].name for row in self.rows.tolist()]

        # A change of mass scales the inertia, so the inertia of each kilogram is constant.
        masses = np.maximum(bodies["mass"][self.rows], _NO_MASS)
        self.unit_inertias: NDArray[np.float64] = bodies["inertia"][self.rows] / masses[:, None, None]

        self.tendon_lengths = _tendon_matrix(scene, list(layout.qpos_names))
        self.tendon_speeds = _tendon_matrix(scene, list(layout.qvel_names))

    def row_of(self, body: int | str, field: str) -> int:
        """The row of a body that is given by its name, or by MuJoCo's number."""
        if body in self.names:
            return int(self.rows[self.names.index(body)])
        if isinstance(body, int | np.integer) and 1 <= body <= len(self.rows):
            return int(self.rows[body - 1])
        raise InvalidInput(
            f"{field}: must be from 1 to {len(self.rows)} or one of {self.names}, not {body!r}"
        )


def _rows_of_written_bodies(scene: Message) -> list[int]:
    """The reader adds the world, and a massless frame BODY_JOINT for each joint of a body but its last."""
    carrier = {joint.a: joint.name for joint in scene.joints}

    def is_added(body: Message) -> bool:
        is_frame = body.mass == _NO_MASS and body.name in carrier and f"_{carrier[body.name]}" in body.name
        return bool(is_frame or body.name == "world")

    return [row for row, body in enumerate(scene.bodies) if not is_added(body)]


def _tendon_matrix(scene: Message, names: list[str]) -> NDArray[np.float64]:
    """[coordinates, tendons]: it takes positions to the tendons' lengths, or velocities to their rates."""
    matrix = np.zeros((len(names), len(scene.tendons)))
    for column, tendon in enumerate(scene.tendons):
        for term in tendon.terms:
            matrix[names.index(term.joint), column] += term.coefficient if term.HasField("coefficient") else 1
    return matrix
