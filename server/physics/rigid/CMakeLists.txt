orrery_library(
  orrery_rigid_direct
  SOURCES free_motion.cc inner_edges.cc mechanisms.cc direct/contact_motion.cc direct/contact_rows.cc direct/contacts.cc
          direct/embedded.cc direct/forest.cc direct/impacts.cc direct/island.cc direct/joint_frame.cc direct/joint_rows.cc
          direct/posing.cc direct/stepper.cc
  PUBLIC orrery_articulation orrery_solver absl::flat_hash_map)

orrery_library(
  orrery_rigid
  SOURCES contact_rules.cc drag.cc properties.cc warm_start.cc broad_phase.cc constraints.cc coupling.cc edits.cc islands.cc narrow_phase.cc readout.cc rigid_solver.cc state.cc
          contact_forces.cc failures.cc ricochets.cc sweeps.cc touching.cc tracks.cc solver/impacts.cc solver/workspace.cc
  ALONE solver/group_solver.cc
  PUBLIC orrery_solver orrery_rigid_direct absl::flat_hash_map absl::flat_hash_set
  PRIVATE absl::cleanup absl::str_format)

orrery_library(
  orrery_robot
  SOURCES robot/derivatives.cc robot/handover.cc robot/kinematics.cc robot/lane_model.cc robot/observer.cc
          robot/robot_model.cc robot/robot_readout.cc robot/robot_solver.cc robot/robot_state.cc robot/sensors.cc
          robot/skeleton.cc
  ALONE robot/lanes/stepper.cc
  PUBLIC orrery_rigid
  PRIVATE absl::cleanup)

# In one unit, the default limit on growth would stop the inlining of even the smallest vector functions.
foreach(library orrery_rigid orrery_rigid_direct orrery_robot)
  target_compile_options(${library} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
endforeach()

# With a sanitizer, clang takes over a quarter of an hour on this file if it has to inline all of it.
if(ORRERY_FUZZ OR ORRERY_FIND_RACES)
  set_source_files_properties(solver/group_solver.cc PROPERTIES COMPILE_DEFINITIONS "always_inline=unused;flatten=unused")
endif()
