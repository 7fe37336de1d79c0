orrery_test(
  particles_test
  SOURCES cell_sort_test.cc emitters_and_sinks_test.cc lattice_test.cc neighbor_lists_test.cc sparse_blocks_test.cc
  LIBRARIES orrery_particles)
