orrery_test(
  parallel_test
  SOURCES executor_test.cc structures_test.cc
  LIBRARIES orrery_parallel)
