pkg_check_modules(Highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)
pkg_check_modules(Sleef REQUIRED IMPORTED_TARGET GLOBAL sleef)

orrery_library(
  orrery_math
  SOURCES simd_target.cc
  ALONE elementary.cc
  PUBLIC orrery_base PkgConfig::Highway
  PRIVATE absl::strings PkgConfig::Sleef)

# The targets that kernels are compiled for are listed, so that a newer Highway adds none. Kernels keep vectors in
# structs, which rules out SVE and RVV. The search for races and bad inputs needs fewer targets.
set(targets "HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR")
if(NOT ORRERY_FUZZ AND NOT ORRERY_FIND_RACES)
  string(APPEND targets "|HWY_SSE4|HWY_AVX3")
endif()
target_compile_definitions(orrery_math PUBLIC "HWY_DISABLED_TARGETS=(~(${targets}))")

# Highway's NEON target includes AES. g++ makes a struct's implicit constructors for the baseline, and cannot inline a
# vector's into them unless that has AES too. It never emits those instructions unasked.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(orrery_math PUBLIC -march=armv8-a+crypto)
endif()
