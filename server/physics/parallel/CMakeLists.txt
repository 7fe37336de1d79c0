find_package(OpenMP REQUIRED COMPONENTS CXX)

orrery_library(
  orrery_parallel
  SOURCES executor.cc worker_pool.cc yield.cc
  PUBLIC orrery_base
  PRIVATE OpenMP::OpenMP_CXX absl::cleanup absl::fixed_array absl::flat_hash_map absl::flat_hash_set)
