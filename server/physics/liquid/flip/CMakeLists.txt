orrery_library(
  orrery_flip
  SOURCES collide.cc faces.cc flip_solver.cc particles.cc projection.cc room.cc state.cc surface.cc nearby_bodies.cc to_grid.cc
  ALONE to_particles.cc
  PUBLIC orrery_liquid orrery_linear
  PRIVATE absl::strings)
target_compile_options(orrery_flip PRIVATE ${UNROLL})
