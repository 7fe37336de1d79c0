"""What the tests of exported meshes measure."""

import numpy as np


def volume(points, triangles):
    return np.linalg.det(np.asarray(points, float)[triangles]).sum() / 6


def is_watertight(triangles):
    """Each edge is used once in each direction."""
    edges = [
        (a, b)
        for corners in np.asarray(triangles).tolist()
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True)
    ]
    return len(set(edges)) == len(edges) and set(edges) == {(b, a) for a, b in edges}


ODD_NAMES = ["a \"b\" <c> & 'd' \\", "../../é/=x", "=1+1", "/", "%2F"]


def oddly_named():
    """A liquid, a cloth, a rope, point masses and equations with those names, and bodies too."""
    water, cloth, rope, masses, system = ODD_NAMES
    shapes = [
        {"box": {"size": [0.04, 0.02, 0.01]}},
        {"sphere": {"radius": 0.02}},
        {"capsule": {"radius": 0.01, "length": 0.02}},
    ]
    return {
        "dt": 0.01,
        "steps": 5,
        "domain": {"min": [0, 0, 0], "max": [0.4, 0.1, 0.4]},
        "liquids": [
            {"name": water, "spacing": 0.01, "fill": [{"box": {"min": [0, 0, 0], "max": [0.06, 0.1, 0.05]}}]}
        ],
        "cloths": [
            {
                "name": cloth,
                "rectangle": {
                    "origin": [0.3, 0.02, 0.1],
                    "u": [0.06, 0, 0],
                    "v": [0, 0.06, 0],
                    "points": [3, 3],
                },
            }
        ],
        "ropes": [
            {"name": rope, "start": [0.1, 0.05, 0.38], "end": [0.2, 0.05, 0.38], "points": 5, "pins": [0]}
        ],
        "point_masses": [
            {
                "name": masses,
                "points": [{"position": [0.2, 0.05, z]} for z in (0.1, 0.2)],
                "rods": [{"a": 0, "b": 1}],
            }
        ],
        "equations": [{"name": system, "variables": [{"name": "u", "initial": "1", "rate": "-u"}]}],
        "bodies": [
            {
                "name": name,
                "shape": shape,
                "position": [0.1 * (i + 1), 0.05, 0.3],
                "angular_velocity": [0, 0, 9],
            }
            for i, (name, shape) in enumerate(zip(ODD_NAMES, shapes, strict=False))
        ],
    }


def painted_body():
    """Three cubes of 0.2 m above each other: a red one, a green one, and one that has no colour."""
    cube = {"box": {"size": [0.2] * 3}}
    parts = [{"shape": cube, "position": [0, 0, 0.25 * i]} for i in range(3)]
    parts[0]["color"], parts[1]["color"] = [1, 0, 0], [0, 0.5, 0]
    return {"shape": cube, "visual": {"compound": {"parts": parts}}}
