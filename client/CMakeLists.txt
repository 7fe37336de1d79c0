add_subdirectory(assets)
add_subdirectory(cpp)
add_subdirectory(cli)
