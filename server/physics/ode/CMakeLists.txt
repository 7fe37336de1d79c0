find_package(Eigen3 CONFIG REQUIRED GLOBAL)

orrery_library(
  orrery_ode
  SOURCES contacts.cc crossings.cc equations_solver.cc formula_system.cc method.cc model.cc rows.cc stepper.cc
          tile_worker.cc
          formula/algebra.cc formula/graph.cc formula/native.cc formula/parser.cc formula/program.cc
          methods/dop853.cc methods/dopri5.cc methods/explicit_euler.cc methods/implicit_euler.cc
          methods/implicit_midpoint.cc methods/midpoint.cc methods/one_stage.cc methods/position_based.cc
          methods/radau5.cc methods/rk4.cc methods/runge_kutta.cc methods/splitting.cc methods/symplectic_euler.cc
          methods/verlet.cc methods/yoshida4.cc
          points/constraints.cc points/estimate.cc points/forces.cc points/jacobian.cc points/point_solver.cc
          points/point_system.cc points/rods.cc
  PUBLIC orrery_physics_core absl::flat_hash_map
  PRIVATE Eigen3::Eigen absl::strings absl::str_format)

# Eigen's own threads would escape the scheduler, and its choice of blocks by the size of the cache would change the bits.
target_compile_definitions(orrery_ode PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_NO_CPUID)
set_source_files_properties(rows.cc PROPERTIES COMPILE_OPTIONS -O3) # It unrolls the sums.
