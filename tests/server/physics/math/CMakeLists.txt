orrery_test(
  math_test
  SOURCES svd_test.cc
  LIBRARIES orrery_math Eigen3::Eigen)
