orrery_library(
  orrery_solver
  SOURCES substep_driver.cc
  PUBLIC orrery_geometry absl::statusor
  PRIVATE absl::str_format)
