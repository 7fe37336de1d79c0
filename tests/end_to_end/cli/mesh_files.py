"""Writes meshes as tools do."""

import struct
from pathlib import Path

import numpy as np

# An L, 1 high, whose ends are concave hexagons that a fan from their first corner would get wrong.
OUTLINE = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
POINTS = [(x, y, z) for z in (0, 1) for x, y in OUTLINE]
SIDES = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
FACES = [[5, 4, 3, 2, 1, 0], [6, 7, 8, 9, 10, 11], *SIDES]
VOLUME, AREA, CENTER = 3, 14, [5 / 6, 5 / 6, 0.5]

ENDS = [[1, (i + 1) % 6, (i + 2) % 6] for i in range(1, 5)]
TRIANGLES = [t[::-1] for t in ENDS] + [[i + 6 for i in t] for t in ENDS]
TRIANGLES += [[a, b, c] for a, b, c, _ in SIDES] + [[a, c, d] for a, _, c, d in SIDES]


def words(values):
    return " ".join(map(str, values))


def obj(points=POINTS, faces=FACES, corner=lambda i: i + 1):
    lines = [f"v {words(point)}" for point in points] + [f"f {words(map(corner, face))}" for face in faces]
    return "\n".join(lines) + "\n"


def text_stl(points=POINTS, triangles=TRIANGLES):
    facets = [
        "facet normal 0 0 0\n outer loop\n"
        + "".join(f"  vertex {words(points[i])}\n" for i in triangle)
        + " endloop\nendfacet\n"
        for triangle in triangles
    ]
    return f"solid part\n{''.join(facets)}endsolid part\n"


def binary_stl(points=POINTS, triangles=TRIANGLES, title=b"solid part"):
    records = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])
    records["corners"] = np.array(points)[np.array(triangles)]
    return title.ljust(80) + struct.pack("<I", len(triangles)) + records.tobytes()


def ply(form="ascii", points=POINTS, faces=FACES, real="float"):
    header = f"ply\nformat {form} 1.0\ncomment by a scanner\nelement vertex {len(points)}\n"
    header += "".join(f"property {real} {axis}\n" for axis in "xyz") + "property uchar red\n"
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    if form == "ascii":
        rows = [[*point, 255] for point in points] + [[len(face), *face] for face in faces]
        return header + "".join(words(row) + "\n" for row in rows)
    order = ">" if "big" in form else "<"
    values = [struct.pack(f"{order}3{real[0]}B", *point, 255) for point in points]
    values += [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return header.encode() + b"".join(values)


def dae(unit):
    return f"""<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="{unit}"/><up_axis>Z_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
<source id="s"><float_array id="a" count="36">{words(np.ravel(POINTS) / unit)}</float_array>
<technique_common><accessor source="#a" count="12" stride="3">
<param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
</accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
<triangles count="20"><input semantic="VERTEX" source="#v" offset="0"/>
<p>{words(np.ravel(TRIANGLES))}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="w"><node id="n"><instance_geometry url="#g"/></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#w"/></scene></COLLADA>"""


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name
