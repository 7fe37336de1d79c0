orrery_library(
  orrery_linear
  SOURCES laplacian.cc minres.cc sparse_poisson.cc wavefront.cc
  ALONE multigrid.cc
  PUBLIC orrery_math orrery_parallel
  PRIVATE absl::fixed_array absl::flat_hash_map)
target_compile_options(orrery_linear PRIVATE ${UNROLL})
