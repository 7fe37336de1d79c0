orrery_test(
  service_test
  SOURCES calls_test.cc process_test.cc sharing_test.cc
  LIBRARIES orrery_client orrery_grpc orrery_scene_file orrery_test_support
  PROGRAMS orrery-server)

foreach(suite reflection sizes)
  orrery_pytest(service.${suite} ${ORRERY_PYTHON} test_${suite}.py)
endforeach()
