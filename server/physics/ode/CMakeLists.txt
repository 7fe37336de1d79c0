orrery_library(
  orrery_ode
  SOURCES tile_state.cc contacts.cc crossings.cc equations_solver.cc formula_system.cc method.cc model.cc stepper.cc tile_worker.cc
          formula/algebra.cc formula/graph.cc formula/parser.cc methods/dop853.cc methods/dopri5.cc methods/explicit_euler.cc
          methods/implicit_euler.cc methods/implicit_midpoint.cc methods/midpoint.cc methods/one_stage.cc
          methods/position_based.cc methods/radau5.cc methods/rk4.cc methods/runge_kutta.cc methods/splitting.cc
          methods/symplectic_euler.cc methods/verlet.cc methods/yoshida4.cc points/constraints.cc points/estimate.cc
          points/body_impacts.cc points/jacobian.cc points/point_solver.cc points/point_system.cc points/rods.cc
  ALONE rows.cc formula/native.cc formula/program.cc points/forces.cc
  PUBLIC orrery_linear orrery_particles absl::flat_hash_map
  PRIVATE Eigen3::Eigen absl::strings absl::str_format)
set_source_files_properties(rows.cc PROPERTIES COMPILE_OPTIONS -O3) # It unrolls the sums.
