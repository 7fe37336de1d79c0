orrery_test(
  mpm_test
  SOURCES accuracy_test.cc materials_test.cc scenes_test.cc
  LIBRARIES orrery_mpm Eigen3::Eigen orrery_world orrery_scene_file orrery_test_support)
