// Robertson's or Van der Pol's problem under SUNDIALS CVODE: BDF, with a dense solver and exact Jacobians.
// Usage: cvode_stiff SIZE DURATION RTOL ATOL, where a size of 3 is Robertson's. Prints seconds, steps,
// evaluations, and the state at the end.
#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

static int Rate(double /*t*/, N_Vector state, N_Vector rate, void* /*data*/) {
  const double* s = NV_DATA_S(state);
  double* r = NV_DATA_S(rate);
  if (NV_LENGTH_S(state) == 3) {
    r[0] = -0.04 * s[0] + 1e4 * s[1] * s[2];
    r[2] = 3e7 * s[1] * s[1];
    r[1] = -r[0] - r[2];
  } else {
    r[0] = s[1];
    r[1] = 1000 * (1 - s[0] * s[0]) * s[1] - s[0];
  }
  return 0;
}

static int Jacobian(double /*t*/, N_Vector state, N_Vector, SUNMatrix matrix, void*, N_Vector, N_Vector,
                    N_Vector) {
  const double* s = NV_DATA_S(state);
  if (NV_LENGTH_S(state) == 3) {
    const double columns[] = {-0.04,      0.04,       0,           1e4 * s[2], -1e4 * s[2] - 6e7 * s[1],
                              6e7 * s[1], 1e4 * s[1], -1e4 * s[1], 0};
    std::copy_n(columns, 9, SM_DATA_D(matrix));
  } else {
    const double columns[] = {0, -2000 * s[0] * s[1] - 1, 1, 1000 * (1 - s[0] * s[0])};
    std::copy_n(columns, 4, SM_DATA_D(matrix));
  }
  return 0;
}

int main(int /*argc*/, char** argv) {
  const int size = std::atoi(argv[1]);
  SUNContext context;
  SUNContext_Create(nullptr, &context);
  N_Vector state = N_VNew_Serial(size, context);
  N_VConst(0, state);
  NV_Ith_S(state, 0) = size == 3 ? 1 : 2;
  void* solver = CVodeCreate(CV_BDF, context);
  CVodeInit(solver, Rate, 0, state);
  CVodeSStolerances(solver, std::atof(argv[3]), std::atof(argv[4]));
  SUNMatrix matrix = SUNDenseMatrix(size, size, context);
  CVodeSetLinearSolver(solver, SUNLinSol_Dense(state, matrix, context), matrix);
  CVodeSetJacFn(solver, Jacobian);
  CVodeSetMaxNumSteps(solver, 10'000'000);

  const auto start = std::chrono::steady_clock::now();
  double t = 0;
  if (CVode(solver, std::atof(argv[2]), state, &t, CV_NORMAL) < 0) return 1;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  long steps = 0, evaluations = 0;
  CVodeGetNumSteps(solver, &steps);
  CVodeGetNumRhsEvals(solver, &evaluations);
  std::printf("%.9f %ld %ld", seconds, steps, evaluations);
  for (int i = 0; i < size; ++i) std::printf(" %.17g", NV_Ith_S(state, i));
  std::printf("\n");
}
