add_subdirectory(core)
add_subdirectory(liquid)
add_subdirectory(ode)
add_subdirectory(rigid)
