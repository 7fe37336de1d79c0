add_subdirectory(physics)
add_subdirectory(world)
add_subdirectory(session)
add_subdirectory(rpc)

add_executable(orrery-server machine.cc main.cc)
target_link_libraries(orrery-server PRIVATE orrery_rpc orrery_health_descriptor orrery_text CLI11::CLI11)
install(TARGETS orrery-server)
