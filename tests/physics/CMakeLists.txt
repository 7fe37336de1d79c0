orrery_library(orrery_liquid_experiments SOURCES liquid/experiments.cc liquid/test_tank.cc PUBLIC orrery_liquid)

orrery_test(
  physics_test
  SOURCES core/executor_test.cc core/lattice_test.cc core/neighbor_lists_test.cc liquid/accuracy_test.cc
          liquid/laws_test.cc
  LIBRARIES orrery_liquid_experiments)
