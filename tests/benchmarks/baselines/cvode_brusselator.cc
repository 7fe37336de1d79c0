// The Brusselator on a periodic square under SUNDIALS CVODE: BDF, with KLU and the exact sparse Jacobian.
// Usage: cvode_brusselator SIDE DURATION TOLERANCE. Prints seconds, steps, and then u at the end.
#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

static int side;

static std::array<int, 4> Neighbors(int j, int k) {
  const auto before = [](int i) { return i > 0 ? i - 1 : side - 1; };
  const auto after = [](int i) { return i + 1 < side ? i + 1 : 0; };
  return {before(j) * side + k, after(j) * side + k, j * side + before(k), j * side + after(k)};
}

static int Rate(double /*t*/, N_Vector state, N_Vector rate, void* /*data*/) {
  const double *u = NV_DATA_S(state), *v = u + side * side, diffusion = 0.1 * side * side;
  for (int j = 0, i = 0; j < side; ++j) {
    for (int k = 0; k < side; ++k, ++i) {
      const auto [a, b, c, d] = Neighbors(j, k);
      const double reaction = u[i] * u[i] * v[i];
      NV_Ith_S(rate, i) = 1 + reaction - 4.4 * u[i] + diffusion * (u[a] + u[b] + u[c] + u[d] - 4 * u[i]);
      NV_Ith_S(rate, side * side + i) =
          3.4 * u[i] - reaction + diffusion * (v[a] + v[b] + v[c] + v[d] - 4 * v[i]);
    }
  }
  return 0;
}

static int Jacobian(double /*t*/, N_Vector state, N_Vector, SUNMatrix matrix, void*, N_Vector, N_Vector,
                    N_Vector) {
  const int cells = side * side;
  const double diffusion = 0.1 * cells;
  for (int column = 0; column < 2 * cells; ++column) {
    const int i = column % cells, first = column - i;
    const double u = NV_Ith_S(state, i), v = NV_Ith_S(state, cells + i);
    std::array<std::pair<int, double>, 6> entries = {
        {{i, first == 0 ? 2 * u * v - 4.4 - 4 * diffusion : u * u},
         {cells + i, first == 0 ? 3.4 - 2 * u * v : -u * u - 4 * diffusion}}};
    for (int n = 0; n < 4; ++n) entries[2 + n] = {first + Neighbors(i / side, i % side)[n], diffusion};
    std::sort(entries.begin(), entries.end());
    SM_INDEXPTRS_S(matrix)[column] = 6 * column;
    for (int n = 0; n < 6; ++n) {
      SM_INDEXVALS_S(matrix)[6 * column + n] = entries[n].first;
      SM_DATA_S(matrix)[6 * column + n] = entries[n].second;
    }
  }
  SM_INDEXPTRS_S(matrix)[2 * cells] = 12 * cells;
  return 0;
}

int main(int /*argc*/, char** argv) {
  side = std::atoi(argv[1]);
  const int cells = side * side;
  SUNContext context;
  SUNContext_Create(nullptr, &context);
  N_Vector state = N_VNew_Serial(2 * cells, context);
  for (int i = 0; i < cells; ++i) {
    const double x = 1.0 * (i / side) / side, y = 1.0 * (i % side) / side;
    NV_Ith_S(state, i) = 22 * y * std::pow(1 - y, 1.5);
    NV_Ith_S(state, cells + i) = 27 * x * std::pow(1 - x, 1.5);
  }
  void* solver = CVodeCreate(CV_BDF, context);
  CVodeInit(solver, Rate, 0, state);
  CVodeSStolerances(solver, std::atof(argv[3]), std::atof(argv[3]));
  SUNMatrix matrix = SUNSparseMatrix(2 * cells, 2 * cells, 12 * cells, CSC_MAT, context);
  SUNLinearSolver klu = SUNLinSol_KLU(state, matrix, context);
  SUNLinSol_KLUSetOrdering(klu, 0);  // AMD, which suits this matrix better than the default does.
  CVodeSetLinearSolver(solver, klu, matrix);
  CVodeSetJacFn(solver, Jacobian);
  CVodeSetMaxNumSteps(solver, 10'000'000);

  const auto start = std::chrono::steady_clock::now();
  double t = 0;
  if (CVode(solver, std::atof(argv[2]), state, &t, CV_NORMAL) < 0) return 1;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  long steps = 0;
  CVodeGetNumSteps(solver, &steps);
  std::printf("%.9f %ld", seconds, steps);
  for (int i = 0; i < cells; ++i) std::printf(" %.17g", NV_Ith_S(state, i));
  std::printf("\n");
}
