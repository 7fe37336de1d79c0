orrery_library(
  orrery_mpm
  SOURCES body_contacts.cc estimate.cc even_out.cc fill.cc grid.cc material.cc materials/respond.cc mpm_solver.cc particle_state.cc readout.cc rebin.cc
          repack.cc space.cc
          substep_size.cc transfer.cc walls.cc
  PUBLIC orrery_physics_core
  PRIVATE absl::strings absl::str_format)

# The kernels are loops over rows and columns, which -O2 does not unroll.
if(NOT ORRERY_SANITIZE)
  target_compile_options(orrery_mpm PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno)
endif()
