orrery_library(
  orrery_base
  SOURCES check.cc failure.cc memory_meter.cc
  PUBLIC orrery_checks absl::status absl::function_ref
  PRIVATE absl::cord absl::strings)
