find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)

orrery_library(
  orrery_physics_core
  SOURCES cell_sort.cc coarse_mesh.cc crew.cc executor.cc failure.cc lattice.cc memory_meter.cc mesh_queries.cc mesh_repair.cc
          neighbor_lists.cc region.cc scenery.cc simd_target.cc skin.cc traffic.cc tree.cc triangle_mesh.cc triangle_packs.cc
          yield.cc
  PUBLIC absl::status absl::function_ref absl::inlined_vector PkgConfig::Highway
  PRIVATE OpenMP::OpenMP_CXX absl::cleanup absl::cord absl::fixed_array absl::flat_hash_map absl::flat_hash_set absl::strings)

# Square roots are inlined only if they need not set errno.
target_compile_options(orrery_physics_core PRIVATE -fno-math-errno)

# Kernels keep vectors in structs, which rules out targets whose vectors have no fixed size. SSSE3 would only add
# build time, and so would the others in the search for races and bad inputs.
set(disabled "HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(ORRERY_FUZZ OR ORRERY_FIND_RACES)
  string(APPEND disabled "|HWY_SSE4|HWY_AVX3|HWY_AVX3_DL")
endif()
target_compile_definitions(orrery_physics_core PUBLIC "HWY_DISABLED_TARGETS=(${disabled})")
