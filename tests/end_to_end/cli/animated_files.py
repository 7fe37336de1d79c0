"""Writes small glTF files with animations, skins and morph targets."""

import base64
import json
import struct

import numpy as np
from mesh_files import POINTS, TRIANGLES, save

COMPONENT_TYPES = {"i1": 5120, "u1": 5121, "<i2": 5122, "<u2": 5123, "<u4": 5125, "<f4": 5126}
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def quaternion(axis, degrees):
    half = np.radians(degrees) / 2
    return [*(np.sin(half) * np.array(axis) / np.linalg.norm(axis)), np.cos(half)]


def turned(points, axis, degrees):
    """Rodrigues' formula."""
    points, axis, angle = np.array(points), np.array(axis) / np.linalg.norm(axis), np.radians(degrees)
    along = np.outer(points @ axis, axis)
    return along + np.cos(angle) * (points - along) + np.sin(angle) * np.cross(axis, points)


class Model:
    """One mesh, and an animation "Walk" with no channels yet. Node 0 is the scene's root."""

    def __init__(self, nodes=({"mesh": 0},), points=POINTS, triangles=TRIANGLES):
        self.buffer = b""
        self.nodes = [dict(node) for node in nodes]
        self.animation = {"name": "Walk", "channels": [], "samplers": []}
        self.primitive = {}
        self.document = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": self.nodes,
            "meshes": [{"primitives": [self.primitive]}],
            "animations": [self.animation],
            "accessors": [],
            "bufferViews": [],
        }
        self.primitive["attributes"] = {"POSITION": self.accessor(points)}
        self.primitive["indices"] = self.accessor(np.ravel(triangles), "<u4")

    def view(self, data, **more):
        view = {"buffer": 0, "byteOffset": len(self.buffer), "byteLength": len(data)}
        self.document["bufferViews"].append(view | more)
        self.buffer += data + b"\0" * (-len(data) % 4)
        return len(self.document["bufferViews"]) - 1

    def accessor(self, values, dtype="<f4", **more):
        """A field that is None is left out."""
        rows = np.array(values, dtype).reshape(len(values), -1)
        accessor = {"bufferView": self.view(rows.tobytes()), "componentType": COMPONENT_TYPES[dtype]}
        accessor |= {"count": len(rows), "type": TYPES[rows.shape[1]]} | more
        self.document["accessors"].append({k: v for k, v in accessor.items() if v is not None})
        return len(self.document["accessors"]) - 1

    def animate(self, node, path, times, values, interpolation="LINEAR", **more):
        samplers = self.animation["samplers"]
        output = self.accessor(np.ravel(values) if path == "weights" else values, **more)
        samplers.append({"input": self.accessor(times), "output": output, "interpolation": interpolation})
        target = {"node": node, "path": path}
        self.animation["channels"].append({"sampler": len(samplers) - 1, "target": target})
        return self

    def skin(self, nodes, joints, weights, origins=None, **more):
        """`origins` are those of the joints in the bind pose."""
        skin = {"joints": nodes}
        if origins is not None:
            matrices = [[*np.eye(4)[:3].ravel(), *-np.array(origin), 1] for origin in origins]
            skin["inverseBindMatrices"] = self.accessor(matrices)
        self.document["skins"] = [skin]
        attributes = self.primitive["attributes"]
        for i in range(np.shape(joints)[1] // 4):
            attributes[f"JOINTS_{i}"] = self.accessor(np.array(joints)[:, 4 * i : 4 * i + 4], "u1")
            attributes[f"WEIGHTS_{i}"] = self.accessor(np.array(weights)[:, 4 * i : 4 * i + 4], **more)
        return self

    def morph(self, *targets):
        self.primitive["targets"] = [{"POSITION": self.accessor(target)} for target in targets]
        return self

    def change(self, *path, to):
        parent = self.document
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = to
        return self

    def save(self, name, buffer_file=None):
        buffer = {"byteLength": len(self.buffer)}
        if buffer_file:
            buffer["uri"] = save(f"scenes/{buffer_file}", self.buffer).removeprefix("scenes/")
        elif name.endswith(".gltf"):
            buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        content = json.dumps(self.document | {"buffers": [buffer]}).encode()
        if name.endswith(".glb"):
            content += b" " * (-len(content) % 4)
            chunks = struct.pack("<I4s", len(content), b"JSON") + content
            chunks += struct.pack("<I4s", len(self.buffer), b"BIN") + self.buffer
            content = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        save(f"scenes/{name}", content)
        return name
