orrery_library(
  orrery_soft
  SOURCES air.cc burden.cc chain.cc elements.cc estimate.cc make_body.cc make_cloth.cc make_rope.cc model.cc motion.cc pairs.cc
          partners.cc schedule.cc soft_solver.cc spin_keeper.cc stepper.cc surroundings.cc
  PUBLIC orrery_physics_core
  PRIVATE absl::flat_hash_map absl::flat_hash_set absl::strings)

# The kernels are loops over corners and axes, which -O2 does not unroll.
if(NOT ORRERY_SANITIZE)
  target_compile_options(orrery_soft PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno)
endif()
