"""MuJoCo's cinert, cvel and cfrc_ext, from the arrays of the bodies.

Each is a spatial quantity of one body, in world axes, about the centre of mass of the whole robot. With d the
arm from there to the body's own centre of mass:

    cinert   = (R I R' + m (d.d - d d'),  m d,  m)    with the tensor as xx, yy, zz, xy, xz, yz
    cvel     = (w,  v + d x w)
    cfrc_ext = (torque + d x force,  force)

Inside, a vector is [3, copies, bodies], since NumPy is slow along a short last axis.
"""

import numpy as np

from .model import Model
from .task import Bodies, Rows

_TENSOR_ENTRIES = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]


class Centroidal:
    """Its results are [copies, bodies x numbers], for the bodies that MuJoCo has."""

    def __init__(self, model: Model, bodies: Bodies) -> None:
        self._model, self._bodies = model, bodies
        self._masses = bodies["mass"].take(model.rows, axis=1)
        centers = self._vectors("center_of_mass")
        # A copy that has diverged reads 0 throughout, also for its mass.
        total = np.maximum(self._masses.sum(axis=1), np.finfo(float).tiny)
        center = (self._masses * centers).sum(axis=2) / total
        self._arms = centers - center[:, :, None]
        self.center: Rows = center.T

    def cinert(self) -> Rows:
        arms, rotation = self._arms, _rotation_of(self._vectors("quaternion"))
        inertia = np.ascontiguousarray(self._model.unit_inertias.transpose(1, 2, 0))
        turned = [np.einsum("kcb,kjb->jcb", row, inertia) for row in rotation]
        distance = (arms * arms).sum(axis=0)
        tensor = [
            (turned[i] * rotation[j]).sum(axis=0) + (distance if i == j else 0) - arms[i] * arms[j]
            for i, j in _TENSOR_ENTRIES
        ]
        return _flat([self._masses * entry for entry in [*tensor, *arms, 1]])

    def cvel(self) -> Rows:
        spin = self._vectors("angular_velocity")
        return _flat([*spin, *(self._vectors("velocity") + _cross(self._arms, spin))])

    def cfrc_ext(self) -> Rows:
        wrench = self._vectors("contact_wrench")
        force, torque = wrench[:3], wrench[3:]
        return _flat([*(torque + _cross(self._arms, force)), *force])

    def _vectors(self, name: str) -> Rows:
        return np.ascontiguousarray(self._bodies[name].take(self._model.rows, axis=1).transpose(2, 0, 1))


def _cross(a: Rows, b: Rows) -> Rows:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _rotation_of(quaternion: Rows) -> Rows:
    w, x, y, z = quaternion
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def _flat(entries: list[Rows]) -> Rows:
    return np.stack(entries, axis=-1).reshape(len(entries[0]), -1)
