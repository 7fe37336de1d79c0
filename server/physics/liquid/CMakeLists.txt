orrery_library(
  orrery_liquid
  SOURCES state.cc body_contacts.cc crush.cc emission.cc estimate.cc held_bodies.cc islands.cc liquid_solver.cc particles.cc readout.cc substep_size.cc
          narrow_gaps.cc surface_tension.cc tank.cc
  ALONE contacts.cc density_solver.cc motion.cc shear.cc
  PUBLIC orrery_particles
  PRIVATE absl::strings absl::str_format)
add_subdirectory(flip)
