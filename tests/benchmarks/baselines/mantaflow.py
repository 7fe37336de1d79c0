"""Bakes a scene's dam break with Blender's Mantaflow, at the cells of `method: flip`, and prints JSON.

Usage: blender --background --factory-startup --threads 1 --python mantaflow.py -- SCENE_JSON CACHE_FOLDER
"""

import json
import sys
import time

import bpy
from mathutils import Vector


def add_box(low, high, fluid_type):
    bpy.ops.mesh.primitive_cube_add(size=1, location=(low + high) / 2, scale=high - low)
    box = bpy.context.object
    modifier = box.modifiers.new("Fluid", "FLUID")
    modifier.fluid_type = fluid_type
    return box, modifier


def bake(scene, cache):
    liquid = scene["liquids"][0]
    cell = 2 * liquid["spacing"]
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.delete()
    bpy.context.scene.render.fps = round(1 / scene["dt"])

    fill = liquid["fill"][0]["box"]
    flow = add_box(Vector(fill["min"]), Vector(fill["max"]), "FLOW")[1].flow_settings
    flow.flow_type = "LIQUID"
    flow.flow_behavior = "GEOMETRY"
    flow.surface_distance = 0

    # Mantaflow's walls take up the outermost layer of cells.
    wall = Vector((cell, cell, cell))
    low, high = Vector(scene["domain"]["min"]) - wall, Vector(scene["domain"]["max"]) + wall
    box, modifier = add_box(low, high, "DOMAIN")
    domain = modifier.domain_settings
    domain.domain_type = "LIQUID"
    domain.resolution_max = round(max(high - low) / cell)
    domain.use_mesh = False
    domain.cache_type = "ALL"
    domain.cache_data_format = "UNI"
    domain.cache_directory = cache
    # Its first frame is the start.
    domain.cache_frame_end = bpy.context.scene.frame_end = scene["steps"] + 1

    start = time.perf_counter()
    bpy.ops.fluid.bake_all()
    seconds = time.perf_counter() - start

    bpy.context.scene.frame_set(domain.cache_frame_end)
    baked = box.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return {
        "seconds": seconds,
        "cells": [count - 2 for count in baked.modifiers["Fluid"].domain_settings.domain_resolution],
        "particles": len(baked.particle_systems[0].particles),
    }


print("RESULT", json.dumps(bake(json.loads(sys.argv[-2]), sys.argv[-1])), flush=True)
