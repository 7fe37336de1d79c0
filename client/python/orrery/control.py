"""The calls that drive robots and read their dynamics. A Session and a Batch both have them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .api import Message, v1
from .batch import Frames
from .commands import Arrays, Commands, Properties, numbers_of, property_commands, rows_of
from .errors import InvalidInput
from .frame import Frame

Result = TypeVar("Result", Frame, Frames)


class Control(ABC, Generic[Result]):
    """Each call is one round trip. In a batch, a vector is one for all, or has a row for each session.

    `robot` names an articulation. By default it is all of them, one after the other.
    """

    layout: Message

    # The layout that the robots below are from. It is replaced as a whole when it changes.
    _known_layout: Message = None
    _known_robots: dict[str, Message]

    def robot_layout(self, robot: str = "") -> Message:
        """Its coordinates, controls with their ranges, and keyframes, as an orrery.v1.RobotLayout."""
        if self._known_layout is not self.layout:
            self._known_robots = _robots_in(self.layout)
            self._known_layout = self.layout
        if not self._known_robots:
            raise InvalidInput("robot: the scene has none. Give it `robots` or `articulations`")
        if robot not in self._known_robots:
            names = sorted(filter(None, self._known_robots))
            raise InvalidInput(f"robot: none is called {robot!r}. There are {names}")
        return self._known_robots[robot]

    def drive(
        self,
        controls: ArrayLike | None = None,
        n: int = 1,
        arrays: Arrays = ("qpos", "qvel"),
        *,
        efforts: ArrayLike | None = None,
        robot: str = "",
        **options: Any,
    ) -> Result:
        """Sets all controls, or a further effort on every hinge and slider, and takes `n` steps.

        Both hold until they are set again. `options` are those of `step`.
        """
        layout = self.robot_layout(robot)
        drive = {
            "robot": robot,
            "controls": rows_of(controls, "controls", (len(layout.control_names),), self._copies),
            "efforts": rows_of(efforts, "efforts", (len(layout.joint_names),), self._copies),
        }
        return self._step(n, {"drive_robot": drive}, arrays, **options)

    def set_state(
        self,
        qpos: ArrayLike | None = None,
        qvel: ArrayLike | None = None,
        arrays: Arrays = ("qpos", "qvel"),
        *,
        keyframe: str | None = None,
        properties: Properties | None = None,
        robot: str = "",
    ) -> Result:
        """Sets all positions and velocities, the base's included, and takes no step.

        What is left out comes from the `keyframe`, or else stays. `properties` are as in `set_properties`.
        """
        return self._change(self._state_commands(qpos, qvel, keyframe, properties, robot), arrays)

    def set_properties(self, **properties: Any) -> Result:
        """Changes physical properties until a reset, as in set_properties(masses={"torso": 4}).

        `masses` and `frictions` map bodies to numbers. `stiffnesses`, `dampings`, `joint_frictions`,
        `armatures`, `actuator_stiffnesses` and `actuator_dampings` map joints to numbers. `gravity` is a
        vector, and `friction_scale` multiplies the friction of every contact.
        """
        return self._change(property_commands(properties, self._copies), ())

    def mass_matrix(self) -> NDArray[np.float64]:
        """[nv, nv], with the armatures."""
        return self._read("mass_matrix")[0]

    def bias_force(self) -> NDArray[np.float64]:
        """[nv]: the efforts that balance gravity and the Coriolis forces, but not springs or damping."""
        return self._read("bias_force")[0]

    def jacobian(self, body: str | None = None) -> NDArray[np.float64]:
        """[6, nv]: from qvel to the velocity of the body's origin and its angular velocity, in world axes.

        With no `body`, it is [bodies, 6, nv].
        """
        [jacobians] = self._read("jacobian")
        if body is None:
            return jacobians
        names = list(_bodies_in(self.layout).names)
        if body not in names:
            raise InvalidInput(f"body: none is called {body!r}. There are {names[:100]}")
        return jacobians[..., names.index(body), :, :]

    def inverse_dynamics(self, qacc: ArrayLike) -> NDArray[np.float64]:
        """[nv]: the efforts M qacc + bias, which give these accelerations if nothing else acts."""
        accelerations = numbers_of(qacc, "qacc", (len(self.robot_layout().qvel_names),), self._copies)
        mass_matrix, bias = self._read("mass_matrix", "bias_force")
        return np.asarray((mass_matrix @ accelerations[..., None])[..., 0] + bias)

    def derivatives(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A [2 nv, 2 nv] and B [2 nv, nu]: those of the next (dq, dv) by the state and by the controls."""
        by_state, by_control = self._read("state_derivative", "control_derivative")
        return by_state, by_control

    @property
    def _copies(self) -> int | None:
        """The number of sessions in a batch, or None for a session on its own."""
        return None

    @abstractmethod
    def _step(self, n: int, commands: Commands, arrays: Arrays, **options: Any) -> Result: ...

    def _change(self, commands: Commands, arrays: Arrays) -> Result:
        """Applies commands whose caller may not look at the result, so a refusal must raise."""
        return self._step(0, commands, arrays)

    def _state_commands(
        self,
        qpos: ArrayLike | None,
        qvel: ArrayLike | None,
        keyframe: str | None,
        properties: Properties | None,
        robot: str,
    ) -> Sequence[Mapping[str, Any]]:
        commands: list[Mapping[str, Any]] = property_commands(properties or {}, self._copies)
        if qpos is None and qvel is None and keyframe is None:
            return commands
        layout = self.robot_layout(robot)
        state = {
            "robot": robot,
            "keyframe": keyframe,
            "qpos": rows_of(qpos, "qpos", (len(layout.qpos_names),), self._copies),
            "qvel": rows_of(qvel, "qvel", (len(layout.qvel_names),), self._copies),
        }
        return [*commands, {"set_robot": state}]

    def _read(self, *names: str) -> list[NDArray[np.float64]]:
        self.robot_layout()  # This raises the clearer error for a scene that has no robot.
        bodies = self._step(0, (), [f"bodies.{name}" for name in names])["bodies"]
        return [bodies[name] for name in names]


def _bodies_in(layout: Message) -> Message:
    return next((group.shapes for group in layout.groups if group.name == "bodies"), v1.ShapesDrawing())


def _robots_in(layout: Message) -> dict[str, Message]:
    """Each robot's layout by its name, and that of all together under the empty name."""
    robots = _bodies_in(layout).robots
    if not robots:
        return {}
    together = v1.RobotLayout()
    for robot in robots:
        together.MergeFrom(robot)
    together.ClearField("name")
    return {robot.name: robot for robot in robots} | {"": together}
