orrery_test(
  math_test
  SOURCES elementary_test.cc rotation_test.cc svd_test.cc
  LIBRARIES orrery_math Eigen3::Eigen)
