orrery_library(
  orrery_solver
  SOURCES archive.cc body_islands.cc boundaries.cc shown_bodies.cc substep_driver.cc track.cc
  ALONE linkage.cc
  PUBLIC orrery_geometry orrery_linear absl::statusor
  PRIVATE Eigen3::Eigen absl::str_format)
