orrery_test(
  linear_test
  SOURCES sparse_poisson_test.cc systems_test.cc wavefront_test.cc
  LIBRARIES orrery_linear Eigen3::Eigen)
