orrery_library(
  orrery_probes
  SOURCES grid_probes.cc linear_fit.cc particle_probes.cc probes.cc wave_gauge.cc
  PUBLIC orrery_solver)
