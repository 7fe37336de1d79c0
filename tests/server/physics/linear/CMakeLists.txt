orrery_test(
  linear_test
  SOURCES wavefront_test.cc
  LIBRARIES orrery_linear)
