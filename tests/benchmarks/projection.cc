// The grid fluid's projection from nothing, against Eigen. One thread.
#include "server/physics/grid/projection.h"

#include <Eigen/IterativeLinearSolvers>

#include "absl/strings/str_format.h"
#include "server/physics/math/random.h"
#include "tests/benchmarks/bench.h"

namespace orrery::grid {
namespace {

using bench::kRounds;
using bench::Seconds;

// What each pass must read and write if it holds its planes in the cache: the two of a cycle on all levels,
// and the two of conjugate gradients; measuring twice, and correcting.
constexpr double kBytesOfCycle = (8 + 12) * 8.0 / 7 + 16 + 24, kBytesOfProjection = 2 * 16 + 28;

// A unit cube that is open at one side, with a velocity that has divergence on every scale.
class Cube {
 public:
  explicit Cube(int cells) : def_(Define(cells)) {
    for (int i = 0; i < 9; ++i) fields_[i] = Field(space_, i, executor_);
    obstacles_.SetColliders({}, executor_);
    projection_.Fit(executor_);
  }

  void Stir() {
    for (int axis = 0; axis < 3; ++axis) {
      space_.ForRows(space_.Cells(), executor_, [&](const Row& row) {
        for (int i = 0; i < row.count; ++i) {
          const Vec3 p = space_.Place({i, row.j, row.k}, axis);
          fields_[axis][row.at + i] = static_cast<float>(std::sin(3 * p[axis] + 5 * p.x * p.y + p.z) +
                                                         0.1 * Random(axis, row.at + i, 0));
        }
      });
    }
    boundary_.Apply(Three(0), executor_);
  }

  // Returns the cycles.
  int64_t Project() {
    int64_t cycles = 0;
    projection_.Run(Three(0), {}, {Three(3), Three(6)}, cycles, executor_);
    return cycles;
  }

  Eigen::VectorXf Divergence() const {
    const int n = space_.n[0];
    return Eigen::VectorXf::NullaryExpr(Eigen::Index{n} * n * n, [&](Eigen::Index index) {
      const int cell = static_cast<int>(index);
      const ptrdiff_t at = space_.At({cell % n, cell / n % n, cell / n / n});
      float sum = 0;
      for (int axis = 0; axis < 3; ++axis) sum += fields_[axis][at + space_.stride[axis]] - fields_[axis][at];
      return sum;
    });
  }

  Eigen::SparseMatrix<float> Matrix() const {
    const int n = space_.n[0];
    const Index3 strides = {1, n, n * n};
    std::vector<Eigen::Triplet<float>> entries;
    for (int cell = 0; cell < n * n * n; ++cell) {
      float diagonal = 0;
      for (int way = 0; way < 6; ++way) {
        const int axis = way / 2, step = way % 2 * 2 - 1, next = cell / strides[axis] % n + step;
        const bool is_inside = next >= 0 && next < n;
        if (is_inside) entries.emplace_back(cell, cell + step * strides[axis], -1);
        diagonal += is_inside ? 1.0f : space_.Wall(axis, way % 2) == WallKind::kOutflow ? 2.0f : 0.0f;
      }
      entries.emplace_back(cell, cell, diagonal);
    }
    Eigen::SparseMatrix<float> matrix(Eigen::Index{n} * n * n, Eigen::Index{n} * n * n);
    matrix.setFromTriplets(entries.begin(), entries.end());
    return matrix;
  }

 private:
  static GridDef Define(int cells) {
    GridDef def{.box = {{}, {1, 1, 1}}, .cells = {cells, cells, cells}};
    def.walls[1].kind = WallKind::kOutflow;
    return def;
  }

  Fields Three(int first) const { return {fields_[first], fields_[first + 1], fields_[first + 2]}; }

  FixedCores cores_{1};
  Executor executor_{cores_};
  GridDef def_;
  Space space_{def_};
  std::array<Field, 9> fields_;
  Boundary boundary_{def_, space_, executor_};
  Obstacles obstacles_{space_, 1};
  linear::Multigrid multigrid_{space_.stride};
  Projection projection_{space_, boundary_, obstacles_, multigrid_};
};

void Contest(int cells) {
  Cube cube(cells);
  Eigen::ConjugateGradient<Eigen::SparseMatrix<float>, Eigen::Lower | Eigen::Upper,
                           Eigen::IncompleteCholesky<float, Eigen::Lower, Eigen::NaturalOrdering<int>>>
      eigen;
  const Eigen::SparseMatrix<float> matrix = cube.Matrix();
  const double factoring = Seconds([&] { eigen.compute(matrix); });
  double ours = HUGE_VAL, theirs = HUGE_VAL, cycles = 0;
  for (int round = 0; round < kRounds; ++round) {
    cube.Stir();
    const Eigen::VectorXf right = cube.Divergence();
    ours = std::min(ours, Seconds([&] { cycles = static_cast<double>(cube.Project()); }));
    eigen.setTolerance(cube.Divergence().norm() / right.norm());
    Eigen::VectorXf solution;
    theirs = std::min(theirs, Seconds([&] { solution = eigen.solve(right); }));
  }
  const double rate = (kBytesOfProjection + cycles * kBytesOfCycle) * std::pow(cells, 3) / ours;
  absl::PrintF("%d^3 to a residual of %.2g, best of %d\n", cells, eigen.tolerance(), kRounds);
  absl::PrintF("  Eigen   %7.3f s  %d iterations, after %.1f s of factoring\n", theirs, eigen.iterations(),
               factoring);
  absl::PrintF("  Orrery  %7.3f s  %.0f cycles, %.1fx Eigen\n", ours, cycles, theirs / ours);
  absl::PrintF("  that moves %.1f GB/s\n", rate / 1e9);
}

}  // namespace
}  // namespace orrery::grid

int main() {
  for (const int cells : {32, 64, 127, 128, 256}) {
    orrery::grid::Cube cube(cells);
    cube.Stir();
    absl::PrintF("%d^3 from nothing: %d cycles\n", cells, cube.Project());
  }
  orrery::grid::Contest(128);
}
