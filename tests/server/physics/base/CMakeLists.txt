orrery_test(
  base_test
  SOURCES base_test.cc
  LIBRARIES orrery_base)
