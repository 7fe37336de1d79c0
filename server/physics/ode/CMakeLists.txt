orrery_library(
  orrery_formula
  SOURCES formula/algebra.cc formula/enclosure.cc formula/graph.cc formula/indexing.cc formula/loops.cc formula/names.cc
          formula/parse_arrays.cc formula/parser.cc formula/switches.cc
  ALONE formula/native.cc formula/program.cc
  PUBLIC orrery_math orrery_parallel absl::flat_hash_map
  PRIVATE absl::strings)

orrery_library(
  orrery_integrators
  SOURCES crossings.cc history.cc method.cc step_guards.cc step_history.cc stepper.cc stiffness.cc methods/bdf.cc
          methods/dop853.cc methods/dopri5.cc methods/euler_maruyama.cc methods/explicit_euler.cc methods/implicit_euler.cc
          methods/implicit_midpoint.cc methods/midpoint.cc methods/one_stage.cc methods/position_based.cc methods/radau5.cc
          methods/rk4.cc methods/rodas4.cc methods/runge_kutta.cc methods/splitting.cc methods/sriw1.cc
          methods/symplectic_euler.cc methods/verlet.cc methods/yoshida4.cc
  ALONE rows.cc
  PUBLIC orrery_formula orrery_solver
  PRIVATE Eigen3::Eigen)
set_source_files_properties(rows.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-tree-vectorize") # It unrolls the sums.

orrery_library(
  orrery_ode
  SOURCES constraints.cc contacts.cc equations_solver.cc events.cc formula_system.cc frame_arrays.cc jacobian.cc jumps.cc
          mechanics.cc model_builder.cc sides.cc sparsity.cc tile_layout.cc tile_state.cc tile_worker.cc
          points/body_impacts.cc points/constraints.cc points/estimate.cc points/point_solver.cc points/point_system.cc
          points/rods.cc
  ALONE sliding.cc step_matrix.cc points/forces.cc points/jacobian.cc
  PUBLIC orrery_integrators orrery_linear orrery_particles
  PRIVATE Eigen3::Eigen absl::strings absl::str_format)
