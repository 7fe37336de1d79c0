add_subdirectory(physics)
add_subdirectory(world)
add_subdirectory(telemetry)
add_subdirectory(session)
add_subdirectory(rpc)
add_subdirectory(http)

orrery_library(orrery_machine SOURCES machine.cc)

add_executable(orrery-server flags.cc main.cc)
target_link_libraries(orrery-server PRIVATE orrery_http orrery_machine orrery_health_descriptor orrery_text CLI11::CLI11)
install(TARGETS orrery-server)
