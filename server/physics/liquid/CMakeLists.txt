orrery_library(
  orrery_liquid
  SOURCES contacts.cc
          density_solver.cc
          estimate.cc
          islands.cc
          liquid_solver.cc
          motion.cc
          particles.cc
          readout.cc
          shear.cc
          substep_size.cc
          surface_tension.cc
          tank.cc
  PUBLIC orrery_physics_core
  PRIVATE absl::strings absl::str_format)
