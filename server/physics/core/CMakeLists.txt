find_package(OpenMP REQUIRED COMPONENTS CXX)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET GLOBAL libhwy)

orrery_library(
  orrery_physics_core
  SOURCES executor.cc simd_target.cc
  PUBLIC absl::status absl::function_ref PkgConfig::Highway
  PRIVATE OpenMP::OpenMP_CXX absl::strings)
