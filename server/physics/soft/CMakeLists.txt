orrery_library(
  orrery_soft
  SOURCES state.cc air.cc body_contacts.cc boundary.cc chain.cc estimate.cc guests.cc load_substepping.cc make_body.cc
          make_cloth.cc make_rope.cc model.cc pair_solver.cc pairs.cc point_loads.cc schedule.cc soft_solver.cc spin_keeper.cc
          static_contacts.cc stepper.cc tears.cc
  ALONE elements.cc motion.cc
  PUBLIC orrery_particles
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings absl::str_format)
target_compile_options(orrery_soft PRIVATE ${UNROLL})
