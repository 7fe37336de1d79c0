orrery_library(
  orrery_liquid
  SOURCES body_contacts.cc
          contacts.cc
          density_solver.cc
          estimate.cc
          islands.cc
          liquid_solver.cc
          motion.cc
          particles.cc
          plumbing.cc
          readout.cc
          shear.cc
          substep_size.cc
          surface_tension.cc
          tank.cc
  PUBLIC orrery_physics_core
  PRIVATE absl::strings absl::str_format)
# Square roots are inlined only if they need not set errno.
target_compile_options(orrery_liquid PRIVATE -fno-math-errno)
