orrery_library(
  orrery_solver
  SOURCES archive.cc substep_driver.cc
  PUBLIC orrery_geometry absl::statusor
  PRIVATE absl::str_format)
