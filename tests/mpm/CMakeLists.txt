orrery_test(
  mpm_test
  SOURCES accuracy_test.cc materials_test.cc scenes_test.cc svd_test.cc
  LIBRARIES orrery_world orrery_mpm orrery_scene_file Eigen3::Eigen)
