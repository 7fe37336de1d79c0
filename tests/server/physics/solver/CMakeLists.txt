orrery_test(
  solver_test
  SOURCES substep_driver_test.cc
  LIBRARIES orrery_solver)
