orrery_library(
  orrery_flip
  SOURCES body_links.cc closed_parts.cc collide.cc compression.cc confinement.cc curvature.cc emission.cc faces.cc flip_solver.cc
          free_parts.cc immersed.cc inflows.cc material_readout.cc mixture.cc nearby_bodies.cc particles.cc projection.cc room.cc state.cc stokes.cc
          sheet_coupling.cc sheet_faces.cc sheet_sides.cc surface.cc tension.cc thin_walls.cc to_grid.cc two_sides.cc viscous_stencils.cc voids.cc
  ALONE to_particles.cc
  PUBLIC orrery_liquid orrery_linear
  PRIVATE absl::flat_hash_map absl::strings)
target_compile_options(orrery_flip PRIVATE ${UNROLL})
