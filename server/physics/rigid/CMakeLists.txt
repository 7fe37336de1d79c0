pkg_check_modules(Qhull REQUIRED IMPORTED_TARGET qhull_r)

orrery_library(
  orrery_rigid
  SOURCES box_tree.cc broad_phase.cc coupling.cc edits.cc free_motion.cc islands.cc narrow_phase.cc readout.cc
          rigid_solver.cc state.cc sweeps.cc touching.cc
          shapes/convex.cc shapes/decomposition.cc shapes/distance.cc shapes/gjk.cc shapes/hull.cc shapes/manifold.cc shapes/mesh.cc
          shapes/shape.cc shapes/solid.cc solver/group_solver.cc solver/impacts.cc solver/workspace.cc
  PUBLIC orrery_physics_core absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::statusor
  PRIVATE Eigen3::Eigen PkgConfig::Qhull absl::cleanup absl::str_format)

# Square roots are inlined only if they need not set errno.
target_compile_options(orrery_rigid PRIVATE -fno-math-errno)

# With a sanitizer, clang takes over a quarter of an hour on this file if it has to inline all of it.
if(ORRERY_FUZZ OR ORRERY_FIND_RACES)
  set_source_files_properties(solver/group_solver.cc PROPERTIES COMPILE_DEFINITIONS "always_inline=unused;flatten=unused")
endif()
