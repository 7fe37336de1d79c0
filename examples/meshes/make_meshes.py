"""Writes the meshes of this folder, in metres with Z up."""

import math
import struct
from pathlib import Path

Point = tuple[float, float, float]
Mesh = tuple[list[Point], list[list[int]]]
FOLDER = Path(__file__).parent


def loft(rings: list[list[Point]]) -> Mesh:
    """Joins each ring to the next. A ring of one point closes an end."""
    points = [point for ring in rings for point in ring]
    faces, first = [], 0
    for ring, after in zip(rings, rings[1:], strict=False):
        sides, second = max(len(ring), len(after)), first + len(ring)
        for i in range(sides):
            low = [first + k % len(ring) for k in (i, i + 1)]
            high = [second + k % len(after) for k in (i + 1, i)]
            faces.append(list(dict.fromkeys(low + high)))
        first = second
    return points, faces


def turn(outline: list[tuple[float, float]], sides: int) -> Mesh:
    """Turns an outline of (radius, z) about Z."""
    angles = [2 * math.pi * i / sides for i in range(sides)]
    return loft(
        [[(r * math.cos(a), r * math.sin(a), z) for a in angles[: sides if r else 1]] for r, z in outline]
    )


def boat() -> Mesh:
    """0.3 m long, 0.13 m wide and 0.06 m high, with a flat bottom, its bow towards +X, and walls of 5 mm."""
    half = [(1, 0), (0.8, 0.36), (0.55, 0.67), (0.25, 0.9), (-0.1, 1), (-0.55, 0.96), (-1, 0.78)]
    plan = half + [(x, -y) for x, y in reversed(half[1:])]
    outside = [(0.115, 0.04, 0.0), (0.136, 0.057, 0.022), (0.15, 0.065, 0.06)]
    inside = [(0.143, 0.06, 0.06), (0.13, 0.052, 0.024), (0.112, 0.038, 0.005)]
    rings = [[(length * x, width * y, z) for x, y in plan] for length, width, z in outside + inside]
    return loft([[(0, 0, 0)], *rings, [(0, 0, 0.005)]])


def hourglass() -> Mesh:
    lower = [(0.0, 0.0), (0.1, 0.0), (0.1, 0.06), (0.092, 0.09), (0.072, 0.125), (0.026, 0.185)]
    return turn([*lower, (0.02, 0.2), *[(r, 0.4 - z) for r, z in reversed(lower)]], 32)


def cup() -> Mesh:
    return turn([(0, 0), (0.052, 0), (0.052, 0.1), (0.05, 0.1), (0.05, 0.002), (0, 0.002)], 48)


def tyre() -> Mesh:
    """0.2 m across and 0.07 m wide, with rounded shoulders."""
    half = [(0.06, -0.035), (0.088, -0.035), (0.097, -0.029), (0.1, -0.02)]
    return turn([*half, *[(r, -z) for r, z in reversed(half)], half[0]], 32)


def write_obj(name: str, mesh: Mesh) -> None:
    lines = ["v " + " ".join(f"{round(x, 6) + 0:g}" for x in point) for point in mesh[0]]
    lines += ["f " + " ".join(str(i + 1) for i in face) for face in mesh[1]]
    (FOLDER / name).write_text("\n".join(lines) + "\n")


def write_stl(name: str, mesh: Mesh) -> None:
    points, faces = mesh
    triangles = [(face[0], face[i - 1], face[i]) for face in faces for i in range(2, len(face))]
    records = [struct.pack("<12fH", 0, 0, 0, *points[a], *points[b], *points[c], 0) for a, b, c in triangles]
    (FOLDER / name).write_bytes(struct.pack("<80sI", name.encode(), len(records)) + b"".join(records))


if __name__ == "__main__":
    write_obj("boat.obj", boat())
    write_obj("hourglass.obj", hourglass())
    write_obj("tyre.obj", tyre())
    write_stl("cup.stl", cup())
