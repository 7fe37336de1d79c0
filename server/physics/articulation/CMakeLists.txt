orrery_library(
  orrery_articulation
  SOURCES constraint_solver.cc elimination_order.cc sparse_factor.cc tree.cc
  ALONE flow.cc
  PUBLIC orrery_math orrery_parallel absl::inlined_vector)
target_compile_options(orrery_articulation PRIVATE ${UNROLL})
