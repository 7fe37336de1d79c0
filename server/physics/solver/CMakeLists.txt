orrery_library(
  orrery_solver
  SOURCES archive.cc substep_driver.cc track.cc
  ALONE boundaries.cc
  PUBLIC orrery_geometry absl::statusor
  PRIVATE Eigen3::Eigen absl::str_format)
