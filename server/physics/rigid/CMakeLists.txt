orrery_library(
  orrery_rigid
  SOURCES warm_start.cc broad_phase.cc constraints.cc coupling.cc edits.cc free_motion.cc islands.cc narrow_phase.cc readout.cc rigid_solver.cc state.cc
          sweeps.cc touching.cc solver/impacts.cc solver/workspace.cc
  ALONE solver/group_solver.cc
  PUBLIC orrery_solver absl::flat_hash_map absl::flat_hash_set
  PRIVATE absl::cleanup absl::str_format)

# With a sanitizer, clang takes over a quarter of an hour on this file if it has to inline all of it.
if(ORRERY_FUZZ OR ORRERY_FIND_RACES)
  set_source_files_properties(solver/group_solver.cc PROPERTIES COMPILE_DEFINITIONS "always_inline=unused;flatten=unused")
endif()
