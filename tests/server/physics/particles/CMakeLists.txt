orrery_test(
  particles_test
  SOURCES lattice_test.cc neighbor_lists_test.cc
  LIBRARIES orrery_particles)
