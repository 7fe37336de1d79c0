"""A quick picture of a frame, by matplotlib, from the layout alone."""

from typing import Any, TypeAlias

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection, Poly3DCollection
from numpy.typing import NDArray

from .api import Message
from .arrays import Groups

Array: TypeAlias = NDArray[Any]

_COLORS = ["#2888ec", "#faac30", "#e85474", "#44c88c", "#a87cf0", "#9aa4b4"]
_MOST_POINTS = 30_000
_MOST_BODIES = 1000


def _turned(points: Array, quaternion: Array) -> Array:
    w, v = quaternion[0], quaternion[1:]
    return np.asarray(points + 2 * np.cross(v, np.cross(v, points) + w * points))


def _lathed(radii: Array, heights: Array, sides: int = 12) -> Array:
    """The triangles of an outline that is turned about Z."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    grid = np.stack(
        np.broadcast_arrays(
            np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)), heights[:, None]
        ),
        -1,
    )
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack(corners, -2).reshape(-1, 3, 3) for corners in [(a, b, c), (a, c, d)]])


def _triangles(shape: Message) -> Array:
    kind = shape.WhichOneof("kind")
    own = getattr(shape, kind)
    ends = np.array([-0.5, -0.5, 0.5, 0.5])
    if kind == "box":
        return np.asarray(_lathed(np.array([0, 1, 1, 0]) * 0.5**0.5, ends, 4) * np.array(own.size))
    if kind == "cylinder":
        return _lathed(np.array([0, 1, 1, 0]) * own.radius, ends * own.length)
    if kind in ("sphere", "capsule"):
        angles = np.radians([-90, -60, -30, 0, 0, 30, 60, 90])
        shifts = np.repeat(ends, 2) * getattr(own, "length", 0)
        return _lathed(own.radius * np.cos(angles), own.radius * np.sin(angles) + shifts)
    if kind == "mesh":
        return np.reshape(own.vertices, (-1, 3)).take(np.reshape(own.triangles, (-1, 3)), axis=0)
    parts = []
    for part in own.parts:
        half, axis = np.radians(part.rotation.degrees) / 2, np.array(part.rotation.axis or [0, 0, 1])
        quaternion = np.array([np.cos(half), *np.sin(half) * axis / (np.linalg.norm(axis) or 1)])
        parts.append(_turned(_triangles(part.shape), quaternion) + np.array(part.position or [0, 0, 0]))
    return np.concatenate(parts)


def _lit(triangles: Array, color: str) -> Array:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    light = np.abs(normals @ [0.3, -0.5, 0.81]) / (np.linalg.norm(normals, axis=1) + 1e-300)
    return np.outer(0.5 + 0.5 * np.nan_to_num(light), to_rgb(color))


def _draw_grid(figure: Figure, layout: Message, groups: Groups, group: Message) -> None:
    """The middle plane of its thinnest axis."""
    name = (
        group.grid.array
        if group.grid.array in groups[group.name]
        else next(array.name for array in group.arrays if array.on_grid and array.name in groups[group.name])
    )
    values = groups[group.name][name]
    values = np.linalg.norm(values, axis=3) if values.ndim == 4 else values
    across = min([1, 0, 2], key=lambda axis: values.shape[axis])
    kept, domain = [axis for axis in range(3) if axis != across], layout.domain
    axes = figure.add_subplot(xlabel="xyz"[kept[0]], ylabel="xyz"[kept[1]])
    extent = [side[axis] for axis in kept for side in (domain.min, domain.max)]
    image = axes.imshow(values.take(values.shape[across] // 2, across).T, origin="lower", extent=extent)
    figure.colorbar(image, label=name, shrink=0.8)


def _draw_space(figure: Figure, layout: Message, groups: Groups) -> None:
    axes: Any = figure.add_subplot(projection="3d", xlabel="x", ylabel="y", zlabel="z", elev=18, azim=-66)
    faces: list[tuple[Array, str]] = []
    places = [np.reshape([*layout.domain.min, *layout.domain.max], (-1, 3))]
    for index, group in enumerate(layout.groups):
        arrays, color = groups[group.name], _COLORS[index % len(_COLORS)]
        points = arrays.get("position", np.zeros((0, 3)))
        if len(points) == 0 or points.shape[1:] != (3,):
            continue
        if (
            group.HasField("shapes")
            and {"shape", "quaternion"} <= arrays.keys()
            and len(points) <= _MOST_BODIES
        ):
            shapes = [_triangles(shape) for shape in group.shapes.shapes]
            for point, quaternion, shape in zip(points, arrays["quaternion"], arrays["shape"], strict=True):
                faces.append(
                    (_turned(shapes[shape], quaternion) + point, _COLORS[(index + shape) % len(_COLORS)])
                )
            continue
        places.append(points)
        lines = arrays.get(group.points.links, np.array(group.mesh.lines, int).reshape(-1, 2))
        triangles = np.array(group.mesh.triangles, int).reshape(-1, 3)
        if lines.size and lines.max() < len(points):
            axes.add_collection(Line3DCollection(points[lines], colors=color))
        if triangles.size and triangles.max() < len(points):
            faces.append((points[triangles], color))
        elif not group.HasField("mesh") or not lines.size or lines.max() >= len(points):
            shown = points[:: len(points) // _MOST_POINTS + 1]
            axes.scatter(*shown.T, s=np.clip(20_000 / len(shown), 1, 40), color=color, linewidths=0)
    if faces:
        corners = np.concatenate([triangles for triangles, _ in faces])
        axes.add_collection(
            Poly3DCollection(
                corners, facecolors=np.concatenate([_lit(*face) for face in faces]), antialiased=False
            )
        )
        places.append(corners.reshape(-1, 3))
    every = places[0] if len(places[0]) else np.concatenate(places)
    every = every[np.isfinite(every).all(axis=1)]
    if len(every):
        low, high = every.min(axis=0), every.max(axis=0)
        size = np.maximum(high - low, 0.25 * (high - low).max() or 1)
        limits = np.transpose([(low + high - size) / 2, (low + high + size) / 2])
        axes.set(xlim=limits[0], ylim=limits[1], zlim=limits[2])
        axes.set_box_aspect(size)
        axes.locator_params(nbins=4)


def draw(layout: Message, groups: Groups, width: int) -> NDArray[np.uint8]:
    figure = Figure(figsize=(5.6, 4.2), dpi=width / 5.6, layout="tight")
    grids = [
        group
        for group in layout.groups
        if any(array.on_grid and array.name in groups[group.name] for array in group.arrays)
    ]
    if grids:
        _draw_grid(figure, layout, groups, grids[0])
    else:
        _draw_space(figure, layout, groups)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[:, :, :3]
