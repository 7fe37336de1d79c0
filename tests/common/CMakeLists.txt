orrery_test(
  common_test
  SOURCES frames_test.cc scene_file_test.cc text_test.cc
  LIBRARIES orrery_frames orrery_scene_file orrery_text)
