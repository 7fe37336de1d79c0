orrery_library(
  orrery_soft
  SOURCES state.cc air.cc body_contacts.cc chain.cc estimate.cc load_substepping.cc make_body.cc make_cloth.cc make_rope.cc model.cc
          pairs.cc schedule.cc soft_solver.cc spin_keeper.cc static_contacts.cc stepper.cc
  ALONE elements.cc motion.cc
  PUBLIC orrery_solver
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings absl::str_format)
target_compile_options(orrery_soft PRIVATE ${UNROLL})
