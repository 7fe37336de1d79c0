"""Renders the surface of a liquid as water on a tiled floor.

Usage: blender --background --python render_with_blender.py -- SURFACE.ply PICTURE.png
"""

import sys
from pathlib import Path
from typing import Any

import bpy
from mathutils import Vector


def paint(thing: Any, shader: str, **inputs: Any) -> Any:
    material = bpy.data.materials.new(thing.name)
    material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new(shader)
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs[0])
    thing.data.materials.append(material)
    return node


surface, picture = sys.argv[sys.argv.index("--") + 1 :]
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
(bpy.ops.wm.ply_import if bpy.app.version >= (4, 0) else bpy.ops.import_mesh.ply)(filepath=surface)
water = scene.objects[0]
water.data.polygons.foreach_set("use_smooth", [True] * len(water.data.polygons))
paint(water, "ShaderNodeBsdfGlass", IOR=1.33, Color=(0.72, 0.9, 1, 1))
water.visible_shadow = water.visible_diffuse = False  # Light through it would need many more samples.
low, high = Vector(water.bound_box[0]), Vector(water.bound_box[6])
middle, size = (low + high) / 2, (high - low).length

bpy.ops.mesh.primitive_plane_add(size=40 * size, location=(middle.x, middle.y, low.z - 0.001 * size))
floor = paint(bpy.context.object, "ShaderNodeBsdfDiffuse")
tiles = floor.id_data.nodes.new("ShaderNodeTexChecker")
tiles.inputs["Scale"].default_value = 400
tiles.inputs["Color1"].default_value = (0.2, 0.23, 0.28, 1)
tiles.inputs["Color2"].default_value = (0.12, 0.14, 0.18, 1)
floor.id_data.links.new(tiles.outputs[0], floor.inputs["Color"])

bpy.ops.object.light_add(type="SUN", rotation=(0.5, 0.4, 0))
bpy.context.object.data.energy = 1.5
scene.world = bpy.data.worlds.new("sky")
scene.world.color = (0.7, 0.8, 0.95)
back = Vector((0.55, -1.15, 0.62))
bpy.ops.object.camera_add(
    location=Vector((middle.x, middle.y, low.z)) + size * back,
    rotation=back.to_track_quat("Z", "Y").to_euler(),
)
scene.camera = bpy.context.object

scene.render.engine = "CYCLES"
scene.cycles.samples, scene.cycles.use_denoising = 32, False
scene.view_settings.view_transform = "Standard"
scene.render.resolution_x, scene.render.resolution_y = 800, 480
scene.render.filepath = str(Path(picture).resolve())
bpy.ops.render.render(write_still=True)
