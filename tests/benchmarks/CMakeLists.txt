find_package(Eigen3 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

if(NOT TARGET orrery_test_support)
  add_subdirectory(../support support)
endif()

# The yardsticks get every advantage that a compiler can give.
foreach(name textbook_flip textbook_mpm textbook_pbf)
  add_executable(${name} baselines/${name}.cc)
  target_compile_options(${name} PRIVATE -O3 -march=native -ffp-contract=fast -w)
  target_link_libraries(${name} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
endforeach()

foreach(peer odeint_lorenz odeint_pendulum cvode_stiff cvode_brusselator)
  add_executable(${peer} baselines/${peer}.cc)
  target_compile_options(${peer} PRIVATE -O3 -march=native -ffp-contract=fast -w)
endforeach()
target_link_libraries(cvode_stiff PRIVATE sundials_cvode sundials_nvecserial)
target_link_libraries(cvode_brusselator PRIVATE sundials_cvode sundials_nvecserial sundials_sunlinsolklu)
target_include_directories(cvode_brusselator SYSTEM PRIVATE ${ORRERY_KLU_INCLUDE_DIR})

add_executable(orrery-bench-liquid liquid.cc)
target_link_libraries(orrery-bench-liquid PRIVATE orrery_client orrery_scene_file orrery_test_support absl::str_format)

add_executable(orrery-bench-transport transport.cc)
target_link_libraries(orrery-bench-transport PRIVATE orrery_client orrery_grpc orrery_scene_file orrery_test_support
                                                     absl::str_format)

add_executable(orrery-bench-projection projection.cc)
target_compile_options(orrery-bench-projection PRIVATE -O3 -march=native $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_compile_definitions(orrery-bench-projection PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(orrery-bench-projection PRIVATE orrery_grid_fluid Eigen3::Eigen absl::str_format)

add_executable(orrery-bench-step step.cc)
target_link_libraries(orrery-bench-step PRIVATE orrery_world orrery_scene_file absl::str_format CLI11::CLI11)

add_executable(orrery-bench-peak peak.cc)
target_include_directories(orrery-bench-peak PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(orrery-bench-peak PRIVATE -O3 -march=native -ffp-contract=fast -Wno-psabi)

add_custom_target(benchmarks)
add_dependencies(benchmarks orrery textbook_flip textbook_mpm textbook_pbf odeint_lorenz odeint_pendulum
                 cvode_stiff cvode_brusselator orrery-bench-liquid
                 orrery-bench-peak orrery-bench-projection orrery-bench-step orrery-bench-transport)

# Peers that are not installed are left out. ./dev bench puts Jolt in this folder.
pkg_check_modules(Bullet QUIET IMPORTED_TARGET bullet)
if(Bullet_FOUND)
  add_executable(bullet_rigid baselines/bullet_rigid.cc)
  target_compile_options(bullet_rigid PRIVATE -w)
  target_link_libraries(bullet_rigid PRIVATE PkgConfig::Bullet)
  add_dependencies(benchmarks bullet_rigid)
endif()
find_package(Jolt CONFIG QUIET PATHS ${PROJECT_SOURCE_DIR}/.cache/tools/jolt-physics)
if(Jolt_FOUND)
  # Its package asks a Release build for the profiler, which a library built for distribution does not have.
  get_target_property(configurations Jolt::Jolt IMPORTED_CONFIGURATIONS)
  foreach(name jolt_cloth jolt_rigid)
    add_executable(${name} baselines/${name}.cc)
    target_compile_options(${name} PRIVATE -w)
    target_link_libraries(${name} PRIVATE Jolt::Jolt)
    if(configurations STREQUAL "DISTRIBUTION")
      target_compile_options(${name} PRIVATE -UJPH_PROFILE_ENABLED -UJPH_DEBUG_RENDERER)
    endif()
    add_dependencies(benchmarks ${name})
  endforeach()
endif()
