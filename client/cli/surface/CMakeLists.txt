orrery_library(
  orrery_surface
  SOURCES field.cc march.cc surface.cc
  PUBLIC orrery_frames
  PRIVATE absl::flat_hash_map)
