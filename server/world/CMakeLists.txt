orrery_library(
  orrery_world
  SOURCES frames.cc held_commands.cc model.cc solver_control.cc world.cc world_state.cc bodies/body_registry.cc bodies/catalog.cc
          bodies/control.cc bodies/load_bodies.cc bodies/load_joint.cc bodies/load_mass.cc bodies/load_path.cc
          bodies/load_shape.cc bodies/load_visual.cc bodies/parallel_meshes.cc
          bodies/load_articulations.cc bodies/load_contact_rules.cc bodies/load_couplings.cc bodies/load_sensors.cc
          bodies/robot_commands.cc bodies/rays.cc bodies/starting_bodies.cc coupling/exchange.cc coupling/interactions.cc
          coupling/parties.cc coupling/registry.cc bodies/load_keyframes.cc load/load_force_fields.cc load/occupied.cc
          load/formula_reader.cc load/load_emitters.cc load/load_grid_fluid.cc
          load/equations/delays.cc load/equations/load_equations.cc load/equations/load_events.cc
          load/equations/load_mechanics.cc load/equations/system_loader.cc load/equations/system_names.cc
          load/load_integrator.cc load/load_liquids.cc load/load_mesh.cc load/load_mpm.cc load/tank_plan.cc load/load_point_masses.cc
          load/load_probes.cc load/load_region.cc load/load_soft.cc load/load_velocity_field.cc
          load/liquid_resolution.cc load/particle_groups.cc load/scene_check.cc load/scene_plan.cc
          snapshot/archives.cc snapshot/format1/bodies.cc snapshot/format1/convert.cc snapshot/format1/emitters.cc
          snapshot/format1/equations.cc snapshot/format1/grid_fluid.cc snapshot/format1/liquids.cc snapshot/format1/mpm.cc
          snapshot/format1/soft.cc snapshot/snapshot.cc
  ALONE frame_memory.cc
  PUBLIC orrery_coupling orrery_frames orrery_ode orrery_particles orrery_snapshot absl::flat_hash_map
  PRIVATE orrery_grid_fluid orrery_flip orrery_mpm orrery_probes orrery_robot orrery_soft orrery_text absl::cleanup absl::str_format
          PkgConfig::XxHash)

# Only C++23 lets a string grow without one thread clearing it. The file does without where that is missing.
if("cxx_std_23" IN_LIST CMAKE_CXX_COMPILE_FEATURES)
  set_source_files_properties(frame_memory.cc PROPERTIES COMPILE_OPTIONS -std=c++2b) # as clang-tidy 14 spells it
endif()
