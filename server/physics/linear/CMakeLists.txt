find_path(ORRERY_KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(ORRERY_KLU_LIBRARY klu REQUIRED)
find_library(ORRERY_AMD_LIBRARY amd REQUIRED)

orrery_library(
  orrery_linear
  SOURCES assembly_tree.cc frontal_lu.cc laplacian.cc minres.cc sparse_lu.cc sparse_poisson.cc sparse_system.cc
          wavefront.cc
  ALONE front_kernels.cc multigrid.cc
  PUBLIC orrery_math orrery_parallel
  PRIVATE absl::fixed_array absl::flat_hash_map ${ORRERY_KLU_LIBRARY} ${ORRERY_AMD_LIBRARY})
target_include_directories(orrery_linear SYSTEM PRIVATE ${ORRERY_KLU_INCLUDE_DIR})
target_compile_options(orrery_linear PRIVATE ${UNROLL})
