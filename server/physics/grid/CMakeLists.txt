orrery_library(
  orrery_grid_fluid
  SOURCES boundary.cc confinement.cc estimate.cc flow.cc footprints.cc grid_solver.cc laplacian.cc momentum.cc multigrid.cc
          obstacles.cc pools.cc projection.cc readout.cc sources.cc space.cc substep_size.cc tracers.cc transport.cc
          viscosity.cc wavefront.cc
  PUBLIC orrery_physics_core
  PRIVATE absl::fixed_array absl::flat_hash_map absl::strings absl::str_format)

# The kernels have loops over axes and over pairs of cells, which -O2 neither unrolls nor vectorises.
if(NOT ORRERY_SANITIZE)
  target_compile_options(orrery_grid_fluid PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno)
endif()
