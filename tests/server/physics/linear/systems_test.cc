// Multigrid and the sparse direct solver, on systems that are made from their solutions.
#include <Eigen/Core>
#include <complex>

#include "server/physics/linear/multigrid.h"
#include "server/physics/linear/sparse_system.h"
#include "tests/support/draws.h"
#include "tests/support/every_target.h"

namespace orrery::test {
namespace {

using linear::LaplacianDef;

enum class Ends { kZero, kClosed, kPeriodic, kZeroAtOneEnd };

LaplacianDef GridOf(const Index3& n, Ends ends, const Vec3& tie = {1, 1, 1}) {
  LaplacianDef def{n, tie};
  for (int axis = 0; axis < 3; ++axis) {
    def.is_periodic[axis] = ends == Ends::kPeriodic;
    if (ends == Ends::kZero && n[axis] > 1) def.reach[axis] = {0.5f, 0.5f};
  }
  if (ends == Ends::kZeroAtOneEnd) def.reach[0][1] = 0.5f;
  return def;
}

struct Solved {
  int cycles;
  double error;  // The largest in any cell. The solution is of size 1.
  std::vector<float> solution;
};

// The solution has a smooth part and a rough one. The right side comes from a plain seven-point stencil.
Solved SolveManufactured(const LaplacianDef& def, float mass, int threads = 1) {
  const Index3& n = def.n;
  const auto row = static_cast<ptrdiff_t>(Padded(n[0]) + 2 * kMaxLanes), plane = row * (n[1] + 2);
  const auto at = [&](const Index3& cell) {
    return kMaxLanes + cell[0] + row * (cell[1] + 1) + plane * (cell[2] + 1);
  };
  std::vector<Index3> cells;
  for (int i = 0; i < n[0] * n[1] * n[2]; ++i) cells.push_back({i % n[0], i / n[0] % n[1], i / n[0] / n[1]});

  const size_t size = plane * (n[2] + 2);
  std::vector<double> exact(size);
  Draws draws(size);
  for (const Index3& cell : cells) {
    const double phase = 3.0 * cell[0] / n[0] + 5.0 * cell[1] / n[1] + 4.0 * cell[2] / n[2];
    exact[at(cell)] = std::sin(phase) + draws.Uniform(-0.1, 0.1);
  }
  std::vector<float> right(size), solution(size), first_scratch(size), second_scratch(size);
  double largest = 0;
  for (const Index3& cell : cells) {
    const double own = exact[at(cell)];
    double sum = mass * own;
    for (int way = 0; way < 6; ++way) {
      const int axis = way / 2, side = way % 2;
      Index3 next = cell;
      next[axis] += 2 * side - 1;
      if (def.is_periodic[axis]) next[axis] = (next[axis] + n[axis]) % n[axis];
      if (next[axis] >= 0 && next[axis] < n[axis]) {
        sum += def.tie[axis] * (own - exact[at(next)]);
      } else if (def.reach[axis][side] > 0) {
        sum += def.tie[axis] * own / def.reach[axis][side];
      }
    }
    right[at(cell)] = static_cast<float>(sum);
    largest = std::max(largest, std::abs(sum));
  }

  FixedCores cores(threads);
  Executor executor(cores);
  const linear::Laplacian laplacian(
      def, {[](int, int) { return false; }, [](int, int, const linear::RowTies&) {}}, executor);
  const size_t first = at({0, 0, 0});
  const int cycles = linear::Multigrid({1, n[1] == 1 ? 0 : row, plane})
                         .Solve({laplacian,
                                 mass,
                                 &solution[first],
                                 &right[first],
                                 {&first_scratch[first], &second_scratch[first]},
                                 1e-6 * largest},
                                executor);

  // Where nothing ties the values to 0, they are known only up to a constant.
  const bool is_singular = mass == 0 && def.reach[0][1] == 0;
  const double shift = is_singular ? solution[first] - exact[first] : 0;
  Solved solved{cycles, 0, {}};
  for (const Index3& cell : cells) {
    solved.solution.push_back(solution[at(cell)]);
    const double error = std::abs(solution[at(cell)] - shift - exact[at(cell)]);
    if (!(error <= solved.error)) solved.error = std::isnan(error) ? HUGE_VAL : error;
  }
  return solved;
}

using MultigridTargets = OnEveryTarget;
INSTANTIATE_TEST_SUITE_P(Simd, MultigridTargets, EveryTarget());

TEST_P(MultigridTargets, FindsAManufacturedSolutionOnAnyGridWithAnyEnds) {
  for (int seed = 0; seed < 48; ++seed) {
    Draws draws(seed);
    const auto side = [&] { return 2 + static_cast<int>(draws.Below(30)); };
    const Index3 n = {side(), seed % 3 == 0 ? 1 : side(), side()};
    const float mass = seed < 32 ? 0 : static_cast<float>(draws.Uniform(0.01, 10));
    const Solved solved =
        SolveManufactured(GridOf(n, static_cast<Ends>(seed % 4), draws.Point(0.3, 3)), mass);
    EXPECT_LT(solved.error, 2e-4) << seed;
    EXPECT_LE(solved.cycles, 15) << seed;
  }
}

TEST(Multigrid, ItsCyclesDoNotGrowWithTheGrid) {
  for (const Ends ends : {Ends::kZero, Ends::kClosed, Ends::kPeriodic, Ends::kZeroAtOneEnd}) {
    for (const auto& [small, large] :
         {std::pair<Index3, Index3>{{16, 16, 16}, {64, 64, 64}}, {{32, 1, 32}, {512, 1, 512}}}) {
      const Solved coarse = SolveManufactured(GridOf(small, ends), 0),
                   fine = SolveManufactured(GridOf(large, ends), 0);
      EXPECT_LE(fine.cycles, coarse.cycles + 1) << static_cast<int>(ends) << " " << large[0];
      EXPECT_LT(fine.error, 1e-3) << static_cast<int>(ends) << " " << large[0];
    }
  }
}

TEST(Multigrid, HasTheSameBitsOnAnyNumberOfThreads) {
  const LaplacianDef def = GridOf({50, 70, 45}, Ends::kZeroAtOneEnd);
  EXPECT_TRUE(SolveManufactured(def, 0, 1).solution == SolveManufactured(def, 0, 3).solution);
}

// Each matrix has the same pattern, with repeated entries, and new values that are not symmetric.
template <typename Scalar>
void ExpectManufacturedSolutions(Scalar shift) {
  using Vector = Eigen::VectorX<Scalar>;
  for (const int size : {1, 2, 7, 60, 400}) {
    const auto system = std::make_unique<linear::SparseSystem<Scalar>>(false);
    Draws values(size);
    for (int matrix = 0; matrix < 3; ++matrix) {
      Vector exact(size), right = Vector::Zero(size);
      for (Scalar& value : exact) value = values.Uniform(-1, 1);
      const auto add = [&](int row, int column, Scalar value) {
        system->Add(row, column, value);
        right[row] += value * exact[column];
      };
      system->Clear(shift);
      for (int i = 0; i < size; ++i) add(i, i, shift);
      Draws pattern(1);
      for (int link = 0; link < 2 * size; ++link) {
        const int a = static_cast<int>(pattern.Below(size)), b = static_cast<int>(pattern.Below(size));
        for (const auto& [row, column] : {std::pair{a, b}, {b, a}}) {
          add(row, row, 1);
          add(row, column, values.Uniform(-1, 1));
        }
      }
      system->Factor(size);
      system->Solve(right.data());
      EXPECT_LT((right - exact).norm(), 1e-12) << size << " " << matrix;
      EXPECT_EQ(system->shift(), shift);
    }
  }
}

TEST(SparseSystem, SolvesEachNewRealMatrixOfItsPattern) { ExpectManufacturedSolutions(0.5); }

TEST(SparseSystem, SolvesEachNewComplexMatrixOfItsPattern) {
  ExpectManufacturedSolutions(std::complex(0.5, 2.0));
}

// Its fronts are large enough for the SIMD kernels.
TEST(SparseSystem, SolvesASymmetricMatrixOnAGrid) {
  constexpr int kSide = 70, kSize = kSide * kSide;
  linear::SparseSystem<double> system(/*is_symmetric=*/true);
  Draws draws(1);
  Eigen::VectorXd exact(kSize);
  for (double& value : exact) value = draws.Uniform(-1, 1);
  Eigen::VectorXd right = exact;
  system.Clear(0);
  for (int i = 0; i < kSize; ++i) {
    system.Add(i, i, 1);
    for (const int j : {(i + 1) % kSize, (i + kSide) % kSize}) {
      const double tie = draws.Uniform(1, 100);
      for (const auto& [row, column] : {std::pair{i, j}, {j, i}}) {
        system.Add(row, row, tie);
        system.Add(row, column, -tie);
        right[row] += tie * (exact[row] - exact[column]);
      }
    }
  }
  system.Factor(kSize);
  system.Solve(right.data());
  EXPECT_LT((right - exact).norm(), 1e-11);
}

TEST(SparseLu, PivotsWhereTheDiagonalIsZero) {
  linear::SparseLu<double> factors({{0, 2, 4}, {0, 1, 0, 1}}, /*is_symmetric=*/false);
  factors.Factor(std::array{0.0, 2.0, 4.0, 0.0});
  std::array<double, 2> x = {8, 6};
  factors.Solve(x.data());
  EXPECT_EQ(x, (std::array<double, 2>{3, 2}));
}

TEST(SparseSystem, ASingularMatrixGivesNoNumberAndDoesNotSpoilTheNext) {
  const auto system = std::make_unique<linear::SparseSystem<double>>(true);
  const auto solve = [&](double diagonal) {
    system->Clear(0);
    for (int i = 0; i < 4; ++i) system->Add(i / 2, i % 2, i % 3 == 0 ? diagonal : 1);
    system->Factor(2);
    std::array<double, 2> x = {4, 4};
    system->Solve(x.data());
    return x[0];
  };
  EXPECT_FALSE(std::isfinite(solve(1)));
  EXPECT_NEAR(solve(3), 1, 1e-15);
}

}  // namespace
}  // namespace orrery::test
