orrery_library(
  orrery_grid_fluid
  SOURCES anchors.cc field_forces.cc field_state.cc boundary.cc estimate.cc flow.cc footprints.cc grid_solver.cc obstacles.cc pools.cc readout.cc sources.cc space.cc
          substep_size.cc tracers.cc viscosity.cc
  ALONE confinement.cc momentum.cc projection.cc transport.cc
  PUBLIC orrery_linear orrery_solver
  PRIVATE absl::fixed_array absl::flat_hash_map absl::strings absl::str_format)
target_compile_options(orrery_grid_fluid PRIVATE ${UNROLL})
