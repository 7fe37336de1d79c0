orrery_library(
  orrery_coupling
  SOURCES air_on_grains.cc air_on_sheets.cc field_coupler.cc grains_in_liquid.cc guests.cc particle_mixing.cc sheet_lending.cc
  PUBLIC orrery_solver
  PRIVATE absl::flat_hash_map)
