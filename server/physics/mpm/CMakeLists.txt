orrery_library(
  orrery_mpm
  SOURCES body_contacts.cc emission.cc estimate.cc even_out.cc fill.cc material.cc mpm_solver.cc state.cc readout.cc
          rebin.cc space.cc substep_size.cc walls.cc
  ALONE grid.cc transfer.cc materials/respond.cc
  PUBLIC orrery_particles
  PRIVATE absl::strings absl::str_format)
target_compile_options(orrery_mpm PRIVATE ${UNROLL})
