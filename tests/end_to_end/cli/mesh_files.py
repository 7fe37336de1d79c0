"""Writes meshes as tools do."""

import base64
import json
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


def gltf_buffer(points=POINTS, triangles=TRIANGLES):
    """Y is up, as the format says."""
    turned = [(x, z, -y) for x, y, z in points]
    return np.array(turned, "<f4").tobytes() + np.array(triangles, "<u2").tobytes()


def gltf(uri=None, nodes=({"mesh": 0},), buffer=None, **more):
    """With no `uri`, the buffer is inside. An empty one leaves it to a GLB container."""
    buffer = buffer or gltf_buffer()
    if uri is None:
        uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    split = 12 * len(POINTS)
    points = {"bufferView": 0, "componentType": 5126, "count": len(POINTS), "type": "VEC3"}
    corners = {"bufferView": 1, "componentType": 5123, "count": 3 * len(TRIANGLES), "type": "SCALAR"}
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [points, corners],
        "bufferViews": [
            {"buffer": 0, "byteLength": split},
            {"buffer": 0, "byteOffset": split, "byteLength": len(buffer) - split},
        ],
        "buffers": [{"byteLength": len(buffer)} | ({"uri": uri} if uri else {})],
    }
    return json.dumps(document | more, indent=1)


def glb():
    text, buffer = gltf("").encode(), gltf_buffer()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN") + buffer
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name
