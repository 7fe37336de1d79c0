orrery_library(
  orrery_particles
  SOURCES cell_sort.cc collider_set.cc emitters_and_sinks.cc lattice.cc sheet_tree.cc sparse_blocks.cc
  ALONE neighbor_lists.cc
  PUBLIC orrery_solver
  PRIVATE absl::flat_hash_map absl::strings)
target_compile_options(orrery_particles PRIVATE -fopenmp-simd)
