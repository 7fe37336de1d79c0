"""Writes balloon.obj: a ball of radius 1, whose 1,280 triangles are nearly alike, as a cloth's should be."""

import math
from itertools import combinations

from make_meshes import Mesh, Point, write_obj

Triangle = tuple[Point, Point, Point]


def on_ball(x: float, y: float, z: float) -> Point:
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length


def icosahedron() -> list[Triangle]:
    golden = (1 + math.sqrt(5)) / 2
    pairs = [(a, b) for a in (-1, 1) for b in (-golden, golden)]
    corners = [on_ball(*point) for a, b in pairs for point in [(0, a, b), (a, b, 0), (b, 0, a)]]
    triangles = []
    for a, b, c in combinations(corners, 3):
        if max(math.dist(a, b), math.dist(b, c), math.dist(c, a)) < 1.1:
            volume = sum(a[i] * (b[i - 2] * c[i - 1] - b[i - 1] * c[i - 2]) for i in range(3))
            triangles.append((a, b, c) if volume > 0 else (a, c, b))
    return triangles


def quarters(a: Point, b: Point, c: Point) -> list[Triangle]:
    ab, bc, ca = (on_ball(*(p + q for p, q in zip(*edge, strict=True))) for edge in [(a, b), (b, c), (c, a)])
    return [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]


def balloon() -> Mesh:
    triangles = icosahedron()
    for _ in range(3):
        triangles = [quarter for triangle in triangles for quarter in quarters(*triangle)]
    numbers: dict[Point, int] = {}
    faces = [[numbers.setdefault(point, len(numbers)) for point in triangle] for triangle in triangles]
    return list(numbers), faces


if __name__ == "__main__":
    write_obj("balloon.obj", balloon())
