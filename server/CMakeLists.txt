add_subdirectory(physics)
add_subdirectory(world)
add_subdirectory(telemetry)
add_subdirectory(session)
add_subdirectory(rpc)

orrery_library(orrery_machine SOURCES machine.cc)

add_executable(orrery-server flags.cc main.cc)
target_link_libraries(orrery-server PRIVATE orrery_machine orrery_rpc orrery_health_descriptor orrery_text CLI11::CLI11)
install(TARGETS orrery-server)
