# Assertions are on wherever tests or sanitizers are. Whatever includes the server's headers needs the same definition.
add_library(orrery_checks INTERFACE)
if(ORRERY_BUILD_TESTS OR ORRERY_SANITIZE OR ORRERY_FIND_RACES)
  target_compile_definitions(orrery_checks INTERFACE ORRERY_CHECKS)
endif()

add_subdirectory(physics)
add_subdirectory(world)
add_subdirectory(telemetry)
add_subdirectory(session)
add_subdirectory(rpc)
add_subdirectory(http)

orrery_library(orrery_machine SOURCES machine.cc)

add_executable(orrery-server flags.cc main.cc)
target_link_libraries(orrery-server PRIVATE orrery_http orrery_machine orrery_health_descriptor orrery_text CLI11::CLI11)
set_target_properties(orrery-server PROPERTIES UNITY_BUILD ${ORRERY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS orrery-server)
